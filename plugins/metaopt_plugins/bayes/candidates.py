"""The search on the models, for the untried points that promise most."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from metaopt import Array, Mask, Run
from metaopt_plugins.bayes.focus import Focus
from metaopt_plugins.shared.memory import MAX_FLOATS
from metaopt_plugins.shared.quadratic import nearest
from metaopt_plugins.shared.tried import Tried

_ROUND, _ROUND_FOR_FRONT = 100, 200  # candidates
_PARENTS = 4
# The least and largest step of each round, as shares of the region.
_ROUNDS = (0.01, 0.5), (0.01, 0.3), (0.003, 0.1), (0.001, 0.03)
_AXIS_STEPS = 0.03, 0.3
_REDRAWN = 0.25  # the share of moves along axes that go anywhere in the range
_MAX_PROJECTED = 200  # variables, for a quadratic programme at each point to be affordable
_PROJECTIONS = 3  # onto the linear equalities and the region in turn


def allowed(run: Run, x: Array) -> Array:
    """Return the nearest points that meet the linear constraints."""
    return x if run.linear is None or run.box.dim > _MAX_PROJECTED else nearest(x, run.linear, run.box)


class _Plane(NamedTuple):
    """The linear equalities, matrix @ x = level."""

    matrix: Array
    level: Array
    inverse: Array  # from the misses to the least move of the real variables that mends them

    @classmethod
    def of(cls, run: Run) -> Self | None:
        if run.linear is None or not (is_equal := run.linear.low == run.linear.high).any():
            return None
        matrix, widths = run.linear.matrix[is_equal], run.box.width * ~run.box.integer
        return cls(matrix, run.linear.low[is_equal], np.linalg.pinv(matrix * widths).T * widths)

    def onto(self, x: Array) -> Array:
        moved: Array = x - (x @ self.matrix.T - self.level) @ self.inverse
        return moved


class Candidates:
    """Untried points from `low` to `high`, and under conditions in the branch of `focus`.

    The coordinates that `held` marks stay as they are in the best point.
    """

    def __init__(self, run: Run, tried: Tried, low: Array, high: Array, held: Mask, focus: Focus | None = None) -> None:
        self.low, self.high = low, high
        self._box, self._rng = run.box, run.rng
        self._tried = tried
        self._held = held
        self._best = run.best.x
        self._focus = focus
        self._size = min(_ROUND_FOR_FRONT if run.ranking.is_partial else _ROUND, max(MAX_FLOATS // run.box.dim, 10))
        self._plane = _Plane.of(run)

    def untried(self, x: Array) -> Array:
        """Return the new ones among these points, once they have been brought in and rounded."""
        x = x.clip(self.low, self.high)
        if self._plane is not None:
            for _ in range(_PROJECTIONS):
                x = self._plane.onto(x).clip(self.low, self.high)
        x[:, self._held] = self._best[self._held]
        x = self._tried.snap(x if self._focus is None else self._focus.hold(self._box.clip(x), self._box))
        untried: Array = x[self._tried.new(x)]
        return untried

    def anywhere(self) -> Array:
        return self.untried(self._sample())

    def climb(self, promise: Callable[[Array], Array], x: Array, parents: Array) -> Array:
        """Return these points and more, best first. Each round looks near `parents`, which are then the best so far."""
        scores = promise(x) if len(x) else np.empty(0)
        for steps in _ROUNDS:
            near = self.untried(self._mutants(parents, *steps))
            if len(near):
                x, scores = np.vstack([x, near]), np.append(scores, promise(near))
                parents = x[(-scores).argsort()[:_PARENTS]]
        return x[(-scores).argsort()]

    def along_axes(self, start: Array, chance: float) -> Array:
        """Return points that differ from `start` in one coordinate, and in each other with this chance."""
        starts, active = self._awake(np.tile(start, (self._size, 1)))
        is_redrawn = self._rng.random((self._size, 1)) < _REDRAWN
        moved = np.where(is_redrawn | self._box.unordered, self._sample(), starts + self._steps(*_AXIS_STEPS))
        return self.untried(np.where(self._axes(chance, active), moved, starts))

    def _mutants(self, parents: Array, least: float, most: float) -> Array:
        starts, active = self._awake(parents[self._rng.integers(len(parents), size=self._size)])
        chances = self._rng.random((self._size, 1)) * min(1.5, 30 / self._box.dim)
        moves = self._axes(chances, active) * self._steps(least, most)
        if self._box.unordered.any():
            return np.where(self._box.unordered & (np.abs(moves) > 0.5), self._sample(), starts + moves)
        mutants: Array = starts + moves
        return mutants

    def _sample(self) -> Array:
        x: Array = self.low + (self.high - self.low) * self._rng.random((self._size, self._box.dim))
        return x

    def _awake(self, starts: Array) -> tuple[Array, Mask | None]:
        """Under conditions: the starts with random values for a move to switch on, and their active coordinates."""
        if not self._box.branches:
            return starts, None
        active = self._box.active(starts)
        return np.where(active, starts, self._box.sample(self._rng, self._size)), active

    def _axes(self, chance: Array | float, active: Mask | None) -> Mask:
        """Return rows that mark each active coordinate with this chance, and at least one."""
        draws = self._rng.random((self._size, self._box.dim))
        draws[:, self._held] = np.inf
        draws = draws if active is None else np.where(active, draws, np.inf)
        marked: Mask = draws <= np.maximum(chance, draws.min(axis=1, keepdims=True))
        return marked

    def _steps(self, least: float, most: float) -> Array:
        """Return normal steps whose sizes are log-uniform, and long enough to change an integer."""
        sizes = least * (most / least) ** self._rng.random((self._size, 1)) * (self.high - self.low)
        steps: Array = np.maximum(sizes, 0.7 * self._box.integer) * self._rng.standard_normal(sizes.shape)
        return steps
