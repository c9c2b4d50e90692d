"""Changes of scale that make an output easier to model."""

from typing import NamedTuple

import numpy as np

from metaopt.toolkit.arrays import Array

_TYPICAL = 0.3  # the quantile of the gaps to a pivot that is the typical one
_FURTHEST = 1e4  # typical gaps, beyond which values are all the same, so that a penalty cannot flatten the rest
_KNEES = np.array([1e7, 30, 10, 3, 1, 0.3, 0.1, 0.03])  # in typical gaps; the first makes a straight line


class Warp(NamedTuple):
    """A logarithm on both sides of a pivot, and a straight line within `knee` of it. It keeps the order of values.

    With columns for fields it is several warps, and gives a row for each.
    """

    pivot: Array
    unit: Array
    knee: Array

    def __call__(self, values: Array | float) -> Array:
        gaps = self._gaps(values)
        warped: Array = np.sign(gaps) * np.log1p(np.abs(gaps) / self.knee) * np.maximum(self.knee, 1)
        return warped

    def inverse(self, warped: Array) -> Array:
        with np.errstate(over="ignore"):
            gaps = np.sign(warped) * self.knee * np.expm1(np.abs(warped) / np.maximum(self.knee, 1))
            values: Array = (self.pivot + 2 * self.unit * gaps).clip(-1e300, 1e300)
        return values

    def log_slopes(self, values: Array) -> Array:
        """Return the log of its slope at these values, apart from a constant that is the same for all warps."""
        slopes: Array = np.log(np.maximum(self.knee, 1) / (self.knee + np.abs(self._gaps(values))))
        slopes -= np.log(self.unit / self.unit.max())
        return slopes

    def row(self, number: int) -> "Warp":
        return Warp(*(field[number, 0] for field in self))

    def _gaps(self, values: Array | float) -> Array:
        with np.errstate(over="ignore"):
            gaps: Array = np.clip((values / 2 - self.pivot / 2) / self.unit, -1e100, 1e100)
        return gaps


def tamed(values: Array, about: float) -> Array:
    """Return the values with those that lie absurdly far from `about` brought in."""
    values = values.clip(-np.finfo(float).max, np.finfo(float).max)
    with np.errstate(over="ignore"):
        median = float(np.median(values / 2)) * 2
        reach = 2 * _FURTHEST * max(_typical_gap(values, about), _typical_gap(values, median))
        return values.clip(about - reach, about + reach)


def warps_about(values: Array, pivots: list[float]) -> Warp:
    """Return the warps to choose from: for each pivot, from a straight line to a steep logarithm."""
    units = [_typical_gap(values, pivot) for pivot in pivots]
    fields = np.repeat(pivots, len(_KNEES)), np.repeat(units, len(_KNEES)), np.tile(_KNEES, len(pivots))
    return Warp(*(field[:, None] for field in fields))


def _typical_gap(values: Array, pivot: float) -> float:
    """Return half of a typical gap between the values and the pivot. The whole one might overflow."""
    gaps = np.sort(np.abs(values / 2 - pivot / 2))
    gaps = gaps[gaps > 0]
    return float(gaps[int(_TYPICAL * len(gaps))]) if len(gaps) else 1.0
