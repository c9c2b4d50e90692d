"""All that may be noisy in an evaluation, as one row of figures: its objectives, and its constraints' signed values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Array


class Columns(NamedTuple):
    """Where each kind of figure stands in a row."""

    objectives: slice
    inequalities: slice
    equalities: slice

    @staticmethod
    def of(points: Points) -> Columns:
        objectives = points.objectives.shape[1]
        inequalities = objectives + points.inequalities.shape[1]
        width = inequalities + points.equalities.shape[1]
        return Columns(slice(0, objectives), slice(objectives, inequalities), slice(inequalities, width))

    @property
    def limits(self) -> slice:
        """Those of all constraints."""
        return slice(self.inequalities.start, self.equalities.stop)

    @property
    def width(self) -> int:
        return int(self.equalities.stop)

    def excesses(self, figures: Array, tolerance: Array | float) -> Array:
        """Return by how much each row misses each constraint, which is 0 where it is met."""
        misses = np.hstack([figures[:, self.inequalities], np.abs(figures[:, self.equalities]) - tolerance])
        return np.maximum(misses, 0)


def figures_of(points: Points) -> Array:
    """Return a row of figures for each point. One that failed has some that are not finite."""
    return np.hstack([points.objectives, points.inequalities, points.equalities])


def deviations_of(figures: Array) -> Array:
    """Return the standard deviation of each column, for two rows or more. It is 0 where they are equal."""
    sizes = np.abs(figures).max(axis=0)
    sizes = np.where(sizes > 0, sizes, 1)  # squares must not overflow
    return np.where(np.ptp(figures / sizes, axis=0) > 0, sizes * np.std(figures / sizes, axis=0, ddof=1), 0.0)
