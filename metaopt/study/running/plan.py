"""What a study is to run, with every input checked before the first run."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from metaopt.engine.budget import EVALS_PER_DIM, Budget
from metaopt.engine.settings import Settings
from metaopt.errors import UsageError, shorten, unknown
from metaopt.problem.constraints import Constraints
from metaopt.problem.space import Space
from metaopt.problem.statement import Problem
from metaopt.specs import parse_strategy
from metaopt.strategy.algebra import Strategy
from metaopt.study.names import callable_text, function_name, named_items, unique
from metaopt.study.running.ablation import variants
from metaopt.study.running.digests import problem_digest, release, strategy_digest
from metaopt.study.running.external import ExternalOptimizer, is_external_optimizer
from metaopt.study.running.full_spec import populations, with_defaults, with_populations
from metaopt.study.running.problems import ProblemBuilder, problem_builders, read_dims
from metaopt.study.running.record import PlannedRun
from metaopt.toolkit import check_integer, check_number

BASELINE = "random"
MAX_RUNS = 10_000
MAX_STRATEGIES = 50


class RunKey(NamedTuple):
    """Which run."""

    strategy: str
    problem: str
    seed: int


class ProblemInfo(NamedTuple):
    """What all runs on one problem have in common."""

    dim: int
    max_evals: int | None
    maximize: bool
    has_optimum: bool
    bounds: str  # a digest
    moves: bool  # each run gets another instance
    centred: bool  # the optimum is known to lie at the centre of the box
    objectives: int = 1  # with several, a run's value is its hypervolume
    noisy: bool = False
    fixed: bool = False  # the optimum is known to lie at one place in every run

    @property
    def measure(self) -> str:
        return "hypervolume" if self.objectives > 1 else "error" if self.has_optimum else "value"


@attrs.frozen
class Entry:
    """One strategy on one problem."""

    strategy: Strategy
    spec: str  # spelled out, as it runs on this problem
    source: str  # a fingerprint of its code
    settings: str  # a spec with every option and population
    populations: list[int]  # that its parts start with
    unseen: list[str]  # what the problem offers that this entrant is not given
    has_margin: bool  # it is shown the constraints a little tighter than they are
    hybrid: str | None = None  # of an ablated variant, the strategy that it came from
    stage: str | None = None  # and what it lacks


@attrs.frozen
class Plan:
    strategies: list[str]  # without the ablated variants
    builders: dict[str, ProblemBuilder]
    info: dict[str, ProblemInfo]
    problem_digests: dict[str, str]  # a fingerprint of each problem's code
    entries: dict[tuple[str, str], Entry]  # by strategy and problem
    seeds: range
    max_iters: int | None
    ablated: list[str]  # the strategies that are taken apart, if they have parts
    control: str | None = None  # the strategy that every other is tested against; with None, all pairs are
    target: float | None = None  # the result that counts as a success, if the user has stated one
    dims: Sequence[int] = ()  # those asked for

    @property
    def problems(self) -> list[str]:
        return list(self.builders)

    def runs(self) -> Iterator[RunKey]:
        """Every run, by problem, then strategy, then seed."""
        return (RunKey(*names, seed) for names in self.entries for seed in self.seeds)

    def target_on(self, problem: str) -> float | None:
        """The target is an error if any optimum is known, and then says nothing of the other problems' values."""
        is_an_error = any(terms.has_optimum for terms in self.info.values())
        return self.target if self.info[problem].has_optimum == is_an_error else None

    def entry(self, key: RunKey) -> Entry:
        return self.entries[key.strategy, key.problem]

    def origin(self, key: RunKey) -> dict[str, str]:
        """What a stored run must have come from to count as this one."""
        entry = self.entry(key)
        return {
            "spec": entry.spec,
            "strategy": entry.source,
            "problem": self.problem_digests[key.problem],
            "release": release(),
        }

    def planned(self, key: RunKey) -> PlannedRun:
        build, terms = self.builders[key.problem].build, self.info[key.problem]
        return PlannedRun(build, self.entry(key).strategy, key.seed, terms.max_evals, self.max_iters)


def make_plan(
    strategies: Any,
    problems: Any,
    dim: int | Sequence[int] | None,
    runs: int,
    seed: int,
    budget: Budget,
    baseline: bool,
    ablate: bool | str | Sequence[str],
    against: str | None = None,
    target: float | None = None,
) -> Plan:
    seed = check_integer("seed", seed, at_least=0)
    seeds = range(seed, seed + check_integer("runs", runs, at_least=1, at_most=MAX_RUNS))
    named = _read_strategies(strategies)
    chosen = _with_baseline(named) if baseline else named
    if len(chosen) > MAX_STRATEGIES:
        raise UsageError(f"a study may have at most {MAX_STRATEGIES} strategies, got {len(chosen)}")
    control = None if against is None else _one_of(chosen, "against", against)
    ablated = _ablated(ablate, chosen, [control] if control in named else list(named))
    dims = read_dims(dim)
    subjects = problem_builders(problems, dims, seed)
    terms, sources, entries = {}, {}, {}
    for subject in subjects:
        problem = subject.build(seed)
        settings = settings_for(problem)
        space, constraints = settings.space, settings.constraints
        sources[subject.name] = problem_digest(subject, problem, constraints)
        default = problem.max_evals or EVALS_PER_DIM * space.dim
        limits = budget.checked(default)
        terms[subject.name] = _terms(subject, problem, space, limits)
        for name, strategy in chosen.items():
            if isinstance(strategy, ExternalOptimizer):
                strategy.check(name, subject.name, problem, constraints, limits)
        for name, entry in _entries(chosen, problem, settings, limits, ablated).items():
            entries[name, subject.name] = entry
    for one in dims:
        if not any("dim" in s.options or terms[s.name].dim == one for s in subjects):
            raise UsageError(f"dim={one} would apply to none of these problems: each has its own number of variables")
    if target is not None:
        target = check_number("target", target, at_least=0 if any(t.has_optimum for t in terms.values()) else None)
    by_name = {subject.name: subject for subject in subjects}
    return Plan(list(chosen), by_name, terms, sources, entries, seeds, limits.max_iters, ablated, control, target, dims)


