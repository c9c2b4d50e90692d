"""Whether the objective is noisy, which follows from points that have been evaluated more than once."""

import itertools
import math

import numpy as np

from metaopt.engine.status import RunStatus
from metaopt.problem.batch import Batch
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Array

SAMPLES = 4  # values at one point, that show noise
_MAX_POINTS = 20_000
_ROUNDING, _SINGLE_ROUNDING = 1e-10, 1e-6  # as shares of the value
_FLOOR, _MAX_FLOOR = 1e-12, 1e-9  # what is left of rounding near 0: as a share of the first value, and at most
_BATCHED = 1e-5  # what another shape of batch may change of a value in single precision


class Noise:
    """What a run knows of noise. It reads all evaluations that no stage proposed: repeats, a warm start, a journal.

    Once there is noise, it says so in the status, and has the answer raced and estimated.
    """

    def __init__(self, status: RunStatus, problem: CompiledProblem) -> None:
        self._status = status
        self._problem = problem
        self._is_declared = False
        self._floor = 0.0
        self._values: dict[bytes, list[float]] = {}  # by point
        status.listeners.append(self._learn)

    def declare(self) -> None:
        """Take the user's word for it."""
        self._is_declared = True
        self._turn_noisy()

    def watch(self, row: Array, value: float) -> list[float]:
        """Begin anew to collect the values at a point, and return the list that they go into."""
        self._floor = self._floor or _floor_for(value)
        self._values[row.tobytes()] = [value]
        return self._values[row.tobytes()]

    def may_differ(self, values: list[float]) -> bool:
        """Return whether these values of one point are a reason to measure its noise."""
        return self._is_declared or self._differ(values)

    def _learn(self, points: Points, batch: Batch) -> None:
        status = self._status
        if batch.request is not None and batch.request.stage is not None:
            return
        if status.noise is not None or (status.noisy and batch.is_final):
            return
        repeated = {}
        for row, value in zip(points.x, points.values.tolist(), strict=True):
            if math.isfinite(value):
                values = self._values.setdefault(row.tobytes(), [])
                values.append(value)
                if len(values) >= SAMPLES:
                    repeated[id(values)] = values
        for values in repeated.values():
            if self._show_noise(values):
                size = max(map(abs, values)) or 1.0
                status.noise = size * float(np.std(np.divide(values, size), ddof=1))
                self._turn_noisy()
                return
        if len(self._values) > _MAX_POINTS:
            self._values = dict(itertools.islice(self._values.items(), len(self._values) - _MAX_POINTS // 2, None))

    def _show_noise(self, values: list[float]) -> bool:
        """Return whether the values differ by more than the rounding of a first one, from another shape of batch."""
        if self._is_declared:
            return True
        first, *later = values
        return self._differ(values) and (self._differ(later) or abs(later[0] - first) > _BATCHED * abs(first))

    def _differ(self, values: list[float]) -> bool:
        with np.errstate(over="ignore"):
            is_single = all(np.float32(value).item() == value and not value.is_integer() for value in values)
        floor = self._floor or _floor_for(self._status.first.value)
        return max(values) - min(values) > (_SINGLE_ROUNDING if is_single else _ROUNDING) * abs(values[0]) + floor

    def _turn_noisy(self) -> None:
        from metaopt.features.noise.race import RacedAnswer

        status = self._status
        if not status.noisy:
            status.noisy = True
            status.measurement = RacedAnswer(status, self._problem.space)
            status.set_budget(status.budget)


def _floor_for(value: float) -> float:
    return min(_FLOOR * abs(value), _MAX_FLOOR)
