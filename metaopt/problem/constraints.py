"""Constraints in all their forms, reduced for a point to its violation and a signed value for each limit."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from metaopt.errors import UsageError, shorten
from metaopt.problem.numbers import as_array
from metaopt.problem.outputs import Outputs, needed
from metaopt.problem.space import Space
from metaopt.toolkit import check_number
from metaopt.toolkit.arrays import Array

EQUALITY_TOLERANCE = 1e-4


class Constraint(NamedTuple):
    """low <= fun(x, *args) <= high."""

    fun: Callable[..., Any] | None
    low: Array
    high: Array
    args: tuple[Any, ...]
    middle: Array  # of an equality, whose limits hold the tolerance; else NaN
    output: str | None = None  # of the objective, in place of a function


class Linears(NamedTuple):
    """low <= matrix @ x <= high."""

    matrix: Array
    low: Array
    high: Array


class Constraints:
    def __init__(
        self, constraints: Any, space: Space, tolerance: float = EQUALITY_TOLERANCE, limits: Any = None
    ) -> None:
        self.tolerance = check_number("equality_tolerance", tolerance, at_least=0)
        self.space = space
        listed = (
            constraints
            if isinstance(constraints, Iterable) and not isinstance(constraints, Mapping | str)
            else [constraints]
        )
        self.items = [] if constraints is None else [self._read(item) for item in listed]
        if limits is not None and not isinstance(limits, Mapping):
            raise UsageError(f"limits must be a dict such as {{'stress': (None, 250)}}, got {shorten(limits)}")
        self.items += [self._limit(name, ends) for name, ends in (limits or {}).items()]
        self._linear_first = sorted(self.items, key=lambda item: item.fun is not _product)

    def __bool__(self) -> bool:
        return bool(self.items)

    def measure(
        self, row: Array, outputs: Outputs | None = None, given: Array | None = None
    ) -> tuple[float, Array, Array]:
        """A point's violation, its inequalities (met at 0 or below) and its equalities (met near 0).

        The violation is the sum of the amounts by which it misses each limit; infinite if one gives NaN.
        Those of linear constraints come first in each list. `given` stands for what all constraints would return.
        """
        total, inequalities, equalities = 0.0, [np.empty(0)], [np.empty(0)]
        stated = {} if given is None else self._shared_out(given)
        for item in self._linear_first:
            fun, low, high, args, middle, output = item
            if given is not None:
                returned = stated[id(item)]
            elif fun is None:
                returned = np.asarray(needed(outputs or {}, str(output)), float)
            else:
                point = self.space.present(row)
                returned = fun(point, *args) if self.space.variables is None else fun(*args, **point)
            values = as_array(returned).ravel()
            # A bool would read backwards: True, meant as "satisfied", is 1 > 0.
            if values.dtype.kind not in "fiu" or low.size not in (1, values.size):
                wanted = "numbers" if low.size == 1 else f"{low.size} numbers, one for each limit"
                who = "a constraint must return" if output is None else f"the output {output!r} must be"
                raise UsageError(f"{who} {wanted}, got {shorten(returned)}")
            total += excess(values, low, high)
            for found, limits, sign in ((inequalities, high, 1), (inequalities, low, -1), (equalities, middle, 1)):
                used = np.isfinite(limits) & (np.isnan(middle) | (limits is middle))
                if used.any():
                    with np.errstate(over="ignore"):
                        signed = sign * (values - limits)
                    found.append(signed if used.all() else signed[used])
        return total, np.concatenate(inequalities), np.concatenate(equalities)

    @property
    def has_functions(self) -> bool:
        """Whether any of them is code of the user's."""
        return any(item.fun not in (None, _product) for item in self.items)

    @property
    def signature(self) -> list[tuple[Any, ...]]:
        """Plain data that tells these limits from others."""
        return [(item.low.tolist(), item.high.tolist(), *filter(None, [item.output])) for item in self.items]

    @functools.cached_property
    def linear(self) -> Linears | None:
        """The linear constraints in search coordinates, with no tolerance."""
        items, space = [item for item in self.items if item.fun is _product], self.space
        if not items:
            return None
        matrices = [
            np.asarray(item.args[0].todense() if hasattr(item.args[0], "todense") else item.args[0]) for item in items
        ]
        ends = [np.where(np.isnan(item.middle), [item.low, item.high], item.middle) for item in items]
        limits = np.hstack([np.broadcast_to(end, (2, len(rows))) for end, rows in zip(ends, matrices, strict=True)])
        matrix = np.vstack(matrices).astype(float)
        return Linears(matrix[:, space.free], *(limits - matrix[:, ~space.free] @ space.low[~space.free]))

    def _shared_out(self, given: Array) -> dict[int, Array]:
        """One number for each constraint, unless they all have the same limit."""
        if len(given) == len(self.items):
            return {id(item): given[at : at + 1] for at, item in enumerate(self.items)}
        if len({str(ends[:2]) for ends in self.signature}) > 1:
            raise UsageError(f"give one number for each of the {len(self.items)} constraints, got {shorten(given)}")
        return {id(item): given[: 0 if at else None] for at, item in enumerate(self.items)}

    def _limit(self, name: Any, ends: Any) -> Constraint:
        if not isinstance(name, str) or not isinstance(ends, tuple | list) or len(ends) != 2:
            raise UsageError(f"limits[{name!r}] must be (low, high), with None for an open end, got {shorten(ends)}")
        try:
            low, high = (sign * math.inf if end is None else end for sign, end in zip((-1, 1), ends, strict=True))
            return self._between(None, low, high)._replace(output=name)
        except UsageError:
            raise UsageError(f"limits[{name!r}] must be numbers, low at most high, got {shorten(ends)}") from None

    def _read(self, item: Any) -> Constraint:
        if isinstance(item, Mapping):
            kind = str(item.get("type")).lower()
            if kind not in ("eq", "ineq") or not callable(item.get("fun")):
                raise UsageError(f"a constraint dict needs 'type' ('eq' or 'ineq') and 'fun', got {shorten(item)}")
            return self._between(item["fun"], 0, 0 if kind == "eq" else math.inf, tuple(item.get("args", ())))
        if np.any(getattr(item, "keep_feasible", False)):
            raise UsageError("keep_feasible=True cannot be honoured: the objective is evaluated at infeasible points")
        if hasattr(item, "A") and hasattr(item, "lb"):
            if not self.space.is_array:
                raise UsageError("a LinearConstraint needs bounds as pairs; with named variables use a function")
            if item.A.shape[1] != self.space.dim:
                raise UsageError(f"a LinearConstraint needs {self.space.dim} columns, got {item.A.shape[1]}")
            return self._between(_product, item.lb, item.ub, (item.A,))
        if hasattr(item, "fun") and hasattr(item, "lb"):
            return self._between(item.fun, item.lb, item.ub)
        if callable(item):
            return self._between(item, -math.inf, 0)
        raise UsageError(
            "a constraint must be a function g(x) <= 0, or SciPy's LinearConstraint, NonlinearConstraint "
            f"or dict, got {shorten(item)}"
        )

    def _between(self, fun: Callable[..., Any] | None, low: Any, high: Any, args: tuple[Any, ...] = ()) -> Constraint:
        try:
            low, high = np.broadcast_arrays(np.ravel(low).astype(float), np.ravel(high).astype(float))
        except (ValueError, TypeError):
            raise UsageError(
                f"a constraint's lb and ub must be numbers, equally many, got {shorten(low)} and {shorten(high)}"
            ) from None
        if not (low <= high).all():
            raise UsageError(f"a constraint's lb must be at most its ub, got {shorten(low)} and {shorten(high)}")
        slack = np.where(low == high, self.tolerance, 0.0)
        return Constraint(fun, low - slack, high + slack, args, np.where(low == high, low, np.nan))


def excess(values: Array, low: Array | float, high: Array | float) -> float:
    """How far the values lie outside [low, high] in all; infinite for NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        distance = np.fmin(np.fmax(low - values, values - high), math.inf)
        return float(np.where((values >= low) & (values <= high), 0.0, distance).sum())


def _product(x: Array, matrix: Any) -> Any:
    return matrix @ x
