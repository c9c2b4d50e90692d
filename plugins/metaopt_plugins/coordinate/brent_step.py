"""Brent-STEP: a global search of one variable."""

import math
from collections.abc import Sequence

import numpy as np

from metaopt import Array

_STEP_EVERY = 10  # samples; the others go to a parabola's vertex while one promises a gain
_MARGIN = 1e-4  # how far below the lowest STEP aims, as a share of the highest
_LOPSIDED = 8.0
_RESOLUTION = 1e-12  # of the range


class BrentStep:
    """The samples of one variable from `low` to `high`, with heights above the lowest, and the place to try next.

    While the lowest is at an end, the range doubles past that end, as far as `limits` allow.
    """

    def __init__(self, start: float, low: float, high: float, integer: bool, limits: Sequence[float] = ()) -> None:
        if integer:
            low, high = low + 0.5, high - 0.5
            start = min(max(round(start), low), high)
        self._limits = (low, high) if integer or not limits else limits
        low, high = min(low, start), max(high, start)
        self.places, self.heights = np.array([float(start)]), np.zeros(1)
        self._ends = [end for end in (low, high) if end != start]
        self._width, self._integer = high - low, integer
        self._gap = 0.75 if integer else max(_RESOLUTION * self._width, 4 * math.ulp(max(-low, high)))

    def ask(self, rounding: float) -> float | None:
        """The next place, or None if there is no room for one. A gain below `rounding` is not worth a try."""
        if self._ends:
            return self._ends.pop(0)
        for end, inner, sign, limit in ((0, 1, -1, self._limits[0]), (-1, -2, 1, self._limits[1])):
            if self.places[end] != limit and len(self.places) > 1 and self.heights[end] == 0 < self.heights[inner]:
                reach = float(self.places[end] + sign * np.ptp(self.places))
                return min(max(reach, self._limits[0]), self._limits[1])
        usable = np.isfinite(self.heights)
        top = self.heights[usable].max()
        heights = np.where(usable, self.heights / (top or 1.0), 2.0)
        place = self._brent(heights, rounding / top) if top and len(heights) % _STEP_EVERY else None
        place = self._step(heights) if place is None else place
        return float(round(place)) if self._integer and place is not None else place

    def tell(self, place: float, rise: float) -> None:
        """Take a sample, `rise` above the lowest so far."""
        index = self.places.searchsorted(place)
        if not rise > -math.inf:  # the step from no usable height, or one too large for a float
            self.heights, rise = self.heights + (math.inf if rise < 0 else 0.0), 0.0 if rise < 0 else math.inf
        self.places = np.concatenate([self.places[:index], [place], self.places[index:]])
        self.heights = np.concatenate([self.heights[:index], [rise], self.heights[index:]]) - min(rise, 0.0)

    def _brent(self, heights: Array, rounding: float) -> float | None:
        """The vertex of the parabola, through a dip of three neighbours, that reaches furthest below the lowest."""
        gaps = (self.places[1:] - self.places[:-1]) / self._width
        slopes = (heights[1:] - heights[:-1]) / gaps
        dips = ((slopes[:-1] < 0) & (slopes[1:] > 0)).nonzero()[0]
        if not len(dips):
            return None
        bend = (slopes[dips + 1] - slopes[dips]) / (gaps[dips] + gaps[dips + 1])
        slope = slopes[dips] + bend * gaps[dips]
        moves = -slope / (2 * bend)
        promises = heights[dips + 1] + slope * moves / 2
        best = promises.argmin()
        move, dip = moves[best], dips[best]
        if not promises[best] < -rounding:
            return None
        left, right = gaps[dip], gaps[dip + 1]
        if max(left, right) > _LOPSIDED * min(left, right):
            # A far neighbour would bend every parabola to come, so bring it in.
            move = math.copysign(math.sqrt(left * right), right - left)
        place = float(self.places[dip + 1] + move * self._width)
        return place if np.abs(self.places - place).min() > self._gap else None

    def _step(self, heights: Array) -> float | None:
        """The middle of the easiest interval: where the flattest parabola through the ends gets below the lowest."""
        gaps = self.places[1:] - self.places[:-1]
        roots = np.sqrt(heights + _MARGIN)
        difficulty = np.where(gaps > 2 * self._gap, (roots[:-1] + roots[1:]) / (gaps / self._width), math.inf)
        easiest = difficulty.argmin() if len(gaps) else None
        if easiest is None or not difficulty[easiest] < math.inf:
            return None
        return float(self.places[easiest] + gaps[easiest] / 2)
