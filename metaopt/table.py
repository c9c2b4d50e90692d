"""Every evaluation of a run, up to a cap, and the table that users see of them."""

import copy
import itertools
import math
import pickle
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metaopt.problem.batch import ALL, Batch
from metaopt.problem.choices import Choice
from metaopt.problem.conditions import Conditions
from metaopt.problem.goals import Goals
from metaopt.problem.outputs import Outputs, as_column
from metaopt.problem.points import Details, Outcomes, Point
from metaopt.problem.space import Space
from metaopt.toolkit.arrays import Array, Mask
from metaopt.toolkit.fronts import evenly

MAX_EVALUATIONS = 20_000
MAX_NUMBERS = 2_000_000
MAX_FRONT = 1000  # points that are shown
RESERVED = ("evaluation", "value", "violation", "feasible", "error", "seconds")
_LONG = 50  # numbers
_SLOPES = {"gradients", "jacobians"}


class Legend(NamedTuple):
    """How to read rows."""

    names: Sequence[str] | None
    whole: Mask
    log: Mask
    options: Mapping[str, Sequence[Any]]  # of each choice; a journal has only their labels
    orders: Mapping[str, Sequence[Any]] = {}  # the items of each permutation, which has a column for each
    goals: Goals = Goals()
    conditions: Conditions | None = None

    @staticmethod
    def of(space: Space, goals: Goals) -> "Legend":
        options = {name: v.options for name, v in (space.variables or {}).items() if isinstance(v, Choice)}
        orders = {name: v.items for name, v in space.permutations.items()}
        names = None if space.variables is None else list(space.variables)
        return Legend(names, space.whole, space.log, options, orders, goals, space.conditions)

    @property
    def blocks(self) -> list[tuple[int, slice, Sequence[Any]]]:
        """For each permutation, its number among the variables, its columns of a row, and its items."""
        blocks, first = [], 0
        for number, name in enumerate(self.names or self.orders):
            items = self.orders.get(name)
            if items:
                blocks.append((number, slice(first, first + len(items)), items))
            first += len(items) if items else 1
        return blocks

    @property
    def firsts(self) -> Mask:
        """Marks the first column of each variable."""
        firsts = np.ones(len(self.whole), bool)
        for _, columns, _ in self.blocks:
            firsts[columns][1:] = False
        return firsts

    def without_orders(self) -> "Legend":
        """For rows that are cut down to `firsts`."""
        firsts, names = self.firsts, self.names or list(self.orders) or None
        return self._replace(names=names, whole=self.whole[firsts], log=self.log[firsts], orders={})

    def point(self, row: Array, names: Sequence[str] | None = None) -> Any:
        """A row in the form of a result's `x`, under other `names` if they are given."""
        if names := names or self.names:
            return dict(itertools.compress(zip(names, self.values(row), strict=True), self.active(row)))
        return self.values(row)[0] if self.orders else row

    @property
    def headings(self) -> list[str]:
        names = self.names or list(self.orders) or [f"x[{i}]" for i in range(len(self.whole))]
        return [f"x[{name}]" if name in RESERVED else name for name in names]

    def output_headings(self, names: Sequence[str]) -> dict[str, str]:
        taken = {*RESERVED, *self.headings}
        return {name: f"output[{name}]" if name in taken else name for name in names}

    @property
    def value_headings(self) -> list[str]:
        return list(self.output_headings(self.goals.headings).values()) if self.goals.several else ["value"]

    @property
    def front_headings(self) -> list[str]:
        """A front has no columns but its variables and objectives, so fewer names are taken."""
        return [f"output[{name}]" if name in self.headings else name for name in self.goals.headings]

    def values(self, row: Array) -> list[Any]:
        """A row's numbers as the user knows them."""
        values: list[Any] = [int(v) if whole else v for v, whole in zip(row.tolist(), self.whole, strict=True)]
        for _, columns, items in reversed(self.blocks if self.orders else []):
            values[columns] = [[items[position] for position in values[columns]]]
        for column, name in enumerate(self.names or ()):
            if name in self.options:
                values[column] = self.options[name][values[column]]
        return values

    def active(self, rows: Array) -> Mask:
        """For each of `values`, whether its variable is active in a row, or in each of several."""
        active = np.ones(rows.shape, bool) if self.conditions is None else self.conditions.active(rows)
        return active[..., self.firsts]


