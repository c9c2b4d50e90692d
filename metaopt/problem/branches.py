"""Conditions as operators see them, in search coordinates."""

from collections.abc import Callable, Iterable

import numpy as np

from metaopt.problem.combinations import Combinations
from metaopt.problem.conditions import Conditions
from metaopt.toolkit.arrays import Array, Indices, Mask

Translation = Callable[[Array], Array]


class Branches:
    """Which search coordinates are active at a point. Operators have it as `box.branches`.

    It reads only discrete coordinates, so it serves every view of the box. `parents` marks the coordinates that
    conditions name, and `count` is the number of combinations of the discrete variables, where those that differ
    only in inactive ones are one.
    """

    def __init__(
        self,
        conditions: Conditions,
        combinations: Combinations,
        *,
        resting: Array,
        free: Mask,
        discrete: Mask,
        encode: Translation,
        decode: Translation,
    ) -> None:
        """The keywords are the `Space`'s, and its arrays have an entry for each column of a row."""
        self._conditions = conditions
        self._combinations = combinations
        self._free = free
        self._discrete = discrete[free]
        self._encode = encode
        self._decode = decode
        self._resting_row = resting
        self._resting_x = encode(resting)
        self.count = combinations.count
        self._cases = {parent: cases for parent, cases in sorted(conditions.cases().items()) if free[parent]}
        self.parents: Mask = np.isin(np.arange(len(free)), list(self._cases))[free]

    def active(self, x: Array) -> Mask:
        """The coordinates of a point, or of several, that the objective gets."""
        active: Mask = self._conditions.active(self._rows(x))[:, self._free].reshape(x.shape)
        return active

    def cases(self, x: Array) -> Indices:
        """For each point and parent, a label for values that meet the same conditions; -1 if it is inactive."""
        rows = self._rows(x)
        parents = list(self._cases)
        by_parent = [[cases.get(number, 0) for number in rows[:, at].tolist()] for at, cases in self._cases.items()]
        labels = np.array(by_parent, int).reshape(len(parents), len(rows)).T
        return np.where(self._conditions.active(rows)[:, parents], labels, -1)

    def settled(self, x: Array, filler: Array) -> Array:
        """Points that are equal if the objective cannot tell them apart. Inactive coordinates come from `filler`."""
        rows = self._rows(x)
        x = np.where(self._discrete, self._encode(rows), x)
        return np.where(self._conditions.active(rows)[:, self._free], x, filler)

    def combinations(self, numbers: Iterable[int], x: Array) -> Array:
        """`x` with the discrete coordinates of the combinations of these numbers, which are below `count`."""
        return np.where(self._discrete, self._encode(self._combinations.rows(numbers, self._resting_row)), x)

    def _rows(self, x: Array) -> Array:
        """Return rows with the discrete variables of these points; the others have their resting numbers."""
        return self._decode(np.atleast_2d(np.where(self._discrete, x, self._resting_x)))
