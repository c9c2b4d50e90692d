"""Does `design` find better strategies than `auto`, than chance, and a stranger's operator where that is the key?

    python tests/benchmarks/design.py [families] [chance] [key] [paper]

Every verdict is from instances and seeds that its search never saw. The search was developed on seeds from 100 on.
The exit status is 1 if a target is missed.
"""

import contextlib
import sys
import time

import attrs
import numpy as np
from scipy.stats import binomtest

import metaopt
from metaopt.engine.budget import Budget
from metaopt.study.design.api import open_search
from metaopt.study.design.moves import Moves
from metaopt.study.design.operators import OperatorSet, Role, operator_classes
from metaopt.study.running.plan import make_plan
from metaopt.study.running.runner import Runner

WORKERS, SEEDS = 2, range(1, 6)
RASTRIGIN = "rastrigin(rotate=true, dim=10)"
FAMILIES = {RASTRIGIN: 2000, "fnn-sine": 3000, "designs": 500}
FAMILY_RUNS, CHANCE_RUNS, RUNS_EACH, KEY_RUNS, PAPER_RUNS = 3000, 1500, 10, 1000, 1000


def families():
    better, sound = 0, True
    for problems, evals in FAMILIES.items():
        started = time.monotonic()
        found = metaopt.design(problems, max_evals=evals, runs=FAMILY_RUNS, seed=SEEDS[0], workers=WORKERS)
        minutes = (time.monotonic() - started) / 60
        print(f"{found}\n{minutes:.1f} minutes\n", flush=True)
        better += found.beats_auto
        sound &= minutes <= 15 and "worse" not in set(found.study.tests.query("other == 'auto'").finding)
    return better >= 2 and sound


def best_of_random_specs(seed):
    """Drawn from the search's own moves and ranges, with its limit on time; all meet the same ten instances.

    The second pick may also be `auto` or a recipe, whose runs it gets for free.
    """
    plan = make_plan("auto", RASTRIGIN, runs=1, seed=50_000 + 100 * seed, budget=Budget(2000, None))
    palette, drawn = OperatorSet(), []
    moves = Moves(palette, np.random.default_rng(seed), dim=10, evals=2000)
    with open_search(plan, Runner(WORKERS, False), palette, CHANCE_RUNS, seed) as search:
        arena, instances = search.arena, search.arena.instances(0, RUNS_EACH)
        arena.pacers = [search.enter(metaopt.parse_strategy("auto"), "start")]
        while arena.left >= RUNS_EACH:
            with contextlib.suppress(metaopt.UsageError):
                strategy, offered = (
                    moves.built(moves.pick(palette.of(Role.MOVER))),
                    moves.of_options | moves.of_structure,
                )
                for _ in range(moves.rng.integers(4)):
                    strategy = moves.neighbour(strategy, offered)[1]
                arena.run([one := search.enter(strategy, "drawn")], instances[:1])
                if one not in drawn and not one.attempts[instances[0]].fault:  # a failure costs it just one run
                    arena.run([one], instances)
                    drawn.append(one)
        starts = [*arena.pacers, *(search.enter(recipe, "start") for recipe in palette.recipes.values())]
        arena.run(starts, instances)
        fields = drawn, list(dict.fromkeys([*drawn, *starts]))
        return [field[arena.places(field, instances).mean(axis=1).argmin()].strategy for field in fields]


def chance():
    print(
        "| seed | median: `design` | random specs | won, tied, lost | or a start | won, tied, lost |\n"
        + "|---" * 6
        + "|"
    )
    counts = []
    for seed in (10 * seed for seed in SEEDS):  # far enough apart to share no instance
        found = metaopt.design(RASTRIGIN, max_evals=2000, runs=CHANCE_RUNS, seed=seed, test_runs=1, workers=WORKERS)
        picks = dict(zip(("design", "random", "start"), [found.strategy, *best_of_random_specs(seed)], strict=True))
        options = {"runs": 50, "seed": 100 * seed, "max_evals": 2000, "baseline": False, "workers": WORKERS}
        study = metaopt.compare(picks, RASTRIGIN, against="design", **options)
        medians, tests = study.summary.set_index("strategy")["median"], study.tests.set_index("other")
        counts.append(tests.loc[["random", "start"], ["won", "tied", "lost"]].to_numpy())
        cells = [
            f"{medians[name]:.3g} | {', '.join(map(str, row))}"
            for name, row in zip(("random", "start"), counts[-1], strict=True)
        ]
        print(f"| {seed} | {medians['design']:.3g} | {' | '.join(cells)} |", flush=True)
        print(*picks.values(), sep="\n", file=sys.stderr, flush=True)
    totals = np.sum(counts, axis=0)
    p = [binomtest(int(won), int(won + lost)).pvalue for won, _, lost in totals]
    print(f"In all: {totals.tolist()}, p = {p[0]:.1g} and {p[1]:.1g}")
    return sum(won > lost for (won, _, lost), _ in counts) >= len(SEEDS) - 1 and p[0] < 0.05


@attrs.frozen
class Snap(metaopt.Operator):
    """A layer that rounds a stage's points."""

    @metaopt.hookimpl(wrapper=True)
    def propose(self):
        proposal = yield
        return proposal and proposal._replace(x=proposal.x.round())


@attrs.frozen
class Mirror(metaopt.Operator):
    """Proposes the best point with all signs changed. Alone it finds nothing."""

    @metaopt.hookimpl
    def propose(self, run):
        return metaopt.Proposal(-run.best.x[None], tied=False)


def family_for(key):
    def family(instance):
        at = np.random.default_rng(instance).uniform(1, 3, 6)

        def whole_numbers(x):
            return ((x - at) ** 2).sum(axis=1) - 100 * ((x == x.round()) & (x != 0) & (abs(x) < 5)).all(axis=1)

        def hidden_twin(x):
            return np.minimum(((x - at) ** 2).sum(axis=1), 1e4 * ((x + at) ** 2).sum(axis=1) - 10)

        return metaopt.Problem({Snap: whole_numbers, Mirror: hidden_twin}[key], [(-5, 5)] * 6, vectorized=True)

    return family


def key():
    """Both are installed beside all of ours, and each is of no use on the other's family."""
    found_it = []
    for operator in (Snap, Mirror):
        metaopt.register(operator)
    for operator in (Snap, Mirror):
        for seed in SEEDS:
            options = {"max_evals": 1000, "runs": KEY_RUNS, "seed": seed, "test_runs": 20, "workers": WORKERS}
            found = metaopt.design(family_for(operator), **options)
            found_it.append(operator in operator_classes(found.strategy) and found.beats_auto)
            print(operator.__name__, seed, found_it[-1], found.spec, flush=True)
    return all(found_it)


def paper():
    for problem in ("fnn-iris", "fnn-sine"):
        options = {"seed": SEEDS[0], "test_runs": 25, "workers": WORKERS}
        found = metaopt.design(problem, operators="velocity,levy,abandon", runs=PAPER_RUNS, **options)
        entrants = {"found": found.strategy, "pso": "pso", "psocs": "psocs"}
        seed = int(found.study.runs.seed.min())
        study = metaopt.compare(entrants, problem, seed=seed, baseline=False, against="found", workers=WORKERS)
        print(found, study, study.tests.to_string(), found.study.ablation.dropna().to_string(), sep="\n\n", flush=True)
    return True  # it has no target


if __name__ == "__main__":
    parts = {part.__name__: part for part in (families, chance, key, paper)}
    sys.exit(not all([parts[name]() for name in sys.argv[1:] or parts]))  # noqa: C419  # every part runs
