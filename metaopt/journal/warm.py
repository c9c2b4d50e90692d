"""A warm start: earlier evaluations as rows of this run's space, judged by this run's objective and limits."""

import contextlib
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from metaopt.engine.books import Books
from metaopt.engine.settings import Settings
from metaopt.errors import UsageError, shorten, unknown
from metaopt.journal.checkpoint import journal_path
from metaopt.journal.fingerprint import digest
from metaopt.journal.identity import item_label, label_of
from metaopt.journal.recheck import Probes, recheck
from metaopt.journal.report import ledger_of
from metaopt.journal.store import Reader
from metaopt.problem.batch import ALL, Batch
from metaopt.problem.choices import Choice
from metaopt.problem.conditions import IncompleteError
from metaopt.problem.constraints import Constraints, excess
from metaopt.problem.objective import measure, measure_row
from metaopt.problem.points import Outcomes
from metaopt.problem.space import Space, listed_points
from metaopt.problem.told import outcomes_of, read_inequalities, read_values
from metaopt.result import Result
from metaopt.table import RESERVED, Ledger, Legend, outputs_in
from metaopt.toolkit.arrays import Array

MAX_POINTS = 200_000
_FORMS = "a journal, a result, its evaluations, (points, values) or (points, values, constraints)"


class Source(NamedTuple):
    points: list[Any]  # as the objective gets them
    outcomes: Outcomes
    had_constraints: bool | None = None  # of its own, unlike those that a caller tells; None if it is no run
    constraints: dict[int, Array] | None = None  # what the user says that they returned
    is_partial: bool = False


class WarmStart:
    def __init__(self, given: Any, settings: Settings, checkpoint: Any) -> None:
        self._settings = settings
        self.batch: Batch | None = None
        if checkpoint is not None and _has_its_own(checkpoint):  # the source may have grown since, or gone
            self.remarks = ["the warm start is the one that the journal began with"]
            return
        source = _read(given, settings, checkpoint)
        _check_count(len(source.points))
        rows = _rows_within(source.points, settings.space)
        kept = _with_outputs(list(rows), source, settings)
        if kept:
            self.batch = Batch(np.array([rows[at] for at in kept]), -len(kept))
            self.batch.tell(ALL, self._judged(self.batch.points, source, kept))
        remarks = [f"the warm start gave {len(kept):,} point{'' if len(kept) == 1 else 's'}"]
        for count, why in (
            (len(source.points) - len(rows), "outside the bounds"),
            (len(rows) - len(kept), "without the named outputs"),
        ):
            if count:
                remarks.append(f"and {count:,} {why} {'was' if count == 1 else 'were'} left out")
        if source.is_partial:
            remarks.append("as its result had kept only its first ones and its best")
        self.remarks = [", ".join(remarks)]

    def check(self, evaluate: Callable[[Batch], object], vectorized: bool) -> None:
        """Refuse the values of another objective."""
        if self.batch is None:
            return
        books, probes = Books(self._settings.maximize, bool(self._settings.constraints)), Probes()
        books.add(self.batch, 0)
        probes.note(self.batch, books)
        kind, spent, detail = recheck(probes.pick(books), evaluate, vectorized, len(self.batch))
        if kind not in ("same", "noisy"):
            raise UsageError(
                f"warm_start may hold the values of another objective ({detail}); "
                "if they still hold, give same_objective=True (--same-objective)"
            )
        if spent:
            self.remarks.append(f"{spent} of them, outside the budget, checked that the objective agrees")

    def _judged(self, rows: Array, source: Source, kept: list[int]) -> Outcomes:
        """Recorded outputs serve another objective and other limits too."""
        settings, old = self._settings, source.outcomes[kept]
        constraints, goals, outputs = settings.constraints, settings.goals, outputs_in(old)
        table = old.details.get("objectives", old.values[:, None])
        if goals.names and outputs and not settings.has_residuals:
            lost = [math.nan] * len(goals.names)
            table = np.array(
                [lost if math.isnan(v) else goals.among(one) for one, v in zip(outputs, old.values, strict=True)]
            )
        if table.shape[1] != len(goals.maximize):
            raise UsageError(f"warm_start has {table.shape[1]} objectives, and this run has {len(goals.maximize)}")
        new = outcomes_of(table)
        new.details = details = {
            **new.details,
            **{n: old.details[n] for n in ("outputs", "residuals") if n in old.details},
        }
        if source.constraints is not None:
            stated = [source.constraints.get(at) for at in kept]
            measure(new, [_measured(constraints, row, one) for row, one in zip(rows, stated, strict=True)])
        elif source.had_constraints == bool(constraints) and _still_hold(constraints, rows, old):
            new.violations = old.violations
            new.details = details | {
                name: old.details[name] for name in {"inequalities", "equalities"} & {*old.details}
            }
        elif constraints:
            if "outputs" not in details and any(item.output for item in constraints.items):
                raise UsageError("warm_start has no named outputs to hold against the limits; give its values as dicts")
            measure(new, [measure_row(constraints, row, new, at) for at, row in enumerate(rows)])
        return new


