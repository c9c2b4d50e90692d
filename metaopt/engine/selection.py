"""How a search tells good points from bad."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from metaopt.problem.looks import are_whole
from metaopt.problem.points import Outcomes, Point, Points
from metaopt.strategy.population import Population
from metaopt.strategy.ranking import Best, ByValue, Ranking
from metaopt.toolkit.arrays import Array, Indices

SurvivalRule = Callable[[Array, int], Indices]  # from objectives and a count to the rows that stay


class Selection:
    """The values that a search sees, their ranking, and the kind of population that goes with it.

    This one is for a single objective. `features/fronts` has those for several.
    """

    population_kind = Population

    def __init__(self, maximize: bool = False, constrained: bool = True) -> None:
        self._maximize = maximize
        self.ranking = Ranking() if constrained else ByValue()  # it forgives no violation

    def points(self, rows: Array, outcomes: Outcomes) -> Points:
        """Return evaluated rows with the minimising sign, and with infinity for NaN.

        A cheap look has infinity too. What it has shown is in the detail `seen`: its value, and its violation.
        """
        if outcomes.details and "cost" in outcomes.details:
            return self._without_looks(rows, outcomes)
        values = np.fmin(-outcomes.values if self._maximize else outcomes.values, math.inf)
        if outcomes.violations is None and not self.ranking.constrained:
            return Points(rows, values, np.zeros(values.size), outcomes.details)
        if not self.ranking.constrained:  # the caller measures constraints, and has told the first
            self.ranking = Ranking()
        violations = 0.0 if outcomes.violations is None else np.fmin(outcomes.violations, math.inf)
        return Points(rows, values, np.where(values == math.inf, math.inf, violations), outcomes.details)

    def _without_looks(self, rows: Array, outcomes: Outcomes) -> Points:
        seen = self.points(rows, Outcomes(outcomes.values, outcomes.violations))
        values = np.where(are_whole(outcomes), outcomes.values, np.nan)
        points = self.points(rows, Outcomes(values, outcomes.violations))
        points.details = {**outcomes.details, "seen": np.column_stack([seen.values, seen.violations])}
        return points

    def valued(self, points: Points) -> Points:
        """Return points of a search with another selection, with the values that this one gives them."""
        return points

    def fun(self, point: Point) -> float:
        """Return a usable point's value as the objective gave it."""
        return -point.value if self._maximize else point.value

    def reported(self, point: Point | None, unusable: float) -> Any:
        """Return `result.fun` for this point; `unusable` if there is no point with a usable value."""
        return unusable if point is None or point.value == math.inf else self.fun(point)

    def for_part(self, rule: SurvivalRule | None, has_patience: bool) -> tuple[Ranking, Best]:
        """Return the ranking of a new part, and the keeper of its best point."""
        return self.ranking, Best()

    def ranked(self, groups: Sequence[Points | Point | None]) -> Points | None:
        """Return the distinct points of these groups, best first, or None if there are no groups."""
        present = [group for group in groups if group is not None]
        if not present:
            return None
        points = self.valued(Points.join(present))
        first_rows: dict[bytes, int] = {}
        for row in self.ranking.order(points).tolist():
            first_rows.setdefault(points.x[row].tobytes(), row)
        return points[np.array(list(first_rows.values()))]
