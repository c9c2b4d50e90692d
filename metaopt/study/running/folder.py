"""A study's folder: its settings, and every run, saved as it ends."""

import contextlib
import os
import platform
import secrets
import time
from collections.abc import Iterator, Mapping
from importlib import metadata
from typing import Any

from metaopt.registry import DISTRIBUTION, registry
from metaopt.study.names import counted, listing, some_problems, with_dim
from metaopt.study.running.external import ExternalOptimizer
from metaopt.study.running.hypervolumes import with_hypervolumes
from metaopt.study.running.locked_folder import LockedFolder, problem_differences
from metaopt.study.running.plan import Plan, RunKey
from metaopt.study.running.record import RunRecord
from metaopt.study.running.reuse import Reuse, StoredRun
from metaopt.study.running.rows import RUN_COLUMNS, run_rows, write_csv
from metaopt.study.running.runner import Runner

FORMAT = 3

RECORDS, RUNS = "runs.jsonl", "runs.csv"
_TABLES = ("medians", "summary", "statistics", "success", "wins", "tests", "across", "ablation", "settings")
_REPORT = (
    *("report.html", "curves.csv"),
    *(f"tables/{n}.{end}" for n in _TABLES for end in ("md", "tex")),
    *(f"figures/{name}.{end}" for name in ("ranks", "targets", "problem-*") for end in ("png", "pdf")),
)
_TABLE_PAUSE = 50  # runs.csv is written again after this many times as long as that took
_PACKAGES = (DISTRIBUTION, "numpy", "scipy", "scikit-learn", "ioh")


class StudyFolder(LockedFolder):
    """Held by one study at a time. `runs.jsonl` is only ever added to; the other files follow from it."""

    kind, format = "study", FORMAT
    written = (RECORDS, RUNS, "curves.csv", "report.html", "figures", "tables")

    def __init__(self, path: str | os.PathLike[str], plan: Plan) -> None:
        super().__init__(path)
        self.plan = plan
        self.settings = _settings(plan)
        self.notes: list[str] = []
        self._records: dict[RunKey, RunRecord] = {}
        self._call = secrets.token_hex(4)
        self._table_due = 0.0  # when runs.csv is next written; 0 until the folder is loaded

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is not None and self._table_due:
                self.write_table()
        finally:
            super().__exit__(kind)

    def load(self, runner: Runner, same_objective: bool, retry_failed: bool) -> dict[RunKey, RunRecord]:
        """Take the folder over, and return those of its runs that belong to this plan and still hold."""
        lines = self._lines()
        reuse = Reuse(self.plan, lines, runner, same_objective)
        kept = [line for line in reuse.kept.values() if not (retry_failed and line.record.status == "failed")]
        self._records = {line.key: line.record for line in kept}
        self.write_settings()
        for line in kept:
            if line.origin != self.plan.origin(line.key):
                self._append(line._replace(origin=self.plan.origin(line.key), call=line.call or self._call))
        if reuse.stale:
            self.remove_report()
        self._explain(reuse, [line.versions for line in kept])
        self.write_table()
        return dict(self._records)

    def store(self, records: Mapping[RunKey, RunRecord]) -> None:
        """Take the folder over, and make these its runs. `write_table` is still to be called."""
        last = {line.key: (line.origin, repr(line.record.to_dict())) for line in self._lines()}
        self.write_settings()
        for key, record in records.items():
            self._records[key] = record
            if last.get(key) != (self.plan.origin(key), repr(record.to_dict())):
                self._append(StoredRun(key, self.plan.origin(key), self._call, self.settings["versions"], record))

    def add(self, key: RunKey, record: RunRecord) -> None:
        self._append(StoredRun(key, self.plan.origin(key), self._call, self.settings["versions"], record))
        self._records[key] = record
        if time.monotonic() >= self._table_due:
            self.write_table()

    def remove_report(self) -> None:
        """An earlier report, or a part of one, must not pass for current."""
        with self.guarded():
            for file in [file for pattern in _REPORT for file in self.path.glob(pattern)]:
                file.unlink()

    def write_table(self, scored: Mapping[RunKey, RunRecord] | None = None) -> None:
        """`scored` are the runs with their hypervolumes, where those have been worked out already."""
        started = time.monotonic()
        rows = run_rows(self.plan, with_hypervolumes(self.plan, self._records) if scored is None else scored)
        write_csv(self.path / RUNS, [*RUN_COLUMNS, *(name for row in rows for name in row)], rows)
        self._table_due = started + _TABLE_PAUSE * (time.monotonic() - started)

    def differences(self, stored: dict[str, Any]) -> Iterator[str]:
        self.settings["renamed"] = _renamed(stored, self.settings)
        return _differences(stored, self.settings)

    def _lines(self) -> list[StoredRun]:
        lines, renamed = self.read_lines(RECORDS, _stored), self.settings["renamed"]
        return [
            one._replace(key=one.key._replace(problem=renamed.get(one.key.problem, one.key.problem))) for one in lines
        ]

    def _append(self, line: StoredRun) -> None:
        fields = line.key._asdict() | {"origin": line.origin, "call": line.call, "versions": line.versions}
        self.append_line(RECORDS, fields | {"outcome": line.record.to_dict()})

    def _explain(self, reuse: Reuse, versions: list[dict[str, str]]) -> None:
        foreign = reuse.foreign
        if self._records:
            total = len(self.plan.entries) * len(self.plan.seeds)
            self.notes.append(f"Took {len(self._records):,} of {counted(total, 'run')} from {self.path}.")
        causes = {
            "they come from another release of metaopt, and a sample now comes out otherwise": reuse.outdated,
            "the strategy's code or options, or the problem's code or values, have changed": reuse.stale
            - reuse.outdated,
        }
        for cause, stale in causes.items():
            if stale:
                strategies = listing(sorted({key.strategy for key in stale}))
                problems = some_problems(sorted({key.problem for key in stale}))
                self.notes.append(f"Repeated {counted(len(stale), 'run')} of {strategies} on {problems}: {cause}.")
        if reuse.unconfirmed:
            problems = some_problems(sorted({key.problem for key in reuse.unconfirmed}))
            self.notes.append(f"On {problems}, noise hides whether the stored runs would still come out alike.")
        if foreign:
            names = listing(sorted({key.strategy for key in foreign}))
            self.notes.append(f"{RECORDS} also keeps {counted(len(foreign), 'run')} of {names}, not shown here.")
        now = self.settings["versions"]
        others = {f"{name} {v}" for then in versions for name, v in then.items() if now.get(name, v) != v}
        if others:
            self.notes.append(f"Some of the runs taken were made with other versions: {listing(sorted(others))}.")


