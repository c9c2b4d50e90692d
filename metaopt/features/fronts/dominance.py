"""Which point is better where there are several objectives."""

import copy
from typing import Any

import moocore
import numpy as np

from metaopt.engine.selection import SurvivalRule
from metaopt.problem.points import Point, Points
from metaopt.strategy.ranking import Best, Ranking
from metaopt.toolkit.arrays import Array, Indices
from metaopt.toolkit.fronts import crowding, evenly

_LEADERS = 100  # points
_BACKLOG = 30  # batches


def least_crowded(objectives: Array, count: int) -> Indices:
    """Return the rows of the `count` points with the largest crowding distance."""
    return np.argsort(-crowding(objectives), kind="stable")[:count]


class Dominance(Ranking):
    """The lesser violation is better; then a point that is ahead in an objective and behind in none.

    A point's single value is a sum of its objectives, which serves `score` and `gains`, and never survival.
    """

    is_partial = True

    def __init__(self, count: int, tolerance: float = 0.0, thin: SurvivalRule = least_crowded) -> None:
        super().__init__(tolerance)
        self.count = count
        self.thin = thin

    def forgiving(self, tolerance: float) -> Ranking:
        return Dominance(self.count, tolerance, self.thin)

    def better(self, a: Points | Point, b: Points | Point) -> Any:
        excess_a, excess_b = self.excess(a), self.excess(b)
        table_a, table_b = self.table(a), self.table(b)
        dominates = (table_a <= table_b).all(axis=-1) & (table_a < table_b).any(axis=-1)
        return (excess_a < excess_b) | ((excess_a == excess_b) & dominates)

    def renews(self, points: Points, personal_best: Points) -> Any:
        return ~self.better(personal_best, points)

    def order(self, points: Points) -> Indices:
        """Return the rows by layers, and in each layer from the least crowded."""
        layers = self.layers(points)
        return np.lexsort((-crowding(np.nan_to_num(self.table(points), posinf=0), layers), layers))

    def challenger(self, points: Points, best: Point | None) -> Point | None:
        return Ranking(self.tolerance).challenger(points, best)

    def layers(self, points: Points) -> Indices:
        """Return 0 for the points that no other beats, 1 for those that only these beat, and so on."""
        excess = self.excess(points)
        allowed = excess <= self.tolerance
        layers = np.zeros(len(points), np.intp)
        if allowed.any():
            layers[allowed] = moocore.pareto_rank(self.table(points)[allowed])
        if not allowed.all():
            first = layers.max() + 1 if allowed.any() else 0
            layers[~allowed] = first + np.unique(excess[~allowed], return_inverse=True)[1]
        return layers

    def starters(self, points: Points, count: int) -> Points:
        front = points[(self.layers(points) == 0) & (points.values < np.inf)]
        return front[evenly(front.objectives, count)] if len(front) > count else points[:count]

    def survivors(self, points: Points, count: int) -> Indices:
        """Return the rows of whole layers while they fit, and those that the rule keeps of the next."""
        layers = self.layers(points)
        order = layers.argsort(kind="stable")
        if len(points) <= count or layers[order[count - 1]] != layers[order[count]]:
            return order[:count]
        last = layers[order[count]]
        sure = order[layers[order] < last]
        rest = np.flatnonzero(layers == last)
        if points.values[rest[0]] == np.inf or points.violations[rest[0]] > self.tolerance:
            return order[:count]
        return np.append(sure, rest[self.thin(points.objectives[rest], count - len(sure))])

    def excess(self, points: Points | Point) -> Any:
        """Return the violations that count."""
        return self._keys(points)[1]

    def table(self, points: Points | Point) -> Array:
        """Return the objectives, which are infinite for a point that lacks them."""
        shape = (len(points), self.count) if isinstance(points, Points) else self.count
        table = points.details.get("objectives")
        return np.full(shape, np.inf) if table is None else np.fmin(table, np.inf)


class Leaders(Best):
    """A part's best point, which is one of its front, drawn anew for each iteration.

    Many operators never ask for it, so points are sorted only then, unless it `is_watched` for a lack of progress.
    """

    def __init__(self, ranking: Dominance, is_watched: bool) -> None:
        self._ranking = ranking
        self._is_watched = is_watched
        self._groups: list[Points] = []  # the front, least crowded first, and what has been offered since
        self._is_sorted = True
        self._place = 0.0  # of the point to show, as a share of the front
        self._point: Point | None = None
        self.changes = 0

    @property
    def point(self) -> Point | None:  # type: ignore[override]
        if self._point is None and self._groups:
            self._sort()
            self._point = self._groups[0].point(int(self._place * len(self._groups[0])))
        return self._point

    def peek(self) -> Point | None:
        return copy.copy(self).point  # sorting thins the front

    def offer(self, points: Points, ranking: Ranking) -> bool:
        assert isinstance(ranking, Dominance)
        details = {"objectives": ranking.table(points)}
        self._groups.append(Points(points.x.copy(), points.values.copy(), points.violations.copy(), details))
        self._ranking = ranking
        self._is_sorted = False
        self._point = None
        is_new = self._sort() if self._is_watched or len(self._groups) > _BACKLOG else True
        if is_new:
            self.changes += 1
        return is_new

    def draw(self, rng: np.random.Generator) -> None:
        """Pick the less crowded of two random points."""
        self._place = rng.random(2).min()
        self._point = None

    def _sort(self) -> bool:
        """Merge what has been offered into the front, and return whether a new point has entered it."""
        if self._is_sorted:
            return False
        known = len(self._groups[0]) if len(self._groups) > 1 else 0
        pool = Points.join(self._groups)
        excess = self._ranking.excess(pool)
        rows = np.flatnonzero(excess == excess.min())
        if excess.min() < np.inf:
            rows = rows[moocore.is_nondominated(pool.objectives[rows])]  # which keeps the first of equal points
            rows = rows[least_crowded(pool.objectives[rows], _LEADERS)]
        else:
            rows = rows[:1]
        self._groups = [pool[rows]]
        self._is_sorted = True
        return bool(rows.max() >= known)
