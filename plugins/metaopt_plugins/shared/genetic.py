"""Selection, crossover and mutation for real-coded genetic algorithms, in the bounded forms of Deb's NSGA-II."""

import numpy as np

from metaopt import Array, Box, Indices


def tournaments(rng: np.random.Generator, order: Indices, count: int) -> Indices:
    """The winners of `count` duels among members listed from best to worst. All enter equally often."""
    size = len(order)
    places = np.concatenate([rng.permutation(size) for _ in range(-(-2 * count // size))])
    winners: Indices = order[places[: 2 * count].reshape(count, 2).min(axis=1)]
    return winners


def sbx(
    rng: np.random.Generator, box: Box, mothers: Array, fathers: Array, rate: float, eta: float, bounded: bool = True
) -> Array:
    """Simulated binary crossover: all the first children, then all the second. Deb and Agrawal (1995).

    A pair crosses with probability `rate`, and then in each variable with probability 1/2:
    c = mean -+ beta * gap / 2, in either order. beta has the density (eta + 1) / 2 * beta^eta up to 1 and
    (eta + 1) / 2 / beta^(eta + 2) beyond; if `bounded`, cut off where a child would pass its bound.
    """
    mean, half_gap = (mothers + fathers) / 2, np.abs(mothers - fathers) / 2
    crossed = (rng.random((len(mean), 1)) < rate) & (rng.random(mean.shape) < 0.5) & (half_gap > 0)
    u, swapped = rng.random(mean.shape), rng.random(mean.shape) < 0.5

    def spread(room: Array) -> Array:
        share = u * (2 - (half_gap / np.where(crossed, room, np.inf)) ** (eta + 1))
        beta: Array = np.where(share <= 1, share, 1 / (2 - share)) ** (1 / (eta + 1))
        return beta * half_gap

    low, high = _ends(box, bounded)
    lower, upper = mean - spread(mean - low), mean + spread(high - mean)
    first, second = np.where(swapped, [upper, lower], [lower, upper])
    return np.vstack([np.where(crossed, first, mothers), np.where(crossed, second, fathers)])


def polynomial_mutation(
    rng: np.random.Generator, box: Box, x: Array, rate: float, eta: float, bounded: bool = True
) -> Array:
    """x + delta * width, in each variable with probability `rate`. Deb and Goyal (1996).

    delta is as often below 0 as above, with a density like (1 - |delta|)^eta; if `bounded`, cut off at the bound.
    So small a step would seldom change a discrete variable: an integer moves by 1 at least, and a choice without
    an order is drawn anew.
    """
    mutated, u = rng.random(x.shape) < rate, rng.random(x.shape)
    down = u < 0.5
    low, high = _ends(box, bounded)
    room = np.minimum(np.where(down, x - low, high - x) / box.width, 1)
    reach = np.abs(2 * u - 1)
    delta = 1 - (1 - reach + reach * (1 - room) ** (eta + 1)) ** (1 / (eta + 1))
    moved = x + np.where(down, -1, 1) * np.maximum(delta * box.width, box.integer)
    if box.unordered.any():
        moved = np.where(box.unordered, box.sample(rng, len(x)), moved)
    return np.where(mutated, moved, x)


def _ends(box: Box, bounded: bool) -> tuple[Array | float, Array | float]:
    return (box.limits.low, box.limits.high) if bounded else (-np.inf, np.inf)
