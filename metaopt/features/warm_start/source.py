"""Earlier evaluations as rows of this run's space, judged by this run's objective and limits."""

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from metaopt.engine.selection import Selection
from metaopt.engine.status import RunStatus
from metaopt.errors import UsageError, shorten, unknown
from metaopt.features.warm_start.reading import Source, read_source
from metaopt.journal.checkpoint import journal_path
from metaopt.journal.recheck import Probes, recheck
from metaopt.journal.store import Reader
from metaopt.problem.batch import ALL, Batch
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.conditions import IncompleteError
from metaopt.problem.constraints import Constraints, excess
from metaopt.problem.objective import add_constraints, measure_row
from metaopt.problem.points import Outcomes, outputs_in
from metaopt.problem.space import Space
from metaopt.problem.told import outcomes_of
from metaopt.toolkit.arrays import Array

_SIGNED = ("inequalities", "equalities")


class WarmStart:
    """The usable points of a warm start as a `batch`, and the `remarks` on them for the result's message."""

    def __init__(self, given: Any, problem: CompiledProblem, checkpoint: Any) -> None:
        self._problem = problem
        self.batch: Batch | None = None
        if checkpoint is not None and _has_its_own(checkpoint):  # the source may have grown since, or gone
            self.remarks = ["the warm start is the one that the journal began with"]
            return
        source = read_source(given, problem, checkpoint)
        rows = _rows_within(source.points, problem.space)
        kept = _with_outputs(list(rows), source, problem)
        if kept:
            self.batch = Batch(np.array([rows[at] for at in kept]), -len(kept))
            self.batch.tell(ALL, self._judged(self.batch.points, source, kept))
        self.remarks = [_remark(source, inside=len(rows), kept=len(kept))]

    def check(self, evaluate: Callable[[Batch], object], vectorized: bool) -> None:
        """Refuse the values of another objective."""
        if self.batch is None:
            return
        maximize = self._problem.maximize
        status = RunStatus(maximize, Selection(maximize, bool(self._problem.constraints)))
        probes = Probes()
        probes.note(status.record(self.batch), status)
        kind, spent, detail = recheck(probes.pick(status), evaluate, vectorized, len(self.batch))
        if kind not in ("same", "noisy"):
            raise UsageError(
                f"warm_start may hold the values of another objective ({detail}); "
                "if they still hold, give same_objective=True (--same-objective)"
            )
        if spent:
            self.remarks.append(f"{spent} of them, outside the budget, checked that the objective agrees")

    def _judged(self, rows: Array, source: Source, kept: list[int]) -> Outcomes:
        """Return the outcomes that the kept points have in this run."""
        constraints = self._problem.constraints
        old = source.outcomes[kept]
        new = outcomes_of(self._objectives_in(old))
        new.details = {**new.details, **_among(old.details, ("outputs", "residuals"))}
        if source.constraints is not None:
            stated = [source.constraints.get(at) for at in kept]
            add_constraints(new, [_measured(constraints, row, one) for row, one in zip(rows, stated, strict=True)])
        elif source.had_constraints == bool(constraints) and _still_hold(constraints, rows, old):
            new.violations = old.violations
            new.details = {**new.details, **_among(old.details, _SIGNED)}
        elif constraints:
            if "outputs" not in new.details and any(item.output for item in constraints.items):
                raise UsageError("warm_start has no named outputs to hold against the limits; give its values as dicts")
            add_constraints(new, [measure_row(constraints, row, new, at) for at, row in enumerate(rows)])
        return new

    def _objectives_in(self, old: Outcomes) -> Array:
        """Return a column for each of this run's objectives. Recorded outputs serve other objectives too."""
        goals = self._problem.goals
        outputs = outputs_in(old)
        table = old.details.get("objectives", old.values[:, None])
        if goals.names and outputs and not self._problem.has_residuals:
            failure = [math.nan] * len(goals.names)
            failed = np.isnan(old.values)
            table = np.array([failure if failed[at] else goals.among(one) for at, one in enumerate(outputs)])
        if table.shape[1] != len(goals.maximize):
            raise UsageError(f"warm_start has {table.shape[1]} objectives, and this run has {len(goals.maximize)}")
        return table


