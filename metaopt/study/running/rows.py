"""Runs as rows of plain data, and rows as a CSV file that a spreadsheet may open."""

import csv
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from metaopt.study.running.plan import Key, Plan
from metaopt.study.running.problems import instance_of
from metaopt.study.running.record import RunRecord
from metaopt.toolkit import replacing, spreadsheet_cell

Row = dict[str, Any]

RUN_COLUMNS = (
    "strategy",
    "problem",
    "dim",
    "seed",
    "instance",
    "nfev",
    "njev",
    "nit",
    "fun",
    "error",
    "seconds",
    "status",
    "violation",
    "message",
    "spec",
    "x",
)


def run_rows(plan: Plan, records: Mapping[Key, RunRecord]) -> list[Row]:
    """Return the runs that are done, in the plan's order: the one source of `Study.runs` and `runs.csv`.

    Runs with several objectives must have their hypervolumes.
    """
    return [_run_row(plan, key, records[key]) for key in plan.runs() if key in records]


def _run_row(plan: Plan, key: Key, record: RunRecord) -> Row:
    """Return a run's columns: those that follow from the plan, and the rest from its record."""
    info = plan.info[key.problem]
    error = math.nan
    if record.status == "ok" and record.optimum is not None:
        error = record.optimum - record.fun if info.maximize else record.fun - record.optimum
    derived = key._asdict() | {
        "dim": info.dim,
        "instance": instance_of(key.seed) if info.moves else None,
        "error": error,
        "spec": plan.entry(key).spec,
    }
    row = {name: derived[name] if name in derived else getattr(record, name) for name in RUN_COLUMNS}
    return with_metrics(row, record.metrics)


def with_metrics(row: Row, metrics: dict[str, float]) -> Row:
    """Return the row with a column for each metric. One whose name is taken gets the prefix `metric_`."""
    extended = dict(row)
    for name, value in metrics.items():
        column = f"metric_{name}" if name in row else name
        extended[column] = value
    return extended


def write_csv(path: Path, columns: Iterable[str], rows: Iterable[Row]) -> None:
    """Replace a CSV file in one step. A column that is named twice counts once."""
    names = list(dict.fromkeys(columns))
    with replacing(path) as scratch, open(scratch, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, names))
        writer.writerows([_cell(row.get(name)) for name in names] for row in rows)


def _cell(value: object) -> object:
    """Return a value as a CSV file holds it: a list or a dict as JSON, and NaN as an empty cell."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and math.isnan(value):
        return None
    return spreadsheet_cell(value)
