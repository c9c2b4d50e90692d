"""Whether restarts agree so well that more are unlikely to find a better minimum."""

import math

import numpy as np

from metaopt import Array, Course, LegReport, Mask, Point, Verdict

_MAX_ENDS = 200  # that are kept; with so many and no verdict, the problem is rugged
_UNSEEN = 0.0025  # the expected share of the starts that lead to minima which no run has found
_FINDS, _FINDS_OF_FIT = 5, 20  # of the best minimum; a fit that leaves only noise needs the first
_SAME_VALUE, _SAME_NEAR_ZERO = 1e-6, 1e-12
_RIVAL = 3  # times the best sum of squares, below which another minimum casts doubt on it
_LEAST_SIZE = 0.01  # of a variable's scale, for one that is near 0
_LEAST_RESIDUALS = 20  # for a pattern in them to show
_PATTERN = 0.7  # the correlation between neighbouring residuals that shows one
_CHANCE = 3  # standard errors, within which that correlation is owed to chance


class Agreement:
    """Where the runs of a restart have ended.

    If n runs have found w minima, then w(w + 1) / n(n - 1) of the starts are expected to lead to others (Boender and
    Rinnooy Kan, 1987). A fit has many minima that explain nothing, so there only those near the best count against it,
    and its residuals show whether anything is left to explain.
    """

    def __init__(self, course: Course, tolerance: float) -> None:
        self._tolerance = tolerance
        self._width = course.box.width
        self._least_size = _LEAST_SIZE * np.minimum(course.box.width, course.sizes)
        self._x = np.empty((0, course.dim))
        self._values = np.empty(0)
        self._repeats: list[int] = []  # the rows of the ends that an earlier run had found
        self._has_order = False  # some end has left a pattern in the residuals, so their order means something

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
        self._has_order = self._has_order or _correlation(end) > _PATTERN
        return self._verdict(record, is_fit="residuals" in end.details)

    def are_all_at(self, record: Point | None) -> bool:
        """Return whether all feasible ends, and at least one, lie at this point."""
        return record is not None and len(self._x) > 0 and bool(self._are_near(record.x).all())

    def _verdict(self, record: Point, is_fit: bool) -> Verdict | None:
        runs, slack = len(self._values), _SAME_VALUE * abs(record.value)
        is_near = self._are_near(record.x)
        is_best = is_near & (self._values <= record.value + slack + _SAME_NEAR_ZERO)
        if is_fit:
            is_best |= self._values <= record.value + slack  # terms of one form may change places
            rivals = ~is_best & (self._values < _RIVAL * record.value)
            is_enough = is_best.sum() >= self._finds_for(record) + rivals.sum()
        else:
            minima = runs - len(self._repeats)
            is_precise = is_best.sum() >= max(_FINDS, is_near.sum() / 2)
            is_enough = is_precise and minima * (minima + 1) <= _UNSEEN * runs * (runs - 1)
        if not is_enough or not is_best[self._repeats].any():  # on a plateau only the values agree
            return None
        floor = record.value - slack - (self._values[is_best].max() - record.value)
        return Verdict(floor, f"{is_best.sum()} of {runs} searches from different starts ended at this answer")

    def _finds_for(self, fit: Point) -> float:
        """Return how often this fit must have been found. One that leaves a pattern may be no answer at all."""
        correlation = _correlation(fit)
        if correlation > _PATTERN:
            return math.inf
        is_noise = correlation < _CHANCE / math.sqrt(len(fit.details.get("residuals", [0])))
        return _FINDS if self._has_order and is_noise else _FINDS_OF_FIT

    def _are_near(self, x: Array) -> Mask:
        sizes = np.minimum(np.maximum(np.abs(x), self._least_size), self._width)
        return np.asarray((np.abs(self._x - x) <= self._tolerance * sizes).all(axis=1))


def _correlation(point: Point) -> float:
    """Return the correlation between neighbouring residuals, or NaN if there are few or none."""
    residuals = point.details.get("residuals", np.empty(0))
    if len(residuals) < _LEAST_RESIDUALS or not point.value > 0:
        return math.nan
    return float(residuals[1:] @ residuals[:-1] / point.value)
