"""Finding out whether the objective is noisy, by repeating a point."""

import math

import numpy as np

from metaopt.problem.points import Point, Points
from metaopt.toolkit.arrays import Array

_FACTOR = 16  # between the evaluations at which a point is repeated: noise may show only in places, or only at times
_LEAST_BUDGET, _LAST_PROGRESS = 12, 0.7
_SAMPLES, _MAX_FAILURES, _MAX_REPEATS = 4, 8, 40
_OWN, _SINGLE = 1e-10, 1e-6  # rounding, as shares of the value
_SHARED, _MOST_SHARED = 1e-12, 1e-9  # what is left of it near 0: as a share of the first value, and at most
_BATCHED = 1e-5  # what another shape of batch may change of a value in single precision


class NoiseCheck:
    """The best point is evaluated again now and then, and twice more if its value was another."""

    def __init__(self, is_declared: bool, is_continuous: bool) -> None:
        self.deviation: float | None = None  # once noise has been found
        self._is_declared, self._is_continuous, self._due, self._floor = is_declared, is_continuous, 1, 0.0
        self._x: Array | None = None
        self._values: list[float] = []
        self._failures = self._repeats = 0
        self.is_open = False  # whether a point is being repeated

    @property
    def is_first(self) -> bool:
        return self._due == 1

    def is_due(self, best: Point | None, spent: int, max_evals: int | None) -> bool:
        if self.is_open or self.deviation is not None or spent < self._due:
            return self.is_open
        budget = max_evals or math.inf
        return (
            best is not None
            and math.isfinite(best.value)
            and budget >= _LEAST_BUDGET
            and spent <= _LAST_PROGRESS * budget
        )

    def ask(self, best: Point, spent: int) -> Array:
        """The row to evaluate again."""
        if self._x is None or not self.is_open:
            self.is_open = True
            self._x, self._values, self._due, self._failures = best.x[None], [best.value], _FACTOR * spent, 0
            self._floor = self._floor or min(_SHARED * abs(best.value), _MOST_SHARED)
            # A whole number from real variables is a count, which often repeats by chance.
            is_count = self._is_continuous and best.value.is_integer()
            self._repeats = min(1 + spent // 8, _MAX_REPEATS) if is_count else 1
        return self._x

    def tell(self, points: Points) -> None:
        values, value = self._values, points.values.item(0)
        if not math.isfinite(value):
            self._failures += 1
            self.is_open = self._failures < _MAX_FAILURES
            return
        values.append(value)
        if not (self._is_declared or self._differ(values)):
            self.is_open = len(values) <= self._repeats
        elif len(values) >= _SAMPLES:
            size, self.is_open = max(map(abs, values)) or 1.0, False
            if self._is_declared or self._differ(values[1:]) or abs(values[1] - values[0]) > _BATCHED * abs(values[0]):
                self.deviation = size * float(np.std(np.divide(values, size), ddof=1))

    def _differ(self, values: list[float]) -> bool:
        with np.errstate(over="ignore"):
            is_single = all(np.float32(value).item() == value and not value.is_integer() for value in values)
        return max(values) - min(values) > (_SINGLE if is_single else _OWN) * abs(values[0]) + self._floor
