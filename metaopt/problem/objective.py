"""Calling the user's functions, and checking what they return."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from metaopt.errors import UsageError, shorten
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.constraints import Constraints
from metaopt.problem.numbers import ReturnError, as_array, as_value, too_many
from metaopt.problem.outputs import Outputs, as_column, needed, read_outputs, split_outputs, value_of
from metaopt.problem.points import Outcomes
from metaopt.problem.told import outcomes_of
from metaopt.toolkit.annotations import signature_of
from metaopt.toolkit.arrays import Array


class Objective:
    """A problem's functions, called on rows. Each gets its own copy of the points."""

    def __init__(self, problem: CompiledProblem) -> None:
        stated = problem.statement
        if not callable(stated.fun):
            raise UsageError(f"the objective must be a function, got {shorten(stated.fun)}")
        if not isinstance(stated.jac, bool | None) and not callable(stated.jac):
            raise UsageError(
                f"jac must be a function, or True if the objective gives it too, got {shorten(stated.jac)}"
            )
        self.fun = stated.fun
        self.args = stated.args if isinstance(stated.args, tuple) else (stated.args,)
        self.vectorized = stated.vectorized
        self.value_and_gradient = stated.value_and_gradient
        self.jac = stated.jac
        self.residuals = stated.residuals
        self.space = problem.space
        self.constraints = problem.constraints
        self.goals = problem.goals
        self._output = self.goals.names[0] if self.goals.names else None  # the one to optimise
        self._is_open = bool(self.space.is_open.any())
        self._gives_more = bool(self.jac is True or self.residuals or self._output or self.goals.several)
        # Whether it takes the rows as they are, and a bare number is all that there is to an outcome.
        self.plain = self.space.is_array and not (self._gives_more or self._is_open or self.constraints)
        if self.space.conditions:
            for function in (self.fun, self.jac, *(item.fun for item in self.constraints.items)):
                _check_defaults(function, self.space.variables or {})

    def value(self, row: Array) -> float:
        """Return the value of one point."""
        return float(self.outcomes(row[None]).values[0])

    def plain_values(self, rows: Array) -> Array:
        """Return the values of these rows, from an objective that is `plain` and `vectorized`."""
        # Freed together with the objective's own arrays, a large copy would go back to the operating system
        # and be paged in again at each call. So it is kept until the next.
        self._copy = rows.copy()
        values = self.fun(self._copy, *self.args)
        is_as_wanted = type(values) is np.ndarray and values.shape == rows.shape[:1] and values.dtype.kind == "f"
        return values if is_as_wanted else _as_values(values, rows)

    def outcomes(self, rows: Array, with_gradients: bool = False) -> Outcomes:
        """Evaluate some points, for `Batch.tell`."""
        if self.plain and self.vectorized and not with_gradients:
            return Outcomes(self.plain_values(rows))
        if self.vectorized and self.space.conditions:
            groups = self.space.conditions.groups(rows)
            if len(groups) > 1:  # a call must have the same variables active in all its points
                outcomes = Outcomes(np.empty(len(rows)))
                for group in groups:
                    outcomes.put(group, self.outcomes(rows[group], with_gradients))
                return outcomes
        if self._is_open:
            return self._outcomes_far_out(rows, with_gradients)
        return self._outcomes(rows, with_gradients)

    def _outcomes_far_out(self, rows: Array, with_gradients: bool) -> Outcomes:
        """Evaluate on open ranges, where an overflow far from the start is no fault of the objective's."""
        try:
            with np.errstate(all="ignore"):
                return self._outcomes(rows, with_gradients)
        except OverflowError:
            space = self.space
            start = space.decode(space.box.centre[None]) if space.x0 is None else space.x0
            if (rows == start).all(axis=1).any():
                raise
            return Outcomes(np.full(len(rows), np.nan))

    def _outcomes(self, rows: Array, with_gradients: bool) -> Outcomes:
        if with_gradients and self.value_and_gradient is not None:
            values, gradients = self.value_and_gradient(rows.copy(), *self.args)
            outcomes = Outcomes(_as_values(values, rows), None, {"gradients": _as_gradients(gradients, rows.shape)})
        elif self.goals.several:
            outcomes = self._several_objectives(rows)
        elif with_gradients or self._gives_more or self._is_open:
            outcomes = self._more_than_a_value(rows, with_gradients)
        elif self.vectorized:
            outcomes = Outcomes(_as_values(self._call(self.fun, rows), rows))
        else:
            outcomes = Outcomes(np.array([as_value(self._call(self.fun, row)) for row in rows]))
        if self.constraints.items:
            measured = [measure_row(self.constraints, row, outcomes, at) for at, row in enumerate(rows)]
            add_constraints(outcomes, measured)
        return outcomes

    def _call(self, function: Callable[..., Any], x: Array) -> Any:
        """Call one of the user's functions on a row, or on several, in the form that it takes."""
        space = self.space
        if space.variables is not None:
            named = space.present(x) if x.ndim == 1 else space.only_active(space.columns(x), x[0])
            return function(*self.args, **named)
        if not space.is_array:
            order = space.permutations["x"]
            return function(order.value(x) if x.ndim == 1 else order.column(x), *self.args)
        self._copy = copy = x.copy()  # kept as in `plain_values`
        return function(copy, *self.args)

    def _more_than_a_value(self, rows: Array, with_gradients: bool) -> Outcomes:
        """Evaluate an objective that gives slopes, residuals or named outputs."""
        results: list[Any] = []
        slopes: list[Array] = []
        outputs: list[Outputs] = []
        for x in [rows] if self.vectorized else rows:
            returned, slope = self._call_with_slopes(x, with_gradients)
            if self._output is not None:
                named = read_outputs(returned, self._output)
                outputs += split_outputs(named, len(x)) if self.vectorized else [named]
                may_be_array = self.residuals or self.vectorized
                returned = needed(named, self._output) if may_be_array else value_of(named, self._output)
            elif isinstance(returned, Mapping):
                raise too_many(returned, "", "")
            results.append(_as_residuals(returned, x) if self.residuals else returned)
            if with_gradients:
                slopes.append(self._as_slopes(slope) if self.space.conditions is None else self._all_slopes(slope, x))
        outcomes = _fit_outcomes(rows, results, slopes) if self.residuals else self._values_in(rows, results, slopes)
        if outputs:
            outcomes.details = {"outputs": as_column(outputs), **outcomes.details}
        return outcomes

    def _call_with_slopes(self, x: Array, with_gradients: bool) -> tuple[Any, Any]:
        """Return what the objective gives, and apart from it the slopes, or None."""
        returned = self._call(self.fun, x)
        if self.jac is True:
            if not isinstance(returned, tuple | list) or len(returned) < 2:
                raise ReturnError(f"with jac=True the objective must return (value, gradient), got {shorten(returned)}")
            return returned[0], returned[1]
        if with_gradients and callable(self.jac):
            return returned, self._call(self.jac, x)
        return returned, None

    def _values_in(self, rows: Array, results: list[Any], slopes: list[Array]) -> Outcomes:
        """Return the outcomes in the results and the slopes of each call."""
        if self.vectorized:
            values = _as_values(results[0], rows)
        else:
            values = np.array([as_value(result) for result in results])
            slopes = [slope.ravel() for slope in slopes]
        return Outcomes(values, None, {"gradients": _as_gradients(np.vstack(slopes), rows.shape)} if slopes else {})

    def _several_objectives(self, rows: Array) -> Outcomes:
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
        """Return slopes as an array. With named variables they may come as a dict."""
        names = self.space.variables or {}
        if isinstance(returned, Mapping) and returned.keys() == names.keys():
            return np.stack(np.broadcast_arrays(*(as_array(returned[name]) for name in names)), -1)
        return np.atleast_1d(as_array(returned))

    def _all_slopes(self, returned: Any, x: Array) -> Array:
        """Return slopes for all variables, from those for all or for the active ones."""
        row = np.atleast_2d(x)[0]
        names = self.space.variables or {}
        if isinstance(returned, Mapping):
            reals = [name for name, variable in self.space.only_active(names, row).items() if not variable.integer]
            if not {*reals} <= returned.keys() <= names.keys():
                raise ReturnError(f"gradients must be a dict of {', '.join(reals)}, got {shorten(returned)}")
            zero = np.zeros(len(x)) if x.ndim == 2 else 0.0
            returned = {name: returned[name] if name in reals else zero for name in names}
        given = self._as_slopes(returned)
        active = self.space.active(row)
        if given.shape[-1] != active.sum():
            return given
        slopes = np.zeros((*given.shape[:-1], len(row)), given.dtype)
        slopes[..., active] = given
        return slopes


