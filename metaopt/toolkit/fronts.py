"""Sets of points with several objectives, a row each, all to be minimised."""

from typing import Literal

import numpy as np

from metaopt.toolkit.arrays import Array, Indices

_REFERENCE = 1.1  # the reference point, on the scale from the ideal (0) to the nadir (1)
_EXACT_UP_TO = 5  # objectives
_EVEN_SAMPLES_UP_TO = 26  # objectives; with more, those of moocore 0.2 give infinity
_SAMPLES = 2**15
_LEAST_GAIN = 1e-4  # for a loss of 1, on the scale of the bulk of a front


def scaled(objectives: Array, by: Array | None = None) -> Array:
    """Return the objectives scaled from 0 at the least of each to 1 at the greatest, among `by` if that is given."""
    by = objectives if by is None else by
    low, high = by.min(axis=0) / 2, by.max(axis=0) / 2  # halves cannot overflow
    unit_if_constant = np.where(low, np.abs(low), 1)
    result: Array = (objectives / 2 - low) / np.where(high > low, high - low, unit_if_constant)
    return result


def crowding(objectives: Array, layers: Indices | None = None) -> Array:
    """Return each point's crowding distance: the sum of the gaps between its neighbours in its layer.

    It is infinite at an end. Deb and others (2002).
    """
    layers = np.zeros(len(objectives), np.intp) if layers is None else layers
    columns = objectives.T / 2  # halves cannot overflow
    counts = np.bincount(layers)
    sizes = counts[counts > 0]
    # Each objective is sorted by layer and then by value, so a layer runs from one of `firsts` to one of `lasts`.
    orders = np.array([np.lexsort((column, layers)) for column in columns])
    values = np.take_along_axis(columns, orders, 1)
    lasts = np.cumsum(sizes) - 1
    firsts = lasts - sizes + 1
    spans = (values[:, lasts] - values[:, firsts]).repeat(sizes, axis=1)
    gaps = np.empty(values.shape)
    gaps[:, 1:-1] = (values[:, 2:] - values[:, :-2]) / np.where(spans > 0, spans, np.inf)[:, 1:-1]
    gaps[:, firsts] = np.inf
    gaps[:, lasts] = np.inf
    return np.bincount(orders.ravel(), gaps.ravel()).astype(float, copy=False)


def evenly(objectives: Array, count: int) -> Indices:
    """At most `count` rows of a front: the least and greatest of each objective, then always the farthest from all."""
    if len(objectives) <= count:
        return np.arange(len(objectives))
    points = np.ascontiguousarray(scaled(objectives).T)
    ends = list(dict.fromkeys([*objectives.argmin(axis=0).tolist(), *objectives.argmax(axis=0).tolist()]))
    rows = np.empty(count, np.intp)
    nearest = np.full(len(objectives), np.inf)  # the squared distance to the nearest row taken
    for at in range(count):
        row = ends[at] if at < len(ends) else nearest.argmax()
        rows[at] = row
        np.minimum(nearest, np.square(points - points[:, row, None]).sum(axis=0), out=nearest)
        nearest[row] = -1
    return rows


def without_strays(front: Array) -> Array:
    """Return the front without points that lose much for next to no gain.

    Nothing dominates those, but they would set the scale. This is the alpha-dominance of Ikeda, Kita and
    Kobayashi (2001).
    """
    import moocore

    points = scaled(front)
    bulk = np.quantile(points, 0.75, axis=0)
    points /= np.where(bulk > 1e-12, bulk, 1)
    kept: Array = front[moocore.is_nondominated(points + _LEAST_GAIN * points.sum(axis=1, keepdims=True))]
    return kept if len(kept) > 1 else front


def balanced(objectives: Array) -> int:
    """The row of a front whose worst objective is least, on the scale from its ideal to its nadir."""
    points = scaled(objectives, without_strays(objectives))
    return int((points.max(axis=1) + 1e-3 * points.sum(axis=1)).argmin())


def hypervolume(objectives: Array, front: Array) -> float:
    """The share that these points dominate of the box from a front's ideal to a tenth beyond its nadir.

    Points that are all outside it get minus their least distance to it, so that they can still be ranked.
    """
    import moocore

    points = scaled(objectives, front) / _REFERENCE
    count = objectives.shape[1]
    inside = (points < 1).all(axis=1)
    if not inside.any():
        return -float(np.linalg.norm((points - 1).clip(0, 1e150), axis=1).min())
    if count <= _EXACT_UP_TO:
        return float(moocore.hypervolume(points[inside], ref=np.ones(count)))
    method: Literal["DZ2019-HW", "DZ2019-MC"] = "DZ2019-HW" if count <= _EVEN_SAMPLES_UP_TO else "DZ2019-MC"
    return float(moocore.hv_approx(points[inside], ref=np.ones(count), nsamples=_SAMPLES, method=method, seed=1))
