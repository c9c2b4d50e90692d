"""What the columns of a row mean, for tables, plots and journals."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metaopt.problem.choices import Choice
from metaopt.problem.conditions import Conditions
from metaopt.problem.goals import Goals
from metaopt.problem.space import Space
from metaopt.toolkit.arrays import Array, Mask

RESERVED = ("evaluation", "value", "violation", "feasible", "error", "seconds")  # headings that every table may have
LOOK_COLUMNS = ("cost", "stopped", "curve")


class Block(NamedTuple):
    """A permutation's place in a row."""

    number: int  # among the variables
    columns: slice
    items: Sequence[Any]


class Legend(NamedTuple):
    """The names and kinds of a run's variables and objectives. Unlike a `Space`, it can be read from a journal."""

    names: Sequence[str] | None
    whole: Mask
    log: Mask
    options: Mapping[str, Sequence[Any]]  # of each choice; a journal has only their labels
    orders: Mapping[str, Sequence[Any]] = {}  # the items of each permutation, which has a column for each
    goals: Goals = Goals()
    conditions: Conditions | None = None

    @staticmethod
    def of(space: Space, goals: Goals) -> Legend:
        variables = space.variables or {}
        return Legend(
            names=None if space.variables is None else list(variables),
            whole=space.whole,
            log=space.log,
            options={name: one.options for name, one in variables.items() if isinstance(one, Choice)},
            orders={name: one.items for name, one in space.permutations.items()},
            goals=goals,
            conditions=space.conditions,
        )

    @property
    def blocks(self) -> list[Block]:
        """Where each permutation stands."""
        blocks = []
        first = 0
        for number, name in enumerate(self.names or self.orders):
            items = self.orders.get(name)
            if items:
                blocks.append(Block(number, slice(first, first + len(items)), items))
            first += len(items) if items else 1
        return blocks

    @property
    def firsts(self) -> Mask:
        """The first column of each variable."""
        firsts = np.ones(len(self.whole), bool)
        for block in self.blocks:
            firsts[block.columns][1:] = False
        return firsts

    def without_orders(self) -> Legend:
        """Return the legend for rows that are cut down to `firsts`."""
        names = self.names or list(self.orders) or None
        return self._replace(names=names, whole=self.whole[self.firsts], log=self.log[self.firsts], orders={})

    def point(self, row: Array, names: Sequence[str] | None = None) -> Any:
        """Return a row in the form of a result's `x`, under other `names` if they are given."""
        names = names or self.names
        if names:
            return dict(itertools.compress(zip(names, self.values(row), strict=True), self.active(row)))
        return self.values(row)[0] if self.orders else row

    @property
    def headings(self) -> list[str]:
        """The variables' headings in a table."""
        names = self.names or list(self.orders) or [f"x[{i}]" for i in range(len(self.whole))]
        return [f"x[{name}]" if name in RESERVED else name for name in names]

    def output_headings(self, names: Iterable[str]) -> dict[str, str]:
        """Return the heading of each of these outputs in a table."""
        taken = {*RESERVED, *self.headings}
        return {name: f"output[{name}]" if name in taken else name for name in names}

    def look_headings(self, outputs: Iterable[str] = ()) -> dict[str, str]:
        """Return the heading of each column on cheap looks, in a table that has these outputs too."""
        taken = {*self.headings, *outputs}
        return {name: f"look[{name}]" if name in taken else name for name in LOOK_COLUMNS}

    @property
    def value_headings(self) -> list[str]:
        """The objectives' headings in a table of evaluations."""
        return list(self.output_headings(self.goals.headings).values()) if self.goals.several else ["value"]

    @property
    def front_headings(self) -> list[str]:
        """The objectives' headings in the table of a front, where only the variables' are taken."""
        return [f"output[{name}]" if name in self.headings else name for name in self.goals.headings]

    def values(self, row: Array) -> list[Any]:
        """Return each variable's value in a row, as the user knows it."""
        numbers = zip(row.tolist(), self.whole, strict=True)
        values: list[Any] = [int(number) if is_whole else number for number, is_whole in numbers]
        if self.orders:
            for block in reversed(self.blocks):
                values[block.columns] = [[block.items[position] for position in values[block.columns]]]
        for column, name in enumerate(self.names or ()):
            if name in self.options:
                values[column] = self.options[name][values[column]]
        return values

    def active(self, rows: Array) -> Mask:
        """Return for each of `values` whether its variable is active in a row, or in each of several."""
        active = np.ones(rows.shape, bool) if self.conditions is None else self.conditions.active(rows)
        return active[..., self.firsts]
