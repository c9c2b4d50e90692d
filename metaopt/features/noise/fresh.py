"""An answer that luck does not flatter: the means of fresh evaluations, which had no part in its choice."""

import abc
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from metaopt.engine.archive import Answer, Measurement
from metaopt.engine.status import RunStatus
from metaopt.features.noise.figures import Columns, deviations_of, figures_of, means_of
from metaopt.problem.batch import Batch
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.outputs import Outputs, mean_outputs, stderr_of_outputs
from metaopt.problem.points import Points, outputs_in
from metaopt.toolkit.arrays import Array

_RECOMMENDED = 3
_RECENT = 21
_PACE = 0.8  # the share of the evaluations that the time allows which is counted on
_UNSEEN_CASES = 3  # the rule of three: so many may be expected where a sample has shown none
_EQUALITY_ERRORS = 3  # standard errors, within which a noisy equality counts as met


class Estimate(NamedTuple):
    """What the fresh evaluations of one point show."""

    row: Array
    means: Array  # of the objectives, with the minimising sign
    errors: Array  # their standard errors
    violation: float  # of the constraints' means
    is_close: bool  # a noisy constraint is met by less than the samples can show
    outputs: list[Outputs]
    samples: int


class NoisyAnswer(Measurement, abc.ABC):
    """Rounds of evaluations that pick the answer, and a last one that only measures it."""

    def __init__(self, status: RunStatus, problem: CompiledProblem, spreads: Callable[[], Array]) -> None:
        """`spreads` gives those of `Noise`."""
        self._spreads = spreads
        self._status = status
        self._problem = problem
        self._recommended: deque[Array] = deque(maxlen=_RECOMMENDED)
        self._recent: deque[float] = deque(maxlen=_RECENT)
        self._rounds: list[Points] = []  # since the search's last batch
        status.value_for_target = self._usual_value

    @abc.abstractmethod
    def _reserve_after(self, searched: int) -> int:
        """Return the evaluations that suit a search of so many, where the budget does not say."""

    def note(self, points: Points, batch: Batch) -> None:
        """Hear of a batch that has been recorded."""
        if batch.is_final:
            self._rounds.append(points)
            return
        self._rounds = []
        self._recent.extend(np.where(points.violations > 0, math.inf, points.values)[-_RECENT:].tolist())
        self._status.set_budget(self._status.stated)  # without a limit on evaluations, the reserve grows with the run

    def recommend(self, rows: Sequence[Array]) -> None:
        self._recommended.extendleft(rows)

    def _budget(self) -> int:
        """Return the evaluations for all rounds together."""
        status = self._status
        spent = status.nfev + status.njev
        done = sum(map(len, self._rounds))
        room = (status.budget.max_evals or math.inf) - (spent - done)
        if room > self.reserve(status.budget.max_evals, spent - done):  # the search has ended early
            room = min(room, self._reserve_after(spent - done))
        return int(min(room, done + _PACE * status.budget.in_time(spent, status.seconds)))

    def _usual_value(self) -> float:
        """Return the median of the latest values, which luck does not flatter."""
        return sorted(self._recent)[_RECENT // 2] if len(self._recent) == _RECENT else math.inf

    def _estimates(self, fresh: Points) -> list[Estimate]:
        """Return an estimate for each point of a round that has two usable evaluations or more."""
        fresh = fresh[np.isfinite(fresh.values)]
        groups: dict[bytes, list[int]] = {}
        for at, row in enumerate(fresh.x):
            groups.setdefault(row.tobytes(), []).append(at)
        return [self._estimate(fresh[rows]) for rows in groups.values() if len(rows) > 1]

    def _estimate(self, samples: Points) -> Estimate:
        columns, figures, count = Columns.of(samples), figures_of(samples), len(samples)
        with np.errstate(all="ignore"):
            means = means_of(figures)
            errors = deviations_of(figures) / math.sqrt(count)
            tolerance = self._problem.constraints.tolerance + _EQUALITY_ERRORS * errors[columns.equalities]
            violation = float(columns.excesses(means[None], tolerance).sum())
        if not errors[columns.limits].any() or math.isnan(violation):  # as they were measured, to the last digit
            violation = float(np.median(samples.violations))
        if not errors[0]:  # counts may all be the same by chance, so take it as if one had been another
            errors[0] = 2 * (self._status.noise or 0.0) / count
        spreads = self._spreads() if len(self._spreads()) == columns.width else np.zeros(columns.width)
        needed = np.where(errors > 0, errors, _UNSEEN_CASES * spreads / count)
        return Estimate(
            row=samples.x[0],
            means=means[columns.objectives],
            errors=errors[columns.objectives],
            violation=violation,
            is_close=bool(((needed > 0) & (means + needed > 0))[columns.inequalities].any()),
            outputs=[one for one in outputs_in(samples) if one],
            samples=count,
        )

    def _answer_from(self, estimate: Estimate, noisy: str) -> Answer:
        """Return the answer for one estimate. `noisy` names what is."""
        selection, several = self._status.selection, self._problem.goals.several
        details = {"objectives": estimate.means[None]} if several else {}
        points = Points(estimate.row[None], estimate.means[:1], np.array([estimate.violation]), details)
        point = selection.valued(points).point(0)
        what = "each point of the front" if several else "the value"
        is_close = estimate.is_close and not estimate.violation
        return Answer(
            point=point,
            fun=selection.reported(point, math.nan),
            outputs=mean_outputs(estimate.outputs) if estimate.outputs else {},
            fun_stderr=estimate.errors if several else float(estimate.errors[0]),
            outputs_stderr=stderr_of_outputs(estimate.outputs) if estimate.outputs else None,
            remarks=(f"{noisy} noisy, so {what} is a mean of {estimate.samples} fresh evaluations",),
            doubts=("a noisy limit is met too narrowly for so few evaluations to show it",) if is_close else (),
        )

    def _unmeasured(self, answer: Answer, has_ended: bool, noisy: str) -> Answer:
        """Return the answer of a run that had no room for fresh evaluations."""
        if not has_ended or not self._status.feasible:
            return answer
        what = "these values are the luckiest" if self._problem.goals.several else "this value is the luckiest one"
        return attrs.evolve(answer, doubts=(f"{noisy} noisy, and {what}",))
