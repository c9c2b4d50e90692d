"""Running candidates: the instances, the budget of runs, the limit on a run's time, and the ranks."""

import math
from collections.abc import Callable, Iterable, Sequence

import attrs
import numpy as np

from metaopt.engine.budget import Budget
from metaopt.evaluation.choose import MAX_TIMEOUT
from metaopt.problem.compiled import compile_problem
from metaopt.strategy.algebra import Strategy
from metaopt.study.analysis.sample import Sample
from metaopt.study.design.candidate import Candidate, Instance
from metaopt.study.design.folder import DesignFolder
from metaopt.study.design.trial import DesignTrial, TrialFunction
from metaopt.study.running.hypervolumes import with_hypervolumes
from metaopt.study.running.plan import Key, Plan, form_of
from metaopt.study.running.record import PROCESS_DIED, RunRecord
from metaopt.study.running.runner import StudyRunner, WorkerSession
from metaopt.toolkit.arrays import Array

_SLOWER = 10  # a run may take this many times as long as one of a timing reference
_MIN_LIMIT = 1.0  # seconds
_GRACE = 10.0  # seconds for imports, before a worker that does not answer is killed

_HUNG = DesignTrial(RunRecord(status="failed", message="it did not answer, and was killed"), "too slow")
_DIED = DesignTrial(PROCESS_DIED, "died")