def measure_row(constraints: Constraints, row: Array, outcomes: Outcomes, at: int) -> tuple[float, Array, Array]:
    """Return `Constraints.measure` of the row that stands `at` this place among the outcomes."""
    if "outputs" not in outcomes.details:
        return constraints.measure(row)
    if np.isnan(outcomes.values[at]):  # a point without a value need not have the other outputs
        return np.inf, np.empty(0), np.empty(0)
    return constraints.measure(row, outcomes.details["outputs"][at, 0])


def add_constraints(outcomes: Outcomes, measured: list[tuple[float, Array, Array]]) -> None:
    """Add to the outcomes what `Constraints.measure` gave for each row."""
    if len(measured) == len(outcomes) == 1:  # the usual case, which needs no table to be filled
        [(violation, inequalities, equalities)] = measured
        outcomes.violations = np.array([violation], float)
        outcomes.details = {**outcomes.details, **_as_details(inequalities, equalities)}
        return
    for row, (violation, inequalities, equalities) in enumerate(measured):
        details = _as_details(inequalities, equalities)
        outcomes.put(slice(row, row + 1), Outcomes(outcomes.values[row], np.array(violation), details))


def _as_details(inequalities: Array, equalities: Array) -> dict[str, Array]:
    figures = {"inequalities": inequalities, "equalities": equalities}
    return {name: values[None] for name, values in figures.items() if len(values)}


