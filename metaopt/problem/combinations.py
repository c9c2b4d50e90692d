"""Counting and numbering the combinations of discrete variables, where inactive ones make no difference."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from metaopt.problem.conditions import Rule, parents_first
from metaopt.problem.variables import Variable
from metaopt.toolkit.arrays import Array, Mask

_MAX_NODES = 200_000


class Case(NamedTuple):
    """The values of a column that switch the same columns off."""

    off: int  # a bit for each of those
    levels: list[int]
    is_rest: bool = False  # it has every level but those, which are in order

    def count(self, size: Any) -> Any:
        return size - len(self.levels) if self.is_rest else len(self.levels)

    def level(self, index: int) -> int:
        if not self.is_rest:
            return self.levels[index]
        for taken in self.levels:
            index += taken <= index
        return index


Layer = dict[int, list[tuple[Case | None, int]]]  # from each state: a case, or None if inactive, and the next state


class Combinations:
    """A decision diagram with a layer for each column. A state is the set of later columns that are switched off.

    Counting is hard in general. Where the conditions are too tangled for it, the diagram ignores them.
    """

    def __init__(self, rules: Sequence[Rule], owners: Sequence[Variable], sizes: Array, discrete: Mask) -> None:
        """For each column: its variable, how many values it takes, and whether those can be listed."""
        self._owners = owners
        self._levels = [int(size) if listed else 1 for size, listed in zip(sizes.tolist(), discrete, strict=True)]
        self._discrete, column = discrete, 0
        self._orders: list[tuple[int, int]] = []  # the columns of each permutation
        while column < len(owners):
            width = math.prod(owners[column].shape)
            self._orders += [(column, column + width)] if owners[column].keyed else []
            column += width
        needs = {column: rule.needs for rule in rules for column in rule.columns}
        self._order: list[int] = parents_first({column: needs.get(column, ()) for column in range(len(owners))})
        self._layers = self._diagram(rules) or self._diagram([])
        self._counts = self._paths(self._levels)
        self.count: int = self._counts[0][0]  # of the discrete columns alone
        self.size: float = self._paths(sizes.tolist())[0][0]

    @property
    def never_active(self) -> list[int]:
        layers = zip(self._order, self._layers, strict=True)
        return [column for column, layer in layers if all(state >> column & 1 for state in layer)]

    def rows(self, numbers: Iterable[int], resting: Array) -> Array:
        """The combinations of these numbers, from 0 up to `count`. All other columns are those of `resting`."""
        levels = np.array([self._levels_of(number) for number in numbers], float).reshape(-1, len(resting))
        rows = np.tile(resting, (len(levels), 1))
        for column in np.flatnonzero(self._discrete).tolist():
            variable, active = self._owners[column], levels[:, column] >= 0
            found = levels[active, column]
            rows[active, column] = variable.low + found if variable.whole else variable.decode(found)
        for first, last in self._orders:
            for row in np.flatnonzero(levels[:, first] >= 0):  # each level counts among the items that are left
                left = list(range(last - first))
                rows[row, first:last] = [left.pop(int(level)) for level in levels[row, first:last]]
        return rows

    def _levels_of(self, number: int) -> list[int]:
        levels, state = [-1] * len(self._order), 0
        for column, layer, counts in zip(self._order, self._layers, self._counts[1:], strict=True):
            for case, after in layer[state]:
                if case is None:
                    break
                if number < (paths := case.count(self._levels[column]) * counts[after]):
                    index, number = divmod(number, counts[after])
                    levels[column] = case.level(index)
                    break
                number -= paths
            state = after
        return levels

    def _diagram(self, rules: Sequence[Rule]) -> list[Layer]:
        """Empty if it would be too large."""
        children: dict[int, list[Rule]] = {}
        for rule in rules:
            for parent in rule.needs:
                children.setdefault(parent, []).append(rule)
        layers: list[Layer] = []
        states, room = [0], _MAX_NODES + len(self._order)
        for column in self._order:
            bit, cases = 1 << column, self._cases(column, children.get(column, []))
            below = sum(_bits(rule) for rule in children.get(column, []))
            if (room := room - sum(1 if state & bit else len(cases) for state in states)) < 0:
                return []
            layer: Layer = {
                state: [(None, state ^ bit | below)] if state & bit else [(case, state | case.off) for case in cases]
                for state in states
            }
            layers.append(layer)
            states = list({after: None for ways in layer.values() for _, after in ways})
        return layers

    def _cases(self, column: int, children: Sequence[Rule]) -> list[Case]:
        variable, below = self._owners[column], sum(map(_bits, children))
        on: dict[int, int] = {}
        for rule in children:
            numbers = np.array(sorted(rule.needs[column]))
            for level in (numbers - variable.low if variable.whole else variable.encode(numbers)).tolist():
                on[int(level)] = on.get(int(level), 0) | _bits(rule)
        alike: dict[int, list[int]] = {}
        for level in sorted(on):
            alike.setdefault(below ^ on[level], []).append(level)
        rest = [Case(below, sorted(on), is_rest=True)] if len(on) < self._levels[column] else []
        return [Case(off, levels) for off, levels in alike.items()] + rest

    def _paths(self, sizes: Sequence[Any]) -> list[dict[int, Any]]:
        """For each layer and state, the number of ways to the end."""
        counts: list[dict[int, Any]] = [{0: 1}]
        for column, layer in zip(self._order[::-1], self._layers[::-1], strict=True):
            later, size = counts[-1], sizes[column]
            counts.append(
                {
                    state: sum((1 if case is None else case.count(size)) * later[after] for case, after in ways)
                    for state, ways in layer.items()
                }
            )
        return counts[::-1]


def _bits(rule: Rule) -> int:
    return sum(1 << column for column in rule.columns)
