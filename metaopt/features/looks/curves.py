"""Closing an objective that yields, once its curve is too far behind the best one's."""

import math

import numpy as np

from metaopt.engine.context import Context, Start
from metaopt.engine.limit import Cut
from metaopt.engine.search import FINISHED, GAVE_UP, Request
from metaopt.features.looks.side_run import SideRun, WithLooks, as_seen
from metaopt.problem.looks import Look, are_whole, curves_in
from metaopt.problem.points import Points
from metaopt.strategy.status import Stop
from metaopt.toolkit.arrays import Array

_LAST_CUT = 2 / 3  # of the steps; after that, the true value is worth more than what is left to save
_FIRST_SHARE = 0.25  # of the budget, that may go out at once before there are cut-offs
_EARLY = 1 / 4  # of the steps
_LEAST_WHOLE = 3  # curves, by which early steps are judged
_MISLEADING = -0.5  # an agreement with the last step, from -1 to 1
_MAX_WHOLE = 200  # that are kept for that


class Curves:
    """What the curves so far say of a new one. All have the minimising sign, and hold the best value up to each step.

    A curve goes on while it is behind the best one by at most `slack` times what the best one was itself behind the
    leader of that step. So where curves cross late, little is stopped.
    """

    def __init__(self, slack: float) -> None:
        self._slack = slack
        self._final = math.inf  # the best curve's last value
        self._best = np.empty(0)
        self._lead = np.empty(0)  # the least value of any curve, at each step
        self._whole_count = 0
        self._whole_steps = 0
        self._ends: list[tuple[float, float]] = []  # an early and the last value of whole curves

    @property
    def cutoffs(self) -> Array:
        """The value that a curve must have reached at each step but the last, of as many as a whole one usually has."""
        if not len(self._best):
            return np.empty(0)
        length = round(self._whole_steps / self._whole_count)
        best = self._best[np.minimum(np.arange(length), len(self._best) - 1)]
        with np.errstate(invalid="ignore"):
            cutoffs = best + self._slack * (best - self._lead[:length]).clip(min=0)
        cutoffs[math.ceil(_LAST_CUT * length) :] = math.inf
        at_least_final: Array = np.maximum(np.nan_to_num(cutoffs, nan=math.inf, posinf=math.inf), self._final)
        return at_least_final[:-1]

    @property
    def mislead(self) -> bool:
        """Whether whole curves have mostly ended in the reverse of their early order. Large differences count most."""
        if not _LEAST_WHOLE <= len(self._ends) < _MAX_WHOLE:
            return False
        early, last = np.array(self._ends).T
        gaps = last[:, None] - last
        return bool((gaps * np.sign(early[:, None] - early)).sum() < _MISLEADING * np.abs(gaps).sum())

    def learn(self, curve: Array, is_whole: bool) -> None:
        """Take in the curve of a feasible point."""
        so_far = np.minimum.accumulate(np.fmin(curve, math.inf))
        self._lead = np.append(self._lead, np.full(max(len(curve) - len(self._lead), 0), math.inf))
        self._lead[: len(curve)] = np.minimum(self._lead[: len(curve)], so_far)
        if is_whole:
            self._whole_count += 1
            self._whole_steps += len(curve)
        ends = so_far[int(_EARLY * len(curve))], curve[-1]
        if is_whole and len(self._ends) < _MAX_WHOLE and (np.abs(ends) < 1e300).all():
            self._ends.append(ends)
        if is_whole and curve[-1] < self._final:
            self._final, self._best = float(curve[-1]), so_far

    def estimate(self, curve: Array) -> float:
        """Return the last value of a curve that was stopped, if it stayed as far behind the best one as it is."""
        value = np.fmin(curve, math.inf).min()
        return float(self._final + max(value - self._best[: len(curve)][-1], 0))


class WithCutoffs(WithLooks):
    """A search whose points go out a few at a time, each with the cut-offs that follow from the curves before it.

    It gives up if the objective does not yield, or if early steps mislead.
    """

    def __init__(self, start: Start, context: Context, at_once: int = 1, slack: float = 1.0) -> None:
        super().__init__(start, context, at_once)
        self._side = SideRun(start, context, self._earlier(), is_rough=True)
        self._side.status.on_iteration = self._end_iteration
        self._curves = Curves(slack)
        self._cut: Cut | None = None

    def ask(self) -> Request | Stop | None:
        assert self._side is not None
        allowance = self.context.allowance
        room = allowance.measure()
        if not room:
            return FINISHED
        if self._has_given_up:
            return GAVE_UP
        if self._cut is None:
            request = self._side.ask(allowance.progress)
            if type(request) is not Request:
                return request
            self._cut = Cut(request)
        cutoffs = self._curves.cutoffs
        at_once = self._at_once if len(cutoffs) else min(self._at_once, max(room * _FIRST_SHARE, 1))
        longest = min(at_once, self.context.usage.longest_batch)
        piece = self._cut.next_piece(room, longest)
        if self._cut.is_all_out:
            self._cut = None
        look = Look(cutoffs=np.empty(0) if piece.is_repeat else cutoffs)
        return piece.changed(look=look, tell=lambda points: piece.tell(self._estimates(points)))

    def _estimates(self, points: Points) -> Points:
        """Learn from these points, and return them with an estimate for each that was stopped."""
        self._keep(points)
        seen, is_whole = as_seen(points, points.x), are_whole(points)
        curves = [self.context.status.sign * curve for curve in curves_in(points)]
        for row in np.flatnonzero(~is_whole & (seen.values < math.inf)).tolist():
            seen.values[row] = self._curves.estimate(curves[row])
            if seen.violations[row] == math.inf:  # its limited outputs come only at the end
                seen.violations[row] = 0
        for row, curve in enumerate(curves):
            if len(curve) and seen.violations[row] == 0:
                self._curves.learn(curve, is_whole[row])
        has_no_steps = "steps" not in points.details and (seen.values < math.inf).any()
        self._has_given_up = bool(has_no_steps) or self._curves.mislead
        return seen
