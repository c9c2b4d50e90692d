"""Which points `bayes` proposes."""

import functools
from typing import NamedTuple

import numpy as np

from metaopt import Array, Run
from metaopt_plugins.bayes.candidates import allowed
from metaopt_plugins.bayes.scopes import Scope, Scopes
from metaopt_plugins.shared.memory import Memory
from metaopt_plugins.shared.model_descent import descend
from metaopt_plugins.shared.threads import one_thread

_MAX_SEARCHES = 8  # for a batch; its other points come from what those have found
_MAX_BELIEVED = 64  # points of a batch that the models take into account for the next
_SHORTLIST = slice(1, 100, 4)  # of what a search has found
_LATE = 0.85  # the progress from which it stays near the best point
_LATE_UNDER_LIMITS = 0.8
_FAILURES, _SHRINKING, _LEAST_REACH = 3, 0.8, 0.01  # for points near the only one that has not failed
_VALLEY_EXTENT = 0.02  # in widths of the box
_CAUTION = 0.5  # deviations that count against a recommended point


class Move(NamedTuple):
    """One way to search the models for a point."""

    is_local: bool = False
    is_along_axes: bool = False
    optimism: float = 1.0  # a factor on the models' deviations


_ANYWHERE = Move()
_ALONG_AXES = Move(is_along_axes=True)
_BOLD = Move(is_along_axes=True, optimism=3.0)  # in case the models are too sure
_FAR = Move(optimism=2.5)  # for parts of a front that lie apart
_NEARBY = Move(is_local=True, optimism=0.5)


