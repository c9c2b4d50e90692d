"""All that may be noisy in an evaluation, as one row of figures: its objectives, and its constraints' signed values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Array, Mask

AMPLE = 1e30  # stands for the infinite room by which a limit may be met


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
    """Return a row of figures for each point."""
    inequalities = np.where(points.inequalities == -np.inf, -AMPLE, points.inequalities)
    return np.hstack([points.objectives, inequalities, points.equalities])


def are_usable(figures: Array) -> Mask:
    """Return which rows are not those of a failure."""
    return np.asarray(np.isfinite(figures).all(axis=1))


def means_of(figures: Array) -> Array:
    """Return the mean of each column. Equal figures keep their last digit."""
    sizes = _sizes_of(figures)
    means = np.array([np.mean(column) for column in np.ascontiguousarray((figures / sizes).T)]) * sizes
    exact: Array = np.where((figures == figures[0]).all(axis=0), figures[0], means)
    return exact


def deviations_of(figures: Array) -> Array:
    """Return the standard deviation of each column, for two rows or more. It is 0 where they are equal."""
    sizes = _sizes_of(figures)
    return np.where(np.ptp(figures / sizes, axis=0) > 0, sizes * np.std(figures / sizes, axis=0, ddof=1), 0.0)


def _sizes_of(figures: Array) -> Array:
    """Return units for the columns in which no sum or square overflows."""
    sizes = np.abs(figures).max(axis=0)
    return np.where(sizes > 0, sizes, 1)