def _remark(source: Source, inside: int, kept: int) -> str:
    """Return how many points the warm start gave, and why others were left out."""
    words = [f"the warm start gave {kept:,} point{'' if kept == 1 else 's'}"]
    left_out = {"outside the bounds": len(source.points) - inside, "without the named outputs": inside - kept}
    for why, count in left_out.items():
        if count:
            words.append(f"and {count:,} {why} {'was' if count == 1 else 'were'} left out")
    if source.is_partial:
        words.append("as its result had kept only its first ones and its best")
    return ", ".join(words)


def _among(details: Mapping[str, Array], names: tuple[str, ...]) -> dict[str, Array]:
    return {name: details[name] for name in names if name in details}


def _has_its_own(checkpoint: Any) -> bool:
    with contextlib.closing(Reader(journal_path(checkpoint))) as reader:
        return bool(reader.facts) and reader.warm_start() is not None


def _still_hold(constraints: Constraints, rows: Array, old: Outcomes) -> bool:
    """Return whether the recorded constraints are this run's. Functions may be costly, so two points stand for all."""
    if not constraints.has_functions:
        return not constraints
    usable = np.flatnonzero(np.isfinite(old.values)).tolist()
    for at in sorted({*usable[:1], *usable[-1:]}):
        _, *signed = measure_row(constraints, rows[at], old, at)
        for name, now in zip(_SIGNED, signed, strict=True):
            then = old.details.get(name, np.empty((len(old), 0)))[at]
            if then.shape != now.shape or not np.allclose(then, now, 1e-9, 1e-12, equal_nan=True):
                return False
    return True


def _with_outputs(places: list[int], source: Source, problem: CompiledProblem) -> list[int]:
    """Return the places of the points that have all outputs which this run needs, or that failed."""
    needed = [*problem.goals.names, *(item.output for item in problem.constraints.items if item.output)]
    outputs = outputs_in(source.outcomes)
    if not outputs or not needed or source.constraints is not None:
        return places
    seen = {name for one in outputs for name in one}
    for name in needed:
        if name not in seen:
            raise UsageError(f"warm_start has no {name!r}: {unknown('output', name, seen)}")

    def is_usable(at: int) -> bool:
        has_numbers = all(not isinstance(outputs[at].get(name, ""), str) for name in needed)
        return has_numbers or math.isnan(source.outcomes.values[at])

    return list(filter(is_usable, places))


def _measured(constraints: Constraints, row: Array, stated: Array | None) -> tuple[float, Array, Array]:
    """Return `Constraints.measure` for a point whose constraints' values the user has stated."""
    if stated is None:
        return math.inf, np.empty(0), np.empty(0)
    stated = stated.astype(float).ravel()
    return constraints.measure(row, given=stated) if constraints else (excess(stated, -math.inf, 0), stated, stated[:0])


def _rows_within(points: list[Any], space: Space) -> dict[int, Array]:
    """Return the points' rows by place. A point of another form is a mistake; one out of bounds is left out."""
    rows = {}
    for at, point in enumerate(points):
        if space.variables is None and space.permutations:
            rows[at] = space.row(point, "each point of warm_start")
            continue
        _check_form(point, space)
        try:
            rows[at] = space.row_within(point, "a point of warm_start")
        except IncompleteError:
            raise
        except UsageError:
            continue
    return rows


def _check_form(point: Any, space: Space) -> None:
    names = space.variables
    if names is None:
        fits = np.size(point) == space.dim and np.asarray(point).dtype.kind in "fiub"
    else:
        fits = isinstance(point, Mapping) and ({*point} <= {*names} if space.conditions else {*point} == {*names})
    if not fits:
        form = f"{space.dim} numbers" if names is None else f"the variables {', '.join(names)}"
        raise UsageError(f"each point of warm_start must have {form}, got {shorten(point)}")
