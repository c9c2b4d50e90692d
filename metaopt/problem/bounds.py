"""Reading the forms that `bounds` takes."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from metaopt.errors import UsageError, shorten
from metaopt.problem.choices import Choice, NumericChoice
from metaopt.problem.looks import Fidelity
from metaopt.problem.permutations import Permutation
from metaopt.problem.variables import MAX_BOUND, Integer, Real, Variable
from metaopt.problem.vectors import VariableList, Vector
from metaopt.toolkit.arrays import Array
from metaopt.toolkit.checks import MAX_DIM


def read_bounds(bounds: Any, integrality: Any = None, x0: Any = None) -> dict[str, Variable] | Variable:
    """Return the named variables in `bounds`, or the one variable that is all of it.

    `bounds` may be pairs, SciPy's `Bounds`, a dict or list of variables, a `Permutation`, or None with an `x0`.
    """
    if bounds is None:
        bounds = _open_bounds(x0)
    is_listed = isinstance(bounds, list | tuple) and any(isinstance(item, Variable) for item in bounds)
    if not is_listed and not isinstance(bounds, Mapping | Permutation):
        return _read_vector(bounds, integrality)
    if integrality is not None:
        raise UsageError("integrality does not go with a dict or list of variables; use metaopt.Integer there")
    if isinstance(bounds, Permutation):
        return bounds
    return _read_list(bounds) if is_listed else _read_variables(bounds)


def _open_bounds(x0: Any) -> Any:
    """Return bounds that leave each variable of `x0` open at both ends."""
    if x0 is None:
        raise UsageError("give bounds, or an x0 that shows how many variables there are")
    if isinstance(x0, Mapping):
        return dict.fromkeys(x0, (None, None))
    return np.tile([-np.inf, np.inf], (np.size(np.asarray(x0, object)), 1))


def _read_vector(bounds: Any, integrality: Any) -> Vector:
    """Return the variable for pairs or SciPy's `Bounds`. The ends of an integer move inwards to whole numbers."""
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
        checked = Integer(np.ceil(low[i]), np.floor(high[i]))
        low[i], high[i] = checked.low, checked.high
    return Vector(low, high, integer.copy())


def _read_pairs(bounds: Any) -> tuple[Array, Array]:
    """Return the lows and the highs of pairs or of SciPy's `Bounds`."""
    is_scipy_bounds = hasattr(bounds, "lb") and hasattr(bounds, "ub")
    if is_scipy_bounds:
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    pairs = _as_floats(bounds)
    if not is_scipy_bounds:
        refuse_lows_and_highs(bounds, pairs)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise UsageError(
            "bounds must be [(low, high), ...] with a pair for each variable, SciPy's Bounds, "
            f"or a dict or list of variables, got {shorten(bounds)}"
        )
    _check_count(len(pairs))
    low, high = pairs.T.copy()
    within = (np.abs(pairs) <= MAX_BOUND) | (pairs == [-np.inf, np.inf])
    valid = within.all(axis=1) & (low <= high)
    if not valid.all():
        i = valid.argmin()
        _variable(f"bounds[{i}]", pairs[i].tolist())  # `Real` raises the error that says what is wrong
    return low, high


def _as_floats(bounds: Any) -> Array:
    """Return pairs as an array with infinite open ends, or an empty array if they are not numbers."""
    try:
        given = bounds if isinstance(bounds, np.ndarray) else list(bounds)
        pairs = np.array(given, dtype=float)
        if pairs.shape[1:] == (2,) and np.isnan(pairs).any():  # None is an open end, and NaN is a mistake
            is_none = np.equal(np.array(given, object), cast(Any, None))
            pairs = np.where(is_none, [-np.inf, np.inf], pairs)
    except (TypeError, ValueError):
        return np.empty(0)
    return pairs


def refuse_lows_and_highs(bounds: Any, rows: Array) -> None:
    """Raise an error if `bounds`, whose numbers are `rows`, seem to be (lows, highs) and not a pair a variable."""
    if _look_like_lows_and_highs(bounds, rows):
        raise UsageError(
            f"bounds {shorten(bounds)} look like (lows, highs); for those write list(zip(lows, highs)), "
            "and for a pair a variable write [(low, high), ...]"
        )


def _look_like_lows_and_highs(bounds: Any, rows: Array) -> bool:
    """Whether the bounds are two rows, of which the first is meant to lie below the second."""
    if rows.ndim != 2 or len(rows) != 2:
        return False
    lows, highs = rows
    if not (lows <= highs).all() or (lows == highs).all():
        return False
    if rows.shape != (2, 2):
        return True
    # With two variables, both forms make a square. The containers tell them apart, or else the numbers.
    kinds = {type(row) for row in bounds} if isinstance(bounds, list | tuple) else {list}
    if np.ndarray in kinds or (isinstance(bounds, tuple) and list in kinds):
        return True
    if isinstance(bounds, list) and kinds == {tuple}:
        return False
    pair_lows, pair_highs = rows.T
    return bool((pair_lows > pair_highs).any() or (pair_lows == pair_highs).all())


def _read_variables(bounds: Mapping[Any, Any]) -> dict[str, Variable]:
    """Return a dict of variables, with each pair in it made a `Real`."""
    if not bounds or not all(isinstance(name, str) for name in bounds):
        raise UsageError(f"a dict of variables needs at least one, each named by a string, got {shorten(bounds)}")
    return {name: _variable(f"bounds[{name!r}]", value) for name, value in bounds.items()}


def _read_list(bounds: Sequence[Any]) -> VariableList:
    """Return the one variable that stands for a list of variables and pairs."""
    _check_count(len(bounds))
    variables = [_variable(f"bounds[{i}]", item) for i, item in enumerate(bounds)]
    if any(variable.keyed for variable in variables):
        raise UsageError("an array cannot hold a Permutation; name the variables in a dict, or give it alone as bounds")
    for i, variable in enumerate(variables):
        if isinstance(variable, Fidelity):
            raise UsageError(f"bounds[{i}] is a Fidelity, which needs variables with names; give them as a dict")
        if variable.when:
            raise UsageError(f"bounds[{i}] has when=, which needs variables with names; give them as a dict")
    # A choice that is listed many times is converted once, so that its columns are translated together.
    choices = {id(variable): variable for variable in variables if isinstance(variable, Choice)}
    converted = {key: NumericChoice(choice) for key, choice in choices.items()}
    return VariableList([converted.get(id(variable), variable) for variable in variables])


def _check_count(count: int) -> None:
    if count > MAX_DIM:
        raise UsageError(f"bounds may have at most {MAX_DIM:,} variables, got {count:,}")


def _variable(label: str, value: Any) -> Variable:
    """Return a variable as it is, or a pair as a `Real`. Errors call it `label`."""
    if isinstance(value, Variable):
        return value
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise UsageError(f"{label} must be a Real, Integer, Choice, Permutation or (low, high), got {shorten(value)}")
    try:
        return Real(*value)
    except UsageError as error:
        raise UsageError(f"{label}: {error}") from None
