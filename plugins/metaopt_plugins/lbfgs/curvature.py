"""The inverse Hessian of L-BFGS, in its compact form."""

import math

import numpy as np

from metaopt import Array
from metaopt.toolkit import require_memory


class Curvature:
    """H = gamma V'V + S' R^-T D R^-1 S with V = I - Y' R^-1 S, from the last `memory` pairs.

    The rows of S are steps and those of Y changes of gradient; R is the upper triangle of S Y' and D its
    diagonal. This is the two-loop recursion written as matrix products, whose number does not grow with the memory.
    """

    def __init__(self, dim: int, memory: int) -> None:
        require_memory(memory * (2 * dim + memory), f"lbfgs with a memory of {memory:,} in {dim:,} dimensions")
        self._steps, self._changes = np.zeros((2, memory, dim))
        self._products = np.zeros(memory)
        self._inverse = np.zeros((memory, memory))  # of R, in the order of the slots
        self.pairs = 0
        # Two guesses at gamma: the usual s.y / y.y, which follows the stiffest direction, and the largest s.s / s.y.
        self.stiff = self.soft = 0.0

    def learn(self, step: Array, change: Array) -> None:
        """Take a pair in, unless it shows no positive curvature."""
        product, square, step_square = float(step.dot(change)), float(change.dot(change)), float(step.dot(step))
        if not product > 1e-10 * math.sqrt(square * step_square) > 0:
            return
        slot, inverse = self.pairs % len(self._products), self._inverse
        self._steps[slot], self._changes[slot], self._products[slot] = step, change, product
        self.pairs += 1
        inverse[slot] = inverse[:, slot] = 0
        used = slice(self.pairs)
        inverse[used, slot] = inverse[used, used] @ (self._steps[used] @ change) / -product
        inverse[slot, slot] = 1 / product
        self.stiff = product / square
        self.soft = max(self.soft, step_square / product)

    def times(self, gradient: Array, gamma: float) -> Array:
        """H times `gradient`."""
        used = slice(self.pairs)
        steps, changes, inverse = self._steps[used], self._changes[used], self._inverse[used, used]
        weights = inverse @ (steps @ gradient)
        rest = gamma * (gradient - weights @ changes)
        result: Array = rest + (self._products[used] * weights - changes @ rest) @ inverse @ steps
        return result
