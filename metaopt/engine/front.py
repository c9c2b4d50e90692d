"""The books of a run with several objectives, whose answer is a front."""

import copy
import math
from collections.abc import Callable, Iterable

import moocore
import numpy as np

from metaopt.engine.books import Books
from metaopt.problem.batch import ALL, Batch
from metaopt.problem.goals import Goals
from metaopt.problem.points import Outcomes, Points
from metaopt.strategy.dominance import Dominance
from metaopt.strategy.ranking import Ranking
from metaopt.table import Ledger
from metaopt.toolkit.arrays import Array

_LEAST_BACKLOG = 500  # points
_KEPT = ("objectives", "outputs", "inequalities", "equalities")


class FrontBooks(Books):
    """The front is exact: only what is shown of it is thinned. New points wait until they are as many as it has.

    `best` is the point with the least sum of its objectives, each in units of its spread in the first usable batch.
    """

    def __init__(self, goals: Goals, ledger: Ledger | None = None) -> None:
        self._front: Points | None = None
        self._backlog: list[Points] = []
        self._waiting = 0
        super().__init__(False, True, ledger)
        self.signs, self.ranking = goals.signs, Dominance(len(goals.signs))
        self._units: Array | None = None

    @property
    def fun(self) -> float:
        """The first objective of that point, as it was given."""
        return math.nan if self.best is None else float(self.best.details["objectives"][0] * self.signs[0])

    @property
    def front(self) -> Points | None:
        """In the user's units, with the minimising signs. Of points with equal objectives, the first stays."""
        if self._backlog:
            pool = Points.join(self._backlog if self._front is None else [self._front, *self._backlog])
            self._front, self._backlog, self._waiting = pool[moocore.is_nondominated(pool.objectives)], [], 0
        return self._front

    @property
    def improved_at(self) -> int:
        """A descent to one goal is not meant to add to the front as it goes, so it never counts as a stall."""
        last = self._improved_at if (front := self.front) is None else int(front.details["iteration"].max())
        return max(last, self.aimed_at)

    @improved_at.setter
    def improved_at(self, iteration: int) -> None:
        self._improved_at = iteration

    def ranking_for(self, goal: object) -> Ranking:
        return self.ranking if goal is None else Ranking()

    def valued(self, points: Points, goal: Callable[[Array], Array] | None) -> Points:
        table = points.details.get("objectives", np.full((len(points), len(self.signs)), np.inf))
        usable, values = np.isfinite(table).all(axis=1), np.full(len(points), np.inf)
        if usable.any():
            with np.errstate(all="ignore"):
                values[usable] = np.nan_to_num((goal or self._sum)(table[usable]), nan=np.finfo(float).max)
        return Points(points.x, values, points.violations, {**points.details, "objectives": table})

    def add(self, batch: Batch, iteration: int) -> Points:
        rows, told = self._told(batch)
        usable = ~np.isnan(told.values)
        table = np.where(usable[:, None], told.details.get("objectives", np.nan) * self.signs, np.inf)
        violations = np.where(usable, 0.0 if told.violations is None else np.fmin(told.violations, np.inf), np.inf)
        self.latest = points = self.valued(
            Points(rows, told.values, violations, {**told.details, "objectives": table}), None
        )
        if self.answer.offer(points, self.ranking):
            self.improved_at = iteration
        if len(feasible := points[violations == 0]):
            feasible.details = {name: table for name, table in feasible.details.items() if name in _KEPT}
            feasible.details["iteration"] = np.full((len(feasible), 1), float(iteration))
            self._backlog, self._waiting = [*self._backlog, feasible], self._waiting + len(feasible)
            if self._waiting > max(len(self._front or ()), _LEAST_BACKLOG) or len(self._backlog) > _LEAST_BACKLOG:
                _ = self.front
        self._count(batch, told)
        return points

    def including(self, batches: Iterable[Batch]) -> Books:
        _ = self.front  # or each copy would sort the same points again
        books = super().including(batches)
        if books.ledger is not None and (front := books.front) is not None:
            details = {name: table for name, table in front.details.items() if name in _KEPT}
            details["objectives"] = table = front.objectives * self.signs
            books.ledger.best = Batch(front.x, 0)
            books.ledger.best.tell(ALL, Outcomes(table[:, 0], copy.copy(front.violations), details))
        return books

    def _sum(self, table: Array) -> Array:
        if self._units is None:
            spreads = np.ptp(table / 2, axis=0)
            self._units = np.where(spreads > 0, spreads, np.where(table[0], np.abs(table[0]), 1))
        values: Array = (table / self._units).sum(axis=1)
        return values
