"""Damped Gauss-Newton steps within bounds. Lengths are in widths of the box."""

import numpy as np

from metaopt import Array
from metaopt_plugins.shared.damping import damping_for

_LEAST_DAMPING = 1e-28  # of the largest squared singular value


class Steps:
    """Minimises |r + Jp|^2 + damping * |p|^2 within bounds, by singular values: J'J would square the condition."""

    def __init__(self, jacobian: Array, low: Array, high: Array) -> None:
        self.jacobian, self._low, self._high = jacobian, low, high
        self._axes, self._triangle = np.linalg.qr(jacobian)  # so that a step's cost does not grow with the data
        self._damping = _LEAST_DAMPING

    def step(self, residuals: Array, radius: float | None) -> Array:
        """The step no longer than `radius`; with None, the step at the damping of the last."""
        low, high, triangle, target = self._low, self._high, self._triangle, residuals @ self._axes
        gradient, move = target @ triangle, np.zeros(len(low))
        free = ~(((low >= 0) & (gradient > 0)) | ((high <= 0) & (gradient < 0))) & triangle.any(axis=0)
        while free.any():
            left, singular, right = np.linalg.svd(triangle[:, free], full_matrices=False)
            pull = (target + triangle[:, ~free] @ move[~free]) @ left * (singular / singular[0]) / singular[0]
            squares = (singular / singular[0]) ** 2
            if radius is not None:
                self._damping = damping_for(pull, squares, radius, _LEAST_DAMPING)
            move[free] = -(pull / (squares + self._damping)) @ right
            # Hold the variable that meets its bound first, and let the others make up for it.
            if not np.count_nonzero((move < low) | (move > high)):
                break
            reached = np.where(move < low, low / move, np.where(move > high, high / move, np.inf))
            if not reached.min() < np.inf:
                break
            move, free = move.clip(low, high), free & (reached > reached.min())
        return move if np.isfinite(move).all() else np.nan_to_num(move)
