"""What a search makes of several objectives: it keeps them all, or it has a goal that gives them one value."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.engine.context import Context, Start
from metaopt.engine.search import Request, Wrapper
from metaopt.engine.selection import Selection, SurvivalRule
from metaopt.features.fronts.archive import FrontArchive
from metaopt.features.fronts.dominance import Dominance, Leaders, least_crowded
from metaopt.features.fronts.population import FrontPopulation
from metaopt.problem.goals import Goals
from metaopt.problem.points import Outcomes, Point, Points
from metaopt.strategy.ranking import Best, Ranking
from metaopt.strategy.status import Stop
from metaopt.toolkit.arrays import Array

Goal = Callable[[Array], Array]  # from a row of objectives for each point to its single value


class FrontSelection(Selection):
    """Selection by dominance. A point's one value is the sum of its objectives, in units of their first spreads."""

    population_kind = FrontPopulation

    def __init__(self, goals: Goals) -> None:
        super().__init__()
        self.signs = goals.signs
        self.ranking = Dominance(len(self.signs))
        self._units: Array | None = None

    def points(self, rows: Array, outcomes: Outcomes) -> Points:
        usable = ~np.isnan(outcomes.values)
        table = np.where(usable[:, None], outcomes.details.get("objectives", np.nan) * self.signs, np.inf)
        violations = 0.0 if outcomes.violations is None else np.fmin(outcomes.violations, np.inf)
        details = {**outcomes.details, "objectives": table}
        return self.valued(Points(rows, outcomes.values, np.where(usable, violations, np.inf), details))

    def valued(self, points: Points) -> Points:
        return _valued(points, self._sum, len(self.signs))

    def fun(self, point: Point) -> float:
        """Return the first objective."""
        return float(point.details["objectives"][0] * self.signs[0])

    def reported(self, point: Point | None, unusable: float) -> Any:
        """Return all objectives as they were given."""
        is_usable = point is not None and point.value < math.inf
        return self.signs * (point.details["objectives"] if point is not None and is_usable else math.nan)

    def for_part(self, rule: SurvivalRule | None, has_patience: bool) -> tuple[Ranking, Best]:
        ranking = Dominance(len(self.signs), thin=rule or least_crowded)
        return ranking, Leaders(ranking, is_watched=has_patience)

    def _sum(self, table: Array) -> Array:
        if self._units is None:
            spreads = np.ptp(table / 2, axis=0)
            self._units = np.where(spreads > 0, spreads, np.where(table[0], np.abs(table[0]), 1))
        values: Array = (table / self._units).sum(axis=1)
        return values


class GoalSelection(Selection):
    """Selection by the one value that a goal makes of several objectives."""

    def __init__(self, goal: Goal, count: int) -> None:
        super().__init__()
        self._goal = goal
        self._count = count

    def valued(self, points: Points) -> Points:
        return _valued(points, self._goal, self._count)


class UnderGoal(Wrapper):
    """A search that sees one value for a point. A point keeps its objectives, so other searches can value it anew."""

    def __init__(self, start: Start, context: Context, goal: Goal) -> None:
        self._selection = GoalSelection(goal, len(context.problem.goals.maximize))
        members = self._selection.ranked([context.members])
        super().__init__(start, context._replace(selection=self._selection, members=members, record=None))

    def ask(self) -> Request | Stop | None:
        request = self.inner.ask()
        if type(request) is not Request:
            return request

        def tell(points: Points) -> None:
            status = self.context.status
            if isinstance(status.archive, FrontArchive):
                status.archive.aimed_at = status.nit + 1
            request.tell(self._selection.valued(points))

        return request.changed(tell=tell)

    def welcome(self, points: Points) -> None:
        self.inner.welcome(self._selection.valued(points))


def _valued(points: Points, goal: Goal, count: int) -> Points:
    """Return the points with the goal's values, which are infinite where an objective is not finite."""
    table = points.details.get("objectives")
    if table is None:
        table = np.full((len(points), count), np.inf)
    usable = np.isfinite(table).all(axis=1)
    values = np.full(len(points), np.inf)
    if usable.any():
        with np.errstate(all="ignore"):
            values[usable] = np.nan_to_num(goal(table[usable]), nan=np.finfo(float).max)
    return Points(points.x, values, points.violations, {**points.details, "objectives": table})
