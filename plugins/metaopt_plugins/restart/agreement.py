"""Whether restarts agree so well that more are unlikely to find a better minimum."""

import math

import numpy as np

from metaopt import Array, Course, LegReport, Mask, Point, Verdict

_MAX_ENDS = 200  # that are kept; with so many and no verdict, the problem is rugged
_LEAST_FINDS = 5  # of the best minimum
_UNSEEN = 0.04  # the share of the box that may lead to minima which no run has found
_SAME_FIT = 1e-6  # of a sum of squares
_RIVAL = 3  # times the best sum of squares, below which another minimum casts doubt on it
_LEAST_SIZE = 0.01  # of a variable's scale, for one that is near 0


class Agreement:
    """Where the runs of a restart have ended.

    If n runs have found w minima, then w(w + 1) / n(n - 1) of the box is expected to lead to others (Boender and
    Rinnooy Kan, 1987). A fit has many minima that explain nothing, so there only those near the best count against it.
    """

    def __init__(self, course: Course, tolerance: float) -> None:
        self._tolerance = tolerance
        self._width = course.box.width
        self._least_size = _LEAST_SIZE * np.minimum(course.box.width, course.sizes)
        self._x = np.empty((0, course.dim))
        self._values = np.empty(0)
        self._repeats: list[int] = []  # the rows of the ends that an earlier run had found

    def after(self, leg: LegReport, record: Point | None) -> Verdict | None:
        """Take in a run's end, and return the verdict if there now is one. One that is not feasible says nothing."""
        end = leg.best
        if end is None or record is None or end.violation or not math.isfinite(end.value):
            return None
        if len(self._values) == _MAX_ENDS:
            return None
        if self._are_near(end.x).any() and not leg.gave_up:
            self._repeats.append(len(self._values))
        self._x = np.vstack([self._x, end.x])
        self._values = np.append(self._values, end.value)
        return self._verdict(record, is_fit="residuals" in end.details)

    def are_all_at(self, record: Point | None) -> bool:
        """Return whether all feasible ends, and at least one, lie at this point."""
        return record is not None and len(self._x) > 0 and bool(self._are_near(record.x).all())

    def _verdict(self, record: Point, is_fit: bool) -> Verdict | None:
        values, runs = self._values, len(self._values)
        is_best = self._are_near(record.x)
        if is_fit:  # terms of one form may change places
            is_best |= values <= record.value * (1 + _SAME_FIT)
            is_enough = is_best.sum() >= _LEAST_FINDS + (~is_best & (values < _RIVAL * record.value)).sum()
        else:
            minima = runs - len(self._repeats)
            is_enough = is_best.sum() >= _LEAST_FINDS and minima * (minima + 1) <= _UNSEEN * runs * (runs - 1)
        if not is_enough or not is_best[self._repeats].any():  # on a plateau only the values agree
            return None
        floor = record.value - (values[is_best].max() - record.value) - _SAME_FIT * abs(record.value)
        return Verdict(floor, f"{is_best.sum()} of {runs} searches from far apart ended at this answer")

    def _are_near(self, x: Array) -> Mask:
        sizes = np.minimum(np.maximum(np.abs(x), self._least_size), self._width)
        return np.asarray((np.abs(self._x - x) <= self._tolerance * sizes).all(axis=1))
