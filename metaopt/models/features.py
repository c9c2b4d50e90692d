"""Points as a regression model sees them."""

import math

import numpy as np

from metaopt.problem.box import Box
from metaopt.toolkit.arrays import Array

_MAX_LEVELS = 16  # an integer with more values is taken as ordered
_MAX_INDICATORS = 512
_LENGTH = 0.4  # typical, as a share of the unit cube's diagonal
_UNORDERED_LENGTH = 1.5
_LEAST_RATIO = 2  # of a variable's ends, for its logarithm to differ from a straight line
_POINTS_PER_AXIS = 3  # for the points' shape to be known
_NARROW = 30  # the ratio of the variances along and across a valley
_USUAL_DEVIATION = 0.2  # of points in the unit cube


class Features:
    """Each ordered variable scaled to [0, 1], then an indicator for each value of a choice, or of an integer with few.

    An integer may stand for a choice, whose order means nothing. Its indicators share one length scale, so
    a model can learn how far the order is to be trusted. `groups` gives each column's place in `lengths`.
    """

    def __init__(self, box: Box, dim: float | None = None) -> None:
        """`dim` is how many variables are active in a usual point, if not all are."""
        few = np.flatnonzero(box.integer & (box.width > 2) & (box.unordered | (box.width <= _MAX_LEVELS)))
        few = few[np.argsort(box.width[few] + _MAX_INDICATORS * ~box.unordered[few], kind="stable")]
        few = np.sort(few[box.width[few].cumsum() <= _MAX_INDICATORS])
        self._scaled = np.setdiff1d(np.arange(box.dim), few[box.unordered[few]])
        levels = box.width[few].astype(int)
        self.ordered = len(self._scaled)  # how many columns come before the indicators
        self._columns = np.repeat(few, levels)
        self._levels = box.low[self._columns] + [level + 0.5 for size in levels for level in range(size)]
        self.groups = np.append(np.arange(self.ordered), self.ordered + np.repeat(np.arange(len(few)), levels))
        self.lengths = math.sqrt(dim or box.dim) * np.repeat([_LENGTH, _UNORDERED_LENGTH], [self.ordered, len(few)])
        low, high = box.limits.low, box.limits.high
        self._is_positive = ((low > 0) & (high / _LEAST_RATIO > low))[self._scaled]
        self.has_logs = bool(self._is_positive.any())
        self.look_at(box.low, box.high)

    def look_at(self, low: Array, high: Array) -> None:
        """Make this part of the box the unit cube."""
        self._ends = np.array([low, high]).take(self._scaled, axis=1)
        self._frame: tuple[Array, Array] | None = None

    def straighten(self, x: Array) -> None:
        """If these points lie along a narrow, slanted valley, make it as wide as it is long, until `look_at`."""
        if not 1 < self.ordered <= len(x) // _POINTS_PER_AXIS:
            return
        scaled = self(x)[:, : self.ordered]
        deviations = np.maximum(scaled.std(axis=0), 1e-6)
        offsets = (scaled - scaled.mean(axis=0)) / deviations
        spreads, axes = np.linalg.eigh(offsets.T @ offsets / len(x))
        if spreads[-1] > _NARROW * max(spreads[0], 1e-300):
            whitener = axes / np.sqrt(np.maximum(spreads, 1e-10)) @ axes.T
            self._frame = scaled.mean(axis=0), _USUAL_DEVIATION * whitener / deviations[:, None]

    def __call__(self, x: Array, in_logs: bool = False) -> Array:
        """With `in_logs`, variables that are always above 0 are scaled by their logarithms, as suits a power law."""
        ordered, (low, high) = x.take(self._scaled, axis=1), self._ends
        if in_logs and self._frame is None:
            ordered, low, high = (np.log(one, out=one.copy(), where=self._is_positive) for one in (ordered, low, high))
        scaled: Array = (ordered - low) / (high - low)
        if self._frame is not None:
            scaled = 0.5 + (scaled - self._frame[0]) @ self._frame[1]
        if not len(self._columns):
            return scaled
        return np.hstack([scaled, x[:, self._columns] == self._levels])