class CandidateRunner:
    """Runs candidates on instances, or takes their trials from the folder, and counts the runs of a search."""

    def __init__(
        self,
        plan: Plan,
        runner: StudyRunner,
        *,
        classes: Iterable[type],
        runs: int,
        timeout: float | None,
        folder: DesignFolder | None,
    ) -> None:
        """`classes` are those of the operators that a worker might not be able to import."""
        self.plan = plan
        self.runs = runs  # the search's whole budget
        self.spent = 0
        self.timeout = timeout
        # Without a timeout, the first run of these on a problem sets the limit there.
        self.timing_references: list[Candidate] = []
        self.show_progress: Callable[[float], None] = lambda spent: None
        self._folder = folder
        self._limits: dict[str, float] = {}  # the seconds that a run may take, by problem
        self._longest_reference = 0.0  # seconds, with imports and the building of the problem
        self._problems = {name: compile_problem(one.build(plan.seeds.start)) for name, one in plan.builders.items()}
        self._function = TrialFunction({key.problem: plan.planned(key) for key in plan.runs()}, tuple(classes))
        self._session = WorkerSession(runner, self._function)

    def close(self) -> None:
        self._session.close()

    @property
    def left(self) -> int:
        """The runs that the search may still spend."""
        return self.runs - self.spent

    def instances(self, start: int, stop: int) -> list[Instance]:
        """Return a slice of the endless sequence of instances. Each seed meets all problems, in an order of its own."""
        problems = self.plan.problems
        found = []
        for number in range(start, stop):
            seed_offset, position = divmod(number, len(problems))
            seed = self.plan.seeds.start + seed_offset
            order = np.random.default_rng(seed).permutation(len(problems))
            found.append(Instance(problems[order[position]], seed))
        return found

    def forms(self, strategy: Strategy) -> list[Strategy]:
        """Return the form that a strategy takes on each problem. Raises if one refuses it."""
        return [
            form_of(strategy, problem, Budget(self.plan.info[name].max_evals, None))
            for name, problem in self._problems.items()
        ]

    def cost(self, candidates: Sequence[Candidate], instances: Sequence[Instance]) -> int:
        """Return the number of runs that `run` would spend."""
        return len({*self._reference_runs(instances), *_missing_runs(candidates, instances)})

    def run(self, candidates: Sequence[Candidate], instances: Sequence[Instance]) -> None:
        """Give each candidate a trial on each instance. On a new problem, the timing references run first."""
        reference_runs = self._reference_runs(instances)
        self._do_runs(reference_runs, patience=_SLOWER)  # nothing is known yet of how long a problem takes to build
        for reference, instance in reference_runs:
            self._update_limit(instance.problem, reference.trials[instance])
        self._do_runs(_missing_runs(candidates, instances))

    def relative_ranks(self, candidates: Sequence[Candidate], instances: Sequence[Instance]) -> Array:
        """Return a row for each candidate: on each instance, the share of the others that beat it.

        A tie counts half. So 0 is the best, 1 the worst, and 0.5 is everyone's where all tie.
        """
        columns = []
        for instance in instances:
            results = self._results(candidates, instance)
            column = []
            for result in results:
                better = sum(other < result for other in results)
                tied = results.count(result) - 1
                column.append(better + tied / 2)
            columns.append(column)
        ranks: Array = np.array(columns).T / max(len(candidates) - 1, 1)
        return ranks

    def deadline(self, limits: Iterable[float] | None = None) -> float | None:
        """Return the seconds after which a run under these limits, by default any, is killed; None if it cannot be."""
        if limits is None:
            limits = self._limits.values()
        longest = max(limits, default=math.inf) + self._longest_reference
        if longest == math.inf or not self._session.can_kill:
            return None
        return min(_GRACE + 2 * longest, MAX_TIMEOUT)

    def _results(self, candidates: Sequence[Candidate], instance: Instance) -> list[tuple[float, float]]:
        """Return each candidate's loss and violation on one instance, as a study would score them."""
        problem, seed = instance
        records = {Key(candidate.spec, problem, seed): candidate.trials[instance].record for candidate in candidates}
        # Only the runs of a plan's entries get hypervolumes, so each candidate is given one.
        any_entry = self.plan.entries[self.plan.strategies[0], problem]
        entries = {(candidate.spec, problem): any_entry for candidate in candidates}
        scored = with_hypervolumes(attrs.evolve(self.plan, entries=entries), records)
        sample = Sample(list(scored.values()), self.plan.info[problem])
        return list(zip(sample.losses, sample.violations, strict=True))

    def _reference_runs(self, instances: Sequence[Instance]) -> list[tuple[Candidate, Instance]]:
        """Return the timing references' missing runs on the first instance of each problem that has no limit yet."""
        firsts = {one.problem: one for one in reversed(instances) if one.problem not in self._limits}
        return _missing_runs(self.timing_references, list(firsts.values()))

    def _update_limit(self, problem: str, reference: DesignTrial) -> None:
        """Set a problem's limit to the timeout, or else raise it to what this trial of a timing reference allows."""
        limit = math.inf
        if reference.record.spent:
            max_evals = self.plan.info[problem].max_evals or 0
            for_whole_budget = reference.search_seconds * max_evals / reference.record.spent
            limit = max(_SLOWER * for_whole_budget, self._limits.get(problem, _MIN_LIMIT))
        self._limits[problem] = self.timeout or float(f"{limit:.2g}")
        self._longest_reference = max(self._longest_reference, reference.record.seconds)

    def _do_runs(self, runs: list[tuple[Candidate, Instance]], patience: float = 1) -> None:
        """Take these runs from the folder, or else do them. `patience` is a factor on the time until a kill."""
        limits = {instance: self._limits.get(instance.problem, self.timeout or math.inf) for _, instance in runs}
        by_key = {(candidate.spec, *instance): (candidate, instance) for candidate, instance in runs}
        calls = {}
        for key, (candidate, instance) in by_key.items():
            stored = None if self._folder is None else self._folder.take(candidate, instance, limits[instance])
            if stored is None:
                calls[key] = (self._function.pack(candidate.strategy), *instance, limits[instance])
            else:
                self._count(candidate, instance, stored)

        def on_result(key: tuple[str, str, int], result: DesignTrial | None) -> None:
            """Save and count a run that has ended. None is one whose process died."""
            candidate, instance = by_key[key]
            trial = _DIED if result is None else result
            if self._folder is not None:
                self._folder.add(candidate, instance, limits[instance], trial)
            self._count(candidate, instance, trial)

        deadline = self.deadline(patience * limit for limit in limits.values())
        self._session.run(calls, on_result, timeout=deadline, timed_out=_HUNG)

    def _count(self, candidate: Candidate, instance: Instance, trial: DesignTrial) -> None:
        """Give the candidate its trial, and charge the search one run."""
        candidate.trials[instance] = trial
        self.spent += 1
        self.show_progress(self.spent)


def _missing_runs(candidates: Sequence[Candidate], instances: Sequence[Instance]) -> list[tuple[Candidate, Instance]]:
    return [
        (candidate, instance) for candidate in candidates for instance in instances if instance not in candidate.trials
    ]
