"""Which limits get a model. Each has a key that lasts from fit to fit."""

import numpy as np

from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Array, Mask

_MAX_LIMITS = 8  # models for the inequalities, and as many for the equalities
_NEAR = 0.3  # of a limit's usual spread: if no point comes so close, it needs no model
_SHARPNESS = 5  # with which a point's tightest limit outweighs the others


def inequalities_of(points: Points) -> dict[object, Array]:
    """Return the signed limits to model. If there are too many, the last is the worst of the rest."""
    table = points.inequalities
    is_known: Mask = np.isnan(table).sum(axis=1) == 0
    limits = _unexplained(points, is_known)
    if is_known.sum() < 2 or not table.size:
        return limits
    known = table[is_known].clip(-1e300, 1e300)
    spreads = np.quantile(known, 0.9, axis=0) - np.quantile(known, 0.1, axis=0)
    spreads = np.where(spreads > 0, spreads, np.ptp(known, axis=0))
    with np.errstate(all="ignore"):
        columns = _tightest_first(np.where(spreads > 0, known / spreads, -np.inf).clip(-1e300, 1e300))
        own = columns if len(columns) <= _MAX_LIMITS else columns[: _MAX_LIMITS - 1]
        limits |= {("inequality", column): table[:, column] for column in sorted(own)}
        if rest := columns[len(own) :]:
            limits["rest"] = (table[:, rest] / spreads[rest]).max(axis=1)
    return limits


def equalities_of(points: Points, tolerance: float) -> dict[object, Array]:
    """Return the equalities that some point misses."""
    table = points.equalities
    is_missed: Mask = (np.abs(table) > tolerance).any(axis=0) & ((~np.isnan(table)).sum(axis=0) > 1)
    return {("equality", column): table[:, column] for column in np.flatnonzero(is_missed)[:_MAX_LIMITS].tolist()}


def _unexplained(points: Points, is_known: Mask) -> dict[object, Array]:
    """Return the violation as a limit, if some point has one without signed limits, as those of a table do."""
    violations = points.violations
    is_violated = violations > 0
    has_signs = points.inequalities.size or points.equalities.size
    if not (is_violated & ~is_known if has_signs else is_violated).any():
        return {}
    return {"violation": np.where(is_violated, violations, -np.median(violations[is_violated]))}


def _tightest_first(relative: Array) -> list[int]:
    """Return the columns that some point comes near. First are those that are the tightest at the latest points."""
    is_near = relative.max(axis=0) > -_NEAR
    recency = np.arange(1, len(relative) + 1) ** 2.0
    slack = np.minimum(relative.max(axis=1, keepdims=True) - relative, 50)
    tightness = recency @ np.exp(-_SHARPNESS * slack)
    return [column for column in np.argsort(-tightness, kind="stable").tolist() if is_near[column]]
