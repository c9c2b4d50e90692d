"""The look for noise: a search that repeats the best point now and then."""

import math

from metaopt.engine.context import Context, Start
from metaopt.engine.search import FINISHED, Request, Wrapper
from metaopt.engine.status import RunStatus
from metaopt.features.noise.detection import SAMPLES, Noise
from metaopt.problem.batch import Batch
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.points import Point, Points
from metaopt.strategy.ranking import Best
from metaopt.strategy.status import Stop
from metaopt.toolkit.arrays import Array

_FACTOR = 16  # between the evaluations at which a point is repeated: noise may show only in places, or only at times
_LEAST_BUDGET = 12
_LAST_PROGRESS = 0.7
_MAX_FAILURES = 8
_MAX_REPEATS = 40


class UntilNoisy(Wrapper):
    """A search that ends once the objective's noise has been measured. It asks for the repeats that this takes."""

    def __init__(self, start: Start, context: Context) -> None:
        super().__init__(start, context)
        self._status = context.status
        self._checks = context.status.shared(NoiseChecks, context.status, context.problem)

    def ask(self) -> Request | Stop | None:
        status, checks = self._status, self._checks
        if status.noise is not None:
            return FINISHED
        if status.spent < checks.due or not checks.is_due() or not self.context.allowance.measure():
            return self.inner.ask()
        if any(batch.request.is_repeat for batch in status.out):  # one at a time
            return self.inner.ask()
        rows = checks.next_row()[None]
        request = Request(self.context.coordinates.from_rows(rows), checks.tell)
        return request.changed(rows=rows, is_repeat=True, overlaps=bool(self.context.usage.out))


class NoiseChecks:
    """A run's checks for noise. In each, the best point is evaluated again, and twice more if its value was another."""

    def __init__(self, status: RunStatus, problem: CompiledProblem) -> None:
        self._status = status
        self._noise = status.shared(Noise, status, problem)
        self._is_continuous = not problem.space.box.has_discrete
        self.due = 1  # the evaluations after which the next repeat is wanted
        self._next_due = 1
        self._row: Array | None = None  # while a check is open
        self._values: list[float] = []
        self._repeats = 0  # that it makes if all values are the same
        self._tries = 0
        self._own_best = _best_of_own(status) if status.history.warm is not None else None
        if not status.noisy:
            status.level = self._level

    def is_due(self) -> bool:
        """Return whether a repeat is wanted now."""
        status, best = self._status, self._best()
        if self._row is not None:
            return True
        budget = status.budget.max_evals or math.inf
        has_time = budget >= _LEAST_BUDGET and self.due <= status.spent <= _LAST_PROGRESS * budget
        return has_time and best is not None and math.isfinite(best.value)

    def next_row(self) -> Array:
        """Return the point to evaluate again, and open a check if none is."""
        if self._row is None:
            best, spent = self._best(), self._status.spent
            assert best is not None
            self._row = best.x
            self._values = self._noise.watch(best.x, best.value)
            self._next_due = _FACTOR * spent
            self._tries = 0
            # A whole number from real variables is a count, which often repeats by chance.
            is_count = self._is_continuous and best.value.is_integer()
            self._repeats = min(1 + spent // 8, _MAX_REPEATS) if is_count else 1
        return self._row

    def tell(self, points: Points) -> None:
        """Close the check if it has shown enough. The value itself has reached `Noise` through the history."""
        self._tries += 1
        count = len(self._values)
        failures = self._tries - (count - 1)
        wanted = SAMPLES if self._noise.may_differ(self._values) else 1 + self._repeats
        if count >= wanted or failures >= _MAX_FAILURES:
            self._row = None
            self.due = self._next_due

    def _best(self) -> Point | None:
        return self._status.best if self._own_best is None else self._own_best.point

    def _level(self) -> float:
        """Return the value to hold against a target: none while a check may yet show the best one to be luck."""
        is_checking = self._row is not None or (self.due == 1 and self.is_due())
        return math.inf if is_checking else self._status.sign * self._status.fun


def _best_of_own(status: RunStatus) -> Best:
    """Return a keeper of the best point apart from those of a warm start, which are not evaluated again."""
    best = Best()
    if status.history.count:
        _, rows, outcomes, _ = status.history.joined()
        best.offer(status.selection.points(rows, outcomes), status.ranking)

    def follow(points: Points, batch: Batch) -> None:
        best.offer(points, status.ranking)

    status.listeners.append(follow)
    return best
