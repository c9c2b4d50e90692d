"""What a study is to run, with every input checked before the first run."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from metaopt.compose.spec import parse_strategy
from metaopt.engine.budget import EVALS_PER_DIM, Budget
from metaopt.engine.settings import Settings
from metaopt.errors import UsageError, shorten, unknown
from metaopt.space.constraints import Constraints
from metaopt.space.problem import Problem
from metaopt.space.space import Space
from metaopt.strategy import Strategy
from metaopt.study.names import named_items, unique
from metaopt.study.running.ablation import variants
from metaopt.study.running.problems import Subject, read_problems
from metaopt.study.running.record import PlannedRun
from metaopt.study.running.sources import problem_source, release, strategy_source
from metaopt.toolkit import check_dim, check_integer

BASELINE = "random"
MAX_RUNS = 10_000
MAX_STRATEGIES = 50


class Key(NamedTuple):
    """Which run."""

    strategy: str
    problem: str
    seed: int


class Terms(NamedTuple):
    """What all runs on one problem have in common."""

    dim: int
    max_evals: int | None
    maximize: bool
    has_optimum: bool
    bounds: str  # a digest
    moves: bool  # each run gets another instance
    centred: bool  # the optimum is known to lie at the centre of the box
    objectives: int = 1  # with several, a run's value is its hypervolume

    @property
    def measure(self) -> str:
        return "hypervolume" if self.objectives > 1 else "error" if self.has_optimum else "value"


@attrs.frozen
class Entrant:
    """One strategy on one problem."""

    strategy: Strategy
    spec: str  # spelled out, as it runs on this problem
    source: str  # a fingerprint of its code
    hybrid: str | None = None  # of an ablated variant, the strategy that it came from
    stage: str | None = None  # and what it lacks


@attrs.frozen
class Plan:
    strategies: list[str]  # without the ablated variants
    subjects: dict[str, Subject]
    terms: dict[str, Terms]
    sources: dict[str, str]  # a fingerprint of each problem's code
    entries: dict[tuple[str, str], Entrant]  # by strategy and problem
    seeds: range
    max_iters: int | None
    ablated: list[str]  # the strategies that are taken apart, if they have parts
    control: str | None = None  # the strategy that every other is tested against; with None, all pairs are

    @property
    def problems(self) -> list[str]:
        return list(self.subjects)

    def runs(self) -> Iterator[Key]:
        """Every run, by problem, then strategy, then seed."""
        return (Key(*names, seed) for names in self.entries for seed in self.seeds)

    def entry(self, key: Key) -> Entrant:
        return self.entries[key.strategy, key.problem]

    def origin(self, key: Key) -> dict[str, str]:
        """What a stored run must have come from to count as this one."""
        entry = self.entry(key)
        return {
            "spec": entry.spec,
            "strategy": entry.source,
            "problem": self.sources[key.problem],
            "release": release(),
        }

    def planned(self, key: Key) -> PlannedRun:
        build, terms = self.subjects[key.problem].build, self.terms[key.problem]
        return PlannedRun(build, self.entry(key).strategy, key.seed, terms.max_evals, self.max_iters)


def make_plan(
    strategies: Any,
    problems: Any,
    dim: int | None,
    runs: int,
    seed: int,
    budget: Budget,
    baseline: bool,
    ablate: bool | str | Sequence[str],
    against: str | None = None,
) -> Plan:
    seed = check_integer("seed", seed, at_least=0)
    seeds = range(seed, seed + check_integer("runs", runs, at_least=1, at_most=MAX_RUNS))
    named = _read_strategies(strategies)
    chosen = _with_baseline(named) if baseline else named
    if len(chosen) > MAX_STRATEGIES:
        raise UsageError(f"a study may have at most {MAX_STRATEGIES} strategies, got {len(chosen)}")
    control = None if against is None else _one_of(chosen, "against", against)
    ablated = _ablated(ablate, chosen, [control] if control in named else list(named))
    subjects = read_problems(problems, None if dim is None else check_dim(dim))
    terms, sources, entries = {}, {}, {}
    for subject in subjects:
        problem = subject.build(seed)
        space = Space(problem.bounds, problem.integrality, region=problem.region)
        constraints = Constraints(problem.constraints, space, limits=problem.limits)
        sources[subject.name] = problem_source(subject, problem, constraints)
        default = problem.max_evals or EVALS_PER_DIM * space.dim
        limits = budget.checked(default)
        terms[subject.name] = _terms(subject, problem, space, limits)
        for name, entry in _entries(chosen, problem, constraints, limits, ablated).items():
            entries[name, subject.name] = entry
    if dim is not None and not any("dim" in s.options or terms[s.name].dim == dim for s in subjects):
        raise UsageError(f"dim={dim} would apply to none of these problems: each has its own number of variables")
    by_name = {subject.name: subject for subject in subjects}
    return Plan(list(chosen), by_name, terms, sources, entries, seeds, limits.max_iters, ablated, control)


def _read_strategies(strategies: Any) -> dict[str, Strategy]:
    named = []
    for label, item in named_items("strategy", strategies):
        strategy = parse_strategy(item)
        named.append((" ".join(str(item).split()) if label is None else label, strategy))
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


def _terms(subject: Subject, problem: Problem, space: Space, budget: Budget) -> Terms:
    low, high, best = space.low, space.high, np.asarray(problem.optimum_x)
    centred = best.shape == low.shape and bool((abs(best - (low + high) / 2) <= 0.01 * (high - low)).all())
    return Terms(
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
    )


def _entries(
    chosen: dict[str, Strategy], problem: Problem, constraints: Constraints, budget: Budget, ablated: list[str]
) -> dict[str, Entrant]:
    space = constraints.space
    settings = Settings(
        space,
        constraints,
        Strategy(),
        problem.has_gradient,
        has_residuals=problem.residuals,
        noisy=bool(problem.noisy),
        goals=problem.goals,
    )
    resolved = {name: settings._replace(strategy=strategy).resolve(budget) for name, strategy in chosen.items()}
    entries = [(name, Entrant(chosen[name], form.spec, strategy_source(form))) for name, form in resolved.items()]
    for name in ablated:
        for stage, variant in variants(resolved[name], max(space.box.dim, 1)).items():
            entry = Entrant(variant, variant.spec, strategy_source(variant), name, stage)
            entries.append((f"{name} without {stage}", entry))
    return unique("strategy", entries)
