"""A design's folder: its settings, and every run of the search, saved as it ends."""

import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import attrs

from metaopt.study.design.candidate import Candidate, Instance
from metaopt.study.design.trial import DesignTrial
from metaopt.study.running.digests import release
from metaopt.study.running.locked_folder import LockedFolder, problem_differences
from metaopt.study.running.plan import Key, Plan
from metaopt.study.running.record import RunRecord
from metaopt.study.running.reuse import Reuse, StoredRun
from metaopt.study.running.rows import write_csv
from metaopt.study.running.runner import StudyRunner
from metaopt.study.wording import counted, problem_listing

FORMAT = 1

RECORDS = "search.jsonl"
LOG = "candidates.csv"
SPEC = "spec.txt"
SUMMARY = "summary.txt"
VERDICT = "verdict"


class TrialKey(NamedTuple):
    """All that a stored trial must agree in to count as one that is asked for. The fields' names are stored keys."""

    spec: str
    problem: str
    seed: int
    strategy_code: str
    problem_code: str
    release: str


class StoredTrial(NamedTuple):
    """A trial in `search.jsonl`."""

    key: TrialKey
    trial: DesignTrial
    limit: float  # the seconds that it was allowed

    def holds_under(self, limit: float) -> bool:
        """Return whether the trial would have ended the same under this limit on its time."""
        if self.trial.has_hung:
            return limit == self.limit
        if self.trial.fault == "too slow":
            return limit <= self.limit
        return self.trial.search_seconds <= limit


