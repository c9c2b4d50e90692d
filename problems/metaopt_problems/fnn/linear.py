"""A linear model inside a network: one unit of each hidden layer carries each of its outputs."""

import attrs
import numpy as np

from metaopt import Array
from metaopt_problems.fnn.goal import Goal
from metaopt_problems.fnn.network import Network

# Lifted by this much, a ReLU passes a sum on unchanged. A sum is a log-odds, or counts standard deviations.
LIFT = 30.0


def without_hidden_layers(goal: Goal) -> Goal:
    """Ridge or logistic regression on the same rows."""
    inputs, *_, outputs = goal.network.sizes
    return attrs.evolve(goal, network=Network([inputs, outputs], "identity"))


def has_room(network: Network) -> bool:
    """Whether the network can carry a linear model, and keep half its units."""
    _, *hidden, outputs = network.sizes
    return network.activation == "relu" and 2 * outputs <= min(hidden, default=0)


def other_units(network: Network) -> Network:
    """The network without the units that carry the linear model."""
    inputs, *hidden, outputs = network.sizes
    return Network([inputs, *(units - outputs for units in hidden), outputs], network.activation)


def blend(network: Network, linear: Array, others: Array, share: float) -> Array:
    """Weights whose sums are `share` of the linear model's, and for the rest those of the `other_units`."""
    outputs, weights = network.sizes[-1], np.zeros(network.n_parameters)
    for whole, part in zip(network.places, other_units(network).places, strict=True):
        weights[whole[: len(part), np.r_[: part.shape[1] - 1, -1]]] = others[part]
    first, *later = network.places
    weights[later[-1]] *= 1 - share
    weights[first[-outputs:, :-1].ravel()] = linear[:-outputs]
    weights[first[-outputs:, -1]] = linear[-outputs:] + LIFT
    for place in later:
        weights[place[-outputs:, -outputs - 1 : -1].diagonal()] = share if place is later[-1] else 1
    weights[later[-1][:, -1]] -= share * LIFT
    return weights
