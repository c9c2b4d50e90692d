"""From a study's records to medians, ranks and tests."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metaopt.study.analysis import statistics
from metaopt.study.analysis.statistics import PairTest
from metaopt.study.running.plan import Plan, ProblemInfo, RunKey
from metaopt.study.running.record import RunRecord
from metaopt.toolkit.arrays import Array

SOLVED = 1e-8  # errors under this count as equal
_WELL_SPENT = 0.9  # of the budget
_OPTIMUM_SLACK = 1e-6  # a stated optimum may be rounded
_DIGITS = 12  # beyond these, two runs that found the same point differ by rounding alone


def loss(record: RunRecord, terms: ProblemInfo, values: Array) -> Array:
    """Values of a run on the scale that is compared, where less is better: the error, if the optimum is known."""
    sign = -1 if terms.maximize else 1
    if terms.has_optimum and record.optimum is not None:
        return np.maximum(sign * (values - record.optimum), SOLVED)
    return sign * values


class Spread(NamedTuple):
    """Of a sample's losses. The mean and the deviation are those of its feasible runs."""

    mean: float
    std: float
    best: float
    worst: float


class Success(NamedTuple):
    target: float
    runs: int  # that reached it
    rate: float
    expected_evaluations: float  # all that were spent before the target was reached, for each time that it was


class Sample:
    """The runs of one strategy on one problem, in the order of their seeds."""

    def __init__(self, records: list[RunRecord], terms: ProblemInfo) -> None:
        self.records, self.info = records, terms
        finals = [loss(r, terms, np.array(r.fun)) if r.status == "ok" else math.inf for r in records]
        # A feasible run has no violation; an infeasible one has an infinite loss; a failed one has both infinite.
        self.losses = _rounded(finals)
        self.violations = _rounded([r.violation for r in records])
        self.quartiles = statistics.quartiles(self.losses)
        self.median = (float(self.quartiles[1]), float(statistics.quartiles(self.violations)[1]))
        self.spent = round(float(np.median([r.spent for r in records])))
        self.failed = sum(r.status == "failed" for r in records)
        self.infeasible = sum(r.status == "infeasible" for r in records)
        usable = [r.metrics for r in records if r.status == "ok"]
        names = dict.fromkeys(name for metrics in usable for name in metrics)
        self.metrics = {name: float(np.median([m[name] for m in usable if name in m])) for name in names}

    @property
    def ended_early(self) -> bool:
        """Whether the median run left much of its evaluations unspent, with the problem unsolved."""
        solved = self.info.has_optimum and self.median[0] <= SOLVED
        return not (solved or self.failed) and self.spent < _WELL_SPENT * (self.info.max_evals or 0)

    @property
    def beats_optimum(self) -> bool:
        """Whether a run found a value that is clearly better than the stated optimum."""
        sign = -1 if self.info.maximize else 1
        return any(
            sign * (r.optimum - r.fun) > _OPTIMUM_SLACK * max(1, abs(r.optimum))
            for r in self.records
            if r.status == "ok" and r.optimum is not None
        )

    @property
    def spread(self) -> Spread:
        usable, mean, std = self.losses[self.losses < math.inf], math.nan, math.nan
        with np.errstate(invalid="ignore", over="ignore"):
            if len(usable):
                mean = float(_rounded([usable.mean()])[0])
            if len(usable) > 1:
                std = float(usable.std(ddof=1)) if np.ptp(usable) else 0.0
        return Spread(mean, std, float(self.losses.min()), float(self.losses.max()))

    def success(self, target: float | None) -> Success | None:
        """None if there is no target: the optimum is unknown, and the user has stated none."""
        if target is None and not self.info.has_optimum:
            return None
        target = SOLVED if target is None else target
        sign, reached, spent = -1 if self.info.maximize else 1, 0, 0.0
        for run in self.records:
            at, values = run.history.T
            offset, goal = (run.optimum or 0.0, target) if self.info.has_optimum else (0.0, sign * target)
            succeeded = run.status == "ok" and sign * (run.fun - offset) <= goal
            # Under noise a lucky value proves nothing, and the answer is known only at the end.
            hits = at[sign * (values - offset) <= goal] if succeeded and not self.info.noisy else at[:0]
            reached, spent = reached + succeeded, spent + (hits[0] if len(hits) else run.spent)
        return Success(target, reached, reached / len(self.records), float(spent / reached) if reached else math.inf)

    def shown(self, losses: Any) -> Any:
        """Losses as the user knows them: errors, or values with their own sign."""
        return 0.0 - losses if self.info.maximize and not self.info.has_optimum else losses

    def leads(self, other: "Sample") -> Array:
        """By how much each run beat the other's run of the same seed."""
        with np.errstate(invalid="ignore", over="ignore"):
            by_loss = np.where(self.losses == other.losses, 0.0, other.losses - self.losses)
            by_violation = np.where(self.violations == other.violations, 0.0, other.violations - self.violations)
        return np.where(by_loss != 0, by_loss, by_violation)

    def curves(self, grid: Array, by: str = "evaluations") -> Array:
        """Each run's best loss at each point of the grid. It is infinite before the first feasible point."""
        rows = []
        for record in self.records:
            at, values = (record.history if by == "evaluations" else record.iterations).T
            rows.append(np.append(math.inf, loss(record, self.info, values))[np.searchsorted(at, grid, "right")])
        return np.array(rows)