def _has_its_own(checkpoint: Any) -> bool:
    with contextlib.closing(Reader(journal_path(checkpoint))) as reader:
        return bool(reader.facts) and reader.earlier() is not None


def _still_hold(constraints: Constraints, rows: Array, old: Outcomes) -> bool:
    """Constraint functions may be costly, so two points stand for all. What needs no call is always worked out."""
    if not constraints.has_functions:
        return not constraints
    usable = np.flatnonzero(np.isfinite(old.values))
    for at in np.unique(usable[[0, -1]]).tolist() if len(usable) else ():
        for name, now in zip(
            ("inequalities", "equalities"), measure_row(constraints, rows[at], old, at)[1:], strict=True
        ):
            then = old.details.get(name, np.empty((len(old), 0)))[at]
            if then.shape != now.shape or not np.allclose(then, now, 1e-9, 1e-12, equal_nan=True):
                return False
    return True


def _with_outputs(kept: list[int], source: Source, settings: Settings) -> list[int]:
    """Those that have all outputs which this run needs, or that failed."""
    names = [name for name in (*settings.goals.names, *(item.output for item in settings.constraints.items)) if name]
    outputs, values = outputs_in(source.outcomes), source.outcomes.values
    if not outputs or not names or source.constraints is not None:
        return kept
    seen = {name: 0 for one in outputs for name in one}
    for name in (name for name in names if name not in seen):
        raise UsageError(f"warm_start has no {name!r}: {unknown('output', name, seen)}")
    return [
        at
        for at in kept
        if math.isnan(values[at]) or all(not isinstance(outputs[at].get(name, ""), str) for name in names)
    ]


def _measured(constraints: Constraints, row: Array, stated: Array | None) -> tuple[float, Array, Array]:
    if stated is None:
        return math.inf, np.empty(0), np.empty(0)
    stated = stated.astype(float).ravel()
    return constraints.measure(row, given=stated) if constraints else (excess(stated, -math.inf, 0), stated, stated[:0])


def _read(given: Any, settings: Settings, checkpoint: Any) -> Source:
    if isinstance(given, Result):
        ledger = given._fullest()
        return _from_ledger(ledger, settings, is_partial=len(ledger) < given.nfev)
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        if checkpoint is not None and path.resolve() == Path(checkpoint).expanduser().resolve():
            raise UsageError(f"{path} cannot be both: a checkpoint resumes by itself, and a warm start needs a new one")
        with contextlib.closing(Reader(path)) as reader:
            if not reader.facts:
                raise UsageError(f"warm_start needs a journal, and there is none at {str(path)!r}")
            _check_count(reader.count())
            ledger = ledger_of(reader)
        ledger.legend = _with_options(ledger.legend, settings.space)
        return _from_ledger(ledger, settings)
    if hasattr(given, "columns"):
        given = _from_table(given, settings)
    if not isinstance(given, tuple | list) or len(given) not in (2, 3) or not isinstance(given[0], Iterable):
        raise UsageError(f"warm_start must be {_FORMS}, got {shorten(given)}")
    points, values, constraints = (*given, None)[:3]
    points = listed_points(points, settings.space.variables is not None)
    if named := settings.space.variables:  # rows stand for the variables in their order
        is_row = (isinstance(one, list | tuple) or np.ndim(one) == 1 for one in points)
        points = [
            dict(zip(named, one, strict=True)) if fits and len(one) == len(named) else one
            for one, fits in zip(points, is_row, strict=True)
        ]
    outcomes, _ = read_values(values, settings.goals, "warm_start", bare_too=True)
    if len(outcomes) != len(points):
        raise UsageError(f"warm_start needs a value for each of its {len(points)} points, got {len(outcomes)}")
    usable = np.flatnonzero(~np.isnan(outcomes.values)).tolist()
    told = (
        None
        if constraints is None
        else dict(zip(usable, read_inequalities(constraints, len(points), usable), strict=True))
    )
    return Source(points, outcomes, constraints=told)


