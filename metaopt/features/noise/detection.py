"""Which figures are noisy, which follows from points that have been evaluated more than once."""

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from metaopt.engine.status import RunStatus
from metaopt.features.noise.figures import Columns, are_usable, deviations_of, figures_of
from metaopt.problem.batch import Batch
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Array, Mask

if TYPE_CHECKING:
    from metaopt.features.noise.fresh import NoisyAnswer

_SAMPLES = 4  # evaluations of one point, that show noise
_BUDGET_FOR_SAMPLE = 10  # evaluations for each of them, where a budget is small and only the objective counts
_MAX_POINTS = 20_000
_MAX_GROUPS = 100
# Differences that are only rounding.
_ROUNDING, _SINGLE_ROUNDING = 1e-10, 1e-6  # as shares of the value
_FLOOR, _MAX_FLOOR = 1e-12, 1e-9  # what is left of that near 0: as a share of the first value, and at most
# A limit's signed value is a difference, so its rounding goes by its largest size. Only many points show that.
_LIMIT_ROUNDING, _MAX_LIMIT_FLOOR = 1e-6, 1e-7
_EARLY_LIMIT_FLOOR, _EARLY = 1e-12, 10  # up to so many evaluations
_UNSEEN, _UNSEEN_ALONE = 1e-4, 1e-7  # noise that a front does not show: as a share of its extent, or of a lone value
_SLIGHT = 1e-4  # of a table's usual range: what points may differ by that rounding has made one
_BATCHED = 1e-5  # what another shape of batch may change of a value in single precision