class DesignFolder(LockedFolder):
    """The folder of a design. A search is a function of its settings and its runs, so resuming is replay."""

    kind = "design"
    format = FORMAT
    written = (RECORDS, LOG, SPEC, SUMMARY, VERDICT)

    def __init__(
        self, path: str | os.PathLike[str], plan: Plan, *, seed: int, test_runs: int, test_runs_may_rise: bool
    ) -> None:
        """`test_runs_may_rise` says that the user gave no number, so a larger one in the folder replaces this one."""
        super().__init__(path)
        self._plan = plan
        self._test_runs_may_rise = test_runs_may_rise
        problems = {name: info._asdict() for name, info in plan.info.items()}
        self.settings = {"metaopt_design": FORMAT, "seed": seed, "test_runs": test_runs, "problems": problems}
        self._stored: dict[TrialKey, StoredTrial] = {}
        self._changed_problems: list[str] = []
        self._taken = 0

    def differences(self, stored: dict[str, Any]) -> Iterable[str]:
        """Yield a phrase for each stored setting that is at odds with this call's, and let `test_runs` rise."""
        if stored["seed"] != self.settings["seed"]:
            yield f"seed is {stored['seed']} there and {self.settings['seed']} here"
        if self._test_runs_may_rise:
            self.settings["test_runs"] = max(stored["test_runs"], self.settings["test_runs"])
        elif stored["test_runs"] > self.settings["test_runs"]:
            yield f"test_runs is {stored['test_runs']} there and only {self.settings['test_runs']} here"
        for problem in stored["problems"] | self.settings["problems"]:
            there = stored["problems"].get(problem)
            here = self.settings["problems"].get(problem)
            if there is None:
                yield f"the problem {problem} is only here"
            elif here is None:
                yield f"the problem {problem} is only there"
            else:
                yield from problem_differences(problem, there, here)

    def load(self, runner: StudyRunner, same_objective: bool) -> None:
        """Take the folder over, with those of its runs that still hold."""
        for line in self.read_lines(RECORDS, _parse_line):
            if isinstance(line, StoredTrial):
                self._stored[line.key] = line
            else:
                self._forget(problem=line)
        if same_objective:
            self._adopt_current_problem_digests()
        else:
            self._changed_problems = self._find_changed_problems(runner)
        self.write_settings()
        for problem in self._changed_problems:
            self.void(problem)
        with self.reporting_os_errors():
            for name in (SPEC, SUMMARY):  # an earlier answer must not pass for this search's
                (self.path / name).unlink(missing_ok=True)

    def take(self, candidate: Candidate, instance: Instance, limit: float) -> DesignTrial | None:
        """Return the stored trial, unless there is none or this limit on its time might have ended it otherwise."""
        stored = self._stored.get(self._key(candidate, instance))
        if stored is None or not stored.holds_under(limit):
            return None
        self._taken += 1
        return stored.trial

    def add(self, candidate: Candidate, instance: Instance, limit: float, trial: DesignTrial) -> None:
        """Save a trial that has just ended."""
        fields = {
            "limit": None if limit == math.inf else limit,
            "fault": trial.fault,
            "hung": trial.has_hung,
            "searching": trial.search_seconds,
            "outcome": trial.record.to_dict(),
        }
        self.append_line(RECORDS, self._key(candidate, instance)._asdict() | fields)

    def void(self, problem: str) -> None:
        """Let no later call take the trials on a problem that are stored so far."""
        self.append_line(RECORDS, {"changed": problem})
        self._forget(problem)

    def write_log(self, candidates: Iterable[Candidate]) -> None:
        """Write `candidates.csv`, if there are any."""
        rows = [candidate.row() for candidate in candidates]
        if rows:
            with self.reporting_os_errors():
                write_csv(self.path / LOG, rows[0].keys(), rows)

    @property
    def notes(self) -> list[str]:
        """The sentences that say which stored runs were taken, and why others were not."""
        notes = []
        if self._taken:
            notes.append(f"Took {counted(self._taken, 'run')} of the search from {self.path}.")
        if self._changed_problems:
            problems = problem_listing(self._changed_problems)
            notes.append(f"The search's runs on {problems} were repeated: the problem's code or values have changed.")
        if not self._taken and any(key.release != release() for key in self._stored):
            notes.append("The search began anew: its stored runs were made by another release of metaopt.")
        return notes

    def _key(self, candidate: Candidate, instance: Instance) -> TrialKey:
        return TrialKey(
            spec=candidate.spec,
            problem=instance.problem,
            seed=instance.seed,
            strategy_code=candidate.digest,
            problem_code=self._plan.problem_digests[instance.problem],
            release=release(),
        )

    def _adopt_current_problem_digests(self) -> None:
        """Let every stored trial count as one on the problem as it is."""
        adopted = {}
        for old_key, stored in self._stored.items():
            key = old_key._replace(problem_code=self._plan.problem_digests[old_key.problem])
            adopted[key] = stored._replace(key=key)
        self._stored = adopted

    def _find_changed_problems(self, runner: StudyRunner) -> list[str]:
        """Return the problems whose stored trials do not hold.

        A study's check finds that out: by the code, and by two recorded points on each instance. So one trial on each
        instance is given to it as a run of the plan's first strategy.
        """
        plan = self._plan
        runs = {}
        for trial_key, trial, _ in self._stored.values():
            if trial.record.probes and trial_key.problem_code == plan.problem_digests[trial_key.problem]:
                key = Key(plan.strategies[0], trial_key.problem, trial_key.seed)
                runs[key] = StoredRun(key, origin=plan.origin(key), call="", versions={}, record=trial.record)
        last_seed = max((key.seed for key in runs), default=0)
        with_all_seeds = attrs.evolve(plan, seeds=range(plan.seeds.start, last_seed + 1))
        reuse = Reuse(with_all_seeds, runs.values(), runner, same_objective=False)
        return sorted({key.problem for key in self._stored} - {key.problem for key in reuse.kept})

    def _forget(self, problem: str) -> None:
        self._stored = {key: stored for key, stored in self._stored.items() if key.problem != problem}


def _parse_line(fields: dict[str, Any]) -> StoredTrial | str:
    """Return what a line of `search.jsonl` holds: a trial, or the name of a problem whose earlier trials are void."""
    if "changed" in fields:
        return str(fields["changed"])
    return StoredTrial(
        key=TrialKey(*(fields[name] for name in TrialKey._fields)),
        trial=DesignTrial(
            RunRecord(**fields["outcome"]),
            fault=fields["fault"],
            search_seconds=fields["searching"],
            has_hung=fields.get("hung", False),
        ),
        limit=fields["limit"] or math.inf,
    )
