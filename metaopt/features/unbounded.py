"""The stopping rule for an objective that has no lowest value."""

import math

import numpy as np

from metaopt.hookspecs import hookimpl
from metaopt.problem.space import Space
from metaopt.strategy.status import Status, Stop

_FAR = 1e20  # times the size of the start
_FURTHER = 1e10  # times that of a far point
_LEAST_GAIN = 1e-6  # on that way, as a share of all the gain before it


class Unbounded:
    """Stops a run whose best point keeps gaining as it flies off along an open range."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._first_value = math.inf
        self._far_size = math.inf  # of the first best point that was far out
        self._far_value = math.inf

    @hookimpl
    def recall(self, status: Status) -> None:
        self.should_stop(status)

    @hookimpl
    def should_stop(self, status: Status) -> Stop | None:
        if status.best is None or not status.feasible:
            return None
        growth, value = self._space.growth(status.best.x), status.best.value
        size = float(growth.max())
        if self._first_value == math.inf:
            self._first_value = value
        # An objective that levels off gains next to nothing out here.
        still_gains = self._far_value - value > _LEAST_GAIN * (self._first_value - self._far_value)
        is_huge = value < (-1e100 if size > _FAR else -1e300)
        if is_huge or (size >= _FURTHER * self._far_size and still_gains):
            way = "falls" if status.sign > 0 else "rises"
            name = self._space.names(np.arange(len(growth)) == growth.argmax())
            along = f" as {name} grows in size; give it bounds" if size > 10 else ""
            return Stop("unbounded", f"the objective {way} without limit{along}")
        if size > _FAR and self._far_size == math.inf:
            self._far_size = size
            self._far_value = value
        return None
