"""Array types, and guards on arrays."""

import math

import numpy as np
from numpy.typing import NDArray

from metaopt.errors import UsageError

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_ALWAYS_FITS = 2**28  # bytes
_LARGE = 4096  # numbers


def require_memory(floats: int, what: str) -> None:
    """Refuse `what`, which needs this many floats, if the machine has less memory than that."""
    needed = 8 * floats
    if needed <= _ALWAYS_FITS:
        return
    import psutil

    total = psutil.virtual_memory().total
    if needed > total:
        raise UsageError(f"{what} needs about {needed // 2**30:,} GiB of memory; there are {total / 2**30:.0f}")


def read_only(array: Array) -> Array:
    """Return a view that follows `array` but cannot change it."""
    view = array.view()
    view.flags.writeable = False
    return view


def clamp(x: Array, low: Array | float, high: Array | float) -> Array:
    """Bring `x` within the limits in place, with NaN at `low`, and return it."""
    if x.size >= _LARGE and type(low) is type(high) is float and not math.isnan(least := x.item(x.argmin())):
        # Against one number, `clip` is twice as fast as what follows, and looking is faster still.
        return x if least >= low and x.item(x.argmax()) <= high else x.clip(low, high, x)
    np.fmin(np.fmax(x, low, x), high, x)
    return x
