"""Calling the user's functions, and checking what they return."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from metaopt.errors import UsageError, shorten
from metaopt.problem.constraints import Constraints
from metaopt.problem.numbers import ReturnError, as_array, as_value, too_many
from metaopt.problem.outputs import as_column, needed, read_outputs, split_outputs, value_of
from metaopt.problem.points import Outcomes
from metaopt.problem.statement import Problem
from metaopt.problem.told import outcomes_of
from metaopt.toolkit.arrays import Array


class Objective:
    """A problem's functions, called on rows. Each gets its own copy of the points."""

    def __init__(self, problem: Problem, constraints: Constraints) -> None:
        if not callable(problem.fun):
            raise UsageError(f"the objective must be a function, got {shorten(problem.fun)}")
        self.fun = problem.fun
        self.args = problem.args if isinstance(problem.args, tuple) else (problem.args,)
        self.vectorized = problem.vectorized
        if not isinstance(problem.jac, bool | None) and not callable(problem.jac):
            raise UsageError(
                f"jac must be a function, or True if the objective gives it too, got {shorten(problem.jac)}"
            )
        self.value_and_gradient, self.jac, self.residuals = problem.value_and_gradient, problem.jac, problem.residuals
        self.constraints, self.space = constraints, constraints.space
        self._is_open = bool(self.space.is_open.any())
        self.goals = goals = problem.goals
        self.goal = goals.names[0] if goals.names else None
        self._is_bare = not (self.jac is True or self.residuals or self._is_open or self.goal or goals.several)
        self.plain = self._is_bare and self.space.is_array and not constraints  # and all of an outcome
        if self.space.conditions:
            for function in (self.fun, self.jac, *(item.fun for item in constraints.items)):
                _check_defaults(function, self.space.variables or {})

    def value(self, row: Array) -> float:
        """The value of one point."""
        return float(self.outcomes(row[None]).values[0])

    def outcomes(self, rows: Array, with_gradients: bool = False) -> Outcomes:
        """Evaluate some points, for `Batch.tell`."""
        if self.plain and self.vectorized and not with_gradients:
            return Outcomes(_as_values(self._call(self.fun, rows), rows))
        if self.vectorized and self.space.conditions and len(groups := self.space.conditions.groups(rows)) > 1:
            outcomes = Outcomes(np.empty(len(rows)))
            for group in groups:  # a call has the same variables active in all its points
                outcomes.put(group, self.outcomes(rows[group], with_gradients))
            return outcomes
        if self._is_open:
            # The user did not promise that the objective can be worked out so far from the start.
            try:
                with np.errstate(all="ignore"):
                    return self._outcomes(rows, with_gradients)
            except OverflowError:
                start = self.space.decode(self.space.box.centre[None]) if self.space.x0 is None else self.space.x0
                if (rows == start).all(axis=1).any():
                    raise
                return Outcomes(np.full(len(rows), np.nan))
        return self._outcomes(rows, with_gradients)

    def _outcomes(self, rows: Array, with_gradients: bool) -> Outcomes:
        if with_gradients and self.value_and_gradient is not None:
            values, gradients = self.value_and_gradient(rows.copy(), *self.args)
            outcomes = Outcomes(_as_values(values, rows), None, {"gradients": _shaped(gradients, rows.shape)})
        elif self.goals.several:
            outcomes = self._several(rows)
        elif with_gradients or not self._is_bare:
            outcomes = self._read(rows, with_gradients)
        elif self.vectorized:
            outcomes = Outcomes(_as_values(self._call(self.fun, rows), rows))
        else:
            outcomes = Outcomes(np.array([as_value(self._call(self.fun, row)) for row in rows]))
        if self.constraints.items:
            measure(outcomes, [measure_row(self.constraints, row, outcomes, at) for at, row in enumerate(rows)])
        return outcomes

    def _call(self, function: Callable[..., Any], x: Array) -> Any:
        if self.space.variables is not None:
            named = self.space.present(x) if x.ndim == 1 else self.space.only_active(self.space.columns(x), x[0])
            return function(*self.args, **named)
        if not self.space.is_array:
            order = self.space.permutations["x"]
            return function(order.value(x) if x.ndim == 1 else order.column(x), *self.args)
        # Freed together with the objective's own arrays, a large copy would go back to the operating system
        # and be paged in again at each call. So it is kept until the next.
        self._copy = copy = x.copy()
        return function(copy, *self.args)

    def _read(self, rows: Array, with_gradients: bool) -> Outcomes:
        """From an objective that gives more than a value."""
        found, slopes, outputs = [], [], []
        for x in [rows] if self.vectorized else rows:
            returned, slope = self._call(self.fun, x), None
            if self.jac is True:
                if not isinstance(returned, tuple | list) or len(returned) < 2:
                    raise ReturnError(
                        f"with jac=True the objective must return (value, gradient), got {shorten(returned)}"
                    )
                returned, slope = returned[:2]
            elif with_gradients and callable(self.jac):
                slope = self._call(self.jac, x)
            if self.goal is not None:
                named = read_outputs(returned, self.goal)
                outputs += split_outputs(named, len(x)) if self.vectorized else [named]
                returned = needed(named, self.goal) if self.residuals or self.vectorized else value_of(named, self.goal)
            elif isinstance(returned, Mapping):
                raise too_many(returned, "", "")
            found.append(_as_residuals(returned, x) if self.residuals else returned)
            if with_gradients:
                slopes.append(self._as_slopes(slope) if self.space.conditions is None else self._spread(slope, x))
        details = {"outputs": as_column(outputs)} if outputs else {}
        if not self.residuals:
            values = _as_values(found[0], rows) if self.vectorized else np.array([as_value(one) for one in found])
            slopes = slopes if self.vectorized else [slope.ravel() for slope in slopes]
            return Outcomes(
                values, None, details | ({"gradients": _shaped(np.vstack(slopes), rows.shape)} if slopes else {})
            )
        residuals = np.vstack(found)
        details["residuals"] = residuals
        with np.errstate(all="ignore"):
            if slopes:
                jacobians = np.array(
                    [
                        _shaped(one.reshape(-1, 1 if rows.shape[1] == 1 else one.shape[-1]), (part.size, rows.shape[1]))
                        for one, part in zip(slopes, found, strict=True)
                    ]
                )
                details["jacobians"] = jacobians.reshape(len(rows), -1)
                details["gradients"] = 2 * np.einsum("ij,ijk->ik", residuals, jacobians.reshape(*residuals.shape, -1))
            return Outcomes(np.einsum("ij,ij->i", residuals, residuals), None, details)

    def _several(self, rows: Array) -> Outcomes:
        goals = self.goals
        if not self.vectorized:
            found = [goals.figures(self._call(self.fun, row)) for row in rows]
            return outcomes_of(np.array([figures for figures, _ in found]), [outputs for _, outputs in found])
        returned = self._call(self.fun, rows)
        if not goals.names or not isinstance(returned, Mapping):
            return outcomes_of(goals.table(returned, len(rows)))
        outputs = split_outputs(read_outputs(returned, goals.names[0]), len(rows))
        return outcomes_of(np.array([goals.among(one) for one in outputs]), outputs)

    def _as_slopes(self, returned: Any) -> Array:
        """With named variables they may be a dict."""
        if isinstance(returned, Mapping) and returned.keys() == (self.space.variables or {}).keys():
            return np.stack(np.broadcast_arrays(*(as_array(returned[name]) for name in self.space.variables or ())), -1)
        return np.atleast_1d(as_array(returned))

    def _spread(self, returned: Any, x: Array) -> Array:
        """Slopes for all variables, from those for all or for the active ones."""
        row, names = np.atleast_2d(x)[0], self.space.variables or {}
        active = self.space.only_active(names, row)
        if isinstance(returned, Mapping):
            reals = [name for name, variable in active.items() if not variable.integer]
            if not {*reals} <= returned.keys() <= names.keys():
                raise ReturnError(f"gradients must be a dict of {', '.join(reals)}, got {shorten(returned)}")
            zero = np.zeros(len(x)) if x.ndim == 2 else 0.0
            returned = {name: returned[name] if name in reals else zero for name in names}
        given, columns = self._as_slopes(returned), self.space.active(row)
        if given.shape[-1] != columns.sum():
            return given
        slopes = np.zeros((*given.shape[:-1], len(row)), given.dtype)
        slopes[..., columns] = given
        return slopes


