"""Which figures are noisy, which follows from points that have been evaluated more than once."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from metaopt.engine.status import RunStatus
from metaopt.features.noise.figures import Columns, deviations_of, figures_of
from metaopt.problem.batch import Batch
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Array, Mask

if TYPE_CHECKING:
    from metaopt.features.noise.fresh import NoisyAnswer

SAMPLES = 4  # evaluations of one point, that show noise
_MAX_POINTS = 20_000
_MAX_PAIRS = 100
# Differences that are only rounding.
_ROUNDING, _SINGLE_ROUNDING = 1e-10, 1e-6  # as shares of the value
_FLOOR, _MAX_FLOOR = 1e-12, 1e-9  # what is left of that near 0: as a share of the first value, and at most
_LIMIT_ROUNDING = 1e-6  # of a constraint's first size, since its signed value is a difference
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
        self.is_noisy: Mask = np.zeros(0, bool)  # for each figure
        status.listeners.append(self._hear)

    @property
    def has_noisy_limits(self) -> bool:
        return self.columns is not None and bool(self.is_noisy[self.columns.limits].any())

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
        if not is_proposed and not (self._status.noisy and batch.is_final):
            for repeats in self._collect(points):
                self._judge(np.array(repeats))
        if batch.first < 0:
            self._judge_pairs()
        if self._answer is not None:
            self._answer.note(points, batch)

    def _collect(self, points: Points) -> list[list[Array]]:
        """Keep the figures of the usable points, and return the repeats of those that now have enough."""
        figures = figures_of(points)
        usable = np.isfinite(figures).all(axis=1)
        if not usable.any():
            return []
        if self.columns is None or figures.shape[1] > self.columns.width:  # a caller may begin to tell constraints
            self.columns = Columns.of(points)
            self.is_noisy = np.append(self.is_noisy, np.zeros(figures.shape[1] - len(self.is_noisy), bool))
            self._sizes = np.median(np.abs(figures[usable]), axis=0)
            self._repeats = {}
        if figures.shape[1] < self.columns.width:
            return []
        if len(self._repeats) > _MAX_POINTS:
            self._repeats = dict(itertools.islice(self._repeats.items(), len(self._repeats) - _MAX_POINTS // 2, None))
        complete = {}
        for row, one in zip(points.x[usable], figures[usable], strict=True):
            repeats = self._repeats.setdefault(row.tobytes(), [])
            if len(repeats) < SAMPLES or id(repeats) in complete:
                repeats.append(one)
                if len(repeats) >= SAMPLES:
                    complete[id(repeats)] = repeats
        return list(complete.values())

    def _judge_pairs(self) -> None:
        """Go by a warm start's points with few repeats, if together they have as many as one needs."""
        groups = [repeats for repeats in self._repeats.values() if 1 < len(repeats) < SAMPLES]
        if sum(len(repeats) - 1 for repeats in groups) >= SAMPLES - 1:
            for repeats in sorted(groups, key=len, reverse=True)[:_MAX_PAIRS]:
                self._judge(np.array(repeats))

    def _judge(self, repeats: Array) -> None:
        """Note the figures that differ by more than the rounding of a first one, from another shape of batch."""
        assert self.columns is not None
        first_differs = np.abs(repeats[1] - repeats[0]) > _BATCHED * np.abs(repeats[0])
        is_noisy = self._differ(repeats) & (self._differ(repeats[1:]) | first_differs)
        if not is_noisy.any() and not self._is_declared:
            return
        self.is_noisy = self.is_noisy | is_noisy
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
        floors[self.columns.limits] = _LIMIT_ROUNDING * self._sizes[self.columns.limits]
        differ: Mask = spreads > np.where(is_single, _SINGLE_ROUNDING, _ROUNDING) * np.abs(repeats[0]) + floors
        return differ

    def _measure_answer(self) -> None:
        """Give the run the measurement that suits what is known of its noise."""
        from metaopt.features.noise.modelled import ModelledAnswer
        from metaopt.features.noise.race import RacedAnswer

        status, problem = self._status, self._problem
        needs_model = self.has_noisy_limits or problem.goals.several
        if needs_model and not isinstance(self._answer, ModelledAnswer):
            self._answer = ModelledAnswer(status, problem, lambda: self.is_noisy)
        elif self._answer is None:
            self._answer = RacedAnswer(status, problem)
        status.noisy = True
        status.measurement = self._answer
        status.set_budget(status.budget)
