"""Annealing where some variables are permutations."""

import math
import zlib
from collections import deque
from collections.abc import Sequence

import numpy as np

from metaopt import Array, Box, Mask, Point, Proposal, Run, Trial
from metaopt_plugins.shared.orders import OrderMoves, order_of

_RISES = 400  # the latest, from which the small one is taken
_SMALL = 0.1  # the quantile of those that counts as small
_REFRESH = 20  # rises between two updates of it
_MAX_SEEN = 50_000
_KNOWN_FOR_NEW = 3  # points; beyond that the chain has frozen, and is warmed
_WARMING, _MAX_WARMTH = 1.01, 1e6
_AGAIN = 0.01  # the share of the evaluations that repeat a chain's own point, under noise
_ASIDE, _SAME, _TOGETHER = -1, -2, -3  # in place of the number of a way


class Chains:
    """A chain for each member. It takes the best move of a batch that passes, and next tries all that gained."""

    def __init__(self, box: Box, move: str, temperature: float | None, active: Mask) -> None:
        self.moves, self._aside = OrderMoves(box, move, active), OtherMoves(box, active)
        self._of_values, self._of_violations = Thermometer(temperature), Thermometer(None)
        self._seen: set[int] = set()
        self._warmth = 1.0
        self._together: dict[int, tuple[Array, Array]] = {}  # by member: where it was left, and what to try

    def propose(self, run: Run, batch: int) -> Proposal:
        rng, x = run.rng, run.population.x.repeat(batch, axis=0)
        self._ways, self._columns = [], []
        for row in range(len(x)):
            point = x[row]
            together, column = self._together.pop(row // batch, None), 0
            if together is not None and np.array_equal(together[0], point):
                way, point[:] = _TOGETHER, together[1]
            elif run.noisy and rng.random() < _AGAIN:  # or a lucky value would hold the chain for ever
                way = _SAME
            elif self._aside.share and rng.random() < self._aside.share:
                way, column = _ASIDE, self._aside.draw(rng, point)
            else:
                way = self.moves.draw(rng, point)
            self._ways.append(way)
            self._columns.append(column)
        return Proposal(x, members=None if batch == 1 else np.arange(len(x)) // batch)

    def update(self, run: Run, trial: Trial, cooling: float, allowed: Sequence[bool] = ()) -> None:
        population, ranking = run.population, run.ranking
        batch = len(trial) // len(population)
        for number in range(len(population)):
            member = population.point(number)
            rows = [row for row in range(number * batch, (number + 1) * batch) if not allowed or allowed[row]]
            passed = [row for row in rows if self._passes(run, member, trial.point(row), row, cooling)]
            if not passed:
                continue
            if len(passed) > 1:
                passed = [passed[at] for at in ranking.order(trial[np.array(passed)])]
                gained = [trial.x[row] for row in passed if ranking.better(trial.point(row), member)]
                if (combined := _combined(member.x, gained, run.box)) is not None:
                    self._together[number] = trial.x[passed[0]], combined
            members = None if len(population) == 1 else np.array([number])
            population.replace(members, trial[passed[0] : passed[0] + 1])
        if run.noisy:
            run.recommended = population.x[population.order()[0]].copy()

    def _passes(self, run: Run, member: Point, point: Point, row: int, cooling: float) -> bool:
        way, ranking = self._ways[row], run.ranking
        if way == _SAME:
            return point.value < math.inf
        is_infeasible = member.violation > ranking.tolerance
        thermometer = self._of_violations if is_infeasible else self._of_values
        if point.violation > ranking.tolerance and not is_infeasible:
            rise = math.inf
        else:
            rise = point.violation - member.violation if is_infeasible else point.value - member.value
        is_new, passes = run.noisy or self._is_new(point.x), not ranking.better(member, point)
        if 0 < rise < math.inf and point.value < math.inf:
            if way >= 0:
                thermometer.note(rise)
            passes = rise < thermometer.temperature * cooling * self._warmth * run.rng.standard_exponential()
        if way == _ASIDE:
            self._aside.learn(self._columns[row], passes)
        elif way >= 0:
            self.moves.learn(way, _earnings(rise, thermometer.small) if passes and is_new else 0.0)
        return passes

    def _is_new(self, x: Array) -> bool:
        """A chain that meets few new points gets warmer, until it finds some again."""
        if len(self._seen) >= _MAX_SEEN:
            self._seen.clear()
        is_new = (key := zlib.crc32(x.tobytes())) not in self._seen  # unlike `hash`, the same in every process
        self._seen.add(key)
        self._warmth = min(max(self._warmth * _WARMING ** (-_KNOWN_FOR_NEW if is_new else 1), 1.0), _MAX_WARMTH)
        return is_new


def _earnings(rise: float, small: float) -> float:
    """A move that is taken earns by how far it changes the value, up or down: that is how fast a chain mixes."""
    return min(abs(rise) / small, 3.0) if small and math.isfinite(rise) else 1.0


def _combined(start: Array, gained: list[Array], box: Box) -> Array | None:
    """The changes of these points all at once, as far as they touch different coordinates."""
    start, count = start.copy(), 0
    for columns in box.permutations:  # as a move writes them
        start[columns] = order_of(start[columns]).argsort()
    combined = start.copy()
    for x in gained:
        changed = x != start
        if (combined[changed] == start[changed]).all():
            combined[changed], count = x[changed], count + 1
    return combined if count > 1 else None


class Thermometer:
    """The size of a small rise, from the latest ones. It is the temperature, unless one is stated."""

    def __init__(self, stated: float | None) -> None:
        self._stated, self._count = stated, 0
        self._rises: deque[float] = deque(maxlen=_RISES)
        self.small, self.temperature = 0.0, stated or 0.0

    def note(self, rise: float) -> None:
        self._rises.append(rise)
        self._count += 1
        if self._count % _REFRESH == 0 or self._count < _REFRESH:
            self.small = float(np.sort(np.fromiter(self._rises, float))[int(_SMALL * len(self._rises))])
            self.temperature = self._stated or self.small


class OtherMoves:
    """Moves of one variable that is no permutation, each with a step that adapts so that a third are taken."""

    def __init__(self, box: Box, active: Mask) -> None:
        self._box, self._columns, self._steps = box, np.flatnonzero(active & ~box.keys), box.width / 4
        share = len(self._columns) / int(active.sum())
        self.share = min(max(share, 0.15), 0.8) if 0 < share < 1 else share

    def draw(self, rng: np.random.Generator, x: Array) -> int:
        """Move the point `x` in place, and return the column."""
        box, column = self._box, int(self._columns[rng.integers(len(self._columns))])
        step, low, high = self._steps[column] * rng.standard_normal(), box.limits.low[column], box.limits.high[column]
        if not box.integer[column]:
            x[column] += step
        elif box.unordered[column]:
            levels = round(high - low)
            x[column] = low + 0.5 + (min(int(x[column] - low), levels - 1) + rng.integers(1, levels)) % levels
        else:
            here, step = min(max(round(x[column]), low + 0.5), high - 0.5), math.copysign(math.ceil(abs(step)), step)
            x[column] = min(max(here + step if low < here + step < high else here - step, low + 0.5), high - 0.5)
        return column

    def learn(self, column: int, is_taken: bool) -> None:
        width = self._box.limits.width[column]
        self._steps[column] = min(max(self._steps[column] * (1.3 if is_taken else 1.3**-0.5), 1e-160 * width), width)
