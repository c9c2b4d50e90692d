"""Proposals on their way from a part to the objective, and back."""

from collections import deque
from typing import NamedTuple

import numpy as np

from metaopt.engine.memory import Question
from metaopt.problem.points import Points
from metaopt.problem.space import Space
from metaopt.strategy.proposal import Proposal
from metaopt.strategy.view import View, with_slopes
from metaopt.toolkit.arrays import Array


class Errand:
    """A proposal with its repaired points. The budget may cut it into several batches, but it comes back whole."""

    __slots__ = ("asker", "pieces", "proposal", "sent", "x")

    def __init__(self, proposal: Proposal, x: Array, asker: str) -> None:
        self.proposal, self.x, self.asker = proposal, x, asker
        self.sent = 0
        self.pieces: list[Points] = []  # its evaluated start

    def take(self, points: Points, space: Space, view: View | None, sign: float) -> Points | None:
        """Note the outcomes of its next rows, and return all once they are in."""
        is_whole = len(points.values) == len(self.x)
        x = self.x if is_whole else self.x[sum(map(len, self.pieces)) :][: len(points)]
        if self.proposal.gradients:
            slopes = space.slopes(points.x) * (1.0 if view is None else view.slopes(x))
            gradients = sign * points.details.get("gradients", np.full(points.x.shape, np.nan))
            points.details = with_slopes({**points.details, "gradients": gradients}, slopes, space.free)
        points.x = x
        if is_whole:
            return points
        self.pieces.append(points)
        return Points.join(self.pieces) if sum(map(len, self.pieces)) == len(self.x) else None


class Flight(NamedTuple):
    """A batch that is out."""

    errand: Errand | None  # None for points that no stage proposed
    question: Question | None  # what `Memory` was asked for it
    rows: int  # 0 if all its points were known
    cost: int


class Flights(deque[Flight]):
    """Oldest first, with their sums."""

    rows = cost = 0

    def send(self, flight: Flight) -> None:
        self.append(flight)
        self.rows += flight.rows
        self.cost += flight.cost

    def land(self) -> Flight:
        flight = self.popleft()
        self.rows -= flight.rows
        self.cost -= flight.cost
        return flight
