"""A design's folder: its settings, and every run of the search, saved as it ends."""

import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import attrs

from metaopt.study.design.candidate import Candidate, Instance
from metaopt.study.design.trial import Trial
from metaopt.study.running.digests import release
from metaopt.study.running.locked_folder import LockedFolder, problem_differences
from metaopt.study.running.plan import Key, Plan
from metaopt.study.running.record import RunRecord
from metaopt.study.running.reuse import Reuse, StoredRun
from metaopt.study.running.rows import write_csv
from metaopt.study.running.runner import Runner
from metaopt.study.wording import counted, problem_listing

FORMAT = 1

RECORDS, LOG, SPEC, SUMMARY, VERDICT = "search.jsonl", "candidates.csv", "spec.txt", "summary.txt", "verdict"


class TrialKey(NamedTuple):
    """All that a stored run must agree in to count as one that is asked for."""

    spec: str
    problem: str
    seed: int
    strategy_code: str
    problem_code: str
    release: str


class DesignFolder(LockedFolder):
    """A search is a function of its settings and its runs, so resuming is replay. `search.jsonl` is only added to."""

    kind, format, written = "design", FORMAT, (RECORDS, LOG, SPEC, SUMMARY, VERDICT)

    def __init__(self, path: str | os.PathLike[str], plan: Plan, seed: int, test_runs: int, is_default: bool) -> None:
        """`is_default` says that `test_runs` may rise to what the folder has."""
        super().__init__(path)
        self._plan, self._is_default = plan, is_default
        problems = {name: terms._asdict() for name, terms in plan.info.items()}
        self.settings = {"metaopt_design": FORMAT, "seed": seed, "test_runs": test_runs, "problems": problems}
        self._stored: dict[TrialKey, tuple[Trial, float]] = {}  # with the limit on its time
        self._changed: list[str] = []
        self._taken = 0

    def differences(self, stored: dict[str, Any]) -> Iterable[str]:
        if stored["seed"] != self.settings["seed"]:
            yield f"seed is {stored['seed']} there and {self.settings['seed']} here"
        if self._is_default:
            self.settings["test_runs"] = max(stored["test_runs"], self.settings["test_runs"])
        elif stored["test_runs"] > self.settings["test_runs"]:
            yield f"test_runs is {stored['test_runs']} there and only {self.settings['test_runs']} here"
        for problem in stored["problems"] | self.settings["problems"]:
            there, here = stored["problems"].get(problem), self.settings["problems"].get(problem)
            if there is None or here is None:
                yield f"the problem {problem} is only {'here' if there is None else 'there'}"
            else:
                yield from problem_differences(problem, there, here)

    def load(self, runner: Runner, same_objective: bool) -> None:
        """Take the folder over, with those of its runs that still hold."""
        for line in self.read_lines(RECORDS, _parse):
            if isinstance(line, str):
                self._forget(line)
            else:
                self._stored[line[0]] = line[1:]
        if same_objective:
            sources = self._plan.problem_digests
            self._stored = {t._replace(problem_code=sources[t.problem]): run for t, run in self._stored.items()}
        else:
            self._changed = self._changed_problems(runner)
        self.write_settings()
        for problem in self._changed:
            self.append_line(RECORDS, {"changed": problem})
            self._forget(problem)
        with self.reporting_os_errors():
            for name in (SPEC, SUMMARY):  # an earlier answer must not pass for this search's
                (self.path / name).unlink(missing_ok=True)

    def take(self, candidate: Candidate, instance: Instance, limit: float) -> Trial | None:
        """The stored run, unless another limit on its time might have ended it otherwise."""
        attempt, then = self._stored.get(self._key(candidate, instance), (None, limit))
        if attempt is None or (limit > then if attempt.fault == "too slow" else attempt.searching > limit):
            return None
        self._taken += 1
        return attempt

    def add(self, candidate: Candidate, instance: Instance, limit: float, attempt: Trial) -> None:
        run = {
            "limit": None if limit == math.inf else limit,
            "fault": attempt.fault,
            "searching": attempt.searching,
            "outcome": attempt.record.to_dict(),
        }
        self.append_line(RECORDS, self._key(candidate, instance)._asdict() | run)

    def write_log(self, candidates: Iterable[Candidate]) -> None:
        if rows := [candidate.row() for candidate in candidates]:
            with self.reporting_os_errors():
                write_csv(self.path / LOG, rows[0], rows)

    @property
    def notes(self) -> list[str]:
        notes = [f"Took {counted(self._taken, 'run')} of the search from {self.path}."] if self._taken else []
        if self._changed:
            problems = problem_listing(self._changed)
            notes.append(f"The search's runs on {problems} were repeated: the problem's code or values have changed.")
        if not self._taken and any(stored.release != release() for stored in self._stored):
            notes.append("The search began anew: its stored runs were made by another release of metaopt.")
        return notes

    def _key(self, candidate: Candidate, instance: Instance) -> TrialKey:
        codes = candidate.source, self._plan.problem_digests[instance.problem], release()
        return TrialKey(candidate.spec, *instance, *codes)

    def _changed_problems(self, runner: Runner) -> list[str]:
        """As a study finds out: by the code, and by two recorded points on each instance."""
        name, witnesses, sources = self._plan.strategies[0], {}, self._plan.problem_digests
        for stored, (attempt, _) in self._stored.items():
            if attempt.record.probes and stored.problem_code == sources[stored.problem]:
                key = Key(name, stored.problem, stored.seed)
                witnesses[key] = StoredRun(key, self._plan.origin(key), "", {}, attempt.record)
        seeds = range(self._plan.seeds.start, max((key.seed for key in witnesses), default=0) + 1)
        reuse = Reuse(attrs.evolve(self._plan, seeds=seeds), witnesses.values(), runner, same_objective=False)
        return sorted({stored.problem for stored in self._stored} - {key.problem for key in reuse.kept})

    def _forget(self, problem: str) -> None:
        self._stored = {stored: attempt for stored, attempt in self._stored.items() if stored.problem != problem}


def _parse(fields: dict[str, Any]) -> tuple[TrialKey, Trial, float] | str:
    """A run, or the name of a problem whose earlier runs no longer hold."""
    if "changed" in fields:
        return str(fields["changed"])
    attempt = Trial(RunRecord(**fields["outcome"]), fields["fault"], fields["searching"])
    return TrialKey(*(fields[name] for name in TrialKey._fields)), attempt, fields["limit"] or math.inf
