"""The best-so-far curve."""

from __future__ import annotations

import copy
import math
from typing import NamedTuple

from metaopt.problem.batch import Batch
from metaopt.problem.points import Points

_STEPS_PER_E_FOLD = 100


class Improvement(NamedTuple):
    """A step of the best-so-far curve."""

    nfev: int  # the budget spent when the value was found, gradients included
    fun: float


class Curve:
    """The improvements of the best feasible value: the last one in each 1% of the evaluations."""

    def __init__(self) -> None:
        self._steps: dict[int, Improvement] = {}  # by the number of their 1%
        self._record = math.inf

    @property
    def steps(self) -> list[Improvement]:
        return list(self._steps.values())

    def copy(self) -> Curve:
        twin = copy.copy(self)
        twin._steps = dict(self._steps)
        return twin

    def extend(self, points: Points, batch: Batch, spent: int, sign: float) -> None:
        """Add the improvements among the points of a batch that came after `spent` of the budget."""
        cost = 2 if batch.with_gradients else 1
        for row in (points.values < self._record).nonzero()[0].tolist():
            value = float(points.values[row])
            if value >= self._record or points.violations[row]:
                continue
            self._record = value
            if batch.first < 0:  # a warm start costs nothing
                self._steps[-1] = Improvement(0, sign * value)
            else:
                nfev = spent + cost * (row + 1)
                self._steps[int(math.log(nfev) * _STEPS_PER_E_FOLD)] = Improvement(nfev, sign * value)
