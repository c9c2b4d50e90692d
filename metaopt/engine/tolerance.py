"""The violation that a part forgives while it searches.

An equality leaves a feasible region too thin to move in, so a part starts lenient and tightens: the
epsilon-constrained method of Takahama and Sakai (2006). The run's result is always judged with none.
"""

import numpy as np

from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Array

_QUANTILE = 0.2  # the share of the members that is forgiven
_FAST, _SLOW = (0.7, 5), (0.95, 2)  # two schedules: the progress at which each reaches 0, and its power
_SPREADS = 4.0  # the tolerance follows this many interquartile ranges of the members' violations,
_FASTEST = 0.7  # but by no more than this factor an iteration
_NEGLIGIBLE = 1e-9  # of the first tolerance
_MAX_FRONT = 64


class Tolerance:
    """`level` forgives a fifth of the members, but stays between a fast and a slow schedule, and never rises.

    It falls sooner where the members close in on one place, or a quick search would settle on the optimum of the
    relaxed problem. A lone member is forgiven nothing: its violation says only where it happened to start.
    """

    def __init__(self, members: Points) -> None:
        finite = members.violations[np.isfinite(members.violations)]
        self._first = float(np.quantile(finite, _QUANTILE, method="lower")) if len(finite) > 1 else 0.0
        self.level = self._first
        # The points that are the best at some lower level, by rising violation. One of them takes over
        # when the best point stops being forgiven.
        self.front = members[:0]

    def notice(self, points: Points) -> None:
        """Let these points into the front."""
        points = Points.join([self.front, points])
        order = np.lexsort((points.values, points.violations))
        values = points.values[order]
        keep = points.violations[order] <= self.level
        keep[1:] &= values[1:] < np.minimum.accumulate(values)[:-1]
        keep[0] = True
        rows = order[keep]
        self.front = points[rows[:: 1 + len(rows) // _MAX_FRONT]]

    def tighten(self, progress: float, violations: Array) -> None:
        """Lower the level, after an iteration that left the members with these violations."""
        ordered = np.sort(violations)
        quarter = len(violations) // 4
        low, high = ordered.item(quarter), ordered.item(-1 - quarter)
        followed = max(_SPREADS * (high - low) if high > low else 0.0, _FASTEST * self.level)
        fast, slow = (self._first * max(0.0, 1 - progress / end) ** power for end, power in (_FAST, _SLOW))
        level = min(self.level, followed, slow, max(fast, ordered.item(int(_QUANTILE * len(ordered)))))
        self.level = level if level > _NEGLIGIBLE * self._first else 0.0
