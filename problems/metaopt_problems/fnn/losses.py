"""Losses with a gradient.

Each takes the last layer's sums (candidates, units, samples), which it may overwrite, and targets
(units, samples). It returns the terms of the loss, with those three axes, and on request the derivative by the sums.
"""

from collections.abc import Callable

import numpy as np

from metaopt_problems.fnn.activations import SATURATED, Floats, logistic_of_minus

Loss = Callable[[Floats, Floats, bool], tuple[Floats, Floats | None]]


def sse(sums: Floats, targets: Floats, derivative: bool) -> tuple[Floats, Floats | None]:
    """The squared error of linear outputs."""
    errors = np.subtract(sums, targets, out=sums)
    delta = 2 * errors if derivative else None
    return np.square(errors, out=errors), delta


def logistic_sse(sums: Floats, targets: Floats, derivative: bool) -> tuple[Floats, Floats | None]:
    """The squared error of logistic outputs, for targets of 0 and 1."""
    # 1 - f(z) is f(-z). Written so, a tiny error keeps its digits even in single precision.
    signs = 2 * targets - 1
    errors = np.multiply(sums, signs, out=sums)
    logistic_of_minus(errors)
    delta = 2 * signs * errors**2 * (errors - 1) if derivative else None
    return np.square(errors, out=errors), delta


def cross_entropy(sums: Floats, targets: Floats, derivative: bool) -> tuple[Floats, Floats | None]:
    """Minus the log-likelihood of softmax outputs, for one-hot targets."""
    sums -= sums.max(axis=1, keepdims=True)
    odds = np.exp(np.maximum(sums, -SATURATED))
    totals = odds.sum(axis=1, keepdims=True)
    sums *= targets
    return np.log(totals) - sums.sum(axis=1, keepdims=True), odds / totals - targets if derivative else None


def side_by_side(
    loss: Loss, groups: list[slice], sums: Floats, targets: Floats, derivative: bool
) -> tuple[Floats, Floats | None]:
    """`loss` for each group of output units."""
    parts = [loss(sums[:, group], targets[group], derivative) for group in groups]
    deltas = [delta for _, delta in parts if delta is not None]
    return np.hstack([terms for terms, _ in parts]), np.hstack(deltas) if deltas else None
