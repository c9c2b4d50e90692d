"""What a run knows before its strategy starts: a warm start, several `x0`, or a journal that cannot be replayed."""

import numpy as np

from metaopt.engine.settings import Settings
from metaopt.problem.points import Points, objectives_of
from metaopt.strategy.ranking import Ranking
from metaopt.toolkit.arrays import Array

_MAX_HANDED = 100
_MAX_SPREAD = 2000
_CELLS = 100  # along each variable


class Opening:
    def __init__(self, settings: Settings) -> None:
        self._space, starts = settings.space, settings.space.starts
        is_plain = len(starts) == 1 and settings.earlier is None
        self.x0 = self._space.encode(starts[0]) if is_plain else None  # a lone one goes out with the first population
        known = set() if settings.earlier is None else {row.tobytes() for row in settings.earlier.points + 0.0}
        self._starts = starts[[not is_plain and (row + 0.0).tobytes() not in known for row in starts]]
        self._room = _MAX_HANDED + len(starts)
        self.handed: Points | None = None  # the best points so far, in search coordinates

    def next_rows(self, evaluated: int, room: float) -> Array:
        """The starting points that are still to be evaluated."""
        return self._starts[evaluated : int(min(evaluated + room, len(self._starts)))]

    def take(self, points: Points, ranking: Ranking) -> None:
        points = Points(self._space.encode(points.x), points.values, points.violations, objectives_of(points))
        points = points if self.handed is None else Points.join([self.handed, points])
        self.handed = points[ranking.order(points)[: self._room]]

    def take_earlier(self, points: Points, ranking: Ranking) -> Points:
        """Returns them in search coordinates.

        Only the best of each small cell is handed on, as a population of near copies could not move.
        """
        box, x = self._space.box, self._space.encode(points.x)
        earlier = Points(x, points.values, points.violations, objectives_of(points))
        order = ranking.order(earlier)
        cells = np.where(box.integer, x, np.floor((x - box.low) / box.width * _CELLS))[order] + 0.0
        firsts = {cell.tobytes(): row for cell, row in zip(cells[::-1], order[::-1].tolist(), strict=True)}
        kept = order[np.isin(order, list(firsts.values())) & (points.values[order] < np.inf)][:_MAX_SPREAD]
        self.handed, self._room = earlier[kept] if len(kept) else None, self._room + len(kept)
        return earlier
