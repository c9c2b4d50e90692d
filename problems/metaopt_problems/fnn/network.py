"""The feed-forward network, run for many candidate weight vectors at once.

Signals have the shape (candidates, units, samples). Each candidate gets a matrix product of its own, so its
result has the same bits in any batch.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from metaopt import Array, Indices, UsageError
from metaopt_problems.fnn.activations import ACTIVATIONS, Floats

MAX_PARAMETERS = 1_000_000  # the engine's limit on variables
BLOCK = 2**17  # signals computed at a time, so that they stay in the processor's cache


def as_inputs(rows: Any, dtype: DTypeLike = np.float64) -> Any:
    """Samples as the network takes them: one a column, above a row of ones for the biases. Sparse ones stay so."""
    if not isinstance(rows, np.ndarray):
        from scipy import sparse  # slow to import, and only sparse rows need it

        return sparse.hstack([rows, np.ones((rows.shape[0], 1))], format="csr", dtype=dtype).T
    inputs = np.ones((rows.shape[1] + 1, len(rows)), dtype)
    inputs[:-1] = rows.T
    return inputs


def _times(matrices: Floats, signals: Any, out: Floats | None = None) -> Floats:
    """Each candidate's matrix times its signals, or times sparse inputs."""
    if isinstance(signals, np.ndarray):
        product: Floats = np.matmul(matrices, signals, out=out)
        return product
    return np.stack([matrix @ signals for matrix in matrices], out=out)


def count_parameters(sizes: Sequence[int]) -> int:
    return sum((fan_in + 1) * units for fan_in, units in itertools.pairwise(sizes))


class Network:
    """Fully connected layers of `sizes` units, inputs first. The last gives plain sums, for the loss to shape.

    A candidate is one vector: each layer's weights, unit by unit, and then each layer's biases. With one hidden
    layer that is the paper's `[iw, hw, hb, ob]` (Chen, Do and Hsieh 2015, equations 11 to 14). A hidden unit
    gives f(sharpness * z).
    """

    def __init__(self, sizes: Sequence[int], activation: str, sharpness: float = 1.0) -> None:
        self.sizes, self.activation, self.sharpness = tuple(sizes), activation, sharpness
        shapes = list(itertools.pairwise(self.sizes))
        self.n_parameters = count_parameters(sizes)
        self.n_weights = self.n_parameters - sum(self.sizes[1:])
        if self.n_parameters > MAX_PARAMETERS:
            raise UsageError(
                f"a network may have at most {MAX_PARAMETERS:,} weights and biases, "
                f"and layers of {', '.join(map(str, sizes))} units have {self.n_parameters:,}"
            )
        self._layers = [(activation, sharpness)] * (len(shapes) - 1) + [("identity", 1.0)]
        # For each layer, the place in the vector of each unit's weights and then its bias.
        self.places: list[Indices] = []
        weight, bias = 0, self.n_weights
        for fan_in, units in shapes:
            weights = np.arange(weight, weight + fan_in * units).reshape(units, fan_in)
            self.places.append(np.column_stack([weights, np.arange(bias, bias + units)]))
            weight, bias = weight + fan_in * units, bias + units
        # The signals that one sample makes in one candidate, with each layer's constant 1.
        self.width = sum(units + 1 for units in self.sizes[1:])

    @property
    def differentiable(self) -> bool:
        return len(self.sizes) == 2 or ACTIVATIONS[self.activation].slope is not None

    def forward(self, x: Array, inputs: Floats, scratch: Floats | None = None) -> list[Floats]:
        """The signals of every layer, `inputs` first; all but the last end in a row of ones.

        They live in `scratch`, which must hold `width` numbers for each candidate and sample.
        """
        shape = (self.width, len(x), inputs.shape[1])
        free = np.empty(shape, inputs.dtype) if scratch is None else scratch[: shape[0] * shape[1] * shape[2]]
        free = free.reshape(shape)
        weights = x.astype(inputs.dtype, copy=False)
        signals = [inputs]
        for place, (name, sharpness) in zip(self.places, self._layers, strict=True):
            # Units are outermost in memory, which leaves one unbroken run of numbers for the activation.
            layer, free = free[: len(place) + 1], free[len(place) + 1 :]
            activation, matrices = ACTIVATIONS[name], weights.take(place, axis=1)
            if activation.gain * sharpness != 1:
                matrices *= activation.gain * sharpness
            _times(matrices, signals[-1], out=layer[:-1].swapaxes(0, 1))
            activation.apply(layer[:-1])
            layer[-1] = 1
            signals.append(layer.swapaxes(0, 1))
        signals[-1] = signals[-1][:, :-1]
        return signals

    def backward(self, x: Array, signals: list[Floats], delta: Floats) -> Array:
        """Back-propagate `delta`, a loss's derivative by the outputs, to its derivative by each candidate."""
        gradients = np.empty(x.shape)
        weights = x.astype(delta.dtype, copy=False)
        for layer, place in reversed(list(enumerate(self.places))):
            name, sharpness = self._layers[layer]
            if name != "identity":
                slope = ACTIVATIONS[name].slope
                assert slope is not None
                delta *= slope(signals[layer + 1][:, : len(place)])
            if sharpness != 1:
                delta *= sharpness
            gradients[:, place] = _times(delta, signals[layer].swapaxes(1, 2) if layer else signals[0].T)
            if layer:
                delta = weights.take(place[:, :-1], axis=1).swapaxes(1, 2) @ delta
        return gradients

    def predict(self, weights: Array, rows: Any) -> Array:
        """One candidate's outputs, a row for each of `rows`, in double precision."""
        outputs = np.empty((rows.shape[0], self.sizes[-1]))
        step = max(1, BLOCK // self.width)
        for start in range(0, len(outputs), step):
            chunk = slice(start, start + step)
            outputs[chunk] = self.forward(weights[None], as_inputs(rows[chunk]))[-1][0].T
        return outputs
