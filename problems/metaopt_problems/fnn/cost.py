"""A network's loss on a data set, as a vectorized objective with its exact gradient."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from metaopt import Array
from metaopt_problems.fnn.activations import Floats
from metaopt_problems.fnn.losses import Loss
from metaopt_problems.fnn.network import BLOCK, Network, as_inputs


def _total(terms: Floats, importance: Floats | None) -> Array:
    """Each candidate's sum, added up in an order that the rest of the batch does not affect."""
    if importance is not None:
        terms *= importance
    total: Array = np.ascontiguousarray(terms.sum(axis=2), dtype=np.float64).sum(axis=1)
    return total


class Cost:
    """The loss summed over all rows, each times its `importance`. It takes candidates as rows, in any thread.

    Rows and candidates go through the network in blocks, so memory beyond the data does not grow with either.
    """

    def __init__(
        self,
        network: Network,
        loss: Loss,
        rows: Any,
        targets: Any,
        dtype: DTypeLike = np.float64,
        importance: Array | None = None,
    ) -> None:
        self.network, self.loss, self.dtype = network, loss, dtype
        step = min(len(targets), max(1, BLOCK // network.width))
        self._chunks = [
            (
                as_inputs(rows[chunk], dtype),
                np.array(targets[chunk].T, dtype, order="C"),
                None if importance is None else importance[chunk].astype(dtype),
            )
            for chunk in (slice(start, start + step) for start in range(0, len(targets), step))
        ]
        self._group = max(1, BLOCK // (network.width * step))
        self._scratch_size = self._group * network.width * step
        self._spare: list[Floats] = []  # scratch arrays that no call is using

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_spare": []}

    def __call__(self, x: Array) -> Array:
        values = np.zeros(len(x))
        for group, signals, targets, importance in self._passes(x):
            values[group] += _total(self.loss(signals[-1], targets, False)[0], importance)
        return values

    def value_and_gradient(self, x: Array) -> tuple[Array, Array]:
        values, gradients = np.zeros(len(x)), np.zeros(x.shape)
        for group, signals, targets, importance in self._passes(x):
            terms, delta = self.loss(signals[-1], targets, True)
            assert delta is not None
            values[group] += _total(terms, importance)
            if importance is not None:
                delta *= importance
            gradients[group] += self.network.backward(x[group], signals, delta)
        return values, gradients

    def _passes(self, x: Array) -> Iterator[tuple[slice, list[Floats], Floats, Floats | None]]:
        """Forward passes of each group of candidates over each chunk of rows. Each overwrites the last."""
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = np.empty(self._scratch_size, self.dtype)
        for inputs, targets, importance in self._chunks:
            for start in range(0, len(x), self._group):
                group = slice(start, start + self._group)
                yield group, self.network.forward(x[group], inputs, scratch), targets, importance
        self._spare.append(scratch)
