"""A record of the points that have been tried, in a fixed amount of memory."""

import math

import numpy as np
from numpy.typing import NDArray

from metaopt import Array, Box, Indices
from metaopt_plugins.shared.integers import rounded

_BITS = 22
_SLOTS = 2**_BITS
_MAX_LISTED = 200_000  # numbers in all points of a space with conditions


class Tried:
    """Each point of a small integer space has a slot of its own, so the record knows when none is left.

    Other spaces are hashed: a new point may pass for a tried one, never the reverse. That record starts
    afresh after two million points, when half of the slots are taken.
    """

    def __init__(self, box: Box, rng: np.random.Generator) -> None:
        self._box, self._rng = box, rng
        self._exact = bool(box.integer.all() and np.log2(box.width).sum() <= _BITS and not box.branches)
        self._shape = tuple(box.width.astype(int)) if self._exact else (_SLOTS,)
        self._taken = np.zeros(math.prod(self._shape), bool)
        self._count = 0
        self._multipliers = rng.integers(2**64, size=box.dim, dtype=np.uint64) | np.uint64(1)
        self._listed: Array | None = None  # all points, in the order of their `_hashes`
        if box.branches and box.integer.all() and box.branches.count * box.dim <= _MAX_LISTED:
            listed = self.snap(box.branches.combinations(range(box.branches.count), box.centre))
            self._hashes, order = np.unique(self._hashed(listed), return_index=True)
            self._listed, self._taken, self._exact = listed[order], np.zeros(len(order), bool), True

    def snap(self, x: Array) -> Array:
        """A copy of `x` inside the box, with integer coordinates as the objective would see them.

        Inactive coordinates go to the centre, where they add least to a model's distances.
        """
        x = self._box.clip(x)
        if self._box.branches:
            return self._box.branches.settled(x, rounded(self._box.centre, self._box)) + 0.0
        return (rounded(x, self._box) if self._box.integer.any() else x) + 0.0  # -0.0 has other bits than 0.0

    def add(self, x: Array) -> None:
        """Record snapped points."""
        self._count += len(x)
        if not self._exact and self._count > _SLOTS // 2:
            self._taken[:], self._count = False, len(x)
        self._taken[self._slots(x)] = True

    def new(self, x: Array) -> Indices:
        """The rows of snapped `x` that are neither tried nor repeats of an earlier row, in order."""
        slots, rows = np.unique(self._slots(x), return_index=True)
        return np.sort(rows[~self._taken[slots]])

    def sample(self, count: int) -> Array:
        """Up to `count` distinct, untried points at random. None only if the space is used up."""
        x = self.snap(self._box.sample(self._rng, count))
        x = x[self.new(x)]
        if not self._exact or 2 * len(x) > count:
            return x
        slots = self._rng.permutation(np.flatnonzero(~self._taken))[:count]
        if self._listed is not None:
            return self._listed.take(slots, axis=0)
        return np.column_stack(np.unravel_index(slots, self._shape)) + (self._box.low + 0.5)

    def _slots(self, x: Array) -> Indices:
        if self._listed is not None:
            return self._hashes.searchsorted(self._hashed(x))
        if self._exact:
            return np.asarray(np.ravel_multi_index(tuple((x - self._box.low).astype(int).T), self._shape))
        slots: Indices = (self._hashed(x) >> np.uint64(64 - _BITS)).astype(np.intp)
        return slots

    def _hashed(self, x: Array) -> NDArray[np.uint64]:
        bits = np.ascontiguousarray(x).view(np.uint64)
        mixed = bits >> np.uint64(32)
        mixed ^= bits
        mixed *= self._multipliers
        mixed ^= mixed >> np.uint64(29)
        hashes: NDArray[np.uint64] = mixed @ self._multipliers
        return hashes