def measure_row(constraints: Constraints, row: Array, outcomes: Outcomes, at: int) -> tuple[float, Array, Array]:
    """A point without a value need not have the other outputs."""
    if "outputs" not in outcomes.details:
        return constraints.measure(row)
    if np.isnan(outcomes.values[at]):
        return np.inf, np.empty(0), np.empty(0)
    return constraints.measure(row, outcomes.details["outputs"][at, 0])


def measure(outcomes: Outcomes, measured: list[tuple[float, Array, Array]]) -> None:
    """Add what `Constraints.measure` gave for each row."""
    for row, (violation, *figures) in enumerate(measured):
        details = {
            name: one[None] for name, one in zip(("inequalities", "equalities"), figures, strict=True) if len(one)
        }
        outcomes.put(slice(row, row + 1), Outcomes(outcomes.values[row], np.array(violation), details))


def _shaped(returned: Any, shape: tuple[int, ...]) -> Array:
    slopes: Array = as_array(returned)
    if slopes.shape != shape or slopes.dtype.kind not in "fiu":
        raise ReturnError(f"gradients must be numbers of shape {shape}, got {slopes.shape}")
    return slopes


def _as_residuals(returned: Any, x: Array) -> Array:
    residuals: Array = as_array(returned)
    if residuals.dtype.kind not in "fiu" or not residuals.size or (x.ndim == 2 and residuals.shape[:1] != x.shape[:1]):
        each = ", a row for each point" * (x.ndim == 2)
        raise ReturnError(f"the residuals must be real numbers{each}, got {shorten(returned)}")
    return residuals.astype(float).reshape(len(x) if x.ndim == 2 else 1, -1)


def _as_values(returned: Any, rows: Array) -> Array:
    values: Array = as_array(returned)
    if isinstance(returned, Mapping | tuple) and values.shape != rows.shape[:1]:
        raise too_many(returned, "one number for each point", f"a tuple of {len(returned)}")
    if values.shape != rows.shape[:1]:
        raise ReturnError(
            f"a vectorized objective gets points as rows (SciPy passes columns): for shape {rows.shape} "
            f"it must return shape {rows.shape[:1]}, got {values.shape}"
            + ("; for several outputs see objectives=, limits= and least_squares" * (values.ndim > 1))
        )
    return values if values.dtype.kind in "fiub" else np.array([as_value(value) for value in values.tolist()])


def _check_defaults(function: Any, variables: Mapping[str, Any]) -> None:
    """Or a whole branch would fail, perhaps late in the run."""
    required: list[str] = []
    with contextlib.suppress(TypeError, ValueError):  # it has no signature
        parameters = inspect.signature(function).parameters.values()
        required = [one.name for one in parameters if one.default is one.empty and one.kind != one.VAR_KEYWORD]
    for name in (name for name in required if getattr(variables.get(name), "when", None)):
        raise UsageError(
            f"{name} is left out of the call where it is inactive, so {getattr(function, '__name__', 'the function')} "
            f"needs a default for it, as in {name}=None"
        )