def _fit_outcomes(rows: Array, parts: list[Array], slopes: list[Array]) -> Outcomes:
    """Return sums of squares and their gradients, from the residuals and the Jacobians of each call."""
    residuals = np.vstack(parts)
    details = {"residuals": residuals}
    with np.errstate(all="ignore"):
        if slopes:
            dim = rows.shape[1]
            jacobians = np.array(
                [
                    _as_gradients(slope.reshape(-1, 1 if dim == 1 else slope.shape[-1]), (part.size, dim))
                    for slope, part in zip(slopes, parts, strict=True)
                ]
            )
            details["jacobians"] = jacobians.reshape(len(rows), -1)
            details["gradients"] = 2 * np.einsum("ij,ijk->ik", residuals, jacobians.reshape(*residuals.shape, -1))
        return Outcomes(np.einsum("ij,ij->i", residuals, residuals), None, details)


def _as_gradients(returned: Any, shape: tuple[int, ...]) -> Array:
    slopes: Array = as_array(returned)
    if slopes.shape != shape or slopes.dtype.kind not in "fiu":
        raise ReturnError(f"gradients must be numbers of shape {shape}, got {slopes.shape}")
    return slopes


def _as_residuals(returned: Any, x: Array) -> Array:
    """Return a row of residuals for the point `x`, or for each of several."""
    residuals: Array = as_array(returned)
    is_batch = x.ndim == 2
    lacks_rows = is_batch and residuals.shape[:1] != x.shape[:1]
    if residuals.dtype.kind not in "fiu" or not residuals.size or lacks_rows:
        each = ", a row for each point" if is_batch else ""
        raise ReturnError(f"the residuals must be real numbers{each}, got {shorten(returned)}")
    return residuals.astype(float).reshape(len(x) if is_batch else 1, -1)


def _as_values(returned: Any, rows: Array) -> Array:
    """Return what a vectorized objective gave as a number for each row."""
    values: Array = as_array(returned)
    if values.shape != rows.shape[:1]:
        if isinstance(returned, Mapping | tuple):
            raise too_many(returned, "one number for each point", f"a tuple of {len(returned)}")
        hint = "; for several outputs see objectives=, limits= and least_squares" if values.ndim > 1 else ""
        raise ReturnError(
            f"a vectorized objective gets points as rows (SciPy passes columns): for shape {rows.shape} "
            f"it must return shape {rows.shape[:1]}, got {values.shape}{hint}"
        )
    return values if values.dtype.kind in "fiub" else np.array([as_value(value) for value in values.tolist()])


def _check_defaults(function: Any, variables: Mapping[str, Any]) -> None:
    """Refuse a function that needs a conditional variable. A whole branch would fail, perhaps late in the run."""
    required: list[str] = []
    with contextlib.suppress(TypeError, ValueError):  # it has no signature
        parameters = signature_of(function).parameters.values()
        required = [one.name for one in parameters if one.default is one.empty and one.kind != one.VAR_KEYWORD]
    for name in required:
        if getattr(variables.get(name), "when", None):
            raise UsageError(
                f"{name} is left out of the call where it is inactive, so "
                f"{getattr(function, '__name__', 'the function')} needs a default for it, as in {name}=None"
            )
