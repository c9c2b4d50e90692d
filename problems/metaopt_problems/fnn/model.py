"""A trained network, with the scaling before it and the meaning of its outputs."""

import functools
import itertools
from typing import Any

import attrs
import numpy as np

from metaopt import Array, Indices
from metaopt_problems.fnn import losses
from metaopt_problems.fnn.network import Network

_SCALED_AT_ONCE = 2**22  # numbers; centring fills sparse rows


@attrs.frozen(eq=False)
class Scaling:
    """What to take from each column, and what to divide it by."""

    mean: Array
    scale: Array

    def apply(self, rows: Any) -> Any:
        """Sparse rows fill up only in the columns that have a mean."""
        if not isinstance(rows, np.ndarray):
            from scipy import sparse  # slow to import, and only sparse rows need it

            means = sparse.csr_array(np.ones((rows.shape[0], 1))) @ sparse.csr_array(self.mean[None])
            return (sparse.csr_array(rows) - means) @ sparse.diags_array(1 / self.scale, format="csr")
        scaled = np.subtract(rows, self.mean, dtype=np.float64)
        scaled /= self.scale
        return scaled


@attrs.frozen(eq=False)
class Numbers:
    """Outputs that are standardised regression targets."""

    scaling: Scaling

    @property
    def loss(self) -> losses.Loss:
        return losses.sse

    def estimates(self, sums: Array) -> Array:
        """What the last layer's sums say about the encoded targets."""
        return sums

    def decode(self, sums: Array) -> Array:
        """The predictions in the targets' own units."""
        return sums * self.scaling.scale + self.scaling.mean


@attrs.frozen(eq=False)
class Classes:
    """Outputs that stand for classes: a group of units for each target column, with `counts` classes in each."""

    counts: tuple[int, ...]
    logistic: bool = False  # the paper's outputs and squared error, in place of softmax and cross-entropy

    @property
    def groups(self) -> list[slice]:
        return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(self.counts)])]

    @property
    def loss(self) -> losses.Loss:
        if self.logistic:
            return losses.logistic_sse
        if len(self.counts) == 1:
            return losses.cross_entropy
        return functools.partial(losses.side_by_side, losses.cross_entropy, self.groups)

    def estimates(self, sums: Array) -> Array:
        """The probability of each class."""
        logs = -np.logaddexp(0, -sums) if self.logistic else sums
        odds = [np.exp(logs[:, group] - logs[:, group].max(axis=1, keepdims=True)) for group in self.groups]
        return np.hstack([group / group.sum(axis=1, keepdims=True) for group in odds])

    def decode(self, sums: Array) -> Indices:
        """The number of the likeliest class in each group."""
        return np.column_stack([sums[:, group].argmax(axis=1) for group in self.groups])


Head = Numbers | Classes


@attrs.frozen(eq=False)
class Model:
    """All that it takes to predict. It needs no scikit-learn."""

    scaling: Scaling
    network: Network
    weights: Array
    head: Head

    def sums(self, rows: Any) -> Array:
        """The last layer's sums, a row for each of `rows`."""
        step = max(1, _SCALED_AT_ONCE // max(1, int(np.count_nonzero(self.scaling.mean))))
        blocks = (self.scaling.apply(rows[start : start + step]) for start in range(0, rows.shape[0] or 1, step))
        return np.vstack([self.network.predict(self.weights, block) for block in blocks])