def _stored(fields: dict[str, Any]) -> StoredRun:
    key, record = RunKey(*(fields[name] for name in RunKey._fields)), RunRecord(**fields["outcome"])
    return StoredRun(key, fields["origin"], fields.get("call", ""), fields["versions"], record)


def _settings(plan: Plan) -> dict[str, Any]:
    specs: dict[str, dict[str, None]] = {}
    in_full: dict[str, dict[str, list[str]]] = {}
    for (name, problem), entry in plan.entries.items():
        specs.setdefault(name, {})[entry.spec] = None
        in_full.setdefault(name, {}).setdefault(entry.settings, []).append(problem)
    outside = {name: entry.strategy for (name, _), entry in plan.entries.items()}.values()
    libraries = sorted(
        {library for one in outside if isinstance(one, ExternalOptimizer) for library in one.libraries()}
    )
    versions = {"python": platform.python_version()}
    plugins = sorted({entry.package for kind in ("strategy", "problem") for entry in registry().entries(kind)})
    for package in dict.fromkeys([*_PACKAGES, *plugins, *libraries]):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {
        "metaopt_study": FORMAT,
        "seed": plan.seeds.start,
        "runs": len(plan.seeds),
        "max_iters": plan.max_iters,
        "against": plan.control,
        "target": plan.target,
        "strategies": {name: list(forms) for name, forms in specs.items()},
        "in_full": in_full,
        "problems": {name: terms._asdict() for name, terms in plan.info.items()},
        "renamed": {},
        "versions": versions,
    }


def _renamed(stored: dict[str, Any], asked: dict[str, Any]) -> dict[str, str]:
    """A study that gains a second dimension names its problems anew, and their stored runs follow."""
    names = {name: with_dim(name, terms["dim"]) for name, terms in stored["problems"].items()}
    now = {old: new for old, new in names.items() if old not in asked["problems"] and new in asked["problems"]}
    return {old: new for old, new in (stored.get("renamed", {}) | now).items() if old not in asked["problems"]}


def _differences(stored: dict[str, Any], asked: dict[str, Any]) -> Iterator[str]:
    """What keeps two studies apart. A study may gain runs and problems, and change its strategies."""
    for setting in ("seed", "max_iters"):
        if stored[setting] != asked[setting]:
            yield f"{setting} is {stored[setting]} there and {asked[setting]} here"
    if stored["runs"] > asked["runs"]:
        yield f"runs is {stored['runs']} there and only {asked['runs']} here"
    for problem, there in stored["problems"].items():
        here = asked["problems"].get(asked["renamed"].get(problem, problem))
        if here is None:
            yield f"the problem {problem} is there and not here"
        else:
            yield from problem_differences(problem, there, here)
