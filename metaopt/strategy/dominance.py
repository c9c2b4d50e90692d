"""Which point is better where there are several objectives, and which points survive."""

from collections.abc import Callable
from typing import Any

import moocore
import numpy as np

from metaopt.problem.points import Point, Points
from metaopt.strategy.population import Population
from metaopt.strategy.proposal import Trial
from metaopt.strategy.ranking import Best, Ranking
from metaopt.toolkit.arrays import Array, Indices
from metaopt.toolkit.fronts import crowding, evenly

Thin = Callable[[Array, int], Indices]  # which so many of a layer stay

_LEADERS, _BACKLOG = 100, 30


def least_crowded(objectives: Array, count: int) -> Indices:
    return np.argsort(-crowding(objectives), kind="stable")[:count]


class Dominance(Ranking):
    """The lesser violation is better; then a point that is ahead in an objective and behind in none.

    A point's single value is a sum of its objectives, which serves `score` and `gains`, and never survival.
    """

    is_partial = True

    def __init__(self, count: int, tolerance: float = 0.0, thin: Thin = least_crowded) -> None:
        super().__init__(tolerance)
        self.count, self.thin = count, thin

    def forgiving(self, tolerance: float) -> Ranking:
        return Dominance(self.count, tolerance, self.thin)

    def better(self, a: Points | Point, b: Points | Point) -> Any:
        excess_a, excess_b, one, other = self.excess(a), self.excess(b), self.table(a), self.table(b)
        return (excess_a < excess_b) | (
            (excess_a == excess_b) & (one <= other).all(axis=-1) & (one < other).any(axis=-1)
        )

    def renews(self, points: Points, personal_best: Points) -> Any:
        return ~self.better(personal_best, points)

    def order(self, points: Points) -> Indices:
        """By layers, and in each from the least crowded."""
        layers = self.layers(points)
        return np.lexsort((-crowding(np.nan_to_num(self.table(points), posinf=0), layers), layers))

    def challenger(self, points: Points, best: Point | None) -> Point | None:
        return Ranking(self.tolerance).challenger(points, best)

    def layers(self, points: Points) -> Indices:
        """0 for the points that no other beats, 1 for those that only these beat, and so on."""
        excess, layers = self.excess(points), np.zeros(len(points), np.intp)
        if (allowed := excess <= self.tolerance).any():
            layers[allowed] = moocore.pareto_rank(self.table(points)[allowed])
        if not allowed.all():
            layers[~allowed] = layers.max() + allowed.any() + np.unique(excess[~allowed], return_inverse=True)[1]
        return layers

    def starters(self, points: Points, count: int) -> Points:
        front = points[(self.layers(points) == 0) & (points.values < np.inf)]
        return front[evenly(front.objectives, count)] if len(front) > count else points[:count]

    def survivors(self, points: Points, count: int) -> Indices:
        """Whole layers while they fit, and what the rule keeps of the next."""
        layers = self.layers(points)
        order = layers.argsort(kind="stable")
        if len(points) <= count or layers[order[count - 1]] != (last := layers[order[count]]):
            return order[:count]
        sure, rest = order[layers[order] < last], np.flatnonzero(layers == last)
        if points.values[rest[0]] == np.inf or points.violations[rest[0]] > self.tolerance:
            return order[:count]
        return np.append(sure, rest[self.thin(points.objectives[rest], count - len(sure))])

    def excess(self, points: Points | Point) -> Any:
        return self._keys(points)[1]

    def table(self, points: Points | Point) -> Array:
        """Infinite for a point that lacks them."""
        shape = (len(points), self.count) if isinstance(points, Points) else self.count
        table = points.details.get("objectives")
        return np.full(shape, np.inf) if table is None else np.fmin(table, np.inf)


def survive(population: Population, trial: Trial) -> None:
    """The best of the members and the new points stay. One that its own rival beats is out, as in GDE3."""
    ranking, size, count = population.ranking, len(population), len(trial)
    alive, rivals = np.ones(count + size, bool), np.full(count, -1)
    if trial.proposal.tied:
        rivals = np.arange(count) if trial.proposal.members is None else trial.proposal.members
        alive[:count] = ~ranking.better(population[rivals], trial)
        alive[count + rivals[ranking.better(trial, population[rivals])]] = False
    rows = np.flatnonzero(alive)
    alive[:] = False
    alive[rows[ranking.survivors(Points.join([trial, population])[rows], size)]] = True
    # A newcomer takes its rival's place if that is free, so that what a stage knows of the member stays with its line.
    free = dict.fromkeys(np.flatnonzero(~alive[count:]).tolist())
    places: dict[int, int] = {}
    for row in (new := np.flatnonzero(alive[:count]).tolist()):
        if rivals.item(row) in free:
            del free[places.setdefault(row, rivals.item(row))]
    places.update(zip([row for row in new if row not in places], free, strict=True))
    if places:
        population.replace(np.array(list(places.values())), trial[np.array(list(places))])


class Leaders(Best):
    """A part's best point is one of its front, drawn anew for each iteration.

    Many operators never ask for it, so points are sorted only then, unless it `is_watched` for a lack of progress.
    """

    def __init__(self, ranking: Dominance, is_watched: bool) -> None:
        self._ranking, self._is_watched = ranking, is_watched
        self._groups: list[Points] = []  # the front, least crowded first, and what has been offered since
        self._point: Point | None = None
        self._place, self._is_sorted, self.changes = 0.0, True, 0

    @property
    def point(self) -> Point | None:
        if self._point is None and self._groups:
            self._sort()
            self._point = self._groups[0].point(int(self._place * len(self._groups[0])))
        return self._point

    @point.setter
    def point(self, point: Point | None) -> None:
        self._point = point

    def offer(self, points: Points, ranking: Ranking) -> bool:
        assert isinstance(ranking, Dominance)
        self._groups.append(
            Points(
                points.x.copy(), points.values.copy(), points.violations.copy(), {"objectives": ranking.table(points)}
            )
        )
        self._ranking, self._is_sorted, self._point = ranking, False, None
        is_new = self._sort() if self._is_watched or len(self._groups) > _BACKLOG else True
        self.changes += is_new
        return is_new

    def draw(self, rng: np.random.Generator) -> None:
        """The less crowded of two."""
        self._place, self._point = rng.random(2).min(), None

    def _sort(self) -> bool:
        """Returns whether a new point has entered the front."""
        if self._is_sorted:
            return False
        pool, known = Points.join(self._groups), len(self._groups[0]) if len(self._groups) > 1 else 0
        excess = self._ranking.excess(pool)
        rows = np.flatnonzero(excess == excess.min())
        if excess[rows[0]] < np.inf:
            rows = rows[moocore.is_nondominated(pool.objectives[rows])]  # which keeps the first of equal points
        rows = rows[least_crowded(pool.objectives[rows], _LEADERS)] if excess[rows[0]] < np.inf else rows[:1]
        self._groups, self._is_sorted = [pool[rows]], True
        return bool(rows.max() >= known)
