"""The promises of a run, kept around a plugin's own wrapper."""

import numpy as np

from metaopt.engine.context import Context, Start
from metaopt.engine.limit import Cut
from metaopt.engine.search import FINISHED, Request, Wrapper
from metaopt.strategy.status import Stop


class Guarded(Wrapper):
    """A search whose points are brought into the box and cut to the allowance, and come after the user's `x0`."""

    def __init__(self, start: Start, context: Context) -> None:
        super().__init__(start, context)
        self._repair = context.repairer()
        self._cut: Cut | None = None

    def ask(self) -> Request | Stop | None:
        context = self.context
        if self._cut is None:
            request = self.inner.ask()
            if type(request) is not Request or not len(request.x):
                return request
            if request.rows is None:
                request = request.changed(x=self._repair(np.asarray(request.x, float), False))
            cost = len(request.x) * (2 if request.gradients else 1)
            if cost <= context.allowance.measure() and not self._skips_x0(request):
                return request
            self._cut = Cut(request)
            if self._skips_x0(request):
                return self._request_for_x0()
        room = context.allowance.measure()
        if not room:
            return FINISHED
        piece = self._cut.next_piece(room)
        if self._cut.is_all_out:
            self._cut = None
        return piece

    def _skips_x0(self, request: Request) -> bool:
        context = self.context
        is_first = context.begins_with_x0 and not context.status.spent
        return is_first and not np.array_equal(context.rows_of(request)[0], context.problem.space.x0)

    def _request_for_x0(self) -> Request:
        rows = self.context.problem.space.starts
        return Request(self.context.coordinates.from_rows(rows), lambda points: None).changed(rows=rows)
