"""Violations in which no constraint counts for more because of its units."""

import numpy as np

from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Array

_SAMPLE = 100  # points


class Weights:
    """Measures each constraint against its usual size, which is fixed when it is first violated.

    Until then it adds nothing to any violation, so all violations of a run stay comparable.
    """

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._sample: Array | None = None
        self._scales = np.empty(0)

    def violations(self, points: Points) -> Array:
        figures = np.hstack([points.inequalities, np.abs(points.equalities) - self._tolerance])
        if self._sample is None and figures.shape[1]:
            self._sample, self._scales = figures[:0], np.full(figures.shape[1], np.nan)
        if self._sample is None or figures.shape[1] != len(self._scales):
            return points.violations
        if np.isnan(self._scales).any():
            self._learn(self._sample, figures)
        with np.errstate(all="ignore"):
            weighted: Array = np.where(figures > 0, figures / self._scales, 0).sum(axis=1)
        # Feasibility itself is never in question: it keeps its absolute tolerance.
        is_measured = (points.violations > 0) & (points.violations < np.inf) & (weighted > 0)
        return np.where(is_measured, weighted, points.violations)

    def _learn(self, earlier: Array, figures: Array) -> None:
        sample = np.vstack([earlier, figures])
        self._sample = sample[:_SAMPLE]
        for column in np.flatnonzero(np.isnan(self._scales) & ((figures > 0) & (figures < np.inf)).any(axis=0)):
            sizes = np.sort(np.abs(sample[:, column]))
            sizes = sizes[(sizes > 0) & (sizes < np.inf)]
            self._scales[column] = sizes[len(sizes) // 2]
