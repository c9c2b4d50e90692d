import functools
from typing import Any, cast

import attrs
import numpy as np

from metaopt import Array, Brief, Composite, Course, Leg, Strategy, UsageError, option, parse_strategy
from metaopt.toolkit import scaled
from metaopt_plugins.shared.weights import read_weights
from metaopt_plugins.uniform import Uniform

_FIRST_POINTS = 10
_BELOW = 0.1  # how far the point that distances are measured from lies beyond the ideal
_LEAST_WEIGHT = 1e-4  # or a goal would be content with a dominated point
_CLUSTER = 0.1  # of the ranges that all goals so far have seen
_FLATTER = 0.01  # at this ratio of two scales, the least weight acts as 1%


@attrs.frozen
class Weighted(Composite):
    """Gives a strategy that needs a single value one goal after another, each a weighted distance from the ideal.

    goal = (sum((w * (z + 0.1)) ^ power)) ^ (1 / power), where z is each objective on the scale of the front so far,
    from 0 to 1. A `power` above 1 also reaches hollow parts of a front. With `weights` there is one goal. Otherwise
    there are `goals` of them (None: twice the objectives, and one), which share the budget: each objective by itself,
    all equally, and then random weights. Each starts from the best point for it. With one objective it changes nothing.
    """

    strategy: Strategy = attrs.field(converter=parse_strategy)
    weights: tuple[float, ...] | None = attrs.field(default=None, converter=read_weights)
    goals: int | None = option(None, at_least=1, integer=True, schedule=False, search=(2, 20))
    power: float = option(4.0, at_least=1, at_most=50, schedule=False, search=(1, 20))

    def resolve(self, brief: Brief) -> Strategy:
        if self.weights is not None and (len(self.weights) != brief.objectives or self.goals):
            raise UsageError(f"weighted takes either goals, or a weight for each of the {brief.objectives} objectives")
        count = self._count(brief.objectives)
        single = brief._replace(objectives=1, max_evals=brief.max_evals and max(brief.max_evals // count, 1))
        return self.strategy.resolve(brief) if brief.objectives == 1 else self.map(lambda inner: inner.resolve(single))

    def _count(self, objectives: int) -> int:
        return 1 if self.weights else self.goals or 2 * objectives + 1

    def next_leg(self, course: Course) -> Leg | None:
        state, record = course.state, course.record
        if record is None or record.value == np.inf:  # the scales are not known yet
            return Leg(Uniform(), inherit=False, population=_FIRST_POINTS, evals=_FIRST_POINTS)
        front = record.details["objectives"][None] if course.front is None else course.front
        state.done = done = getattr(state, "done", -1) + 1
        count = self._count(front.shape[1])
        if done == count:
            return None
        weights = np.array(self.weights or _weights(done, front.shape[1], course.rng))
        ends = _ends(front)
        state.seen = seen = _ends(np.vstack([ends, getattr(state, "seen", ends)]))
        if np.count_nonzero(weights) == 1 and _is_another_end(ends, seen, aim=int(weights.argmax())):
            ends = seen
        goal = functools.partial(distance, np.maximum(weights / weights.max(), _LEAST_WEIGHT), ends, self.power)
        return Leg(self.strategy, until=course.progress + (1 - course.progress) / (count - done), goal=goal)


def _ends(objectives: Array) -> Array:
    """The least of each objective, and below it the greatest."""
    return np.array([objectives.min(axis=0), objectives.max(axis=0)])


def _is_another_end(ends: Array, seen: Array, aim: int) -> bool:
    """Whether a front is only the last steps of a descent in another objective than `aim`.

    They hardly differ in that objective, beside the ranges `seen` so far. As a scale, they would let it outweigh `aim`.
    """
    spans, widest = np.ptp(ends / 2, axis=0), np.ptp(seen / 2, axis=0)
    shares = spans / np.where(widest > 0, widest, 1)
    is_flatter = (shares > 0) & (shares < _FLATTER * shares[aim])
    return bool(shares.max() < _CLUSTER and is_flatter.any())


def _weights(number: int, count: int, rng: np.random.Generator) -> Any:
    if number <= count:
        return [float(number in (at, count)) for at in range(count)]
    return rng.dirichlet(np.ones(count)).tolist()


def distance(weights: Array, front: Array, power: float, objectives: Array) -> Array:
    """The front's ideal may yet be beaten. So below half the margin each term goes on falling, ever more slowly."""
    z = scaled(objectives, front) + _BELOW
    if power == 1 or np.sort(weights)[-2] <= _LEAST_WEIGHT:
        return z @ weights
    terms = weights * np.where(z > _BELOW / 2, z, _BELOW**2 / 4 / (_BELOW - np.minimum(z, _BELOW / 2)))
    largest = terms.max(axis=1)
    return cast(Array, largest * ((terms / largest[:, None]) ** power).sum(axis=1) ** (1 / power))
