"""What a point is expected to gain: on the best value, or in hypervolume."""

import math

import numpy as np
from scipy import special

from metaopt.models.output import Belief
from metaopt.toolkit.arrays import Array
from metaopt.toolkit.fronts import evenly, without_strays

_EXACT_UP_TO = 3  # objectives
_MAX_FRONT = 60  # points
_RAYS = 30
_BELOW = np.array([3.0, 1.0, 0.3])  # places below a front, in its extents, up to which a gain counts
_LEAST_EXTENT = 0.2  # of a front, as a share of the median point's gap
_MOST_POINTS = 0.9  # the quantile of the points that a far reference point lies beyond
_TIE, _ZERO = 1e-3, 1e-10  # of an extent


def log_improvement(gain: Array, deviation: Array) -> Array:
    """Return log E[max(g, 0)] for g ~ N(gain, deviation^2), without underflow (Ament and others, 2023)."""
    z = gain / deviation
    below = np.clip(z, -1e4, 0)
    tail = np.log1p(below * math.sqrt(math.pi / 2) * special.erfcx(-below / math.sqrt(2)))
    tail -= (z * z + math.log(2 * math.pi)) / 2
    above = np.maximum(z, 0)
    body = np.log(above * special.ndtr(above) + np.exp(-above * above / 2) / math.sqrt(2 * math.pi))
    logs: Array = np.log(deviation) + np.where(z < 0, tail, body)
    return logs


def _improvement(gain: Array, deviation: Array) -> Array:
    z = np.maximum(gain / deviation, -30)
    improvement: Array = deviation * (z * special.ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
    return improvement


class VolumeGain:
    """The expected gain in the hypervolume of a front.

    What the front does not dominate is cut into boxes. The objectives are taken as independent, so the gain in a box is
    a product of expected improvements (Emmerich and others, 2011). With more than three objectives there would be too
    many boxes, so only those count that lie below the front on some random rays.
    """

    def __init__(self, objectives: Array, margin: float | None, rng: np.random.Generator) -> None:
        """`objectives` are those of the feasible points.

        The reference point is `margin` extents beyond their front. With None it is also beyond most of the points.
        """
        import moocore

        front = moocore.filter_dominated(objectives)
        core = without_strays(front) if len(front) > 2 else front
        ideal, nadir = front.min(axis=0), core.max(axis=0)
        extent = np.maximum(nadir - ideal, _LEAST_EXTENT * (np.median(objectives, axis=0) - ideal))
        extent = np.where(extent > 0, extent, np.where(ideal, np.abs(ideal), 1))
        front = (front[evenly(front, _MAX_FRONT)] - ideal) / extent
        corner = (nadir - ideal) / extent + (1 if margin is None else margin)
        if margin is None:
            corner = np.maximum(corner, (np.quantile(objectives, _MOST_POINTS, axis=0) - ideal) / extent)
        front = front[(front < corner).all(axis=1)]
        is_exact = len(corner) <= _EXACT_UP_TO
        lows, highs = _boxes(front, corner) if is_exact else _boxes_on_rays(front, corner, rng)
        self._axes = []
        # An objective whose least value has come twice may be at its floor. Or the search has only crowded there,
        # so with the far reference point only a floor at 0 counts.
        has_floor = (np.unique(objectives, axis=0) <= ideal + _TIE * extent).sum(axis=0) > 1
        if margin is None:
            has_floor &= np.abs(ideal) <= _ZERO * extent
        lows = np.where(has_floor, np.maximum(lows, 0), lows)
        highs = np.maximum(highs, lows)
        for low, high, start, unit in zip(lows.T, highs.T, ideal, extent, strict=True):
            knots = np.unique(np.concatenate([-_BELOW, low, high]).round(12))
            ends = knots.searchsorted(np.round([low, high], 12))
            self._axes.append((start + unit * knots, np.diff(knots), *ends))

    def log_gain(self, beliefs: list[Belief]) -> Array:
        """Return its log for each point, on the scale of the front's extents."""
        volumes: Array | float = 1.0
        for (mean, deviation, warp), (knots, lengths, lows, highs) in zip(beliefs, self._axes, strict=True):
            warped = warp(knots)  # which is taken as straight between two knots
            improvements = _improvement(warped[:, None] - mean, deviation)
            chances = np.diff(improvements, axis=0) / np.maximum(np.diff(warped), 1e-300)[:, None]
            reached = np.zeros(improvements.shape)
            np.cumsum(chances.clip(0, 1) * lengths[:, None], axis=0, out=reached[1:])
            volumes = volumes * (reached[highs] - reached[lows])
        logs: Array = np.log(np.sum(volumes, axis=0) + 1e-300)
        return logs


def _boxes(front: Array, corner: Array) -> tuple[Array, Array]:
    """Return the low and high corners of boxes that fill what the front does not dominate, up to `corner`."""
    lows, highs = np.full((1, len(corner)), -_BELOW[0]), corner[None]
    for point in front[front[:, 0].argsort()]:
        is_cut = (point < highs).all(axis=1)
        low, high = lows[is_cut], highs[is_cut]
        pieces = [(lows[~is_cut], highs[~is_cut])]
        for axis, place in enumerate(point):
            is_below = low[:, axis] < place
            top = high[is_below]
            top[:, axis] = place
            pieces.append((low[is_below], top))
            low[is_below, axis] = place
        lows, highs = map(np.vstack, zip(*pieces, strict=True))
    return lows, highs


def _boxes_on_rays(front: Array, corner: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return boxes whose high corners are where random rays from `corner` leave what the front dominates."""
    rays = np.abs(rng.standard_normal((_RAYS, len(corner))))
    depths = ((corner - front) / rays[:, None]).min(axis=2).max(axis=1, initial=0)
    highs = corner - depths[:, None] * rays
    return np.full(highs.shape, -_BELOW[0]), highs
