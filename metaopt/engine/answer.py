"""The run's answer so far."""

import math

import numpy as np

from metaopt.problem.points import Points
from metaopt.result import Improvement
from metaopt.strategy.ranking import Best, Ranking, Score
from metaopt.toolkit.arrays import Array

_STEPS_PER_E_FOLD = 100  # the curve keeps the last improvement in each 1% of the evaluations


class Answer(Best):
    """The best point seen, with its value as the objective gave it and the curve that led there."""

    def __init__(self, sign: float) -> None:
        super().__init__()
        self.sign, self.fun = sign, math.nan
        self.history: list[Improvement] = []
        self.first = Score(math.inf, math.inf)  # of the run's first point
        self.step = -1

    def take(self, points: Points, raw: Array, ranking: Ranking, spent: int, cost: int) -> bool:
        """Offer points that came after `spent` of the budget, at `cost` each. `raw` holds their values as given."""
        if not spent:
            self.first = ranking.score(points.point(0))
        improved = self.offer(points, ranking)
        if improved and self.point is not None:
            self._trace(points, ranking, spent, cost)
            self.fun = self.sign * self.point.value if self.point.value < math.inf else math.nan
        if math.isnan(self.fun):
            # Operators see both as infinity, but an infinite value outranks NaN.
            for row in np.flatnonzero(~np.isnan(raw))[:1]:
                self.point, self.fun = points.point(row), float(raw[row])
        return improved

    def _trace(self, points: Points, ranking: Ranking, spent: int, cost: int) -> None:
        record = self.sign * self.history[-1].fun if self.history else math.inf
        values = np.where(points.violations == 0, points.values, math.inf) if ranking.constrained else points.values
        for row in (values < record).nonzero()[0].tolist():
            value = values.item(row)
            if value < record:
                record, at = value, spent + cost * (row + 1)
                step = int(math.log(at) * _STEPS_PER_E_FOLD)
                if step == self.step:
                    self.history.pop()
                self.step = step
                self.history.append(Improvement(at, self.sign * value))
