"""A problem's constraints as one list: low <= figures <= high."""

import numpy as np

from metaopt import Array, Linears, Points, Run

_BAND = 0.999  # the share of an equality's tolerance that is used


class Figures:
    """The constraints that must be measured come first, and then those that are known to be linear."""

    def __init__(self, run: Run, points: Points) -> None:
        linear, band = run.linear, _BAND * run.equality_tolerance
        self.matrix, low, high = linear or Linears(np.empty((0, run.box.dim)), np.empty(0), np.empty(0))
        equal = low == high
        self._skipped = int(np.isfinite([low[~equal], high[~equal]]).sum()), int(equal.sum())
        self._counts = points.inequalities.shape[1], points.equalities.shape[1]
        counts = np.maximum(np.subtract(self._counts, self._skipped), 0)
        self.measured = int(counts.sum())
        self.low = np.append(np.repeat([-np.inf, -band], counts), low)
        self.high = np.append(np.repeat([0, band], counts), high)

    def suit(self, points: Points) -> bool:
        """Whether these points carry as many constraints' values as the first did."""
        return (points.inequalities.shape[1], points.equalities.shape[1]) == self._counts

    def of(self, points: Points) -> Array:
        """A row for each point; NaN for one that failed."""
        if not self.suit(points):
            return np.full((len(points), len(self.low)), np.nan)
        first, second = self._skipped
        columns = points.inequalities[:, first:], points.equalities[:, second:], points.x @ self.matrix.T
        return np.concatenate(columns, axis=1)

    def are_known(self, points: Points) -> bool:
        """Whether the points carry their constraints' values. Without any, not even their number is known."""
        return any(self._counts) and not np.isnan(self.of(points)).any()

    def excess(self, figures: Array) -> Array:
        """How far each is outside its limits."""
        excess: Array = np.maximum(np.maximum(self.low - figures, figures - self.high), 0)
        return excess
