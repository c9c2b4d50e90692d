"""A journal's content for people: the state of its run, and its evaluations as a table."""

import contextlib
import csv
import json
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from metaopt.engine.bookkeeper import open_books
from metaopt.engine.summary import balanced_point
from metaopt.journal.store import Reader
from metaopt.problem.conditions import Conditions
from metaopt.problem.goals import Goals
from metaopt.table import Ledger, Legend, outputs_at, outputs_in
from metaopt.toolkit import replacing, spreadsheet_cell


def legend_of(facts: Mapping[str, Any]) -> Legend:
    bounds, goals = facts["bounds"], Goals.of_fact(facts.get("objectives"))
    conditions = Conditions.from_facts(facts.get("conditions"))
    whole, log = np.array(bounds["integer"]), np.array(bounds["log"])
    return Legend(bounds["names"], whole, log, facts["options"], facts.get("orders", {}), goals, conditions)


def ledger_of(reader: Reader) -> Ledger:
    """All of a journal's evaluations."""
    ledger = Ledger(legend_of(reader.facts), reader.facts.get("limits"), capped=False)
    ledger.earlier = reader.earlier()
    for batch, _, _ in reader.entries():
        if batch.told.any():
            ledger.add(batch, batch.points[batch.told], batch[batch.told])
    return ledger


def ledger_at(path: Path, legend: Legend) -> Ledger | None:
    """The same for a result, if its journal is still there."""
    with contextlib.closing(Reader(path)) as reader:
        if not reader.facts:
            return None
        ledger = ledger_of(reader)
    ledger.legend = legend
    return ledger


def state(reader: Reader) -> tuple[dict[str, Any], Ledger]:
    """The run's figures, and a ledger that holds only its front, if it has one."""
    facts, ledger = reader.facts, Ledger(legend := legend_of(reader.facts), None)
    books, ledger.room = open_books(legend.goals, facts["maximize"], bool(facts["constraints"]), ledger), 0
    if (earlier := reader.earlier()) is not None:
        books.add_earlier(earlier)
    pending, seconds, budget = 0, facts.get("seconds", 0.0), {}
    for batch, conditions, finished in reader.entries():
        if batch.told.any():
            books.add(batch, conditions.iteration)
        pending += batch.waiting
        seconds, budget = max(seconds, float(finished.max())), conditions.budget._asdict()
    best, fun = balanced_point(books) if legend.goals.several else (books.best, books.fun)
    x = None if best is None else legend.point(best.x)
    return {
        "problem": facts["problem"],
        "strategy": facts["resolved"],
        "seed": facts["seed"],
        "maximize": facts["maximize"],
        "x": x,
        "fun": fun,
        "fun_stderr": None,
        "outputs": outputs_at(best),
        "x_stderr": None,
        "feasible": books.feasible,
        "violation": books.ranking.score(best).violation,
        "nfev": books.nfev,
        "njev": books.njev,
        "nfailed": books.nfailed,
        "first_error": books.first_error,
        "pending": pending,
        "history": books.answer.history,
        "seconds": seconds,
        "budget": budget,
        "ending": facts.get("ending"),
    } | (facts.get("answer") or {}), cast(Ledger, books.including(()).ledger)


def write_csv(reader: Reader, file: IO[str]) -> None:
    """A row for each evaluation, in the order in which the points were proposed."""
    legend, table = legend_of(reader.facts), csv.writer(file)
    batches = (entry.batch for entry in reader.entries()) if reader.facts.get("objectives") else ()
    named = legend.output_headings(list({name: 0 for batch in batches for one in outputs_in(batch) for name in one}))
    named = {name: heading for name, heading in named.items() if heading not in legend.value_headings}
    headings = (
        "evaluation",
        *legend.headings,
        *legend.value_headings,
        "violation",
        "error",
        "seconds",
        *named.values(),
    )
    table.writerow(map(spreadsheet_cell, headings))
    for batch, _, finished in reader.entries():
        outputs = outputs_in(batch) or [{}] * len(batch)
        active = legend.active(batch.points)
        for row in batch.told.nonzero()[0].tolist():
            violation = 0.0 if batch.violations is None else batch.violations.item(row)
            values = batch.details.get("objectives", batch.values[:, None])[row].tolist()
            blanks = [""] * (len(legend.value_headings) + 1)
            outcome = (*blanks, batch.errors[row]) if row in batch.errors else (*values, violation, "")
            point = [one if on else "" for one, on in zip(legend.values(batch.points[row]), active[row], strict=True)]
            cells = [batch.first + row + 1, *point, *outcome, f"{finished[row]:.3f}"]
            cells = [json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else cell for cell in cells]
            for value in (outputs[row].get(name, "") for name in named):
                cells.append(json.dumps(value.tolist()) if isinstance(value, np.ndarray) else value)
            table.writerow(map(spreadsheet_cell, cells))


def write_front(front: Any, path: Path) -> None:
    with replacing(path) as scratch:
        front.map(spreadsheet_cell).rename(columns=spreadsheet_cell).to_csv(scratch, index=False)