Page = tuple[Any, Array, Array, Array | None, Details, Mapping[int, str]]  # numbers, rows, outcomes and errors


class Ledger:
    """It keeps the arrays of the batches themselves, so a run pays for no copy."""

    def __init__(self, legend: Legend, limits: object, capped: bool = True) -> None:
        self.legend, self.limits = legend, limits  # the signature of the run's constraints, or its digest
        self.earlier: Batch | None = None  # of a warm start
        self.best: Batch | None = None  # the front, or else the answer once the ledger is full
        self.pages: list[Page] = []
        self.room: float = MAX_EVALUATIONS if capped else math.inf
        self._numbers: float = MAX_NUMBERS if capped else math.inf
        self._bulk = self._numbers  # for long arrays, which give way before any row does

    def __len__(self) -> int:
        return sum(len(page[1]) for page in self.pages)

    @property
    def lacks_arrays(self) -> bool:
        return self._bulk < 0

    def copy(self) -> "Ledger":
        vars(twin := object.__new__(Ledger)).update(vars(self), pages=list(self.pages))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """An option that was not chosen must not keep a result from being pickled."""
        options = {name: list(map(_portable, listed)) for name, listed in self.legend.options.items()}
        return vars(self) | {"legend": self.legend._replace(options=options)}

    def begins(self, other: "Ledger") -> bool:
        """Whether the other has the same first evaluations."""
        mine, theirs = self.joined()[2].values, other.joined()[2].values
        return np.array_equal(mine, theirs[: len(mine)], equal_nan=True)

    def add(self, batch: Batch, rows: Array, told: Outcomes) -> None:
        """The told rows of a batch. Call it only while there is `room`."""
        numbers: Any = batch.first
        details, count, size = told.details, len(rows), rows.size
        if details:
            details = {name: table for name, table in details.items() if name not in _SLOPES}
            short = _without_long_arrays(details)
            size += _size(short)
            self._bulk -= _size(details) - _size(short)
            details = details if self._bulk >= 0 else short
        if batch.waiting:
            numbers = batch.first + np.flatnonzero(batch.told)
        errors = batch.errors and {batch.first + row: error for row, error in batch.errors.items()}
        if count < self.room and size < self._numbers:
            self.pages.append((numbers, rows, told.values, told.violations, details, errors))
            self.room -= count
            self._numbers -= size
            return
        fits = np.arange(int(min(count, self.room, count * self._numbers / size)))
        last = Outcomes(told.values, told.violations, details)[fits]
        numbers = numbers[fits] if batch.waiting else numbers
        self.pages.append((numbers, rows[fits], last.values, last.violations, last.details, errors))
        self.room = 0

    def keep_best(self, point: Point, value: float, constrained: bool) -> None:
        self.best, violations = Batch(point.x[None], 0), np.array([point.violation]) if constrained else None
        self.best.tell(ALL, Outcomes(np.array([value]), violations, {n: row[None] for n, row in point.details.items()}))

    def joined(self) -> tuple[Array, Array, Outcomes, dict[int, str]]:
        """The evaluations' numbers, rows and outcomes, and their errors by number."""
        outcomes, first = Outcomes(np.empty(len(self))), 0
        errors: dict[int, str] = {}
        numbers, rows = [np.empty(0, int)], [np.empty((0, len(self.legend.whole)))]
        for start, points, values, violations, details, failures in self.pages:
            outcomes.put(slice(first, first + len(points)), Outcomes(values, violations, details))
            numbers.append(start if np.ndim(start) else start + np.arange(len(points)))
            rows.append(points)
            errors.update(failures)
            first += len(points)
        return np.concatenate(numbers), np.vstack(rows), outcomes, errors

    def frame(self) -> Any:
        """A DataFrame with a row for each evaluation, numbered from 1."""
        import pandas as pd

        (numbers, rows, outcomes, errors), legend = self.joined(), self.legend
        table = self._with_values(rows, outcomes)
        violations = np.zeros(len(rows)) if outcomes.violations is None else outcomes.violations
        violations = np.where(np.isnan(outcomes.values), np.nan, violations)
        failures = pd.Series([errors.get(number) for number in numbers.tolist()], dtype=object)
        ends = {"violation": violations, "feasible": violations == 0, "error": failures}
        outputs = pd.DataFrame(outputs_in(outcomes) or None, index=table.index).map(copy.copy)
        outputs = outputs.drop(columns=list(legend.goals.names) if legend.goals.several else [], errors="ignore")
        outputs = outputs.rename(columns=legend.output_headings(outputs.columns))
        return pd.concat([table, pd.DataFrame(ends), outputs], axis=1).set_axis(
            pd.Index(numbers + 1, name="evaluation")
        )

    def front(self) -> Any:
        """A DataFrame of the front's variables and objectives, thinned evenly, in the order of the first objective."""
        headings = [*self.legend.headings, *self.legend.front_headings]
        if self.best is None:
            none = self._with_values(np.empty((0, len(self.legend.whole))), Outcomes(np.empty(0)))
            return none.set_axis(headings, axis=1)
        table = self.best.details["objectives"] * self.legend.goals.signs
        rows = evenly(table, MAX_FRONT)
        rows = rows[np.lexsort(table[rows].T[::-1])]
        return self._with_values(self.best.points[rows], self.best[rows]).set_axis(headings, axis=1)

    def _with_values(self, rows: Array, outcomes: Outcomes) -> Any:
        import pandas as pd

        legend, active = self.legend, self.legend.active(rows)
        orders = {
            number: [[items[position] for position in order] for order in rows[:, columns].astype(int).tolist()]
            for number, columns, items in legend.blocks
        }
        rows, legend = rows[:, legend.firsts], legend.without_orders()
        table = pd.DataFrame(rows, columns=legend.headings)
        for column in np.flatnonzero(legend.whole).tolist():
            whole, options = rows[:, column].astype(int), legend.names and legend.options.get(legend.names[column])
            # Under conditions, NaN means inactive, so the option None must not become it.
            kind = object if legend.conditions and any(option is None for option in options or ()) else None
            table.isetitem(column, pd.Series([options[at] for at in whole.tolist()], dtype=kind) if options else whole)
        for number, lists in orders.items():
            table.isetitem(number, pd.Series(lists, dtype=object))
        for column in np.flatnonzero(~active.all(axis=0)).tolist():
            cells = table.iloc[:, column]
            table.isetitem(
                column, (cells.astype("Int64") if cells.dtype.kind == "i" else cells).where(active[:, column])
            )
        values = outcomes.details.get("objectives", np.tile(outcomes.values[:, None], len(legend.value_headings)))
        return pd.concat([table, pd.DataFrame(values, columns=legend.value_headings)], axis=1)


def _without_long_arrays(details: Details) -> Details:
    short = {name: table for name, table in details.items() if table.shape[1] < _LONG}
    if outputs := outputs_in(Outcomes(np.empty(0), None, details)):
        short["outputs"] = as_column(
            [{n: v for n, v in one.items() if getattr(v, "size", 1) < _LONG} for one in outputs]
        )
    return short


def _size(details: Details) -> int:
    outputs = outputs_in(Outcomes(np.empty(0), None, details))
    return sum(table.size for table in details.values()) + sum(
        getattr(v, "size", 1) for one in outputs for v in one.values()
    )


def _portable(option: Any) -> Any:
    try:
        pickle.dumps(option)
    except Exception:
        return repr(option)
    return option


def outputs_in(outcomes: Outcomes) -> list[Outputs]:
    """A dict for each row, or no rows if there are no named outputs."""
    column = outcomes.details.get("outputs")
    return [] if column is None else [one if isinstance(one, dict) else {} for one in column[:, 0]]


def outputs_at(point: Point | None) -> Outputs:
    (outputs,) = [None] if point is None else point.details.get("outputs", [None])
    return outputs if isinstance(outputs, dict) else {}