def settings_for(problem: Problem) -> Settings:
    """Of any run on this problem, for a strategy to take its form by."""
    space = Space(problem.bounds, problem.integrality, region=problem.region)
    constraints = Constraints(problem.constraints, space, limits=problem.limits)
    return Settings(
        space,
        constraints,
        Strategy(),
        problem.has_gradient,
        has_residuals=problem.residuals,
        noisy=bool(problem.noisy),
        goals=problem.goals,
    )


def _read_strategies(strategies: Any) -> dict[str, Strategy]:
    named: list[tuple[str, Strategy]] = []
    strategy: Strategy
    for label, item in named_items("strategy", strategies):
        if is_external_optimizer(item):
            strategy, name = ExternalOptimizer(item), callable_text(item)
        elif callable(item) and not isinstance(item, type | Strategy):
            raise UsageError(
                f"expected a strategy, got the function {function_name(item)}; call it if it builds one, "
                "or if it is an optimiser let it take (fun, bounds, max_evals, seed)"
            )
        else:
            strategy, name = parse_strategy(item), " ".join(str(item).split())
        named.append((name if label is None else label, strategy))
    return unique("strategy", named)


def _with_baseline(named: dict[str, Strategy]) -> dict[str, Strategy]:
    baseline = parse_strategy(BASELINE)
    return named if baseline in named.values() else unique("strategy", [*named.items(), (BASELINE, baseline)])


def _one_of(chosen: dict[str, Strategy], option: str, name: Any) -> str:
    if not isinstance(name, str):
        raise UsageError(f"{option} takes the name of one of the study's strategies, got {shorten(name)}")
    for known in (name, " ".join(name.split())):
        if known in chosen:
            return known
    raise unknown(f"strategy for {option}", name, chosen)


def _ablated(ablate: Any, chosen: dict[str, Strategy], asked_about: list[str]) -> list[str]:
    if isinstance(ablate, bool | np.bool_):
        return asked_about if ablate else []
    names = ablate if isinstance(ablate, list | tuple) else [ablate]
    return list(dict.fromkeys(_one_of(chosen, "ablate", name) for name in names))


def _terms(subject: ProblemBuilder, problem: Problem, space: Space, budget: Budget) -> ProblemInfo:
    low, high, best = space.low, space.high, np.asarray(problem.optimum_x)
    centred = best.shape == low.shape and bool((abs(best - (low + high) / 2) <= 0.01 * (high - low)).all())
    return ProblemInfo(
        dim=len(low),
        max_evals=budget.max_evals,
        maximize=bool(problem.maximize) or problem.goals.several,
        has_optimum=problem.optimum is not None
        and not problem.noisy
        and not problem.goals.several,  # an estimate may lie beyond it
        bounds=hashlib.sha256(np.array([low, high], "<f8").tobytes()).hexdigest()[:16],
        objectives=len(problem.goals.maximize),
        moves="instance" in subject.options,
        centred=centred and "instance" not in subject.options,
        noisy=bool(problem.noisy),
        fixed=best.shape == low.shape and not subject.varies,
    )


def _entries(
    chosen: dict[str, Strategy], problem: Problem, settings: Settings, budget: Budget, ablated: list[str]
) -> dict[str, Entry]:
    resolved = {name: settings._replace(strategy=strategy).resolve(budget) for name, strategy in chosen.items()}
    dim = max(settings.space.box.dim, 1)
    offers = {"the region where the search starts": problem.region is not None, "gradients": problem.has_gradient}
    offers["the residuals"] = problem.residuals

    def entrant(strategy: Strategy, form: Strategy, *lineage: str) -> Entry:
        unseen = [what for what, is_offered in offers.items() if is_offered and isinstance(form, ExternalOptimizer)]
        sized = with_populations(form, dim)
        source, has_margin = strategy_digest(form), isinstance(form, ExternalOptimizer) and bool(settings.constraints)
        return Entry(
            strategy, form.spec, source, with_defaults(sized), populations(sized), unseen, has_margin, *lineage
        )

    entries = [(name, entrant(chosen[name], form)) for name, form in resolved.items()]
    for name in ablated:
        for stage, variant in variants(resolved[name], dim).items():
            entries.append((f"{name} without {stage}", entrant(variant, variant, name, stage)))
    return unique("strategy", entries)
