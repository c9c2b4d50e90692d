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

_LEVEL = 0.05  # two-sided, with no correction: a wrong drop costs little, and the verdict does not rest on it
PROVEN_UNTIL = 8  # instances before which one that has done well in earlier races stays
_PARSIMONY = 0.004  # of a mean place, for each unit of complexity; else specs gather pieces that do nothing
_TWINS_AFTER = 6  # instances
_SLOW_SHARE = 0.2  # a busy machine may hold up a few runs of any candidate


class Race:
    def __init__(
        self, arena: CandidateRunner, entrants: Sequence[Candidate], proven: Collection[Candidate] = ()
    ) -> None:
        self.arena, self.proven = arena, proven
        self.alive = [one for one in dict.fromkeys(entrants) if not one.is_faulty]  # best first
        self.dropped: list[Candidate] = []  # of the sound ones, the last to leave first
        self.seen: Sequence[Instance] = ()

    @property
    def order(self) -> list[Candidate]:
        return [*self.alive, *self.dropped]

    def run(self, instances: Sequence[Instance], budget: int, keep: int) -> "Race":
        """Spend at most `budget` runs. At each step half of the field leaves; the last `keep` only by a test."""
        end, count = self.arena.spent + min(budget, self.arena.left), 0
        while count < len(instances) and self.alive and (len(self.alive) > 1 or not count):
            count = min(max(2 * count, 1), len(instances))
            fitting = list(self.alive)
            while fitting and self.arena.cost(fitting, instances[:count]) > end - self.arena.spent:
                fitting.pop()
            if len(fitting) < (2 if self.seen else 1):
                break
            self._drop(self.alive[len(fitting) :])
            self.seen = instances[:count]
            self.arena.run(self.alive, self.seen)
            self._drop_faulty()
            if count == 1 and self.alive:
                self._rank()  # one instance drops nobody, but says who goes on if the budget is short
            elif self.alive:
                self._drop_twins()
                self._drop_poor(keep)
                if count >= PROVEN_UNTIL and (self.arena.places(self.alive, self.seen) == 0.5).all():
                    break  # all have tied throughout, as where each solves the problem
        return self

    def simplest_of_the_best(self) -> Candidate:
        """The simplest candidate that lies within one standard error of the leader."""
        close = []
        for one in self.alive:
            behind = self._behind(one)
            close += [one] if behind.mean() <= behind.std(ddof=1) / math.sqrt(len(behind)) else []
        return min(close, key=lambda one: one.complexity)

    def _behind(self, one: Candidate) -> Array:
        places = self.arena.places(self.alive, self.seen)
        behind: Array = places[self.alive.index(one)] - places[0]
        return behind

    def _drop(self, losers: Sequence[Candidate]) -> None:
        self.dropped[:0] = [one for one in losers if one.attempts]
        self.alive = [one for one in self.alive if one not in losers]

    def _drop_faulty(self) -> None:
        fair = [at for at in self.seen if any(one.attempts[at].record.status != "failed" for one in self.alive)]
        for one in self.alive:
            for at in self.seen:
                if (fault := one.attempts[at].fault) and _is_to_blame(one, fault, others_finished=at in fair):
                    one.fail(one.attempts[at])
        self.alive = [one for one in self.alive if not one.is_faulty]

    def _drop_twins(self) -> None:
        """Of candidates that have made the same steps, the simplest stays."""
        first: dict[str, Candidate] = {}
        for one in sorted(self.alive, key=lambda one: (one.complexity, one.number)):
            twin = first.setdefault(repr([one.attempts[at].outcome for at in self.seen]), one)
            if twin is not one and not self._is_spared(one) and one.attempts[self.seen[0]].record.status != "failed":
                one.detail = f"it ran as candidate {twin.number} did"
                self.alive.remove(one)

    def _rank(self) -> Array:
        """Put the best first, and give their places."""
        places = self.arena.places(self.alive, self.seen)
        scores = places.mean(axis=1) + _PARSIMONY * np.array([one.complexity for one in self.alive])
        order = np.argsort(scores.round(9), kind="stable")
        self.alive = [self.alive[at] for at in order]
        return places[order]

    def _drop_poor(self, keep: int) -> None:
        places = self._rank()
        open_to_it = [one for one in self.alive[1:] if not self._is_spared(one)]
        spared = len(self.alive) - len(open_to_it)
        losers = open_to_it[max(math.ceil(len(open_to_it) / 2), keep - spared) :]
        behind = dict(zip(self.alive, places - places[0], strict=True))
        tests = {one: signed_rank(behind[one].round(9)) for one in open_to_it}
        self._drop([one for one, (lag, p) in tests.items() if one in losers or (lag > 0 and p < _LEVEL)])

    def _is_spared(self, one: Candidate) -> bool:
        return one in self.proven and len(self.seen) < PROVEN_UNTIL


def may_replace(
    arena: CandidateRunner, simpler: Candidate, best: Candidate, anchor: Candidate, instances: Sequence[Instance]
) -> bool:
    """Whether `simpler` runs just as `best` does, or ends within one standard error of `anchor`.

    The anchor stays while one simplification follows another, or small losses could add up.
    """
    for count in sorted({min(count, len(instances)) for count in (1, 4, _TWINS_AFTER, 12, 24, 48, len(instances))}):
        seen = instances[:count]
        field = list(dict.fromkeys([simpler, anchor, *[best] * (count <= _TWINS_AFTER)]))
        if arena.cost(field, seen) > arena.left:
            return False
        arena.run(field, seen)
        if faulty := next((simpler.attempts[at] for at in seen if simpler.attempts[at].fault), None):
            simpler.fail(faulty)
            return False
        if count == _TWINS_AFTER and all(simpler.attempts[at].outcome == best.attempts[at].outcome for at in seen):
            return True
        behind = 2 * arena.places([simpler, anchor], seen)[0] - 1  # 1 for a loss, -1 for a win
        error = math.sqrt(np.count_nonzero(behind))
        if behind.sum() > (error if count == len(instances) else max(1.5 * error, 2)):
            return False
        if count >= PROVEN_UNTIL and not behind.any():
            break
    return True


def _is_to_blame(one: Candidate, fault: Fault, others_finished: bool) -> bool:
    """An exception is always the candidate's. A slow run or a dead process may be the instance's, if all had one."""
    if fault == "crashed":
        return True
    runs = one.attempts.values()
    has_only_failed = len(runs) > 1 and all(run.record.status == "failed" for run in runs)
    is_often_slow = sum(run.fault == "too slow" for run in runs) > _SLOW_SHARE * len(runs)
    return (others_finished or has_only_failed) and (fault == "died" or is_often_slow)
