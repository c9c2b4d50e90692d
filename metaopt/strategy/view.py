"""Other coordinates for a leg to search in."""

import numpy as np

from metaopt.problem.box import Box
from metaopt.problem.points import Details, Point, Points
from metaopt.toolkit.arrays import Array, Mask


class View:
    """The strategy of a leg sees `box` in place of its composite's. As it stands, only the region differs.

    A subclass may also change each coordinate by a rising function of its own, and then sets `is_linear` to False.
    """

    is_linear = True

    def __init__(self, box: Box) -> None:
        self.box = box

    def inward(self, x: Array) -> Array:
        """From the composite's coordinates to the leg's."""
        return x

    def outward(self, u: Array) -> Array:
        """The inverse of `inward`, within the composite's limits."""
        return u

    def slopes(self, u: Array) -> Array | float:
        """The derivative of `outward`."""
        return 1.0


class Nested(View):
    def __init__(self, outer: View, inner: View) -> None:
        self.outer, self.inner, self.box, self.is_linear = outer, inner, inner.box, outer.is_linear and inner.is_linear

    def inward(self, x: Array) -> Array:
        return self.inner.inward(self.outer.inward(x))

    def outward(self, u: Array) -> Array:
        return self.outer.outward(self.inner.outward(u))

    def slopes(self, u: Array) -> Array | float:
        return self.outer.slopes(self.inner.outward(u)) * self.inner.slopes(u)


class Between(View):
    """From one view's coordinates to another's."""

    def __init__(self, start: View, end: View) -> None:
        self.start, self.end, self.box = start, end, end.box

    def inward(self, x: Array) -> Array:
        return self.end.inward(self.start.outward(x))

    def outward(self, u: Array) -> Array:
        return self.start.inward(self.end.outward(u))

    def slopes(self, u: Array) -> Array | float:
        return self.end.slopes(u) / self.start.slopes(self.outward(u))


def with_slopes(details: Details, slopes: Array | float, columns: Mask | slice = slice(None)) -> Details:
    """Gradients and Jacobians by the chain rule, for these columns. `slopes` has a row for each point."""
    changed = dict(details)
    for name in {"gradients", "jacobians"}.intersection(details):
        count, width = details["gradients"].shape
        with np.errstate(all="ignore"):
            table = details[name].reshape(count, -1, width)[..., columns] * np.atleast_2d(slopes)[:, None]
        changed[name] = table.reshape(count, -1)
    return changed


def seen(view: View | None, points: Points | Point) -> Points:
    """The points in the view's coordinates."""
    points = Points.join([points])
    if view is not None:
        points.x = view.box.clip(view.inward(points.x))
    return points
