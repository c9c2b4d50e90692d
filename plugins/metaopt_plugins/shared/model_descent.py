"""A descent on the models, which finds a corner of the limits or the floor of a valley more exactly than sampling."""

import warnings

import numpy as np
from scipy import optimize

from metaopt import Array, Run, Surrogate

_STEP = 1e-4  # of the region, for differences
_ITERATIONS = 15
_CAUTION = 0.7  # deviations by which each limit is to be met
_MAX_FREE = 40  # variables


def descend(run: Run, surrogate: Surrogate, start: Array, low: Array, high: Array) -> Array:
    """Return as a row the point with the least expected value that is likely to meet the limits, found by SLSQP.

    Only real variables move, from `low` to `high`. There is no row if there are none or many, or several objectives.
    """
    free = ~run.box.integer & ~run.box.keys & run.box.active(start)
    if not 0 < free.sum() <= _MAX_FREE or run.ranking.is_partial:
        return np.empty((0, len(start)))
    origin, width = low[free], (high - low)[free]
    offsets = np.vstack([np.zeros(len(width)), _STEP * np.eye(len(width))])
    known: dict[bytes, list[Array]] = {}

    def figures(unit: Array) -> list[Array]:
        """The objective, the inequalities and the equalities: a row each, with the value and then the slopes."""
        if unit.tobytes() not in known:
            signs = np.where(unit > 0.5, -1, 1)
            x = np.tile(start, (len(offsets), 1))
            x[:, free] = origin + width * (unit.clip(0, 1) + signs * offsets)
            objectives, inequalities, equalities = surrogate.predict(x)
            groups = [
                [objectives[0].mean],
                [warp(0.0) - mean - _CAUTION * deviation for mean, deviation, warp in inequalities],
                [mean - warp(0.0) for mean, _, warp in equalities],
            ]
            tables = [np.reshape(group, (-1, len(x))) for group in groups]
            known[unit.tobytes()] = [np.hstack([t[:, :1], (t[:, 1:] - t[:, :1]) * signs / _STEP]) for t in tables]
        return known[unit.tobytes()]

    first = ((start[free] - origin) / width).clip(0, 1)

    def constraint(kind: str, group: int) -> dict[str, object]:
        # SLSQP misreads slopes that are not contiguous.
        return {
            "type": kind,
            "fun": lambda u: figures(u)[group][:, 0],
            "jac": lambda u: figures(u)[group][:, 1:].copy(),
        }

    constraints = [constraint(kind, group) for group, kind in ((1, "ineq"), (2, "eq")) if len(figures(first)[group])]
    with warnings.catch_warnings(action="ignore"):  # of steps that leave the bounds by a rounding error
        found = optimize.minimize(
            lambda unit: figures(unit)[0][0, 0],
            first,
            jac=lambda unit: figures(unit)[0][0, 1:].copy(),
            method="SLSQP",
            bounds=optimize.Bounds(0, 1),
            constraints=constraints,
            options={"maxiter": _ITERATIONS, "ftol": 1e-7},
        )
    end = start.copy()
    end[free] = origin + width * np.where(np.isfinite(found.x), found.x.clip(0, 1), first)
    return end[None]
