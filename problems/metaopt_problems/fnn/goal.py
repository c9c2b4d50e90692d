"""What an estimator minimises: the mean loss on its rows, plus weight decay."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from metaopt import Array, Indices, Problem
from metaopt_problems.fnn.activations import Floats
from metaopt_problems.fnn.cost import Cost
from metaopt_problems.fnn.model import Head
from metaopt_problems.fnn.network import Network


@attrs.frozen(eq=False, slots=False)
class Goal:
    """loss + alpha * sum(weights^2) / (2 * rows), where the loss is a mean over the rows, counted by importance."""

    network: Network
    head: Head
    rows: Any  # scaled; dense or sparse
    targets: Floats  # encoded
    importance: Array  # how many times each row counts
    alpha: float = 0.0
    user_loss: Callable[[Array], float] | None = None  # of the last layer's sums; it replaces the head's loss

    @property
    def has_gradient(self) -> bool:
        return self.user_loss is None and self.network.differentiable

    def on(self, rows: Indices) -> "Goal":
        return attrs.evolve(self, rows=self.rows[rows], targets=self.targets[rows], importance=self.importance[rows])

    @functools.cached_property
    def _cost(self) -> Cost:
        relative = self.importance / self.importance.mean() if np.ptp(self.importance) else None
        return Cost(self.network, self.head.loss, self.rows, self.targets, np.float32, relative)

    @functools.cached_property
    def _rate(self) -> float:
        return self.alpha / float(self.importance.sum())

    def values(self, x: Array) -> Array:
        if self.user_loss is None:
            loss = self._cost(x) / len(self.targets)
        else:
            loss = np.array([self.user_loss(self.network.predict(weights, self.rows)) for weights in x])
        return loss + self._decay(x)

    def value_and_gradient(self, x: Array) -> tuple[Array, Array]:
        values, gradients = self._cost.value_and_gradient(x)
        gradients /= len(self.targets)
        gradients[:, : self.network.n_weights] += self._rate * x[:, : self.network.n_weights]
        return values / len(self.targets) + self._decay(x), gradients

    def problem(self, low: Array, high: Array) -> Problem:
        gradient = self.value_and_gradient if self.has_gradient else None
        return Problem(self.values, np.column_stack([low, high]), vectorized=True, value_and_gradient=gradient)

    def _decay(self, x: Array) -> Array:
        # A step unit does the same at any size of its weights, so shrinking them would be a false gain.
        first = 0 if self.network.differentiable else self.network.places[-1][0, 0]
        weights = x[:, first : self.network.n_weights]
        decay: Array = np.einsum("ij,ij->i", weights, weights) * (self._rate / 2)
        return decay
