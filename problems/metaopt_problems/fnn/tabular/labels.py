"""The label column: which task it sets, and its values."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from metaopt import Array, UsageError
from metaopt.toolkit.cells import Columns
from metaopt.toolkit.tables import has_figures
from metaopt_problems.fnn.tabular.doubts import twins

MAX_CLASSES = 1000
_MAX_WHOLE_CLASSES = 20  # more distinct whole numbers than this are taken as amounts


class Labels(NamedTuple):
    values: Array  # amounts, or places in `classes`; NaN where the label is missing
    classes: list[str] | None  # None for regression
    reason: str  # why the task is this one

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"


def read_labels(columns: Columns, column: int, task: str | None, as_text: bool) -> Labels:
    """Read the label for `task`, or for the task that its values suggest."""
    where = f"{columns.table.path}: column {columns.table.names[column]!r}"
    unit = None if as_text else columns.unit(column)
    if unit is None:
        values = columns.texts(column, as_text)
        values[values == ""] = None
    else:
        values = columns.numbers(column, unit)
    codes, distinct = pd.factorize(values, sort=True)
    cells, known = columns.table.cells[column], codes[codes >= 0]
    classes = list(cells[codes >= 0].groupby(known).first())  # each as it is first written
    labels = Labels(np.where(codes < 0, np.nan, codes), classes, "the label is text")
    if unit is not None:
        whole = not (distinct % 1).any()
        few = len(distinct) == 2 or (whole and len(distinct) <= min(_MAX_WHOLE_CLASSES, len(known) / 3))
        reason = f"the label has {len(distinct):,} distinct {'whole ' * whole}numbers"
        as_classes = task == "classification" if task else few
        labels = labels._replace(reason=reason) if as_classes else Labels(values, None, reason)
    elif task == "regression" and classes:
        raise UsageError(f"{where} holds text such as {classes[0][:60]!r}, and regression needs numbers")
    elif not as_text and (pair := twins(classes)):
        raise UsageError(f"{where} has both {pair}; spell them alike, or pass --text if they are two classes")
    elif (
        list(known).count(codes[0]) == 1
        and len(classes) <= len(known) / 2 + 1
        and not has_figures(columns.table.cells.iloc[0])
    ):
        columns.table.refuse(cells, "looks like a second header; remove that row, or move it down if it is data")
    if len(classes) < 2:
        found = f"only {classes[0][:60]!r}" if classes else "none"
        raise UsageError(f"{where} needs at least two different values to learn, and has {found}")
    if labels.classes is not None and len(classes) > min(MAX_CLASSES, max(2, len(known) / 2)):
        raise UsageError(
            f"{where} has {len(classes):,} different values, such as {classes[0][:60]!r}, in {len(known):,} rows; "
            f"classification takes at most {MAX_CLASSES:,} classes, with two rows a class on average"
        )
    return labels if task is None else labels._replace(reason="as asked")
