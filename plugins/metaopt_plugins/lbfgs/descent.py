"""One quasi-Newton descent in a box: from a gradient to the line that is searched next."""

import math

import numpy as np

from metaopt import Array, Box, Point
from metaopt_plugins.lbfgs.curvature import Curvature
from metaopt_plugins.shared.differences import EPSILON
from metaopt_plugins.shared.line_search import LineSearch

_LONGEST_TRIAL = 0.5  # of a width


class Descent:
    """Lengths are in widths of the box and heights in `unit`, the first gradient's largest slope, so no scale matters.

    `exact` says that a gradient costs one evaluation, not one for each variable.
    """

    def __init__(self, box: Box, at: Point, exact: bool, memory: int, first_step: float, tol: float) -> None:
        self.at, self.exact, self.unit = at, exact, 0.0
        self.curvature = Curvature(box.dim, memory)
        self.previous: tuple[Array, Array] | None = None  # the last point and its gradient
        self._box, self._first_step, self._tol = box, first_step, tol
        self._first_gamma = 0.0

    def aim(self, gradient: Array, height: float) -> LineSearch | None:
        """Learn from the gradient at `at`, which is not 0. Returns the search along the new direction, if it falls."""
        box, x = self._box, self.at.x
        self.unit = self.unit or float(np.abs(gradient).max())
        gradient, level = gradient / self.unit, height / self.unit
        at_low, at_high = x <= box.limits.low, x >= box.limits.high
        is_inside = not np.count_nonzero(at_low) and not np.count_nonzero(at_high)
        if self.previous is not None:
            step, change = (x - self.previous[0]) / box.width, gradient - self.previous[1]
            if not is_inside:
                change[(at_low | at_high) & (step == 0)] = 0  # which leaves a pair of the free variables' Hessian
            self.curvature.learn(step, change)
        self.previous = x, gradient

        if is_inside:
            direction = self._direction(gradient, level)
        else:
            held = (at_low & (gradient > 0)) | (at_high & (gradient < 0))
            direction = self._direction(np.where(held, 0.0, gradient), level)
            direction[held | (at_low & (direction < 0)) | (at_high & (direction > 0))] = 0
        length = _largest(np.abs(direction))
        if length > _LONGEST_TRIAL:
            direction *= _LONGEST_TRIAL / length
            length = _LONGEST_TRIAL
        slope, rounding = float(gradient.dot(direction)), EPSILON * abs(level)
        if not (slope < -rounding and length > self._tol):
            return None
        self._move = direction * box.width
        room = (np.where(direction > 0, box.limits.high, box.limits.low) - x) / self._move
        # The dearer a gradient, the more it pays to find the line's lowest point.
        greed = 4.0 if self.exact else 0.5 / box.dim
        return LineSearch(slope, max(self._tol / length, rounding / -slope), _largest(room[direction != 0]), greed)

    def along(self, step: float) -> Array:
        """The point at `step` on the line, which bends along the bounds that it meets."""
        return self._box.clip(self.at.x + step * self._move)

    def _direction(self, gradient: Array, level: float) -> Array:
        curvature = self.curvature
        if curvature.pairs:
            # BFGS soon corrects a step that is too long, and slowly one that is too short. Long ones cost
            # trials on the line, which are cheap only beside a gradient by differences.
            return -curvature.times(gradient, curvature.stiff if self.exact else max(curvature.soft, self._first_gamma))
        norm = np.linalg.norm(gradient)
        length = 1.01 * level / norm if self.at.violation else self._first_step  # just past a violation of 0
        self._first_gamma = float(length / norm) if norm else math.inf
        return -self._first_gamma * gradient


def _largest(numbers: Array) -> float:
    return numbers.item(numbers.argmax())  # three times as fast as `max` on a short array
