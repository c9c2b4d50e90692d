"""The answer under noisy limits, or with several noisy objectives: local models pick the points to measure.

One evaluation cannot tell a point that meets a noisy limit from one that was lucky, and among many cheap points some
always are. So both the search and the choice of the answer go by what the neighbours of a point show too.
"""

import math
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from metaopt.engine.archive import Answer
from metaopt.engine.status import RunStatus
from metaopt.features.noise.candidates import Candidates, anchors_among, appraise
from metaopt.features.noise.fresh import Estimate, NoisyAnswer
from metaopt.features.noise.samples import Samples
from metaopt.features.noise.smoothing import SmoothedLimits
from metaopt.problem.batch import Batch
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Array, Mask
from metaopt.toolkit.fronts import balanced

_SHARE = 0.3  # of the budget
_TRIAL_SHARE = 0.5  # of that, for the rounds that try candidates
_TRIAL_ROUNDS = 6
_LEAST_FRESH = 4
_MAX_FRONT = 100  # points
_MAX_MODELS = 30  # in a round
_SECONDS_A_MODEL = 0.04  # that must be left: some three times what it takes
_ROUNDS_AHEAD = 2  # whose models must fit in the time that is left
_LAST_TIME = 0.2  # the share of a time limit in which no more candidates are tried
_ANCHORS = 4  # models around the best points of one objective


class ModelledAnswer(NoisyAnswer):
    """Rounds that try the points which local models believe best, and then fresh evaluations of the winners."""

    def __init__(self, status: RunStatus, problem: CompiledProblem, spreads: Callable[[], Array]) -> None:
        super().__init__(status, problem, spreads)
        self._samples = Samples(problem.space)
        self._is_done = False
        self._has_asked_for_fresh = False
        self._first = status.nfev  # the evaluations so far are taken from the history
        history = status.history
        if history.warm is not None:
            self._samples.add(status.selection.points(history.warm.points, history.warm))
        _, rows, outcomes, _ = history.joined()
        self._samples.add(status.selection.points(rows, outcomes))
        self._has_warm = history.warm is not None
        if status.weights is not None:
            tolerance = problem.constraints.tolerance
            status.weights = SmoothedLimits(status.weights, self._samples, self._noisy_figures, self._fresh, tolerance)

    def reserve(self, max_evals: int | None, spent: int) -> int:
        if max_evals is None:
            return self._reserve_after(spent)
        return max(round(_SHARE * max_evals), min(12, max_evals // 3)) if max_evals >= 6 else 0

    def _reserve_after(self, searched: int) -> int:
        return max(round(searched * _SHARE / (1 - _SHARE)), 12)

    def note(self, points: Points, batch: Batch) -> None:
        super().note(points, batch)
        self._is_done = False
        self._has_asked_for_fresh &= batch.is_final
        if batch.first >= self._first or (batch.first < 0 and not self._has_warm):
            self._samples.add(points)

    def next_rows(self, recommended: Sequence[Array]) -> Array | None:
        self._samples.join()
        budget = self._budget()
        left = budget - sum(map(len, self._rounds))
        has_measured = self._has_asked_for_fresh or len(self._rounds) > _TRIAL_ROUNDS
        self._is_done = has_measured or left < 2 or not len(self._samples.rows)
        if self._is_done:
            return None
        fresh = max(round((1 - _TRIAL_SHARE) * budget), _LEAST_FRESH)
        winners = self._winners(fresh)
        candidates = self._candidates([*recommended, *self._recommended], fresh // winners, winners)
        if len(self._rounds) < _TRIAL_ROUNDS and left > fresh and self._has_time_for_trials(winners):
            count = -(-(left - fresh) // (_TRIAL_ROUNDS - len(self._rounds)))
            tried = candidates.best(min(max(count // 3, 1), 3) if winners == 1 else count)
            return _evenly(tried, count)
        self._has_asked_for_fresh = True
        return _evenly(candidates.evaluated().best(min(winners, left // 2)), left)

    def amend(self, answer: Answer, has_ended: bool) -> Answer:
        estimates = self._estimates(self._rounds[-1]) if self._is_done and self._rounds else []
        if not estimates:
            return self._unmeasured(answer, has_ended, self._what())
        feasible = [estimate for estimate in estimates if not estimate.violation]
        if not feasible:
            return self._answer_from(min(estimates, key=lambda estimate: estimate.violation), self._what())
        if self._problem.goals.several:
            return self._front_of(feasible)
        return self._answer_from(min(feasible, key=lambda estimate: estimate.means[0]), self._what())

    def _front_of(self, estimates: list[Estimate]) -> Answer:
        import moocore

        means = np.array([estimate.means for estimate in estimates])
        kept = np.flatnonzero(moocore.is_nondominated(means))
        rows = np.array([estimates[at].row for at in kept])
        front = Points(rows, means[kept, 0], np.zeros(len(kept)), {"objectives": means[kept]})
        answer = self._answer_from(estimates[kept[balanced(means[kept])]], self._what())
        return attrs.evolve(answer, front=front)

    def _candidates(self, recommended: list[Array], samples_each: int, winners: int) -> Candidates:
        """Return the points that may be the answer. Models stand at the points of the last round, or at good ones."""
        status, samples = self._status, self._samples
        tolerance = self._problem.constraints.tolerance
        chosen = None if status.archive is None or self._problem.goals.several else status.archive.answer()
        if self._rounds:
            anchors = np.unique(self._rounds[-1].x, axis=0)
        else:
            latest = samples.rows[-1:]  # where the search had got to
            anchors = np.array([*recommended, *latest, *anchors_among(samples, max(winners, _ANCHORS), tolerance)])
        models = max(int(min(self._seconds_left() / _SECONDS_A_MODEL, _MAX_MODELS)), 2)
        rng = np.random.default_rng(samples.added)  # a run's own stream would not be where replay leaves it
        candidates = appraise(samples, anchors, models, self._noisy_figures(), samples_each, tolerance, rng)
        return candidates if chosen is None else candidates.only(chosen.x)

    def _has_time_for_trials(self, winners: int) -> bool:
        for_models = _ROUNDS_AHEAD * _SECONDS_A_MODEL * min(winners + _ANCHORS, _MAX_MODELS)
        return self._seconds_left() > max(for_models, _LAST_TIME * (self._status.budget.max_time or 0))

    def _seconds_left(self) -> float:
        return (self._status.budget.max_time or math.inf) - self._status.seconds

    def _winners(self, fresh: int) -> int:
        """Return how many points share so many fresh evaluations."""
        return min(max(round(math.sqrt(2 * fresh)), 1), fresh // 2, _MAX_FRONT) if self._problem.goals.several else 1

    def _fresh(self) -> int:
        """Return the fresh evaluations that each winner will get."""
        fresh = max(round((1 - _TRIAL_SHARE) * self._status.reserve), _LEAST_FRESH)
        return fresh // self._winners(fresh)

    def _noisy_figures(self) -> Mask:
        """Return which figures of the samples are noisy. With no repeats to go by, the objectives are taken to be."""
        columns, found = self._samples.columns, self._spreads() > 0
        assert columns is not None
        if len(found) == columns.width and found.any():
            return found
        is_objective: Mask = np.arange(columns.width) < columns.objectives.stop
        return is_objective

    def _what(self) -> str:
        columns, found = self._samples.columns, self._spreads() > 0
        if self._problem.goals.several and (columns is None or not found[columns.limits].any()):
            return "the objectives are"
        return "a limit is"


def _evenly(rows: Array, count: int) -> Array:
    """Return `count` rows in which each of these stands about equally often."""
    return np.resize(rows, (count, rows.shape[1]))
