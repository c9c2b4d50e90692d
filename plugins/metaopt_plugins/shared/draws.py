"""Random factors in bulk. Drawing them one call at a time, at full precision, is most of a swarm's cost.

These only scale steps, so 16 bits (uniform) or single precision (normal) is ample; positions keep all 53.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from metaopt import Array

Singles = NDArray[np.float32]

_BLOCK = 16_384  # numbers; a few arrays of this size stay in the processor's cache


def uniform(rng: np.random.Generator, count: int, high: float = 1.0) -> Array:
    """Draws from U[0, high) in 2^16 steps, four from each word of the generator."""
    numbers: Array = rng.bit_generator.random_raw(-(-count // 4)).view(np.uint16)[:count].astype(float)
    numbers *= high * 2.0**-16
    return numbers


def normal(rng: np.random.Generator, count: int) -> Singles:
    """Draws from N(0, 1) by the Box-Muller transform, which NumPy vectorises in single precision. Never 0."""
    pairs = -(-count // 2)
    # 23 random bits under the exponent of 1.0 are a float in [1, 2).
    bits = rng.bit_generator.random_raw(pairs).view(np.uint32)
    bits >>= 9
    bits |= 0x3F800000
    numbers: Singles = bits.view(np.float32).reshape(2, pairs)
    numbers -= 1 - 2.0**-24
    radius, angle = np.sqrt(-2 * np.log(numbers[0])), 2 * math.pi * numbers[1]
    np.cos(angle, numbers[0])
    np.sin(angle, numbers[1])
    numbers *= radius
    return numbers.ravel()[:count]


def stock(rng: np.random.Generator, draw: Callable[..., Array]) -> Callable[[Array, float], Array]:
    """A function that gives a new factor for each number in `x`, from blocks of `draw(rng, count, setting)`."""
    block: Array = np.empty(0)
    left = 0  # arrays of the block that have not been given out
    kind: object = None

    def factors(x: Array, setting: float) -> Array:
        nonlocal block, left, kind
        is_same = (x.shape, setting) == kind
        if not is_same or not left:
            left = max(_BLOCK // x.size, 1) if is_same else 1  # a setting on a schedule would waste most of a block
            block = draw(rng, left * x.size, setting).reshape(left, *x.shape)
            kind = x.shape, setting
        left -= 1
        next_array: Array = block[-1 - left]
        return next_array

    return factors


def by_rows(formula: Callable[..., Array], x: Array, *more: Array) -> Array:
    """`formula(x, *more)`, for a formula that treats each row alone. Many rows go through it a block at a time."""
    if x.size <= _BLOCK:
        return formula(x, *more)
    result, step = np.empty(x.shape), max(_BLOCK // x.shape[1], 1)
    for first in range(0, len(x), step):
        rows = slice(first, first + step)
        result[rows] = formula(x[rows], *(array[rows] for array in more))
    return result
