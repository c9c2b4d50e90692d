"""An objective that returns a dict: which of its outputs matter, and reading them."""

import contextlib
import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from metaopt.errors import shorten, unknown
from metaopt.problem.numbers import ReturnError, as_array

Outputs = dict[str, Any]  # numbers, arrays of floats and short texts, by name

_MAX_TEXT = 1000
_MAX_NESTING = 8


class MissingOutputError(ReturnError):
    """An output that is optimised or limited is not there.

    Until an earlier evaluation has had all outputs, this is taken for a misspelt name. After that, the point failed.
    """


class NoNumberError(MissingOutputError):
    """An output that must be a number is text. The name is right, so it is the point that failed."""


def read_outputs(returned: Any, goal: str) -> Outputs:
    """Return a copy of the outputs that can be recorded. `goal` is the objective's name, for the error.

    A dict inside gives names with dots. Objects that are neither numbers nor text are left out.
    """
    if not isinstance(returned, Mapping):
        raise MissingOutputError(f"the objective must give named outputs, with {goal!r}, got {shorten(returned)}")
    return dict(_flatten(returned, "", _MAX_NESTING))


def split_outputs(outputs: Outputs, count: int) -> list[Outputs]:
    """Return each point's outputs from those of a vectorized call. One without a row for each point holds for all."""
    per_point = {name for name, value in outputs.items() if np.shape(value)[:1] == (count,)}
    return [
        {name: _unwrap_scalar(value[row]) if name in per_point else value for name, value in outputs.items()}
        for row in range(count)
    ]


def needed(outputs: Outputs, name: str) -> Any:
    """Return an output that is optimised or limited, and so must be there and not be text."""
    if name not in outputs:
        raise MissingOutputError(*unknown("output", name, outputs).args)
    if isinstance(outputs[name], str):
        raise NoNumberError(f"the output {name!r} must be a number, got {shorten(outputs[name])}")
    return outputs[name]


def value_of(outputs: Outputs, goal: str) -> float:
    """Return the output `goal` as one float."""
    value = needed(outputs, goal)
    if np.size(value) != 1:
        raise ReturnError(f"the objective {goal!r} must be one number, got shape {value.shape}; limits= takes arrays")
    return float(np.ravel(value)[0])


def as_column(rows: list[Outputs]) -> Any:
    """Return the outputs of some points as a column of objects, which is the form of `details["outputs"]`."""
    return np.fromiter(rows, object, len(rows))[:, None]


def mean_outputs(rows: list[Outputs]) -> Outputs:
    """Return the mean outputs of repeats of one point. What cannot be averaged is taken from the last."""
    means = dict(rows[-1])
    for name, last in rows[-1].items():
        values: list[Any] = [row.get(name) for row in rows]
        with contextlib.suppress(TypeError, ValueError), np.errstate(all="ignore"):
            if not isinstance(last, str) and any(np.any(value != last) for value in values):
                means[name] = _unwrap_scalar(np.mean(values, axis=0))
    return means


def stderr_of_outputs(rows: list[Outputs]) -> Outputs:
    """Return the standard error of each mean output of repeats of one point. Text has none."""
    errors = {}
    for name, last in rows[-1].items() if len(rows) > 1 else ():
        with contextlib.suppress(TypeError, ValueError), np.errstate(all="ignore"):
            if not isinstance(last, str):
                values = np.array([row.get(name) for row in rows], float)
                errors[name] = _unwrap_scalar(np.std(values - values[0], axis=0, ddof=1) / math.sqrt(len(rows)))
    return errors


def _flatten(outputs: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Yield the name and recordable value of each output, entering dicts up to `depth` levels down."""
    for key, value in outputs.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            if depth:
                yield from _flatten(value, f"{name}.", depth - 1)
        elif isinstance(value, str):
            yield name, str(value[:_MAX_TEXT])
        elif isinstance(value, np.timedelta64):  # it would pass for an integer
            continue
        elif value is None:
            yield name, math.nan
        elif type(value) is float:
            yield name, value
        elif isinstance(value, bool | np.bool_):
            yield name, bool(value)
        elif isinstance(value, numbers.Integral) and abs(int(value)) < 2**63:
            yield name, int(value)
        elif (array := _as_floats(value)) is not None:
            yield name, _unwrap_scalar(array)


def _as_floats(value: Any) -> Any:
    """Return a value as an array of floats, or None if it does not consist of numbers."""
    array = as_array(value)
    is_unreadable = not array.ndim and array.item() is None
    if array.dtype.kind not in "fiubO" or is_unreadable:
        return None
    try:
        return array.astype(float)
    except (TypeError, ValueError, OverflowError):
        return None


def _unwrap_scalar(value: Any) -> Any:
    """Return a NumPy scalar, or an array without dimensions, as a Python value; anything else as it is."""
    return value.item() if isinstance(value, np.ndarray | np.generic) and not value.ndim else value
