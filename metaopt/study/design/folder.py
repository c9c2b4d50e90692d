"""A design's folder: its settings, and every run of the search, saved as it ends."""

import json
import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import attrs

from metaopt.errors import UsageError
from metaopt.study.design.attempt import Attempt
from metaopt.study.design.candidate import Candidate, Instance
from metaopt.study.names import counted, some_problems
from metaopt.study.running.execute import Runner
from metaopt.study.running.held import HeldFolder
from metaopt.study.running.plan import Key, Plan
from metaopt.study.running.record import RunRecord
from metaopt.study.running.reuse import Reuse, Stored
from metaopt.study.running.rows import write_csv
from metaopt.study.running.sources import release
from metaopt.toolkit import replacing

FORMAT = 1

SETTINGS, RECORDS, LOG, SPEC, VERDICT = "design.json", "search.jsonl", "candidates.csv", "spec.txt", "verdict"
_TERMS = ("dim", "max_evals", "maximize", "bounds")


class Terms(NamedTuple):
    """All that a stored run must agree in to count as one that is asked for."""

    spec: str
    problem: str
    seed: int
    limit: float | None  # of its time
    strategy_code: str
    problem_code: str
    release: str


class DesignFolder(HeldFolder):
    """A search is a function of its settings and its runs, so resuming is replay. `search.jsonl` is only added to."""

    def __init__(self, path: str | os.PathLike[str], plan: Plan, seed: int) -> None:
        super().__init__(path)
        self._plan = plan
        problems = {name: {key: getattr(terms, key) for key in _TERMS} for name, terms in plan.terms.items()}
        self._settings = {"metaopt_design": FORMAT, "seed": seed, "problems": problems}
        self._stored: dict[Terms, Attempt] = {}
        self._changed: list[str] = []
        self._taken = 0

    def check(self) -> None:
        name = repr(str(self.path))
        if not (self.path / SETTINGS).exists():
            for found in (file for file in (RECORDS, LOG, SPEC, VERDICT, "study.json") if (self.path / file).exists()):
                raise UsageError(f"{name} is not a design's folder, and holds a {found} already; use another")
            return
        try:
            stored = json.loads((self.path / SETTINGS).read_text(encoding="utf-8"))
            version = stored["metaopt_design"]
            differences = [] if version > FORMAT else list(_differences(stored, self._settings))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UsageError(f"{name} has a {SETTINGS} that is not a design's; use another folder") from None
        if version > FORMAT:
            raise UsageError(f"{name} has design format {version}; this release reads up to {FORMAT}")
        if differences:
            raise UsageError(f"{name} holds a design of other settings: {'; '.join(differences[:3])}")

    def load(self, runner: Runner, same_objective: bool) -> None:
        """Take the folder over, with those of its runs that still hold."""
        for line in self.read_lines(RECORDS, _parse):
            if isinstance(line, str):
                self._forget(line)
            else:
                self._stored[line[0]] = line[1]
        if same_objective:
            sources = self._plan.sources
            self._stored = {t._replace(problem_code=sources[t.problem]): run for t, run in self._stored.items()}
        else:
            self._changed = self._changed_problems(runner)
        self._write(SETTINGS, json.dumps(self._settings, indent=2))
        for problem in self._changed:
            self.append_line(RECORDS, {"changed": problem})
            self._forget(problem)
        with self.guarded():
            (self.path / SPEC).unlink(missing_ok=True)  # an earlier answer must not pass for this search's

    def take(self, candidate: Candidate, instance: Instance, limit: float) -> Attempt | None:
        found = self._stored.get(self._terms(candidate, instance, limit))
        self._taken += found is not None
        return found

    def add(self, candidate: Candidate, instance: Instance, limit: float, attempt: Attempt) -> None:
        run = {"fault": attempt.fault, "searching": attempt.searching, "outcome": attempt.record.to_dict()}
        self.append_line(RECORDS, self._terms(candidate, instance, limit)._asdict() | run)

    def write_log(self, candidates: Iterable[Candidate]) -> None:
        if rows := [candidate.row() for candidate in candidates]:
            with self.guarded():
                write_csv(self.path / LOG, rows[0], rows)

    def write_spec(self, spec: str) -> None:
        self._write(SPEC, spec)

    @property
    def notes(self) -> list[str]:
        notes = [f"Took {counted(self._taken, 'run')} of the search from {self.path}."] if self._taken else []
        if self._changed:
            problems = some_problems(self._changed)
            notes.append(f"The search's runs on {problems} were repeated: the problem's code or values have changed.")
        if not self._taken and any(terms.release != release() for terms in self._stored):
            notes.append("The search began anew: its stored runs were made by another release of metaopt.")
        return notes

    def _terms(self, candidate: Candidate, instance: Instance, limit: float) -> Terms:
        codes = candidate.source, self._plan.sources[instance.problem], release()
        return Terms(candidate.spec, *instance, None if limit == math.inf else limit, *codes)

    def _changed_problems(self, runner: Runner) -> list[str]:
        """As a study finds out: by the code, and by two recorded points on each instance."""
        name, witnesses, sources = self._plan.strategies[0], {}, self._plan.sources
        for terms, attempt in self._stored.items():
            if attempt.record.probes and terms.problem_code == sources[terms.problem]:
                key = Key(name, terms.problem, terms.seed)
                witnesses[key] = Stored(key, self._plan.origin(key), "", {}, attempt.record)
        seeds = range(self._plan.seeds.start, max((key.seed for key in witnesses), default=0) + 1)
        reuse = Reuse(attrs.evolve(self._plan, seeds=seeds), witnesses.values(), runner, same_objective=False)
        return sorted({terms.problem for terms in self._stored} - {key.problem for key in reuse.kept})

    def _forget(self, problem: str) -> None:
        self._stored = {terms: attempt for terms, attempt in self._stored.items() if terms.problem != problem}

    def _write(self, name: str, text: str) -> None:
        with self.guarded(), replacing(self.path / name) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")


def _parse(fields: dict[str, Any]) -> tuple[Terms, Attempt] | str:
    """A run, or the name of a problem whose earlier runs no longer hold."""
    if "changed" in fields:
        return str(fields["changed"])
    attempt = Attempt(RunRecord(**fields["outcome"]), fields["fault"], fields["searching"])
    return Terms(*(fields[name] for name in Terms._fields)), attempt


def _differences(stored: dict[str, Any], asked: dict[str, Any]) -> Iterable[str]:
    if stored["seed"] != asked["seed"]:
        yield f"seed is {stored['seed']} there and {asked['seed']} here"
    for problem in stored["problems"] | asked["problems"]:
        there, here = stored["problems"].get(problem), asked["problems"].get(problem)
        if there is None or here is None:
            yield f"the problem {problem} is only {'here' if there is None else 'there'}"
            continue
        changed = [term for term in _TERMS[:-1] if there[term] != here[term]]
        yield from (f"{term} of {problem} is {there[term]} there and {here[term]} here" for term in changed)
        if there["bounds"] != here["bounds"] and "dim" not in changed:
            yield f"the bounds of {problem} differ"
