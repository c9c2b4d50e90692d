import math

import attrs
import numpy as np

from metaopt import Array, Brief, Point, Proposal, Run, Strategy, Trial, option
from metaopt.toolkit import require_memory
from metaopt_plugins.shared.local_search import LocalSearch
from metaopt_plugins.shared.probes import Probes
from metaopt_plugins.trust_region.model import Model

_POOR, _GOOD = 0.1, 0.7  # of the fall that was promised
_GROW, _SHRINK, _SHRINK_MOST = 2.4, 0.73, 0.56
_WELL_KNOWN, _SURVEY = 0.23, 0.7  # a spread of points, and the length of a move that adds to it, in radii
_HOPELESS = 1e-3
_OTHER_LENGTHS = (0.35, 2.5, 0.1)


@attrs.frozen
class TrustRegion(LocalSearch):
    """For small budgets: goes to the lowest point of a quadratic model, at one evaluation a step.

    It begins with two points along each variable, `radius` of its range away. The model then changes as little as will
    match the nearest points, as in Powell's NEWUOA (2004). The step stays in an ellipsoid, which grows while steps keep
    their promise and takes the shape of the model's valleys. After a poor step it looks in the direction that it knows
    least. It converges at a radius below `tol`, or where gains are lost in noise. Integers stay as they are, and it
    stops at the edge of the feasible region. A `batch` above 1 adds points around the step's middle, in the
    directions that it knows least, and from 5 on other lengths of the step. With `recall`, it begins from the run's
    nearest evaluations, if there are enough, in place of points of its own.
    """

    radius: float = option(0.25, above=0, at_most=1 / 3, schedule=False, search=(0.01, 0.33))
    tol: float = option(1e-10, above=0, schedule=False, search=(1e-12, 0.01))
    batch: int = option(1, at_least=1, integer=True, schedule=False, search=False)
    recall: bool = option(False)

    def widened(self, brief: Brief) -> Strategy:
        return attrs.evolve(self, batch=max(self.batch, min(brief.parallel, 8 * brief.dim)))

    def begin(self, run: Run, point: Point) -> None:
        state, box = run.state, run.box
        state.reals = reals = np.flatnonzero(~box.integer)
        require_memory(40 * len(reals) ** 2, f"trust_region in {len(reals):,} dimensions")
        state.start, state.model, state.strikes = point, Model(len(reals), self.radius), 0
        state.model.add(point.x[None, reals] / box.width[reals], np.array([run.ranking.height(point)]))
        state.is_new, state.doubts, state.promise = True, False, None
        # With too few evaluations to learn all of a quadratic, looking around pays less.
        state.reach = 0.8 if run.remaining > 2.5 * state.model.coefficients else 2.0
        if self.recall:
            self._recall(run, point)

    def _recall(self, run: Run, point: Point) -> None:
        """Give the model the nearest points that differ from `point` in real variables only."""
        state, box, history = run.state, run.box, run.history
        heights = run.ranking.heights(history, point)
        distances = np.linalg.norm(((history.x - point.x) / box.width)[:, state.reals], axis=1)
        is_alike = (np.abs(history.x - point.x) < 0.5)[:, box.integer].all(axis=1)
        rows = np.flatnonzero(is_alike & (distances > self.tol) & np.isfinite(heights))
        if len(rows) < 2 * len(state.reals):
            return
        rows = rows[distances[rows].argsort()[: 2 * state.model.coefficients]]
        state.model.add((history.x[rows] / box.width)[:, state.reals], state.model.without_penalties(heights[rows]))
        state.model.radius = min(self.radius, distances[rows[len(state.reals) - 1]])
        state.is_new = False

    def ask(self, run: Run) -> Proposal | None:
        state, box, reals = run.state, run.box, run.state.reals
        if not len(reals) or state.strikes > len(reals) + 2:
            return None
        if state.is_new:
            x, step = state.start.x[reals], self.radius * box.width[reals]
            step = np.where(x + step <= box.limits.high[reals], step, -step)
            is_inside = (x - step >= box.limits.low[reals]) & (x - step <= box.limits.high[reals])
            rows = Probes(
                state.start.x, np.tile(reals, 2), np.append(x + step, np.where(is_inside, x - step, x + 2 * step))
            ).rows()
            return Proposal(rows, tied=False, keep="never")
        if (move := self._move(run)) is None:
            return None
        x, moves = np.tile(state.start.x, (self.batch, 1)), [move, *self._other_moves(run, move)]
        x[:, reals] = (state.model.centre + moves) * box.width[reals]
        return Proposal(box.clip(x), tied=False, keep="never")

    def _other_moves(self, run: Run, move: Array) -> list[Array]:
        if self.batch == 1:
            return []
        lengths = [factor * move for factor in _OTHER_LENGTHS[: (self.batch - 2) // 3]]
        ways = run.state.model.ways(run.state.reach, self.batch - 1 - len(lengths), run.rng)
        return [*lengths, *(move / 2 + _SURVEY * ways)]

    def _move(self, run: Run) -> Array | None:
        state, box = run.state, run.box
        model: Model = state.model
        while model.radius > self.tol and model.fit():
            low, high = ((end / box.width)[state.reals] - model.centre for end in (box.limits.low, box.limits.high))
            if state.doubts:
                state.doubts, state.promise = False, None
                way, spread = model.least_known(state.reach)
                if spread < _WELL_KNOWN:
                    onward, back = ((side * way).clip(low, high) for side in (_SURVEY, -_SURVEY))
                    survey: Array = onward if 2 * np.linalg.norm(onward) > np.linalg.norm(back) else back
                    return survey
                model.radius *= _SHRINK
                continue
            move, state.promise, state.length = model.descent(low, high)
            if state.promise > 0 and state.length > 1e-3:
                model.reshape()
                return move
            state.doubts = True
            model.radius *= _SHRINK_MOST**2
        return None

    def tell(self, run: Run, trial: Trial) -> None:
        state, model = run.state, run.state.model
        if state.start.violation and not trial.violations.all():
            self.begin(run, trial.point(np.lexsort((trial.values, trial.violations))[0]))
            return
        heights, before = run.ranking.heights(trial, state.start), model.heights.min()
        heights = model.without_penalties(heights)
        model.add((trial.x / run.box.width)[:, state.reals], heights)
        state.is_new = False
        if not np.isfinite(heights).all():
            model.radius *= _SHRINK_MOST
        if state.promise is None:
            return
        kept = (before - heights[0]) / state.promise
        factor = _GROW * state.length if kept > _GOOD else min(state.length, 1)
        model.radius, state.doubts = min(model.radius * max(factor, _SHRINK_MOST), 1e100), not kept > _POOR
        behind = (
            -math.inf
            if run.record is None or run.record.violation or state.start.violation
            else before - run.record.value
        )
        state.strikes = state.strikes + 1 if state.promise < max(_HOPELESS * behind, 3 * run.noise) else 0
