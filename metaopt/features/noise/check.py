"""The look for noise: a search that repeats a point now and then."""

import math

import numpy as np

from metaopt.engine.context import Context, Start
from metaopt.engine.search import FINISHED, Report, Request, Wrapper
from metaopt.engine.status import RunStatus
from metaopt.features.noise.detection import Noise
from metaopt.features.noise.figures import are_usable, figures_of
from metaopt.problem.batch import Batch
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.points import Point, Points
from metaopt.strategy.ranking import Best
from metaopt.strategy.status import Stop
from metaopt.toolkit.arrays import Array

_FACTOR = 16  # between the evaluations at which the best point is repeated: noise may show only in places, or at times
_FACTOR_FOR_LIMITS = 4  # the same once a limit is noisy, whose noise near the answer must be known
_FIRST_RARE = 8  # evaluations after which a rare value is looked for, and again each time that they have doubled
_USUAL_SHARE = 0.4  # of the evaluations, that have the most common value where a figure has few
_LEAST_BUDGET = 12
_LAST_PROGRESS = 0.7
_MAX_FAILURES = 8
_MAX_REPEATS = 40
_REPEATS_FOR_LUCK = 2


class WithRepeats(Wrapper):
    """A search that also asks, once the run is noisy, for the repeats which show what is."""

    keeps_promises = True

    def __init__(self, start: Start, context: Context, overlaps: bool = False) -> None:
        """With `overlaps`, a repeat goes out together with the search's next points."""
        super().__init__(start, context)
        self._overlaps = overlaps
        self._status = context.status
        self._checks = context.status.shared(NoiseChecks, context.status, context.problem)

    def ask(self) -> Request | Stop | None:
        status, checks = self._status, self._checks
        if status.spent < checks.due or not self._wants_repeats() or not self.context.allowance.measure():
            return self.inner.ask()
        if status.latest_is_final:  # a repeat would reopen a resumed run whose search has ended
            return self.inner.ask()
        is_repeating = any(batch.request.is_repeat for batch in status.out)
        row = None if is_repeating else checks.next_row()
        if row is None:
            return self.inner.ask()
        request = Request(self.context.coordinates.from_rows(row[None]), checks.tell)
        return request.changed(rows=row[None], is_repeat=True, overlaps=self._overlaps or bool(self.context.usage.out))

    def _wants_repeats(self) -> bool:
        """Return whether there is more to learn. The noise of a lone objective need not be known."""
        status, problem = self._status, self.context.problem
        if not status.noisy or status.latest is None:
            return False
        if problem.goals.several and status.noise is None:
            return True
        are_linear = problem.constraints.are_all_linear and "told" not in status.latest.details
        return _has_limits(status.latest) and not are_linear


class UntilNoisy(WithRepeats):
    """A search that ends once noise has been measured. It asks for the repeats that this takes."""

    def __init__(self, start: Start, context: Context, overlaps: bool = False) -> None:
        super().__init__(start, context, overlaps)
        self._checks.askers += 1

    def close(self) -> Report:
        self._checks.askers -= 1
        return super().close()

    def ask(self) -> Request | Stop | None:
        return FINISHED if self._status.noise is not None else super().ask()

    def _wants_repeats(self) -> bool:
        return True


