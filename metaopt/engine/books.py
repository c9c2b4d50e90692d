"""The run's books: its counts, its rule for which point is better, and its answer."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from metaopt.engine.answer import Answer
from metaopt.problem.batch import Batch
from metaopt.problem.points import Outcomes, Point, Points
from metaopt.strategy.ranking import ByValue, Ranking
from metaopt.strategy.status import Status
from metaopt.table import Ledger
from metaopt.toolkit.arrays import Array


class Books(Status):
    def __init__(self, maximize: bool, constrained: bool, ledger: Ledger | None = None) -> None:
        super().__init__(maximize)
        self.ranking = Ranking() if constrained else ByValue()  # it forgives no violation
        self.answer = Answer(self.sign)
        self.values_differ, self.has_outputs, self.ledger = False, False, ledger
        self.aimed_at = 0  # the last iteration that had a goal of its own
        self.by_stage: dict[str, int] = defaultdict(int)  # the budget spent on each stage's points

    @property
    def best(self) -> Point | None:
        return self.answer.point

    @property
    def fun(self) -> float:
        return self.answer.fun

    def ranking_for(self, goal: object) -> Ranking:
        """For a leg with this goal, which only a run with several objectives can have."""
        return self.ranking

    def valued(self, points: Points, goal: Any) -> Points:
        """The points with the values that such a leg sees."""
        return points

    def add(self, batch: Batch, iteration: int) -> Points:
        """Book a batch's told rows. Returns them with their values and violations as operators see them."""
        rows, told = self._told(batch)
        values = told.values if self.sign > 0 else -told.values
        least, count = values.item(values.argmin()), len(values)  # NaN if there is any
        if math.isnan(least):
            values = np.fmin(values, math.inf)
        violations = np.zeros(count) if told.violations is None else told.violations
        if told.violations is not None and not self.ranking.constrained:  # the caller measures them, and tells
            self.ranking = Ranking()
        if self.ranking.constrained:
            violations = np.where(values == math.inf, math.inf, np.fmin(violations, math.inf))
        self.latest = points = Points(rows, values, violations, told.details)
        if not self.values_differ:
            usable = values[values < math.inf]
            known = self.sign * self.answer.fun if math.isfinite(self.answer.fun) else usable.min(initial=math.inf)
            self.values_differ = bool((usable != known).any())
        if self.ranking.constrained or not least >= self.sign * self.answer.fun:
            improved = self.answer.take(
                points, told.values, self.ranking, self.nfev + self.njev, 1 + batch.with_gradients
            )
            self.improved_at = iteration if improved else self.improved_at
        self._count(batch, told)
        return points

    def _told(self, batch: Batch) -> tuple[Array, Outcomes]:
        rows, told = (batch.points[batch.told], batch[batch.told]) if batch.waiting else (batch.points, batch)
        if (ledger := self.ledger) is not None and ledger.room:
            ledger.add(batch, rows, told)
        return rows, told

    def _count(self, batch: Batch, told: Outcomes) -> None:
        count = len(told.values)
        self.nfev += count
        self.njev += count * batch.with_gradients
        self.has_outputs = self.has_outputs or "outputs" in told.details
        if batch.errors:
            self.nfailed += len(batch.errors)
            self.first_error = self.first_error or batch.errors[min(batch.errors)]

    def add_earlier(self, batch: Batch) -> Points:
        """The points of a warm start may hold the answer, but cost nothing."""
        ledger, self.ledger = self.ledger, None
        points = self.add(batch, 0)
        self.answer.history = [step._replace(nfev=0) for step in self.answer.history[-1:]]
        self.answer.step, self.ledger = -1, ledger
        self.nfev, self.nfailed, self.first_error = 0, 0, None
        if ledger is not None:
            ledger.earlier = batch
        return points

    def including(self, batches: Iterable[Batch]) -> "Books":
        """A copy that also counts what has been told of unfinished batches."""
        books = copy.copy(self)
        books.answer, books.ledger = copy.copy(self.answer), None if self.ledger is None else self.ledger.copy()
        books.answer.history = list(self.answer.history)
        for batch in batches:
            if batch.first >= self.nfev and batch.told.any():
                books.add(batch, self.nit)
        return books
