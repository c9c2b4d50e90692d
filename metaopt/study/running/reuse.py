"""Which of a folder's runs still hold.

A run is stale if the code behind it differs, or if the objective no longer gives the values that it recorded. Where
reading cannot tell, for the user's own code and after a change of metaopt itself, one run of a strategy on each
problem is repeated, and answers for the others. One that differs after a change of metaopt speaks against all that
its release left on that problem: the change may show in a few runs only.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

import attrs
import numpy as np

from metaopt.errors import UsageError
from metaopt.evaluation.origin import is_own_module
from metaopt.evaluation.serial import Serial
from metaopt.journal.recheck import Finding, Probe, recheck
from metaopt.problem.constraints import Constraints
from metaopt.problem.objective import Objective
from metaopt.problem.space import Space
from metaopt.problem.statement import Problem
from metaopt.result import plain
from metaopt.study.running.digests import release
from metaopt.study.running.external import ExternalOptimizer
from metaopt.study.running.plan import Plan, RunKey
from metaopt.study.running.record import LOST, RunRecord
from metaopt.study.running.runner import Runner

_CHANCE = 10  # of so many checks under noise, one may miss by chance


class StoredRun(NamedTuple):
    """A line of `runs.jsonl`."""

    key: RunKey
    origin: dict[str, str]
    call: str  # the same for runs that saw the same objective
    versions: dict[str, str]
    record: RunRecord


class Reuse:
    def __init__(self, plan: Plan, lines: Collection[StoredRun], runner: Runner, same_objective: bool) -> None:
        self._plan, self._runner = plan, runner
        self.kept: dict[RunKey, StoredRun] = {}
        self.foreign: set[RunKey] = set()  # no part of this plan
        self.unconfirmed: set[RunKey] = set()  # kept, although noise hides whether they still hold
        self._refuted = _refuted_releases(lines)
        wanted, seen = set(plan.runs()), {}
        for line in lines:
            if line.key not in wanted:
                self.foreign.add(line.key)
                continue
            seen[line.key] = line
            if _same_code(line.origin, plan.origin(line.key), same_objective):
                self.kept[line.key] = line
        if not same_objective:
            self._ask_objectives()
        self._repeat_samples()
        self.kept = {key: line for key, line in self.kept.items() if _made_by(line) not in self._refuted}
        self._recover_points()
        self.stale = seen.keys() - self.kept.keys()
        self.outdated = {key for key in self.stale if _made_by(seen[key]) in self._refuted}

    def _ask_objectives(self) -> None:
        """Check one run of each call on each problem, and on each of its instances."""
        tasks: dict[tuple[str, str, int | None], Callable[[], Finding]] = {}
        for key, line in self.kept.items():
            subject = self._plan.builders[key.problem]
            if line.record.probes:
                instance = key.seed if subject.varies else None
                task = functools.partial(_recheck, subject.build, key.seed, line.record.probes)
                tasks.setdefault((key.problem, line.call, instance), task)
        kinds = defaultdict(list)
        for (problem, call, _), finding in self._runner.results(tasks).items():
            if finding is None or finding.kind == "failed":
                cause = "a recorded point now kills its process" if finding is None else finding.detail
                raise UsageError(
                    f"cannot tell whether the stored runs on {problem} still hold: {cause}; "
                    "mend that, or if they do hold, give same_objective=True (--same-objective)"
                )
            kinds[problem, call].append(finding.kind)
        changed = {
            group
            for group, found in kinds.items()
            if "changed" in found or found.count("beyond noise") > len(found) // _CHANCE
        }
        self.kept = {key: line for key, line in self.kept.items() if (key.problem, line.call) not in changed}

    def _repeat_samples(self) -> None:
        groups: dict[object, list[StoredRun]] = defaultdict(list)
        for key, line in self.kept.items():
            parts = self._plan.entry(key).strategy.walk()
            is_own = any(isinstance(part, ExternalOptimizer) or is_own_module(type(part).__module__) for part in parts)
            if is_own or line.origin.get("release") != release():
                groups[key.strategy, key.problem, line.call, *line.origin.values()].append(line)
        samples = {min(lines, key=lambda line: line.record.status == "failed").key: lines for lines in groups.values()}
        again = self._runner.results({key: self._plan.planned(key) for key in samples})
        differing = {key for key in samples if not _alike(again[key], self.kept[key].record)}
        # If two new runs differ too, that is noise.
        unknown = {(key, 2): self._plan.planned(key) for key in differing}
        noisy = {key for (key, _), record in self._runner.results(unknown).items() if not _alike(record, again[key])}
        for key, lines in samples.items():
            old, new = self.kept[key].record, again[key] or LOST
            if key in differing - noisy and lines[0].origin.get("release") != release():
                self._refuted.add(_made_by(lines[0]))
            for line in lines:
                del self.kept[line.key]
                if key not in differing or key in noisy:
                    optimum = new.optimum if line.record.optimum == old.optimum else line.record.optimum
                    probes = line.record.probes or (new.probes if line.key == key else [])
                    self.kept[line.key] = line._replace(
                        record=attrs.evolve(line.record, optimum=optimum, probes=probes)
                    )
                    self.unconfirmed.update([line.key] * (key in noisy))

    def _recover_points(self) -> None:
        """Format 2 has no `x`, but where the answer is the best point seen, that is a run's first probe."""
        spaces: dict[str, Space] = {}
        for key, line in self.kept.items():
            terms, record = self._plan.info[key.problem], line.record
            if record.x is None and record.probes and not terms.noisy and terms.objectives == 1:
                if key.problem not in spaces:
                    problem = self._plan.builders[key.problem].build(key.seed)
                    spaces[key.problem] = Space(problem.bounds, problem.integrality)
                x = plain(spaces[key.problem].present(np.array(record.probes[0].x)))
                self.kept[key] = line._replace(record=attrs.evolve(record, x=x))


def _made_by(line: StoredRun) -> tuple[str, str | None]:
    return line.key.problem, line.origin.get("release")


def _refuted_releases(lines: Collection[StoredRun]) -> set[tuple[str, str | None]]:
    """What earlier calls found, which still holds after a kill, and for a strategy that was left out then."""
    refuted = set()
    last: dict[RunKey, StoredRun] = {}
    for new in lines:
        old, last[new.key] = last.get(new.key, new), new
        is_earlier = old.origin.get("release") not in (new.origin.get("release"), release())
        if (
            is_earlier
            and _same_code(old.origin, new.origin)
            and old.record.status != "failed"
            and not _alike(old.record, new.record)
        ):
            refuted.add(_made_by(old))
    return refuted


def _same_code(then: dict[str, str], now: dict[str, str], same_objective: bool = False) -> bool:
    # Format 1 has no release, and its digests of code can no longer be made.
    compared = ["spec", "strategy", *["problem"] * (not same_objective)] if "release" in then else ["spec"]
    return all(then[name] == now.get(name) for name in compared)


def _recheck(build: Callable[[int], Problem], seed: int, probes: list[Probe]) -> Finding:
    problem = build(seed)
    space = Space(problem.bounds, problem.integrality)
    objective = Objective(problem, Constraints(problem.constraints, space, limits=problem.limits))
    return recheck(probes, functools.partial(Serial(skip=True).evaluate, objective), problem.vectorized)


def _alike(one: RunRecord | None, other: RunRecord | None) -> bool:
    figures = [
        np.array([run.fun, run.violation, run.spent, *run.history.ravel()]) for run in (one or LOST, other or LOST)
    ]
    return len(figures[0]) == len(figures[1]) and np.allclose(figures[0], figures[1], 1e-9, 0, equal_nan=True)
