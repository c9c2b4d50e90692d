"""The one record of what evaluating gives, alone and together with the points."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metaopt.toolkit.arrays import Array, Indices, Mask

Rows = Indices | Mask | slice | list[int]
Details = Mapping[str, Array]

_NONE: Details = {}
_NO_COLUMNS = np.empty((1, 0))


class Outcomes:
    """A row for each point. `violations` is None where no constraint was measured.

    `details` holds any further tables by name, such as `gradients`. They travel with the rows, through workers,
    slices and joins, and are NaN for a row that lacks them. That of the named `outputs` has one column, of dicts.
    """

    __slots__ = ("details", "values", "violations")
    __iter__ = None  # or `*outcomes` would pass its rows off as its columns

    def __init__(self, values: Array, violations: Array | None = None, details: Details = _NONE) -> None:
        self.values, self.violations, self.details = values, violations, details

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Rows) -> Outcomes:
        violations = None if self.violations is None else self.violations[rows]
        return Outcomes(self.values[rows], violations, self._details(rows))

    def put(self, rows: Rows, other: Outcomes) -> None:
        """Overwrite these rows, and gain the columns that only `other` has."""
        self.values[rows] = other.values
        if other.violations is not None:
            if self.violations is None:
                self.violations = np.zeros(len(self))
            self.violations[rows] = other.violations
        for name, column in other.details.items() if other.details else ():
            held, width = self.details.get(name, _NO_COLUMNS), column.shape[1]
            if name not in self.details or held.shape[1] < width:
                kind = object if column.dtype == object else float
                self.details = {**self.details, name: np.full((len(self), width), np.nan, kind)}
                self.details[name][:, : held.shape[1]] = held
            self.details[name][rows, :width] = column

    def _details(self, rows: Rows) -> Details:
        return self.details and {name: column[rows] for name, column in self.details.items()}


class Point(NamedTuple):
    """One evaluated point. Its violation is 0 if it is feasible."""

    x: Array
    value: float
    violation: float

    @property
    def details(self) -> Details:
        """Its row of each further table, where the engine still has it."""
        return getattr(self, "_details", _NONE)


class _Detailed(Point):
    """A subclass, so that a point stays three things and can have an attribute."""


class Points(Outcomes):
    """Points with their outcomes as operators see them: the minimising sign, and infinity for NaN and failures.

    Index it with an array, mask or slice to take some.
    """

    __slots__ = ("x",)
    violations: Array

    def __init__(self, x: Array, values: Array, violations: Array, details: Details = _NONE) -> None:
        self.x, self.values, self.violations, self.details = x, values, violations, details

    def __getitem__(self, rows: Rows) -> Points:
        return Points(self.x[rows], self.values[rows], self.violations[rows], self._details(rows))

    def point(self, row: Any) -> Point:
        """A copy of one row."""
        kind = _Detailed if self.details else Point
        point = kind(self.x[row].copy(), self.values.item(row), self.violations.item(row))
        if self.details:
            vars(point)["_details"] = {name: column[row].copy() for name, column in self.details.items()}
        return point

    @property
    def objectives(self) -> Array:
        """A column for each of several objectives, with the minimising sign; else `values` as one column."""
        return self.details.get("objectives", self.values[:, None])

    @property
    def inequalities(self) -> Array:
        """A column for each limit on one side, which is met at 0 or below."""
        return self.details.get("inequalities", np.empty((len(self), 0)))

    @property
    def equalities(self) -> Array:
        """A column for each equality, which is met near 0."""
        return self.details.get("equalities", np.empty((len(self), 0)))

    @staticmethod
    def join(groups: Sequence[Points | Point]) -> Points:
        """A copy of all these points as one group."""
        xs, values, violations = zip(*((group.x, *scores(group)) for group in groups), strict=True)
        joined, first = Points(np.vstack(xs), np.hstack(values), np.hstack(violations)), 0
        for group in groups:
            last = first + (len(group) if isinstance(group, Points) else 1)
            if group.details:
                details = {name: np.atleast_2d(column) for name, column in group.details.items()}
                joined.put(slice(first, last), Outcomes(*scores(group), details))
            first = last
        return joined


def scores(points: Points | Point) -> tuple[Any, Any]:
    """The values and violations of many points, or of one."""
    return (points.values, points.violations) if isinstance(points, Points) else (points.value, points.violation)


def objectives_of(points: Points) -> Details:
    """Of their details, those that decide which is better."""
    return {"objectives": points.objectives} if "objectives" in points.details else _NONE
