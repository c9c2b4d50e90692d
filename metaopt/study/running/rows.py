"""Runs as rows of plain data, and rows as a CSV file that a spreadsheet may open."""

import csv
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from metaopt.study.running.plan import Plan, RunKey
from metaopt.study.running.problems import instance_of
from metaopt.study.running.record import RunRecord
from metaopt.toolkit import replacing, spreadsheet_cell

Row = dict[str, Any]

RUN_COLUMNS = (
    *("strategy", "problem", "dim", "seed", "instance", "nfev", "njev", "nit", "fun", "error", "seconds"),
    *("status", "violation", "message", "spec", "x"),
)


def run_rows(plan: Plan, records: Mapping[RunKey, RunRecord]) -> list[Row]:
    """The runs that are done, in the plan's order: the one source of `Study.runs` and `runs.csv`.

    Runs with several objectives must have their hypervolumes.
    """
    return [_run_row(plan, key, records[key]) for key in plan.runs() if key in records]


def _run_row(plan: Plan, key: RunKey, record: RunRecord) -> Row:
    terms = plan.info[key.problem]
    error = math.nan
    if record.status == "ok" and record.optimum is not None:
        error = record.optimum - record.fun if terms.maximize else record.fun - record.optimum
    derived = key._asdict() | {
        "dim": terms.dim,
        "instance": instance_of(key.seed) if terms.moves else None,
        "error": error,
        "spec": plan.entry(key).spec,
    }
    row = {name: derived[name] if name in derived else getattr(record, name) for name in RUN_COLUMNS}
    return with_metrics(row, record.metrics)


def with_metrics(row: Row, metrics: dict[str, float]) -> Row:
    return row | {f"metric_{name}" if name in row else name: value for name, value in metrics.items()}


def write_csv(path: Path, columns: Iterable[str], rows: Iterable[Row]) -> None:
    names = list(dict.fromkeys(columns))
    with replacing(path) as scratch, open(scratch, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, names))
        writer.writerows([_cell(row.get(name)) for name in names] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return None if isinstance(value, float) and math.isnan(value) else spreadsheet_cell(value)
