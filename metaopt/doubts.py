"""Reasons to doubt a feasible answer."""

import math

import numpy as np

from metaopt.engine.status import RunStatus
from metaopt.problem.points import Point
from metaopt.problem.space import Space
from metaopt.strategy.status import Stop
from metaopt.toolkit.arrays import Array, Mask

_NEAR = 1e-9  # of a bound
_NEAR_ZERO = 1e-15  # of the start
_FAR = 1e9  # times the start
_DEEP = 1e6  # times the start's value


def doubts_about(answer: Point, space: Space, status: RunStatus, stop: Stop) -> list[str]:
    """Return each reason as words for the result."""
    if not space.box.dim or status.nfev - status.nfailed < 2:
        return []
    if not status.values_differ:
        return ["every value was the same"]
    doubts = []
    began_at_x0 = len(space.starts) == 1 and status.history.warm is None and status.first.violation == 0
    if began_at_x0 and not status.noisy and math.isclose(answer.value, status.first.value, rel_tol=1e-12):
        doubts.append("the search never improved on x0")
    if stop.reason != "unbounded":
        doubts += _far_out(answer, space, status)
    if (at_bound := _at_bound(answer.x, space)).any():
        doubts.append(f"the answer lies on a bound of {space.names(at_bound)}")
    return doubts


def _far_out(answer: Point, space: Space, status: RunStatus) -> list[str]:
    growth = space.growth(answer.x)
    if growth.max() <= _FAR:
        return []
    far = f"the answer is very far out in {space.names(growth > _FAR)}"
    if answer.value < -_DEEP * abs(status.first.value):
        return [f"the objective may {'fall' if status.sign > 0 else 'rise'} without limit, as {far}"]
    return [far] if growth.max() > _FAR**3 else []


def _at_bound(x: Array, space: Space) -> Mask:
    """Return which real variables lie on one of their bounds."""
    ends = np.array([space.low, space.high])
    with np.errstate(invalid="ignore"):
        slack = np.where(ends == 0, _NEAR_ZERO * space.start_sizes, _NEAR * np.abs(ends))
        slack = np.minimum(slack, _NEAR * (space.high - space.low))
        is_near = ((np.abs(x - ends) <= slack) & np.isfinite(ends)).any(axis=0)
    at_bound: Mask = is_near & space.free & ~space.integer & ~space.keyed & space.active(x)
    return at_bound
