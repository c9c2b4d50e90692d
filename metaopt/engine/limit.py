"""A limit on what a search may spend, and the one place where a request is cut."""

import numpy as np

from metaopt.engine.context import Context, Start
from metaopt.engine.search import FINISHED, Report, Request, Wrapper
from metaopt.problem.points import Points
from metaopt.strategy.status import Stop


class Limited(Wrapper):
    """A part that keeps to its allowance. A request that is cut short goes on if the budget grows."""

    def __init__(self, start: Start, context: Context) -> None:
        super().__init__(start, context)
        self._allowance = context.allowance
        self._usage = context.usage
        self._cut: Cut | None = None

    def ask(self) -> Request | Stop | None:
        room = self._allowance.measure()
        if not room:
            return self.part.ending or FINISHED
        if self._cut is None:
            request = self.inner.ask()
            if type(request) is not Request:
                return request
            cost = request.x.shape[0] * (2 if request.gradients else 1)
            if cost <= room and request.x.shape[0] <= self._usage.longest_batch:
                return request
            self._cut = Cut(request, self.context)
        piece = self._cut.next_piece(room, self._usage.longest_batch)
        if self._cut.is_all_out:
            self._cut = None
        return piece

    def findings(self) -> Points | None:
        findings: Points | None = self.part.findings(self._pieces())
        return findings

    def close(self) -> Report:
        report: Report = self.part.close(self._pieces())
        return report

    def _pieces(self) -> list[Points]:
        return [] if self._cut is None else self._cut.pieces


class Cut:
    """A request that goes out in pieces, one at a time. It is told once all of them are in."""

    def __init__(self, request: Request, context: Context | None = None) -> None:
        """With a `context`, its `costs` say what each row takes of the room."""
        self.request = request
        self.pieces: list[Points] = []  # those that have been evaluated
        self.is_all_out = False
        self._context = context
        self._done = 0  # rows

    def next_piece(self, room: float, longest: float = np.inf) -> Request:
        """Return the next rows that `room` evaluations pay for. With room for a value alone, it gets no gradient."""
        request = self.request
        with_gradients = request.gradients and room >= 2
        count = self._affordable(min(room / 2 if with_gradients else room, longest))
        rows = slice(self._done, self._done + count)
        self.is_all_out = rows.stop == len(request.x)
        return request.changed(
            x=request.x[rows],
            rows=None if request.rows is None else request.rows[rows],
            tell=self._tell,
            gradients=with_gradients,
            proposal=None,
            overlaps=request.overlaps and self.is_all_out,
        )

    def _affordable(self, room: float) -> int:
        """Return how many of the rows that are left fit in this room."""
        request, context = self.request, self._context
        if context is None or context.costs is None or request.gradients or request.is_repeat:
            return int(min(room, len(request.x) - self._done))
        costs = context.costs(context.rows_of(request)[self._done :])
        return int(np.searchsorted(costs.cumsum(), room, side="right"))

    def _tell(self, points: Points) -> None:
        self.pieces.append(points)
        self._done += len(points)
        if self._done < len(self.request.x):
            return
        whole = Points.join(self.pieces)
        if self.request.gradients:
            whole.details = {"gradients": np.full(whole.x.shape, np.nan), **whole.details}
        self.request.tell(whole)
