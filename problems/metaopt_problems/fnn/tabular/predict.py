"""The work of `metaopt predict`: a table in, and a CSV row out for each of its rows."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from metaopt import UsageError
from metaopt.toolkit import spreadsheet_cell
from metaopt.toolkit.cells import Columns
from metaopt.toolkit.tables import key
from metaopt_problems.fnn.tabular.features import NumberFeature, encode
from metaopt_problems.fnn.tabular.model_file import TableModel


def predict_table(trained: TableModel, columns: Columns, keep: Sequence[str], proba: bool) -> list[Sequence[str]]:
    """The output's rows, header first: the columns to `keep`, the prediction, and on request the probabilities."""
    table, classes, head = columns.table, trained.classes, trained.model.head
    if proba and classes is None:
        raise UsageError(f"--proba goes with classification, and this model predicts the number {trained.label!r}")
    width, places = len(table.names), trained.places
    if places and width != places and not (width == places - 1 and trained.label == str(places)):
        raise UsageError(
            f"{table.path} has {width} columns, and the training file had {places} without a header; "
            "keep each in its place, and leave the label's empty unless it is the last"
        )
    present = set(map(key, table.names))
    lacking = [feature.name for feature in trained.features if key(feature.name) not in present]
    if lacking:
        raise UsageError(
            f"{table.path} lacks columns that the model needs: {', '.join(map(repr, lacking))}; "
            f"it has {', '.join(map(repr, table.names))}"
        )
    kept = list(map(table.find, keep))
    output = [[table.names[column], *table.cells[column]] for column in kept]
    is_taken = key(trained.label) in [key(table.names[column]) for column in kept]
    sums = trained.model.sums(encode(trained.features, columns))
    values: Any = head.decode(sums)[:, 0]
    if trained.log_scale is not None:
        values = trained.log_scale.amounts(values)
    predicted = [repr(value) if classes is None else classes[value] for value in values.tolist()]
    output.append([f"predicted {trained.label}" if is_taken else trained.label, *predicted])
    if proba and classes:
        for name, chances in zip(classes, head.estimates(sums).T, strict=True):
            output.append([f"p({name})", *(f"{chance:.6g}" for chance in chances)])
    header, *rows = zip(*output, strict=True)
    # An empty row gets an empty row, or all below it would stand beside the wrong input.
    by_row = dict.fromkeys(table.empty_rows, ("",) * len(header)) | dict(zip(table.cells.index, rows, strict=True))
    return [header, *(by_row[row] for row in sorted(by_row))]


def unfamiliar(trained: TableModel, columns: Columns) -> Iterable[str]:
    """A note for each column that is empty, or has values that training did not prepare the model for."""
    for feature in trained.features:
        column, values = columns.table.find(feature.name), feature.values(columns)
        if isinstance(feature, NumberFeature):
            empty, odd = bool(np.isnan(values).all()), feature.far_outside(values)
            kind = f"far outside the {feature.low:g} to {feature.high:g} that training saw"
            yield from _doubtful_percentages(feature, columns)
        else:
            empty, odd = not columns.texts(column, feature.literal).any(), np.isnan(values)
            kind = "that was rare or absent in training"
        cells = columns.table.cells[column].to_numpy()[odd]
        if empty and len(values):
            yield f"column {feature.name!r} is empty in every row, so the predictions do without it"
        elif len(cells):
            yield (
                f"column {feature.name!r} has a value {kind}, "
                f"such as {cells[0][:60]!r}, in {len(cells):,} of {len(values):,} rows"
            )


def _doubtful_percentages(feature: NumberFeature, columns: Columns) -> Iterable[str]:
    """A note on percentages where training mostly saw numbers above 1, and the model file does not say in what form."""
    percentages, _ = columns.by_percent_sign(columns.table.find(feature.name))
    if feature.percent is None and abs(feature.fill) > 1 and len(percentages):
        yield (
            f"column {feature.name!r} has percentages, and 5% is read as 0.05; training saw numbers "
            f"around {feature.fill:g}, so remove the % if they had none"
        )


def as_csv(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_cell, row) for row in rows)
    return text.getvalue()