class Picker:
    """Picks a batch point by point. The models take the earlier ones to turn out as predicted."""

    def __init__(self, run: Run, memory: Memory, tol: float | None, holds_orders: bool, turn: int = 0) -> None:
        self.idle_turns = 0  # the latest searches in a row that promised less than `tol`
        self._run = run
        self._memory = memory
        self._tol = tol
        self._held = run.box.keys & holds_orders
        self._scopes = Scopes(run, memory, self._held)
        self._turn = turn

    def pick(self, count: int) -> Array:
        """Return up to `count` untried points; none only if the space is used up. A pending repeat takes one place."""
        tried = self._memory.tried
        pending = tried.snap(self._run.history.pending)
        repeats = len(pending) - len(tried.new(pending))
        if repeats and count > 1:
            count -= 1
        tried.add(pending)
        with one_thread():
            picked = self._by_models(count, pending)
        if len(picked) < count:
            picked = np.vstack([picked, self._at_random(count)])
        return picked[tried.new(picked)][:count]

    def _by_models(self, count: int, pending: Array) -> Array:
        scopes: dict[bool, Scope | None] = {}  # by whether they are local
        picked = shortlist = pending[:0]

        def scope_for(move: Move) -> Scope | None:
            if move.is_local not in scopes:
                scope = scopes[move.is_local] = self._scopes.local() if move.is_local else self._wide()
                if scope is not None:
                    scope.surrogate.believe(np.vstack([pending, picked])[-_MAX_BELIEVED:])
            return scopes[move.is_local]

        for number in range(min(count, _MAX_BELIEVED)):
            is_search = number < _MAX_SEARCHES
            move = self._next_move() if is_search else _ANYWHERE
            if (scope := scope_for(move) or scope_for(_ANYWHERE)) is None:
                break
            if is_search:
                found = self._search(scope, move)
                shortlist = np.vstack([shortlist, found[_SHORTLIST]])
            else:
                found = shortlist = shortlist[(-scope.surrogate.promise(shortlist)).argsort()]
            point = self._first_new(found, picked)
            picked = np.vstack([picked, point])
            if number + 1 < count:
                for one in filter(None, scopes.values()):
                    one.surrogate.believe(point)
        rest = shortlist[: 2 * count] if count > _MAX_BELIEVED else shortlist[:0]
        picked = np.vstack([picked, self._memory.tried.snap(allowed(self._run, rest))])
        return picked[self._memory.tried.new(picked)]

    def _first_new(self, found: Array, picked: Array) -> Array:
        """Return as a row the first point that is new once it meets the linear constraints, if there is one."""
        tried = self._memory.tried
        found = np.vstack([picked, found[tried.new(found)[: len(picked) + _MAX_SEARCHES]]])
        for point in found[tried.new(found)][len(picked) :][:_MAX_SEARCHES]:
            together = np.vstack([picked, tried.snap(allowed(self._run, point[None]))])
            if len(tried.new(together)) == len(together):
                return together[-1:]
        return picked[:0]

    def _at_random(self, count: int) -> Array:
        """Return untried points, first those that meet the linear constraints and keep the held coordinates.

        If all points but one have failed, those lie near it, and nearer with each failure.
        """
        run, tried, values = self._run, self._memory.tried, self._memory.points.values
        x = wanted = tried.sample(max(2 * count, 10))
        if (values < np.inf).sum() == 1 and len(values) > _FAILURES:
            reach = max(_SHRINKING ** (len(values) - _FAILURES), _LEAST_REACH)
            wanted = run.best.x + reach * (x - run.best.x)
        suited = tried.snap(allowed(run, np.where(self._held, run.best.x, wanted)))
        return np.vstack([suited, x])

    def _next_move(self) -> Move:
        run = self._run
        if run.ranking.is_partial:
            moves = [_ANYWHERE, _FAR]
        elif run.noisy:  # models of a few neighbours would fit the noise
            moves = [_ANYWHERE, _ALONG_AXES, _ANYWHERE] if run.progress < _LATE else [_ANYWHERE]
        elif run.constrained:
            moves = [_ANYWHERE, _NEARBY] if run.progress < _LATE_UNDER_LIMITS else [_NEARBY]
        else:
            moves = [_ANYWHERE, _ALONG_AXES, _ANYWHERE, _BOLD] if run.progress < _LATE else [_NEARBY]
        self._turn += 1
        return moves[self._turn % len(moves)]

    def _search(self, scope: Scope, move: Move) -> Array:
        """Return untried points, the most promising first."""
        run, surrogate, candidates, leaders = self._run, scope.surrogate, scope.candidates, scope.leaders
        promise = functools.partial(surrogate.promise, optimism=move.optimism)
        if move.is_along_axes:
            x = candidates.along_axes(leaders[0], (1 - run.progress) / max(run.box.active(leaders[0]).sum(), 1))
            if len(x):
                return x[(-promise(x)).argsort()]
        x = candidates.anywhere()
        if move.is_local or run.constrained:
            end = candidates.untried(descend(run, surrogate, leaders[0], candidates.low, candidates.high))
            x, leaders = np.vstack([x, end]), np.vstack([leaders, end, end])
        found = candidates.climb(promise, x, leaders)
        if move == _ANYWHERE and self._tol and len(found):
            slight = self._tol * self._typical_gap()
            is_idle = surrogate.gain(found[:1])[0] < slight or self._is_in_valley(slight)
            self.idle_turns = self.idle_turns + 1 if is_idle else 0
        return found

    def _is_in_valley(self, slight: float) -> bool:
        """Return whether the points within `slight` of the best value lie apart along most variables."""
        run, points = self._run, self._memory.points
        level = points.x[(points.values < run.best.value + slight) & (points.violations == 0)]
        if len(level) < 3:
            return False
        extents = np.ptp(level, axis=0) / run.box.width
        return bool(np.quantile(extents, 0.25) > _VALLEY_EXTENT)

    def _typical_gap(self) -> float:
        """Return by how much the median of the first points, which lie far apart, is worse than the best."""
        first = self._memory.points.values[: 2 * self._run.box.dim + 6]
        first = first[np.isfinite(first)]
        return float(np.median(first / 2) - self._run.best.value / 2) * 2 if len(first) else 0.0

    def _wide(self) -> Scope | None:
        scope = self._scopes.wide()
        if scope is not None and scope.is_whole and self._run.noisy:
            self._run.recommended = self._recommended(scope)
        return scope

    def _recommended(self, scope: Scope) -> Array:
        """Return the best evaluated point as the models see it, and late in the run the best place near it."""
        run = self._run

        def merit(x: Array) -> Array:
            mean, deviation, _ = scope.surrogate.predict(x).objectives[0]
            return -mean - _CAUTION * deviation

        is_plain = not run.constrained and not run.ranking.is_partial and self._memory.points.values.max() < np.inf
        x = scope.candidates.climb(merit, scope.leaders, scope.leaders) if is_plain and run.progress > _LATE else None
        best: Array = (scope.leaders if x is None else x)[0]
        return best
