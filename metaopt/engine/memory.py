"""The outcomes of the points that have been tried, so that none is paid for twice."""

import hashlib
import itertools
from typing import Any, NamedTuple

import numpy as np

from metaopt.engine.itinerary import Itinerary
from metaopt.engine.part import ActivePart
from metaopt.problem.points import Outcomes, Points
from metaopt.toolkit.arrays import Array

MAX_POINTS = 1_000_000
_MAX_STREAK, _MAX_DEBT = 200, 5_000
_MAX_FLOATS = 20_000_000  # of constraints' values and residuals
_LEFT_OUT = ("gradients", "jacobians", "outputs")

Cell = list[Any]  # a value, a violation and perhaps details; empty while the point is out


class Question(NamedTuple):
    cells: list[Cell]  # for each row that was asked about
    new: list[Cell]  # for those that have to be evaluated


class Memory:
    """When it is full, it forgets the older half."""

    def __init__(self) -> None:
        self._known: dict[bytes, Cell] = {}
        self._room = MAX_POINTS
        self._streak = 0  # known points that were asked for since the last new one
        self._debt = 0.0  # the same, less what new ones have made up for

    def __len__(self) -> int:
        return len(self._known)

    def ask(self, rows: Array, room: float, allowance: float) -> tuple[list[int], Question]:
        """Where new points first stand, while there is `room` for them. The question covers the rows up to there.

        Without an `allowance`, new points are not remembered.
        """
        if len(self._known) > self._room and allowance:
            self._known = dict(itertools.islice(self._known.items(), len(self._known) - self._room // 2, None))
        new: list[int] = []
        question = Question([], [])
        for row, key in enumerate(map(_key, rows)):
            if (cell := self._known.get(key)) is None:
                if len(new) >= room:
                    break
                new.append(row)
                question.new.append(cell := [])
                if allowance:
                    self._known[key] = cell
            question.cells.append(cell)
        if allowance:
            known = len(question.cells) - len(new)
            self._streak = 0 if new else self._streak + known
            self._debt = max(self._debt + known - (allowance * len(new) if new else 0), 0)
        return new, question

    def end_wading(self, part: ActivePart, itinerary: Itinerary) -> None:
        """End a part, or its whole leg, that keeps asking for known points: they cost no budget, but they cost time."""
        if self._debt > _MAX_DEBT:
            itinerary.give_up_distinct()
            part.ended, self._debt = "idle", 0
        elif self._streak > max(_MAX_STREAK, 3 * part.size):
            part.ended, self._streak = "idle", 0

    def store(self, points: Points, cells: list[Cell] | None = None) -> None:
        """Remember these points, or fill a question's new cells with them."""
        details = {name: table for name, table in points.details.items() if name not in _LEFT_OUT}
        self._room = min(self._room, _MAX_FLOATS // max(sum(table.shape[1] + 40 for table in details.values()), 1))
        for row, scores in enumerate(zip(points.values.tolist(), points.violations.tolist(), strict=True)):
            own = {name: table[row : row + 1].copy() for name, table in details.items()}
            cell = self._known.setdefault(_key(points.x[row]), []) if cells is None else cells[row]
            cell[:] = (*scores, own) if own else scores


def answer(question: Question) -> Points:
    """The outcomes of its rows, without their `x`. Batches finish in order, so all cells are filled by then."""
    cells = question.cells
    points = Points(np.empty((len(cells), 0)), *np.array([cell[:2] for cell in cells]).T.copy())
    for row, cell in enumerate(cells):
        if len(cell) == 3:
            points.put([row], Outcomes(points.values[row], None, cell[2]))
    return points


def _key(row: Array) -> bytes:
    return hashlib.blake2b((row + 0.0).tobytes(), digest_size=15).digest()  # -0.0 has other bits than 0.0
