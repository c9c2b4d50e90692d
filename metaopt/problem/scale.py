"""What bounds and a start say about the size of the answer. All arrays have an entry for each variable."""

import numpy as np

from metaopt.toolkit.arrays import Array, Mask

OPEN = 1e150  # where an open end is taken to lie, so that a square does not overflow
_REACH = 3  # on an open range, the region reaches so many times the size of the start to either side
_WIDE = 1e4  # a range is wide at so many times the size of the start


def closed(low: Array, high: Array, x0: Array | None) -> Array:
    """The lows and the highs, with each open end far beyond all that the user named."""
    named = np.nan_to_num(np.abs([low, high, low if x0 is None else x0]), posinf=0).max(axis=0)
    far = np.maximum(OPEN, 10 * named)
    return np.array([np.maximum(low, -far), np.minimum(high, far)])


def sizes_of(low: Array, high: Array, x0: Array | None) -> Array:
    """How large each variable is at the start: as `x0`, or else as the end that is nearest to 0, or else 1."""
    nearest = np.abs(np.clip(0.0, low, high))
    sizes: Array = np.where((nearest > 0) & np.isfinite(high - low), nearest, np.maximum(nearest, 1))
    if x0 is not None:
        sizes = np.where(x0 == 0, sizes, np.abs(x0))
    return np.maximum(sizes, 1 / OPEN)


def is_wide(low: Array, high: Array, sizes: Array) -> Mask:
    """Mark where a range is open, is far larger than the start, or spans many factors of ten."""
    width = (high - low) / _WIDE
    nearest = np.abs(np.clip(0.0, low, high))
    dwarfs_start = (width >= sizes) | ((width >= 1) & (width >= sizes / 100))
    spans_decades = (nearest > 0) & (width >= nearest)
    wide: Mask = dwarfs_start | spans_decades
    return wide


def region_around(centre: Array, sizes: Array, low: Array, high: Array) -> Array:
    """The lows and the highs of where a search on open ranges starts."""
    region: Array = np.clip(centre + np.outer([-_REACH, _REACH], sizes), low, high)
    return region