class Standing(NamedTuple):
    """How the strategies stand on one problem, or across all."""

    ranks: dict[str, float]  # best first
    tests: list[PairTest]  # each from the side of the control, or else of the better rank
    control: str | None = None

    def against(self, strategy: str) -> list[PairTest]:
        """The tests of one strategy, from its side."""
        mine = [test for test in self.tests if strategy in (test.strategy, test.other)]
        return [test if test.strategy == strategy else test.flipped() for test in mine]

    def found(self, finding: str) -> list[str]:
        """The strategies against which the control has this finding."""
        return [test.other for test in self.tests if test.finding == finding]

    def beaten_by(self, strategy: str) -> list[str]:
        return [test.other for test in self.against(strategy) if test.finding == "better"]

    @property
    def decidable(self) -> bool:
        return bool(self.tests) and self.tests[0].finding != "too few"

    @property
    def groups(self) -> list[list[str]]:
        return statistics.groups(list(self.ranks), self.tests)

    @property
    def leaders(self) -> list[str]:
        """The strategies that no other was shown to beat; none if the tests could not have shown it."""
        unbeaten = [name for name in self.ranks if all(test.finding != "worse" for test in self.against(name))]
        return unbeaten if self.decidable else []

    @property
    def best(self) -> list[str]:
        """The strategies of the best rank, whatever the tests say."""
        return [name for name, rank in self.ranks.items() if rank == min(self.ranks.values())]

    @property
    def winner(self) -> str | None:
        """The strategy that beats every other."""
        return next((n for n in self.ranks if self.tests and len(self.beaten_by(n)) == len(self.ranks) - 1), None)


class StageTests(NamedTuple):
    """A hybrid against itself without one stage."""

    hybrid: str
    stage: str
    by_problem: dict[str, PairTest]
    across: PairTest


class Analysis:
    def __init__(self, plan: Plan, records: Mapping[RunKey, RunRecord]) -> None:
        self.plan = plan
        self.samples = {
            (name, problem): Sample([records[RunKey(name, problem, seed)] for seed in plan.seeds], plan.info[problem])
            for name, problem in plan.entries
        }
        self.by_problem = {problem: self._on(problem) for problem in plan.problems}
        ranks = np.array([[on.ranks[name] for name in plan.strategies] for on in self.by_problem.values()])
        mean_ranks = _best_first(plan.strategies, ranks.mean(axis=0))
        self.friedman = statistics.friedman(ranks)
        tests = self._across(dict.fromkeys(self._pairs(mean_ranks), plan.problems))
        self.across = Standing(mean_ranks, tests, plan.control)
        # With one problem, the study's answer is that problem's.
        self.overall = self.across if len(ranks) > 1 else self.by_problem[plan.problems[0]]
        self.stages = [stage for hybrid in plan.strategies for stage in self._ablation(hybrid)]

    @property
    def equal_spending(self) -> bool:
        """Whether on each problem every strategy's median run spent the same."""
        spent = {(problem, sample.spent) for (_, problem), sample in self.samples.items()}
        return len(spent) == len(self.plan.problems)

    def wins(self, problems: Sequence[str]) -> dict[str, tuple[int, int, int]]:
        """For each rival, best first: on how many of these the control is better, not shown to differ, and worse."""
        tests = [test for problem in problems for test in self.by_problem[problem].tests]
        counts = Counter((test.other, test.finding) for test in tests)
        found = {test.other: (counts[test.other, "better"], counts[test.other, "worse"]) for test in self.across.tests}
        return {rival: (won, len(problems) - won - lost, lost) for rival, (won, lost) in found.items()}

    def _leads(self, pair: tuple[str, str], problem: str) -> Array:
        return self.samples[pair[0], problem].leads(self.samples[pair[1], problem])

    def _on(self, problem: str) -> Standing:
        from scipy.stats import rankdata

        medians = [self.samples[name, problem].median for name in self.plan.strategies]
        places = [sorted(medians).index(median) for median in medians]
        ranks = _best_first(self.plan.strategies, rankdata(places))
        tests = statistics.family({pair: self._leads(pair, problem) for pair in self._pairs(ranks)})
        return Standing(ranks, tests, self.plan.control)

    def _pairs(self, names: Mapping[str, float]) -> list[tuple[str, str]]:
        if (control := self.plan.control) is None:
            return list(itertools.combinations(names, 2))
        return [(control, name) for name in names if name != control]

    def _across(self, problems: Mapping[tuple[str, str], Sequence[str]]) -> list[PairTest]:
        # A problem's lead is its runs won less its runs lost: errors of different problems have no common scale.
        return statistics.family(
            {pair: np.array([np.sign(self._leads(pair, p)).sum() for p in names]) for pair, names in problems.items()}
        )

    def _ablation(self, hybrid: str) -> list[StageTests]:
        """A strategy such as `auto` may have a stage on some problems only."""
        problems: dict[tuple[str, str], list[str]] = {}
        for (name, problem), entry in self.plan.entries.items():
            if entry.hybrid == hybrid:
                problems.setdefault((hybrid, name), []).append(problem)
        tests = {
            (test.other, p): test
            for p in self.plan.problems
            for test in statistics.family({pair: self._leads(pair, p) for pair in problems if p in problems[pair]})
        }
        return [
            StageTests(hybrid, self.plan.entries[name, on[0]].stage or "", {p: tests[name, p] for p in on}, across)
            for ((_, name), on), across in zip(problems.items(), self._across(problems), strict=True)
        ]


def _rounded(values: Sequence[float | Array]) -> Array:
    return np.array([float(f"{float(value):.{_DIGITS}g}") for value in values])


def _best_first(names: list[str], ranks: Array) -> dict[str, float]:
    return dict(sorted(zip(names, ranks.tolist(), strict=True), key=lambda item: item[1]))