class Noise:
    """What a run knows of noise. It reads all evaluations that no stage proposed: repeats, a warm start, a journal.

    Once there is noise, it says so in the status, and has the answer measured after the search.
    """

    def __init__(self, status: RunStatus, problem: CompiledProblem) -> None:
        self._status = status
        self._problem = problem
        self._is_declared = False
        self._repeats: dict[bytes, list[Array]] = {}  # the figures of each evaluation, by point
        self._sizes = np.empty(0)  # of the first figures
        self._answer: NoisyAnswer | None = None
        self.columns: Columns | None = None
        self.spreads = np.zeros(0)  # the widest that each noisy figure has had at one point; 0 for the others
        status.listeners.append(self._hear)

    @property
    def is_noisy(self) -> Mask:
        """For each figure."""
        return self.spreads > 0

    @property
    def has_noisy_limits(self) -> bool:
        return self.columns is not None and bool(self.is_noisy[self.columns.limits].any())

    @property
    def samples(self) -> int:
        """How many evaluations of one point are to show its noise."""
        budget = self._status.budget.max_evals
        if budget is None or len(self.spreads) > 1:
            return _SAMPLES
        return min(max(budget // _BUDGET_FOR_SAMPLE, 2), _SAMPLES)

    def declare(self) -> None:
        """Take the user's word that there is noise."""
        self._is_declared = True
        self._measure_answer()

    def watch(self, point: Points) -> list[Array]:
        """Begin anew to collect the figures at this one point, and return the list that they go into."""
        self._repeats.pop(point.x[0].tobytes(), None)
        self._collect(point)
        return self._repeats.setdefault(point.x[0].tobytes(), [])

    def may_differ(self, repeats: list[Array]) -> bool:
        """Return whether these figures of one point are a reason to measure their noise."""
        is_wanted = self._is_declared and self._status.noise is None
        return is_wanted or (len(repeats) > 1 and bool(self._differ(np.array(repeats)).any()))

    def _hear(self, points: Points, batch: Batch) -> None:
        is_proposed = batch.request is not None and batch.request.stage is not None
        if batch.first < 0:
            self._read_warm_start(points)
        elif not is_proposed and not (self._status.noisy and batch.is_final):
            for repeats in self._collect(points):
                self._judge(np.array(repeats))
        if self._answer is not None:
            self._answer.note(points, batch)

    def _collect(self, points: Points) -> list[list[Array]]:
        """Keep the figures of the usable points, and return the repeats of those that now have enough."""
        figures = figures_of(points)
        usable = are_usable(figures)
        if not usable.any():
            return []
        if self.columns is None or figures.shape[1] > self.columns.width:  # a caller may begin to tell constraints
            self.columns = Columns.of(points)
            self.spreads = np.append(self.spreads, np.zeros(figures.shape[1] - len(self.spreads)))
            self._sizes = np.median(np.abs(figures[usable]), axis=0)
            self._repeats = {}
        if figures.shape[1] < self.columns.width:
            return []
        if len(self._repeats) > _MAX_POINTS:
            self._repeats = dict(itertools.islice(self._repeats.items(), len(self._repeats) - _MAX_POINTS // 2, None))
        complete = {}
        for row, one in zip(points.x[usable], figures[usable], strict=True):
            repeats = self._repeats.setdefault(row.tobytes(), [])
            if len(repeats) < self.samples or id(repeats) in complete:
                repeats.append(one)
                if len(repeats) >= self.samples:
                    complete[id(repeats)] = repeats
        return list(complete.values())

    def _read_warm_start(self, points: Points) -> None:
        """Go by its repeated points, if together they have as many repeats as one needs."""
        self._collect(points)
        figures = figures_of(points)
        figures = figures[are_usable(figures)]
        groups = []
        if len(figures):
            slight = _SLIGHT * (np.quantile(figures, 0.9, axis=0) - np.quantile(figures, 0.1, axis=0))
            groups = [
                np.array(repeats)
                for key, repeats in self._repeats.items()
                if len(repeats) > 1 and not (_is_rounded(key) and (np.ptp(repeats, axis=0) <= slight).all())
            ]
        if sum(len(repeats) - 1 for repeats in groups) >= _SAMPLES - 1:
            for repeats in sorted(groups, key=len, reverse=True)[:_MAX_GROUPS]:
                self._judge(repeats)
        if not points.details.keys() & {"inequalities", "equalities"} and _violations_differ(points):
            self.declare()

    def _judge(self, repeats: Array) -> None:
        """Note the figures that differ by more than the rounding of a first one, from another shape of batch."""
        assert self.columns is not None
        first_differs = np.abs(repeats[1] - repeats[0]) > _BATCHED * np.abs(repeats[0])
        is_noisy = self._differ(repeats) & (self._differ(repeats[1:]) | first_differs)
        if not is_noisy.any() and not self._is_declared:
            return
        with np.errstate(over="ignore"):
            self.spreads = np.maximum(self.spreads, np.where(is_noisy, np.ptp(repeats, axis=0), 0))
        if self._status.noise is None or (is_noisy[0] and not self._status.noise):
            self._status.noise = float(deviations_of(repeats)[0]) if is_noisy[0] else 0.0
        self._measure_answer()

    def _differ(self, repeats: Array) -> Mask:
        """Return for each figure whether its repeats differ by more than rounding."""
        assert self.columns is not None
        with np.errstate(over="ignore"):
            is_single = ((repeats.astype(np.float32) == repeats) & (repeats != np.rint(repeats))).all(axis=0)
            spreads = np.ptp(repeats, axis=0)
        floors = np.minimum(_FLOOR * self._sizes, _MAX_FLOOR)
        limits = self.columns.limits
        if ((spreads[limits] > 0) & (spreads[limits] <= _MAX_LIMIT_FLOOR)).any():
            floors[limits] = self._rounding_of_limits(repeats)[limits]
        if self._problem.goals.several and (front := self._status.front):
            extent = np.ptp(front.objectives, axis=0)
            unseen = _UNSEEN * extent if len(front) > 1 else _UNSEEN_ALONE * np.abs(front.objectives[0])
            floors[self.columns.objectives] = unseen
        differ: Mask = spreads > np.where(is_single, _SINGLE_ROUNDING, _ROUNDING) * np.abs(repeats[0]) + floors
        return differ

    def _rounding_of_limits(self, repeats: Array) -> Array:
        status = self._status
        _, rows, outcomes, _ = status.history.joined()
        figures = figures_of(status.selection.points(rows, outcomes))
        seen = np.vstack([repeats, figures[are_usable(figures)]]) if figures.shape[1] == repeats.shape[1] else repeats
        least = _EARLY_LIMIT_FLOOR if status.nfev < _EARLY else 0
        rounding: Array = np.clip(_LIMIT_ROUNDING * np.abs(seen).max(axis=0), least, _MAX_LIMIT_FLOOR)
        return rounding

    def _measure_answer(self) -> None:
        """Give the run the measurement that suits what is known of its noise."""
        from metaopt.features.noise.modelled import ModelledAnswer
        from metaopt.features.noise.race import RacedAnswer

        status, problem = self._status, self._problem
        needs_model = self.has_noisy_limits or problem.goals.several
        if needs_model and not isinstance(self._answer, ModelledAnswer):
            self._answer = ModelledAnswer(status, problem, lambda: self.spreads)
        elif self._answer is None:
            self._answer = RacedAnswer(status, problem, lambda: self.spreads)
        status.noisy = True
        status.measurement = self._answer
        status.set_budget(status.stated)


def _is_rounded(key: bytes) -> bool:
    return all(float(f"{number:.12g}") == number for number in np.frombuffer(key).tolist())


def _violations_differ(points: Points) -> bool:
    """Return whether repeats have other violations, which is all that a table says of its constraints."""
    first: dict[bytes, float] = {}
    usable = points[points.violations < np.inf] if points.violations.any() else points[:0]
    slight = _SLIGHT * usable.violations.max(initial=0)
    return any(
        not math.isclose(first.setdefault(row.tobytes(), violation), violation, abs_tol=slight)
        for row, violation in zip(usable.x, usable.violations.tolist(), strict=True)
    )