class NoiseChecks:
    """A run's checks for noise. In each, a point is evaluated again, and twice more if a figure was another.

    The point is the best one. Where a figure has few values, such as 0 and 1, the best point's mostly comes again by
    chance. So other checks go to points with a rare value.
    """

    def __init__(self, status: RunStatus, problem: CompiledProblem) -> None:
        self._status = status
        self._noise = status.shared(Noise, status, problem)
        self._is_continuous = not problem.space.box.has_discrete
        self.due = 1  # the evaluations after which a repeat may be wanted
        self.askers = 0  # the searches that are looking for noise
        self._best_due = 1
        self._rare_due = _FIRST_RARE
        self._checked: set[bytes] = set()
        self._row: Array | None = None  # while a check is open
        self._figures: list[Array] = []
        self._repeats = 0  # that it makes if all figures are the same
        self._tries = 0
        self._own_best = _best_of_own(status) if status.history.warm is not None else None
        if not status.noisy:
            status.value_for_target = self._value_for_target

    def next_row(self) -> Array | None:
        """Return the point to evaluate again, if a check is open or due."""
        spent, best = self._status.spent, self._best()
        if self._row is not None or not self._may_check():
            return self._row
        assert best is not None
        if spent >= self._best_due:
            self._best_due = self._next_best_due(best)
            # A whole number from real variables is a count, which often repeats by chance.
            is_count = self._is_continuous and best.value.is_integer() and not self._status.noisy
            self._open(Points.join([best]), repeats=min(1 + spent // 8, _MAX_REPEATS) if is_count else 1)
        elif spent >= self._rare_due:
            self._rare_due = 2 * spent
            if not self._noise.has_noisy_limits:
                self._check_figure_with_few_values(best)
        if self._row is None:
            self.due = min(self._best_due, self._rare_due)
        return self._row

    def tell(self, points: Points) -> None:
        """Close the check if it has shown enough. The outcome itself has reached `Noise` through the history."""
        self._tries += 1
        count = len(self._figures)
        failures = self._tries - (count - 1)
        wanted = self._noise.samples if self._noise.may_differ(self._figures) else 1 + self._repeats
        if count >= wanted or failures >= _MAX_FAILURES:
            self._row = None
            self.due = min(self._best_due, self._rare_due)

    def _open(self, point: Points, repeats: int) -> None:
        self._row = point.x[0]
        self._checked.add(point.x[0].tobytes())
        self._figures = self._noise.watch(point)
        self._repeats = repeats
        self._tries = 0

    def _may_check(self) -> bool:
        status, best = self._status, self._best()
        budget = status.budget.max_evals or math.inf
        has_time = budget >= _LEAST_BUDGET and status.spent <= _LAST_PROGRESS * budget
        return has_time and best is not None and math.isfinite(best.value)

    def _best(self) -> Point | None:
        return self._status.best if self._own_best is None else self._own_best.point

    def _next_best_due(self, best: Point) -> int:
        """Return when to check the best point again. A limit may be noisy only at its edge, which is found late."""
        spent, budget = self._status.spent, self._status.budget.max_evals
        due = spent * (_FACTOR_FOR_LIMITS if self._noise.has_noisy_limits else _FACTOR)
        if budget is not None and _has_limits(best) and 2 * spent < budget // 2 < due:
            return budget // 2
        return due

    def _check_figure_with_few_values(self, best: Point) -> None:
        """Open a check of a point with such a figure's rarest value; for a limit, first of the best point."""
        status = self._status
        if status.history.is_full:
            return
        _, rows, outcomes, _ = status.history.joined()
        points = status.selection.points(rows, outcomes)
        points = points[are_usable(figures_of(points))]
        for number, column in enumerate(figures_of(points).T):
            values, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
            has_few = 1 < len(values) <= max(2, len(column) // 8) and counts.max() >= _USUAL_SHARE * len(column)
            if not has_few or self._noise.is_noisy[number : number + 1].any():
                continue
            if number >= points.objectives.shape[1] and best.x.tobytes() not in self._checked:
                self._open(Points.join([best]), repeats=_REPEATS_FOR_LUCK)
                return
            for row in np.argsort(counts[inverse], kind="stable").tolist():
                if points.x[row].tobytes() not in self._checked:
                    self._open(points[[row]], repeats=1)
                    return

    def _value_for_target(self) -> float:
        """Return the value to hold against a target: none while a check may yet show the best one to be luck."""
        is_checking = self._row is not None or (self._best_due == 1 and self._may_check())
        return math.inf if is_checking and self.askers else self._status.sign * self._status.fun


def _has_limits(point: Point | Points) -> bool:
    return "inequalities" in point.details or "equalities" in point.details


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
