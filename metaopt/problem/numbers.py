"""Reading what the user's functions return as numbers. A masked entry is NaN."""

import contextlib
import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from metaopt.errors import UsageError, shorten


class ReturnError(UsageError):
    """A function returned the wrong kind of thing. That is a fault in it, so `on_error` does not skip it."""


def as_array(returned: Any) -> Any:
    """An array of the shape of `returned`: of numbers if NumPy can tell that it holds them, else of its objects."""
    if type(returned) is np.ndarray:
        return returned
    if isinstance(returned, list | tuple):
        returned = [item if type(item) is float else as_array(item) for item in returned]
    if hasattr(returned, "filled"):  # a masked array
        mask = np.ma.getmaskarray(returned)
        data = np.ma.getdata(returned)
        return np.where(mask, math.nan, data) if mask.any() else data
    with contextlib.suppress(ValueError, TypeError, RuntimeError):
        return np.asarray(returned)
    # It is ragged, or a tensor that gives its numbers only one at a time.
    with contextlib.suppress(ValueError, TypeError, RuntimeError):
        if getattr(returned, "shape", ()):
            return np.array([float(item) for item in returned])
        return np.array(float(returned))
    return np.array(None)


def too_many(returned: Any, wanted: str, got: str) -> ReturnError:
    """The error for an objective that gives several results without being asked to."""
    if isinstance(returned, Mapping):
        names = shorten(", ".join(map(str, returned)), 400)
        return ReturnError(
            f"the objective must return one number, got the outputs {names}; name one with objectives= (--objective)"
        )
    return ReturnError(
        f"the objective must return {wanted}, got {got}. For several outputs, return a dict and name them with "
        "objectives= and limits=, or give objectives= their count; for the residuals of a fit, use "
        "metaopt.least_squares"
    )


def as_value(returned: Any) -> float:
    """One real number as a float."""
    if isinstance(returned, float):  # NumPy's too; the test for any real number takes ten times as long
        return float(returned)
    if not isinstance(returned, numbers.Real):
        array = as_array(returned)
        if isinstance(returned, Mapping) or array.size != 1:
            raise too_many(returned, "one number", f"shape {array.shape}")
        if isinstance(returned, tuple | list) and array.item() is None:  # of unequal parts
            raise too_many(returned, "one number", shorten(returned))
        if not hasattr(array.item(), "__float__") or np.iscomplexobj(array):
            raise ReturnError(f"the objective must return one number, got {shorten(returned)}")
        returned = array.item()
    try:
        return float(returned)
    except OverflowError:  # a whole number past the largest float
        return math.inf if returned > 0 else -math.inf
