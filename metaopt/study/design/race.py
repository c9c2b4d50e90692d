"""A race: candidates meet the same instances, twice as many at each step, and the poor ones leave early.

After irace (López-Ibáñez et al., 2016), with the cuts of successive halving before a test can say anything.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from metaopt.study.analysis.statistics import signed_rank
from metaopt.study.design.candidate import Candidate, Instance
from metaopt.study.design.candidate_runner import CandidateRunner
from metaopt.study.design.trial import Fault
from metaopt.toolkit.arrays import Array

ENOUGH_INSTANCES = 8  # to drop a proven candidate, or to believe a tie
_LEVEL = 0.05  # two-sided, with no correction: a wrong drop costs little, and the verdict does not rest on it
_PARSIMONY = 0.004  # of a mean relative rank, for each unit of complexity; else specs gather pieces that do nothing
_ENOUGH_FOR_DUPLICATES = 6  # instances on which a simpler form must run exactly alike to count as the same
_SLOW_SHARE = 0.2  # a busy machine may hold up a few runs of any candidate


class Race:
    """One race among candidates. Those that are `proven` have done well before, and are spared the first cuts."""

    def __init__(
        self, runner: CandidateRunner, candidates: Sequence[Candidate], proven: Collection[Candidate] = ()
    ) -> None:
        self.runner = runner
        self.proven = proven
        self.alive = [candidate for candidate in dict.fromkeys(candidates) if not candidate.is_faulty]  # best first
        self.dropped: list[Candidate] = []  # of the sound ones, the last to leave first
        self.seen: Sequence[Instance] = ()

    @property
    def ranking(self) -> list[Candidate]:
        """The sound candidates, best first."""
        return [*self.alive, *self.dropped]

    def run(self, instances: Sequence[Instance], budget: int, keep: int) -> None:
        """Race for at most `budget` runs. At each step half of the field leaves; the last `keep` only by a test."""
        end = self.runner.spent + min(budget, self.runner.left)
        while len(self.seen) < len(instances):
            smallest_field = 2 if self.seen else 1  # a lone candidate meets one instance, to show that it runs
            if len(self.alive) < smallest_field:
                break
            step = instances[: max(2 * len(self.seen), 1)]
            affordable = self._affordable(step, end - self.runner.spent)
            if affordable < smallest_field:
                break
            self._drop(self.alive[affordable:])
            self.seen = step
            self.runner.run(self.alive, self.seen)
            self._drop_faulty()
            if not self.alive:
                break
            if len(self.seen) == 1:
                self._rank()  # one instance drops nobody, but says who goes on if the budget is short
                continue
            self._drop_duplicates()
            self._drop_poor(keep)
            if len(self.seen) >= ENOUGH_INSTANCES and self._all_tie():
                break

    def simplest_of_the_best(self) -> Candidate:
        """Return the simplest candidate that lies within one standard error of the leader."""
        ranks = self.runner.relative_ranks(self.alive, self.seen)
        close = []
        for candidate, own_ranks in zip(self.alive, ranks, strict=True):
            behind = own_ranks - ranks[0]
            standard_error = behind.std(ddof=1) / math.sqrt(len(behind))
            if behind.mean() <= standard_error:
                close.append(candidate)
        return min(close, key=lambda candidate: candidate.complexity)

    def _affordable(self, instances: Sequence[Instance], runs: int) -> int:
        """Return how many of the best candidates can meet these instances within so many runs."""
        count = len(self.alive)
        while count and self.runner.cost(self.alive[:count], instances) > runs:
            count -= 1
        return count

    def _all_tie(self) -> bool:
        """Return whether all have tied throughout, as where each solves the problem."""
        return bool((self.runner.relative_ranks(self.alive, self.seen) == 0.5).all())

    def _rank(self) -> Array:
        """Put the best first, with a handicap for complexity, and return their relative ranks in that order."""
        ranks = self.runner.relative_ranks(self.alive, self.seen)
        scores = ranks.mean(axis=1) + _PARSIMONY * np.array([candidate.complexity for candidate in self.alive])
        order = np.argsort(scores.round(9), kind="stable")
        self.alive = [self.alive[position] for position in order]
        return ranks[order]

    def _drop(self, losers: Sequence[Candidate]) -> None:
        """Take these out of the race. One that has never run has no place in the ranking either."""
        self.dropped = [loser for loser in losers if loser.trials] + self.dropped
        self.alive = [candidate for candidate in self.alive if candidate not in losers]

    def _drop_faulty(self) -> None:
        """Disqualify the candidates that are to blame for a fault."""
        for instance in self.seen:
            others_finished = any(not candidate.trials[instance].failed for candidate in self.alive)
            for candidate in self.alive:
                trial = candidate.trials[instance]
                if trial.fault and _is_to_blame(candidate, trial.fault, others_finished):
                    candidate.disqualify(trial)
        self.alive = [candidate for candidate in self.alive if not candidate.is_faulty]

    def _drop_duplicates(self) -> None:
        """Of candidates that have made the same steps, keep the simplest."""
        simplest: dict[str, Candidate] = {}  # by outcomes
        for candidate in sorted(self.alive, key=lambda one: (one.complexity, one.number)):
            outcomes = repr([candidate.trials[instance].outcome for instance in self.seen])
            original = simplest.setdefault(outcomes, candidate)
            has_failed = candidate.trials[self.seen[0]].failed  # failed runs all look alike
            if original is not candidate and not has_failed and not self._is_spared(candidate):
                candidate.detail = f"it ran as candidate {original.number} did"
                self.alive.remove(candidate)

    def _drop_poor(self, keep: int) -> None:
        """Drop the worse half of those at risk, but leave `keep` alive; and drop any that a test shows to be behind."""
        ranks = self._rank()
        behind = dict(zip(self.alive, ranks - ranks[0], strict=True))
        at_risk = [candidate for candidate in self.alive[1:] if not self._is_spared(candidate)]
        safe = len(self.alive) - len(at_risk)
        places_left = max(math.ceil(len(at_risk) / 2), keep - safe)
        losers = []
        for position, candidate in enumerate(at_risk):
            rank_sum, p = signed_rank(behind[candidate].round(9))
            is_shown_behind = rank_sum > 0 and p < _LEVEL
            if position >= places_left or is_shown_behind:
                losers.append(candidate)
        self._drop(losers)

    def _is_spared(self, candidate: Candidate) -> bool:
        return candidate in self.proven and len(self.seen) < ENOUGH_INSTANCES


def may_replace(
    runner: CandidateRunner, simpler: Candidate, *, best: Candidate, anchor: Candidate, instances: Sequence[Instance]
) -> bool:
    """Return whether `simpler` runs just as `best` does, or ends within one standard error of `anchor`.

    The anchor stays while one simplification follows another, or small losses could add up.
    """
    steps = (1, 4, _ENOUGH_FOR_DUPLICATES, 12, 24, 48)
    counts = [count for count in steps if count < len(instances)] + [len(instances)]
    for count in counts:
        seen = instances[:count]
        field = [simpler, anchor]
        if count <= _ENOUGH_FOR_DUPLICATES:
            field.append(best)
        if runner.cost(field, seen) > runner.left:
            return False
        runner.run(field, seen)
        for instance in seen:
            if simpler.trials[instance].fault:
                simpler.disqualify(simpler.trials[instance])
                return False
        if count == _ENOUGH_FOR_DUPLICATES and _run_alike(simpler, best, seen):
            return True
        behind = 2 * runner.relative_ranks([simpler, anchor], seen)[0] - 1  # 1 for a loss, -1 for a win
        standard_error = math.sqrt(np.count_nonzero(behind))  # of their sum
        is_last_step = count == len(instances)
        allowed = standard_error if is_last_step else max(1.5 * standard_error, 2)
        if behind.sum() > allowed:
            return False
        if count >= ENOUGH_INSTANCES and not behind.any():
            break
    return True


def _run_alike(first: Candidate, second: Candidate, instances: Sequence[Instance]) -> bool:
    return all(first.trials[instance].outcome == second.trials[instance].outcome for instance in instances)


def _is_to_blame(candidate: Candidate, fault: Fault, others_finished: bool) -> bool:
    """Return whether a fault is the candidate's.

    An exception always is. A slow run or a dead process may be the instance's, if all had one there.
    """
    if fault == "crashed":
        return True
    trials = candidate.trials.values()
    has_only_failed = len(trials) > 1 and all(trial.failed for trial in trials)
    if not others_finished and not has_only_failed:
        return False
    is_often_slow = sum(trial.fault == "too slow" for trial in trials) > _SLOW_SHARE * len(trials)
    return fault == "died" or is_often_slow
