"""Reading the forms that `bounds` takes."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from metaopt.errors import UsageError, shorten
from metaopt.problem.choices import Choice, Levels
from metaopt.problem.permutations import Permutation
from metaopt.problem.variables import MAX_BOUND, Integer, Real, Variable
from metaopt.problem.vectors import Listed, Vector
from metaopt.toolkit.arrays import Array
from metaopt.toolkit.checks import MAX_DIM


def read_bounds(bounds: Any, integrality: Any = None, x0: Any = None) -> dict[str, Variable] | Variable:
    """Check pairs, SciPy's `Bounds` or a dict or list of variables."""
    if bounds is None:
        if x0 is None:
            raise UsageError("give bounds, or an x0 that shows how many variables there are")
        size = np.size(np.asarray(x0, object))
        bounds = dict.fromkeys(x0, (None, None)) if isinstance(x0, Mapping) else np.tile([-np.inf, np.inf], (size, 1))
    is_listed = isinstance(bounds, list | tuple) and any(isinstance(item, Variable) for item in bounds)
    if isinstance(bounds, Mapping | Permutation) or is_listed:
        if integrality is not None:
            raise UsageError("integrality does not go with a dict or list of variables; use metaopt.Integer there")
        if isinstance(bounds, Permutation):
            return bounds
        return _read_list(bounds) if is_listed else _read_variables(bounds)
    low, high = _read_pairs(bounds)
    try:
        integer = np.broadcast_to(np.asarray(False if integrality is None else integrality, bool), low.shape)
    except ValueError:
        raise UsageError(f"integrality must have {len(low)} flags, got {shorten(integrality)}") from None
    for i in np.flatnonzero(integer):
        if np.isinf(high[i] - low[i]):
            raise UsageError(f"bounds[{i}] must be finite, as it is an integer, got ({low[i]}, {high[i]})")
        if np.ceil(low[i]) > np.floor(high[i]):
            raise UsageError(f"bounds[{i}] must hold an integer, as integrality asks, got ({low[i]}, {high[i]})")
        whole = Integer(np.ceil(low[i]), np.floor(high[i]))
        low[i], high[i] = whole.low, whole.high
    return Vector(low, high, integer.copy())


def _read_pairs(bounds: Any) -> tuple[Array, Array]:
    if is_scipys := hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    try:
        given = bounds if isinstance(bounds, np.ndarray) else list(bounds)
        pairs = np.array(given, dtype=float)
        if pairs.shape[1:] == (2,) and np.isnan(pairs).any():  # None is an open end, and NaN is a mistake
            pairs = np.where(np.equal(np.array(given, object), cast(Any, None)), [-np.inf, np.inf], pairs)
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if not is_scipys:
        refuse_lows_and_highs(bounds, pairs)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise UsageError(
            "bounds must be [(low, high), ...] with a pair for each variable, SciPy's Bounds, "
            f"or a dict or list of variables, got {shorten(bounds)}"
        )
    _check_count(len(pairs))
    low, high = pairs.T.copy()
    within = (np.abs(pairs) <= MAX_BOUND) | (pairs == [-np.inf, np.inf])
    for i in np.flatnonzero(~(within.all(axis=1) & (low <= high))):
        _variable(f"bounds[{i}]", pairs[i].tolist())
    return low, high


def refuse_lows_and_highs(bounds: Any, rows: Array) -> None:
    """With two variables they make a square, like pairs. Tuples in a list are always pairs."""
    if rows.ndim != 2 or len(rows) != 2 or not (rows[0] <= rows[1]).all() or (rows[0] == rows[1]).all():
        return
    kinds = {type(row) for row in bounds} if isinstance(bounds, list | tuple) else {list}
    are_arrays = np.ndarray in kinds or (isinstance(bounds, tuple) and list in kinds)
    make_no_sense = rows.shape != (2, 2) or (rows[:, 0] > rows[:, 1]).any() or (rows[:, 0] == rows[:, 1]).all()
    if rows.shape != (2, 2) or are_arrays or (make_no_sense and not (isinstance(bounds, list) and kinds == {tuple})):
        raise UsageError(
            f"bounds {shorten(bounds)} look like (lows, highs); for those write list(zip(lows, highs)), "
            "and for a pair a variable write [(low, high), ...]"
        )


def _read_variables(bounds: Mapping[Any, Any]) -> dict[str, Variable]:
    if not bounds or not all(isinstance(name, str) for name in bounds):
        raise UsageError(f"a dict of variables needs at least one, each named by a string, got {shorten(bounds)}")
    return {name: _variable(f"bounds[{name!r}]", value) for name, value in bounds.items()}


def _read_list(bounds: Sequence[Any]) -> Listed:
    _check_count(len(bounds))
    variables = [_variable(f"bounds[{i}]", item) for i, item in enumerate(bounds)]
    if any(variable.keyed for variable in variables):
        raise UsageError("an array cannot hold a Permutation; name the variables in a dict, or give it alone as bounds")
    for i in (i for i, variable in enumerate(variables) if variable.when):
        raise UsageError(f"bounds[{i}] has when=, which needs variables with names; give them as a dict")
    levels = {key: Levels(v) for key, v in {id(v): v for v in variables}.items() if isinstance(v, Choice)}
    return Listed([levels.get(id(variable), variable) for variable in variables])


def _check_count(count: int) -> None:
    if count > MAX_DIM:
        raise UsageError(f"bounds may have at most {MAX_DIM:,} variables, got {count:,}")


def _variable(label: str, value: Any) -> Variable:
    if isinstance(value, Variable):
        return value
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise UsageError(f"{label} must be a Real, Integer, Choice, Permutation or (low, high), got {shorten(value)}")
    try:
        return Real(*value)
    except UsageError as error:
        raise UsageError(f"{label}: {error}") from None
