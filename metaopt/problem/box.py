"""The box that operators search, and the ways to bring a point back into it."""

import numpy as np

from metaopt.problem.branches import Branches
from metaopt.toolkit.arrays import Array, Mask, clamp, read_only

BOUNDARIES = ("clip", "reflect", "resample")


class Box:
    """Where a search starts and takes its scale, in search coordinates of the free variables. Every `width` is above 0.

    `limits` is the box that no point may leave. It is this one, unless the problem states a smaller region.
    A log-scaled variable appears as its logarithm. Coordinates marked in `integer` are rounded before the
    objective sees them, and reach half a unit past each end. Those in `unordered` are choices without an order.
    Each slice in `permutations` holds the sort keys of one, a coordinate for each item; `keys` marks them all.
    `branches` is None unless some variables have conditions.
    """

    def __init__(
        self,
        low: Array,
        high: Array,
        integer: Mask,
        limits: "Box | None" = None,
        unordered: Mask | None = None,
        permutations: tuple[slice, ...] = (),
        branches: Branches | None = None,
    ) -> None:
        self.limits = limits or self
        self.low, self.high, self.width = read_only(low), read_only(high), read_only(high - low)
        self.centre = read_only(low + self.width / 2)
        self.integer = integer
        self.unordered: Mask = (
            limits.unordered if limits else np.zeros(len(low), bool) if unordered is None else unordered
        )
        self.permutations: tuple[slice, ...] = limits.permutations if limits else permutations
        self.keys: Mask = np.zeros(len(low), bool)
        for columns in self.permutations:
            self.keys[columns] = True
        self.has_discrete = bool(self.permutations or integer.any())
        self.branches: Branches | None = limits.branches if limits else branches
        self.dim = len(low)
        # NumPy is several times faster against a scalar than against a row that it must broadcast.
        cube = self.dim > 0 and np.ptp(low) == 0 and np.ptp(high) == 0
        self._low: Array | float = float(low[0]) if cube else low
        self._high: Array | float = float(high[0]) if cube else high
        self.scale: Array | float = float(self.width[0]) if cube else self.width  # the width, at its fastest

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        """`count` points, uniform in the box."""
        points = rng.random((count, self.dim))
        points *= self.scale
        points += self._low
        return points

    def active(self, x: Array) -> Mask:
        """The coordinates of a point, or of several, that make a difference: all but those of inactive variables."""
        return np.ones(x.shape, bool) if self.branches is None else self.branches.active(x)

    def clip(self, x: Array) -> Array:
        """A copy of `x` with each coordinate at the nearest place within the limits; NaN goes to the low end."""
        return clamp(np.array(x, float), self.limits._low, self.limits._high)

    def repair(self, x: Array, boundary: str, rng: np.random.Generator, in_place: bool = False) -> Array:
        """`x` within the limits and free of NaN. Coordinates that were inside are unchanged."""
        x, limits = x if in_place else x.copy(), self.limits
        if boundary != "clip":
            rows, columns = np.nonzero(~((x >= limits._low) & (x <= limits._high)))
            if boundary == "reflect":
                low, width = limits.low[columns], limits.width[columns]
                with np.errstate(all="ignore"):
                    x[rows, columns] = low + (width - np.abs((x[rows, columns] - low) % (2 * width) - width))
            else:
                x[rows, columns] = self.low[columns] + self.width[columns] * rng.random(len(rows))
        return clamp(x, limits._low, limits._high)
