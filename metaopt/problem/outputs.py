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
    """Until an earlier evaluation has had all outputs, this is a fault in a name. After that, it is the point's."""


class NoNumberError(MissingOutputError):
    """The name is right, so it is the point's fault."""


def read_outputs(returned: Any, goal: str) -> Outputs:
    """A copy of what can be recorded. A dict inside gives names with dots; other objects are left out."""
    if not isinstance(returned, Mapping):
        raise MissingOutputError(f"the objective must give named outputs, with {goal!r}, got {shorten(returned)}")
    return dict(_flat(returned, "", _MAX_NESTING))


def split_outputs(outputs: Outputs, count: int) -> list[Outputs]:
    """Those of a vectorized call, for each point. One without a row for each holds for all."""
    split = {name for name, value in outputs.items() if np.shape(value)[:1] == (count,)}
    return [{name: _single(v[row]) if name in split else v for name, v in outputs.items()} for row in range(count)]


def needed(outputs: Outputs, name: str) -> Any:
    """An output that is optimised or limited."""
    if name not in outputs:
        raise MissingOutputError(*unknown("output", name, outputs).args)
    if isinstance(outputs[name], str):
        raise NoNumberError(f"the output {name!r} must be a number, got {shorten(outputs[name])}")
    return outputs[name]


def value_of(outputs: Outputs, goal: str) -> float:
    value = needed(outputs, goal)
    if np.size(value) != 1:
        raise ReturnError(f"the objective {goal!r} must be one number, got shape {value.shape}; limits= takes arrays")
    return float(np.ravel(value)[0])


def as_column(rows: list[Outputs]) -> Any:
    """The table of `details["outputs"]`."""
    return np.fromiter(rows, object, len(rows))[:, None]


def mean_outputs(rows: list[Outputs]) -> Outputs:
    """Of repeats of one point. What cannot be averaged is the last one's."""
    means = dict(rows[-1])
    for name, last in rows[-1].items():
        values: list[Any] = [row.get(name) for row in rows]
        with contextlib.suppress(TypeError, ValueError), np.errstate(all="ignore"):
            if not isinstance(last, str) and any(np.any(value != last) for value in values):
                means[name] = _single(np.mean(values, axis=0))
    return means


def _flat(outputs: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in outputs.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _flat(value, f"{name}.", depth - 1) if depth else ()
        elif isinstance(value, str):
            yield name, str(value[:_MAX_TEXT])
        elif isinstance(value, np.timedelta64):
            continue
        elif value is None or type(value) is float:
            yield name, math.nan if value is None else value
        elif isinstance(value, numbers.Integral | np.bool_) and abs(int(value)) < 2**63:
            yield name, bool(value) if isinstance(value, bool | np.bool_) else int(value)
        elif (array := _numbers(value)) is not None:
            yield name, _single(array)


def _numbers(value: Any) -> Any:
    array = as_array(value)
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return array.astype(float) if array.dtype.kind in "fiubO" and (array.ndim or array.item() is not None) else None
    return None


def _single(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray | np.generic) and not value.ndim else value