def _from_table(table: Any, settings: Settings) -> Any:
    """The points and values of a table like `result.evaluations` or `result.front`, perhaps read back from CSV."""
    legend, names = Legend.of(settings.space, settings.goals), settings.goals.names
    if not {*legend.headings} <= {*table.columns}:
        return table
    outputs = table.drop(columns=legend.headings)
    if {"violation", "feasible", "error"} <= {*outputs.columns}:
        outputs = outputs.drop(columns=[name for name in RESERVED if name in outputs])
    outputs = outputs.rename(columns=lambda heading: re.sub(r"^output\[(.*)]$", r"\1", str(heading)))
    if names and {*names} <= {*outputs.columns}:
        values = outputs
    elif {*legend.value_headings} <= {*table.columns}:
        values = table[legend.value_headings].to_numpy()
    else:
        return table
    variables = table[legend.headings].copy()
    for number, _, _ in legend.blocks:
        variables[legend.headings[number]] = variables[legend.headings[number]].map(_order_in)
    if settings.space.variables:
        return variables.astype(object).to_numpy(), values
    return variables.iloc[:, 0].tolist() if legend.orders else variables, values


def _order_in(cell: Any) -> Any:
    try:
        return json.loads(cell) if isinstance(cell, str) else cell
    except (ValueError, RecursionError):
        raise UsageError(
            f"an order in warm_start must be a list, or JSON text as `metaopt show --csv` writes, got {shorten(cell)}"
        ) from None


def _from_ledger(ledger: Ledger, settings: Settings, is_partial: bool = False) -> Source:
    whole = Ledger(ledger.legend, ledger.limits, capped=False)
    whole.pages = list(ledger.pages)
    for batch in filter(None, (ledger.earlier, ledger.best if is_partial else None)):
        whole.add(batch, batch.points, batch)
    (_, rows, outcomes, _), legend = whole.joined(), ledger.legend
    names = legend.names or settings.space.variables  # an array stands for the variables in their order
    differs = len(legend.whole) != settings.space.dim and not (legend.names and settings.space.conditions)
    if differs and (legend.orders or settings.space.permutations):
        raise UsageError("warm_start must have the variables of this run, with as many items in each Permutation")
    if differs:
        raise UsageError(f"warm_start has {len(legend.whole)} variables, and this run has {settings.space.dim}")
    if legend.conditions is not None and not settings.space.variables:
        raise UsageError("warm_start has conditional variables, so this run needs variables with names too")
    if names and settings.space.variables:
        if len(names) != len(legend.headings):
            raise UsageError(f"warm_start has the variables {shorten(legend.headings)}, not {', '.join(names)}")
        points = [legend.point(row, list(names)) for row in rows]
    elif len(legend.headings) == len(legend.orders) == 1:
        points = [legend.values(row)[0] for row in rows]
    else:
        points = [legend.values(row) for row in rows]
    return Source(points, outcomes, ledger.limits not in ([], digest([])), is_partial=is_partial)


def _with_options(legend: Legend, space: Space) -> Legend:
    """A journal knows a choice by its label: here it becomes this run's option of that label, or else a number."""
    options = {}
    for name, labels in legend.options.items():
        variable = (space.variables or {}).get(name)
        known = {label_of(option): option for option in variable.options} if isinstance(variable, Choice) else {}
        options[name] = [known[label] if label in known else _number(label) for label in labels]
    orders = {}
    for name, labels in legend.orders.items():
        items = space.permutations[name].items if name in space.permutations else ()
        own = list(map(item_label, items))
        known = dict(zip(own, items, strict=True))
        # Items without a text of their own share a label, and go by their positions.
        orders[name] = items if own == labels else [known.get(label, label) for label in labels]
    return legend._replace(options=options, orders=orders)


def _number(label: str) -> Any:
    with contextlib.suppress(ValueError):
        return float(label)
    return label


def _check_count(count: int) -> None:
    if count > MAX_POINTS:
        raise UsageError(f"warm_start takes at most {MAX_POINTS:,} points, got {count:,}")


def _rows_within(points: list[Any], space: Space) -> dict[int, Array]:
    """By their positions. A point of another form is a mistake; one that is no longer allowed is left out."""
    rows, names = {}, space.variables
    for at, point in enumerate(points):
        if names is None and space.permutations:
            rows[at] = space.row(point, "each point of warm_start")
            continue
        fits = np.size(point) == space.dim if names is None else isinstance(point, Mapping) and {*point} == {*names}
        fits = fits or bool(names and space.conditions and isinstance(point, Mapping) and {*point} <= {*names})
        if not fits or (names is None and np.asarray(point).dtype.kind not in "fiub"):
            form = f"{space.dim} numbers" if names is None else f"the variables {', '.join(names)}"
            raise UsageError(f"each point of warm_start must have {form}, got {shorten(point)}")
        try:
            rows[at] = space.row_within(point, "a point of warm_start")
        except IncompleteError:
            raise
        except UsageError:
            continue
    return rows
