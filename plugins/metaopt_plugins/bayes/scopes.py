"""What the models are fitted to and where they are searched: the whole space, a branch, or the best point's region."""

from typing import NamedTuple

import numpy as np

from metaopt import Array, Mask, Points, Run, Surrogate
from metaopt_plugins.bayes.candidates import Candidates
from metaopt_plugins.bayes.focus import pick_focus
from metaopt_plugins.shared.memory import Memory

_LEADERS, _LEADERS_OF_FRONT = 4, 12
_LEAST_SEARCHED = 0.03  # of the reach of a local model's points


class Scope(NamedTuple):
    """Fitted models, the points to search them at, and the best of the evaluated ones."""

    surrogate: Surrogate
    candidates: Candidates
    leaders: Array
    is_whole: bool = False


class Scopes:
    """Makes scopes, and keeps the models of each for its next fit. A scope is None if there is nothing to go by."""

    def __init__(self, run: Run, memory: Memory, held: Mask) -> None:
        self._run = run
        self._memory = memory
        self._held = held
        self._surrogates: dict[object, Surrogate] = {}

    def wide(self) -> Scope | None:
        """Return the whole space, or under conditions at times one branch of it."""
        run, memory = self._run, self._memory
        region = () if run.box.limits is run.box else self._grown_region()
        low, high = region or (run.box.low, run.box.high)
        everywhere = run, memory.tried, low, high, self._held
        if (focus := pick_focus(run, memory.points)) is not None:
            candidates = Candidates(*everywhere, focus)
            if len(candidates.anywhere()):
                return self._scope((focus.parent, focus.case), focus.data, candidates, *region)
        scope = self._scope("whole", memory.points, Candidates(*everywhere), *region)
        return scope and scope._replace(is_whole=True)

    def local(self) -> Scope | None:
        """Return the best point's region. Models of its 4n + 10 neighbours are searched as far as the n + 4 nearest."""
        run, box, points = self._run, self._run.box, self._memory.points
        best = points.x[np.lexsort((points.values, points.violations))[0]]
        dim = int(box.active(best).sum())
        offsets = np.where(box.unordered, points.x != best, np.abs(points.x - best) / box.width)
        nearest = np.linalg.norm(offsets, axis=1).argsort(kind="stable")[: 4 * dim + 10]
        modelled = max(offsets[nearest].max(), 1e-9)
        searched = max(offsets[nearest[: dim + 4]].max(), _LEAST_SEARCHED * modelled)
        candidates = Candidates(run, self._memory.tried, *self._around(best, searched), self._held)
        return self._scope("local", points[np.sort(nearest)], candidates, *self._around(best, modelled))

    def _grown_region(self) -> tuple[Array, Array]:
        """Return the corners of the user's region, with room around the best points, which may lead out of it."""
        run, box, points = self._run, self._run.box, self._memory.points
        best = points.x[run.population.order(points)[:_LEADERS]]
        low, high = best.min(axis=0), best.max(axis=0)
        room = (np.maximum(high, box.high) - np.minimum(low, box.low)) / 2
        low, high = np.minimum(low - room, box.low), np.maximum(high + room, box.high)
        return np.maximum(low, box.limits.low), np.minimum(high, box.limits.high)

    def _around(self, centre: Array, reach: float) -> tuple[Array, Array]:
        """Return the corners of a region that has all choices, and each integer's neighbours."""
        box = self._run.box
        step = np.maximum(reach * box.width, np.where(box.unordered, box.width, 1.5 * box.integer))
        step = np.maximum(step, 4 * np.spacing(np.abs(centre)))
        return np.maximum(centre - step, box.limits.low), np.minimum(centre + step, box.limits.high)

    def _scope(self, key: object, points: Points, candidates: Candidates, *region: Array) -> Scope | None:
        if key not in self._surrogates:
            self._surrogates[key] = Surrogate(self._run)
        surrogate = self._surrogates[key]
        if not surrogate.fit(points, *region):
            return None
        count = _LEADERS_OF_FRONT if self._run.ranking.is_partial else _LEADERS
        return Scope(surrogate, candidates, points.x[surrogate.order[:count]])
