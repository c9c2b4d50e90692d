"""Conditions as operators see them, in search coordinates."""

from collections.abc import Callable, Iterable

import numpy as np

from metaopt.problem.combinations import Combinations
from metaopt.problem.conditions import Conditions
from metaopt.toolkit.arrays import Array, Indices, Mask

Translation = Callable[[Array], Array]


class Branches:
    """`box.branches`. It reads only discrete coordinates, so it serves every view of the box.

    `parents` marks the coordinates that conditions name, and `count` is the number of combinations of the discrete
    variables, where those that differ only in inactive ones are one.
    """

    def __init__(
        self,
        conditions: Conditions,
        combinations: Combinations,
        resting: Array,
        free: Mask,
        integer: Mask,
        encode: Translation,
        decode: Translation,
    ) -> None:
        self._conditions, self._combinations, self._resting = conditions, combinations, resting
        self._free, self._integer, self._encode, self._decode = free, integer[free], encode, decode
        self._rest = encode(resting)
        self.count = combinations.count
        self._cases = {parent: cases for parent, cases in sorted(conditions.cases().items()) if free[parent]}
        self.parents: Mask = np.isin(np.arange(len(free)), list(self._cases))[free]

    def active(self, x: Array) -> Mask:
        """The coordinates of a point, or of several, that the objective gets."""
        active: Mask = self._conditions.active(self._rows(x))[:, self._free].reshape(x.shape)
        return active

    def cases(self, x: Array) -> Indices:
        """For each point and parent, a label for values that meet the same conditions; -1 if it is inactive."""
        rows, parents = self._rows(x), list(self._cases)
        found = [[cases.get(number, 0) for number in rows[:, at].tolist()] for at, cases in self._cases.items()]
        return np.where(
            self._conditions.active(rows)[:, parents], np.array(found, int).reshape(len(parents), len(rows)).T, -1
        )

    def settled(self, x: Array, filler: Array) -> Array:
        """Points that are equal if the objective cannot tell them apart. Inactive coordinates come from `filler`."""
        rows = self._rows(x)
        x = np.where(self._integer, self._encode(rows), x)
        return np.where(self._conditions.active(rows)[:, self._free], x, filler)

    def combinations(self, numbers: Iterable[int], x: Array) -> Array:
        """`x` with the discrete coordinates of the combinations of these numbers, which are below `count`."""
        return np.where(self._integer, self._encode(self._combinations.rows(numbers, self._resting)), x)

    def _rows(self, x: Array) -> Array:
        return self._decode(np.atleast_2d(np.where(self._integer, x, self._rest)))
