"""Counting and numbering the combinations of discrete variables, where inactive ones make no difference.

A *level* is the index of one of a column's values. A *switch* is one rule's hold on one column, which is inactive
once all its switches are off. A set of switches is an int with a bit for each.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from metaopt.problem.conditions import Rule, parents_first
from metaopt.problem.variables import Variable
from metaopt.toolkit.arrays import Array, Mask

_MAX_EDGES = 200_000
_INACTIVE = -1  # in place of a level


class Case(NamedTuple):
    """The levels of a column that turn the same switches off."""

    off: int  # those switches
    levels: list[int]  # in order
    is_rest: bool = False  # it has every level but those in `levels`

    def count(self, size: Any) -> Any:
        """Return how many levels it has, in a column of `size`."""
        return size - len(self.levels) if self.is_rest else len(self.levels)

    def level(self, index: int) -> int:
        """Return the level at this index among its own."""
        if not self.is_rest:
            return self.levels[index]
        for excluded in self.levels:
            if excluded <= index:
                index += 1
        return index


Edge = tuple[Case | None, int]  # a case, or None if the column is inactive, and the state that it leads to
Layer = dict[int, list[Edge]]  # the edges from each state


class Combinations:
    """A decision diagram with a layer for each column. A state is the set of later columns' switches that are off.

    Counting is hard in general. Where the conditions are too tangled for it, the diagram ignores them.
    """

    def __init__(self, rules: Sequence[Rule], owners: Sequence[Variable], sizes: Array, discrete: Mask) -> None:
        """The last three give for each column its variable, how many values it takes, and if those can be listed."""
        self._owners = owners
        self._discrete = discrete
        self._level_counts = [int(size) if listed else 1 for size, listed in zip(sizes.tolist(), discrete, strict=True)]
        self._permutations = _permutation_columns(owners)
        self._rules = rules
        self._of_rule = [0] * len(rules)  # the switches of each
        self._of_column = [0] * len(owners)
        parents: dict[int, dict[int, Any]] = {column: {} for column in range(len(owners))}
        governed = ((number, column) for number, rule in enumerate(rules) for column in rule.columns)
        for switch, (number, column) in enumerate(governed):
            self._of_rule[number] |= 1 << switch
            self._of_column[column] |= 1 << switch
            parents[column].update(rules[number].needs)
        self._order: list[int] = parents_first(parents)
        self._layers = self._diagram(rules) or self._diagram([])
        self._path_counts = self._count_paths(self._level_counts)
        # Every path begins in the first layer, in the state where nothing is switched off.
        self.count: int = self._path_counts[0][0]  # of the discrete columns alone
        self.size: float = self._count_paths(sizes.tolist())[0][0]  # of all columns

    @property
    def never_active(self) -> list[int]:
        """The columns that are switched off on every path."""
        layers = zip(self._order, self._layers, strict=True)
        return [column for column, layer in layers if all(self._is_off(column, state) for state in layer)]

    def _is_off(self, column: int, state: int) -> bool:
        switches = self._of_column[column]
        return bool(switches) and state & switches == switches

    def rows(self, numbers: Iterable[int], resting: Array) -> Array:
        """Return the combinations of these numbers, from 0 up to `count`. All other columns are those of `resting`."""
        levels = np.array([self._levels_of(number) for number in numbers], float).reshape(-1, len(resting))
        rows = np.tile(resting, (len(levels), 1))
        for column in np.flatnonzero(self._discrete).tolist():
            variable = self._owners[column]
            active = levels[:, column] != _INACTIVE
            chosen = levels[active, column]
            rows[active, column] = variable.low + chosen if _counts_up(variable) else variable.decode(chosen)
        for start, stop in self._permutations:
            for row in np.flatnonzero(levels[:, start] != _INACTIVE):
                left = list(range(stop - start))  # each level counts among the items that are left
                rows[row, start:stop] = [left.pop(int(level)) for level in levels[row, start:stop]]
        return rows

    def _levels_of(self, number: int) -> list[int]:
        """Return each column's level on the path of this number."""
        levels = [_INACTIVE] * len(self._order)
        state = 0
        for column, layer, paths_from in zip(self._order, self._layers, self._path_counts[1:], strict=True):
            for case, next_state in layer[state]:
                if case is None:
                    break
                paths = case.count(self._level_counts[column]) * paths_from[next_state]
                if number < paths:
                    index, number = divmod(number, paths_from[next_state])
                    levels[column] = case.level(index)
                    break
                number -= paths
            state = next_state
        return levels

    def _diagram(self, rules: Sequence[Rule]) -> list[Layer]:
        """Return the layers for these rules, or an empty list if they would be too large."""
        rules_by_parent: dict[int, list[int]] = {}
        for number, rule in enumerate(rules):
            for parent in rule.needs:
                rules_by_parent.setdefault(parent, []).append(number)
        layers: list[Layer] = []
        states = [0]
        edges_left = _MAX_EDGES + len(self._order)
        for column in self._order:
            own = self._of_column[column]
            dependent_rules = rules_by_parent.get(column, [])
            dependents = sum(self._of_rule[number] for number in dependent_rules)
            cases = self._cases(column, dependent_rules)
            edges_left -= sum(1 if self._is_off(column, state) else len(cases) for state in states)
            if edges_left < 0:
                return []
            layer: Layer = {}
            for state in states:
                if self._is_off(column, state):  # so no rule that names it holds
                    layer[state] = [(None, (state & ~own) | dependents)]
                else:
                    layer[state] = [(case, (state & ~own) | case.off) for case in cases]
            layers.append(layer)
            states = list(dict.fromkeys(next_state for edges in layer.values() for _, next_state in edges))
        return layers

    def _cases(self, column: int, dependent_rules: Sequence[int]) -> list[Case]:
        """Return a column's levels, grouped by which switches of these rules they turn off."""
        variable = self._owners[column]
        dependents = sum(self._of_rule[number] for number in dependent_rules)
        switched_on: dict[int, int] = {}  # by each level that a rule names
        for number in dependent_rules:
            numbers = np.array(sorted(self._rules[number].needs[column]))
            levels = numbers - variable.low if _counts_up(variable) else variable.encode(numbers)
            for level in map(int, levels.tolist()):
                switched_on[level] = switched_on.get(level, 0) | self._of_rule[number]
        named = sorted(switched_on)
        by_off: dict[int, list[int]] = {}
        for level in named:
            by_off.setdefault(dependents ^ switched_on[level], []).append(level)
        cases = [Case(off, alike) for off, alike in by_off.items()]
        if len(named) < self._level_counts[column]:
            cases.append(Case(dependents, named, is_rest=True))
        return cases

    def _count_paths(self, sizes: Sequence[Any]) -> list[dict[int, Any]]:
        """Return for each layer and state the number of paths to the end, given how many values each column takes."""
        counts: list[dict[int, Any]] = [{0: 1}]
        for column, layer in zip(self._order[::-1], self._layers[::-1], strict=True):
            later = counts[-1]
            here = {}
            for state, edges in layer.items():
                here[state] = sum(_width(case, sizes[column]) * later[next_state] for case, next_state in edges)
            counts.append(here)
        return counts[::-1]


def _width(case: Case | None, size: Any) -> Any:
    """Return how many values of a column an edge stands for. An inactive column counts once."""
    return 1 if case is None else case.count(size)


def _counts_up(variable: Variable) -> bool:
    """Return whether a variable takes every whole number from its low end on."""
    return variable.whole and not variable.steps


def _permutation_columns(owners: Sequence[Variable]) -> list[tuple[int, int]]:
    """Return where the columns of each permutation start and stop."""
    found = []
    start = 0
    while start < len(owners):
        stop = start + math.prod(owners[start].shape)
        if owners[start].keyed:
            found.append((start, stop))
        start = stop
    return found
