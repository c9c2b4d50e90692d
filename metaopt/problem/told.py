"""Reading outcomes that a caller hands in."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from metaopt.errors import UsageError, shorten
from metaopt.problem.goals import Goals
from metaopt.problem.numbers import as_array
from metaopt.problem.outputs import Outputs, as_column
from metaopt.problem.points import Outcomes
from metaopt.toolkit.arrays import Array


def read_values(values: Any, goals: Goals, who: str, bare_too: bool = False) -> tuple[Outcomes, list[int]]:
    """Return the outcomes in what the objective gave for each point, and the places of all but None, a failure."""
    if hasattr(values, "columns"):  # a DataFrame
        values = values.to_dict("records") if goals.names else values.to_numpy()
    if not isinstance(values, Iterable) or isinstance(values, str | Mapping) or getattr(values, "ndim", 1) == 0:
        raise UsageError(f"{who} takes a list of values, one for each point, got {shorten(values)}")
    listed = list(values)
    failure = ([np.nan] * len(goals.maximize), None)
    found = [failure if value is None else goals.figures(value, bare_too) for value in listed]
    table = np.array([figures for figures, _ in found]).reshape(len(found), len(goals.maximize))
    outcomes = outcomes_of(table, [outputs for _, outputs in found])
    return outcomes, [at for at, value in enumerate(listed) if value is not None]


def outcomes_of(table: Array, outputs: Sequence[Outputs | None] = ()) -> Outcomes:
    """Return the outcomes in a column for each objective. The value is the first, or NaN unless several are finite."""
    details = {"outputs": as_column([one or {} for one in outputs])} if any(outputs) else {}
    if table.shape[1] == 1:
        return Outcomes(table[:, 0].astype(float), None, details)
    values = np.where(np.isfinite(table).all(axis=1), table[:, 0], np.nan)
    return Outcomes(values, None, details | {"objectives": table})


def read_inequalities(measured: Any, count: int, good: list[int]) -> list[Array]:
    """Return the constraints' values that were given for `count` points, for those at the `good` places."""
    with contextlib.suppress(TypeError, ValueError, IndexError):
        listed = list(measured)
        arrays = [as_array(listed[at]) for at in good]
        if len(listed) == count and all(array.dtype.kind in "fiu" for array in arrays):
            return arrays
    raise UsageError(f"constraints must hold numbers for each of the {count} points, got {shorten(measured)}")


def read_gradients(given: Any, count: int, wanted: list[int], dim: int) -> Array:
    """Return the gradients that were given for `count` points, for those at the `wanted` places."""
    with contextlib.suppress(TypeError, ValueError):
        if len(given) == count:
            return np.array([as_array(given[at]) for at in wanted], float).reshape(len(wanted), dim)
    raise UsageError(
        f"with has_gradient=True, these {count} points need gradients=, a row of {dim} numbers each, "
        f"got {shorten(given)}; needs_gradients says when"
    )
