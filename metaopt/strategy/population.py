"""The members that the stages of a part share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.problem.points import Point, Points, objectives_of
from metaopt.strategy.ranking import Ranking
from metaopt.toolkit.arrays import Indices, Mask, read_only


class Population(Points):
    """The members' positions `x`, `values`, `violations` and `objectives`. Only methods change them."""

    __slots__ = ("_memory", "_own", "_tables", "_whole", "ranking")

    def __init__(self, members: Points, ranking: Ranking, tables: list[dict[str, NDArray[Any]]]) -> None:
        self.ranking = ranking
        self._tables = tables
        self._memory: Points | None = None
        self._whole: Population | None = None  # of which this is a copy
        self._hold(members)

    def better(self, a: Points | Point, b: Points | Point) -> Any:
        """Where `a` is strictly better than `b`: a mask, or one bool for two single points."""
        return self.ranking.better(a, b)

    def order(self, points: Points | None = None) -> Indices:
        """The rows of `points`, by default the members, from best to worst."""
        return self.ranking.order(self if points is None else points)

    def personal_best(self) -> Points:
        """The best place that each member has been since this was first called; so call it in `start`."""
        if self._memory is None:
            self._memory = Points.join([self])
            if self._whole is not None:
                self._whole.personal_best()
        return self._memory

    def replace(self, members: Indices | None, points: Points, where: Mask | None = None) -> None:
        """Move these members (None: all) to `points`; with `where`, only the rows that it marks."""
        if members is None:
            self._assign(self._own, points, where)
        else:
            if where is not None:
                members, points = members[where], points[where]
            self._own.x[members] = points.x
            self._own.values[members] = points.values
            self._own.violations[members] = points.violations
            if self.details:
                self._own.objectives[members] = points.objectives
        if self._memory is not None:
            self._assign(self._memory, self, self.ranking.renews(self, self._memory))

    def select(self, members: ArrayLike) -> None:
        """Keep these members, in this order; one named twice is cloned. Per-member state follows them."""
        rows = np.arange(len(self))[np.asarray(members)] if np.size(members) else None
        if rows is None or not len(rows):
            raise ValueError("a population must keep at least one member")
        self._hold(self._own[rows])
        if self._memory is not None:
            self._memory = self._memory[rows]
        for table in self._tables:
            table.update({name: array[rows] for name, array in table.items()})

    def copy(self, members: Indices, tables: list[dict[str, NDArray[Any]]]) -> "Population":
        """These members with their personal bests, as a population that `tables` follow."""
        copy = Population(self._own[members], self.ranking, tables)
        copy._whole, copy._memory = self, None if self._memory is None else self._memory[members]
        return copy

    def _hold(self, members: Points) -> None:
        self._own = members
        details = {name: read_only(table) for name, table in objectives_of(members).items()}
        super().__init__(read_only(members.x), read_only(members.values), read_only(members.violations), details)

    def _assign(self, target: Points, source: Points, where: Mask | None) -> None:
        if where is None:
            target.x[...], target.values[...] = source.x, source.values
        elif len(rows := where.nonzero()[0]):
            target.x[rows], target.values[rows] = source.x.take(rows, 0), source.values[rows]
        if self.ranking.constrained:
            np.copyto(target.violations, source.violations, where=True if where is None else where)
            if self.details:
                np.copyto(target.objectives, source.objectives, where=True if where is None else where[:, None])
