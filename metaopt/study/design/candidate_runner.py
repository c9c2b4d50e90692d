"""Where candidates run: the instances, the budget of runs, the limit on a run's time, and the ranks."""

import math
from collections.abc import Callable, Iterable, Sequence

import attrs
import numpy as np

from metaopt.engine.budget import Budget
from metaopt.evaluation.choose import MAX_TIMEOUT
from metaopt.strategy.algebra import Strategy
from metaopt.study.analysis.sample import Sample
from metaopt.study.design.candidate import Candidate, Instance
from metaopt.study.design.folder import DesignFolder
from metaopt.study.design.trial import Trial, TrialWorker
from metaopt.study.running.hypervolumes import with_hypervolumes
from metaopt.study.running.plan import Key, Plan, settings_for
from metaopt.study.running.record import PROCESS_DIED, RunRecord
from metaopt.study.running.runner import Runner, WorkerSession
from metaopt.toolkit.arrays import Array

SLOWER = 10  # times as long as the pacers take
LEAST_LIMIT = 1.0  # seconds
_GRACE = 10.0  # seconds for imports, before a worker that does not answer is killed

_HUNG = Trial(RunRecord(status="failed", message="it did not answer, and was killed"), "too slow")


class CandidateRunner:
    def __init__(
        self,
        plan: Plan,
        runner: Runner,
        classes: Iterable[type],
        runs: int,
        timeout: float | None,
        folder: DesignFolder | None,
    ) -> None:
        self.plan, self.runs, self.spent = plan, runs, 0
        self.pacers: list[Candidate] = []  # without a timeout, their first run on a problem sets the limit
        self.show: Callable[[float], None] = lambda _: None  # is told the runs spent
        self.timeout, self._folder = timeout, folder
        self._limits: dict[str, float] = {}
        self._longest = 0.0  # seconds that a pacer took in all
        self._settings = {name: settings_for(one.build(plan.seeds.start)) for name, one in plan.builders.items()}
        self._attempts = TrialWorker({key.problem: plan.planned(key) for key in plan.runs()}, tuple(classes))
        self._shift = WorkerSession(runner, self._attempts)

    def close(self) -> None:
        self._shift.close()

    @property
    def left(self) -> int:
        return self.runs - self.spent

    def instances(self, start: int, stop: int) -> list[Instance]:
        """A stretch of the endless row of instances. Each seed goes through all problems, in an order of its own."""
        problems, found = self.plan.problems, []
        for number in range(start, stop):
            seed = self.plan.seeds.start + number // len(problems)
            order = np.random.default_rng(seed).permutation(len(problems))
            found.append(Instance(problems[order[number % len(problems)]], seed))
        return found

    def forms(self, strategy: Strategy) -> list[Strategy]:
        """What it would be on each problem. It raises if one refuses it."""
        return [
            settings._replace(strategy=strategy).resolve(Budget(self.plan.info[name].max_evals, None))
            for name, settings in self._settings.items()
        ]

    def cost(self, candidates: Sequence[Candidate], instances: Sequence[Instance]) -> int:
        return len({*self._pacing(instances), *_missing(candidates, instances)})

    def run(self, candidates: Sequence[Candidate], instances: Sequence[Instance]) -> None:
        pacing = self._pacing(instances)
        self._do(pacing, patience=SLOWER)  # nothing is known yet of how long a problem takes to build
        for pacer, instance in pacing:
            record, _, searching = pacer.attempts[instance]
            whole = searching * (self.plan.info[instance.problem].max_evals or 0) / max(record.spent, 1)
            limit = max(SLOWER * whole if record.spent else math.inf, self._limits.get(instance.problem, LEAST_LIMIT))
            self._limits[instance.problem] = self.timeout or float(f"{limit:.2g}")
            self._longest = max(self._longest, record.seconds)
        self._do(_missing(candidates, instances))

    def places(self, candidates: Sequence[Candidate], instances: Sequence[Instance]) -> Array:
        """A row for each candidate: on each instance, the share of the others that beat it, a tie counting half."""
        columns = []
        for at in instances:
            problem, records = at.problem, {Key(one.spec, *at): one.attempts[at].record for one in candidates}
            entries = {key[:2]: self.plan.entries[self.plan.strategies[0], problem] for key in records}
            scored = with_hypervolumes(attrs.evolve(self.plan, entries=entries), records)
            sample = Sample(list(scored.values()), self.plan.info[problem])
            results = list(zip(sample.losses, sample.violations, strict=True))
            columns.append([sum((other < one) + (other == one) / 2 for other in results) - 0.5 for one in results])
        places: Array = np.array(columns).T / max(len(candidates) - 1, 1)
        return places

    def deadline(self, limits: Iterable[float] | None = None) -> float | None:
        """The seconds after which a run under these limits, by default any, is killed; None if it cannot be."""
        longest = max(self._limits.values() if limits is None else limits, default=math.inf) + self._longest
        return None if longest == math.inf or not self._shift.can_kill else min(_GRACE + 2 * longest, MAX_TIMEOUT)

    def _pacing(self, instances: Sequence[Instance]) -> list[tuple[Candidate, Instance]]:
        firsts = {one.problem: one for one in reversed(instances) if one.problem not in self._limits}
        return _missing(self.pacers, list(firsts.values()))

    def _do(self, runs: list[tuple[Candidate, Instance]], patience: float = 1) -> None:
        limits = {instance: self._limits.get(instance.problem, self.timeout or math.inf) for _, instance in runs}
        wanted = {(candidate.spec, *instance): (candidate, instance) for candidate, instance in runs}

        def note(candidate: Candidate, instance: Instance, attempt: Trial) -> None:
            candidate.attempts[instance] = attempt
            self.spent += 1
            self.show(self.spent)

        def keep(key: tuple[str, str, int], result: Trial | None) -> None:
            candidate, instance = wanted[key]
            attempt = result or Trial(PROCESS_DIED, "died")
            if self._folder is not None:
                self._folder.add(candidate, instance, limits[instance], attempt)
            note(candidate, instance, attempt)

        calls = {}
        for key, (candidate, instance) in wanted.items():
            if stored := self._folder and self._folder.take(candidate, instance, limits[instance]):
                note(candidate, instance, stored)
            else:
                calls[key] = self._attempts.pack(candidate.strategy), *instance, limits[instance]
        self._shift.run(calls, keep, self.deadline(patience * limit for limit in limits.values()), _HUNG)


def _missing(candidates: Sequence[Candidate], instances: Sequence[Instance]) -> list[tuple[Candidate, Instance]]:
    return [(one, instance) for one in candidates for instance in instances if instance not in one.attempts]
