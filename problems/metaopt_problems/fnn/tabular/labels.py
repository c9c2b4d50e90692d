"""The label column: which task it sets, and its values."""

from typing import NamedTuple

import numpy as np

from metaopt import Array, UsageError
from metaopt_problems.fnn.tabular.cells import Columns
from metaopt_problems.fnn.tabular.doubts import twins
from metaopt_problems.fnn.tabular.table import FIGURE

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
    where = f"{columns.table.source}: column {columns.table.names[column]!r}"
    if not as_text and (unit := columns.unit(column)) is not None:
        values = columns.numbers(column, unit, may_be_text=task != "regression")
        distinct, first = np.unique(values[~np.isnan(values)], return_index=True)
        whole = bool((distinct == distinct.round()).all())
        few = len(distinct) <= min(_MAX_WHOLE_CLASSES, np.isfinite(values).sum() / 3)
        reason = f"the label has {len(distinct):,} distinct {'whole ' * whole}numbers"
        suggested = "classification" if len(distinct) == 2 or (whole and few) else "regression"
        # A class is written as it first was in the file.
        classes = list(columns.table.cells[~np.isnan(values), column][first])
        labels = Labels(np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values)), classes, reason)
        if (task or suggested) == "regression":
            labels = Labels(values, None, reason)
    else:
        cells = columns.texts(column, as_text)
        classes = sorted(set(cells) - {""}, key=lambda text: (text.casefold(), text))
        if task == "regression" and classes:
            raise UsageError(f"{where} holds text such as {classes[0][:60]!r}, and regression needs numbers")
        if not as_text and (pair := twins(classes)):
            raise UsageError(f"{where} has both {pair}; spell them alike, or pass --text if they are two classes")
        if cells[0] and cells[0] not in cells[1:] and not any(map(FIGURE.fullmatch, columns.table.cells[0])):
            raise columns.table.error(0, column, "looks like a second header; remove that row, or move it down if data")
        codes = {name: code for code, name in enumerate(classes)}
        labels = Labels(np.array([codes.get(cell, np.nan) for cell in cells], float), classes, "the label is text")
    if len(classes) < 2:
        found = f"only {classes[0][:60]!r}" if classes else "none"
        raise UsageError(f"{where} needs at least two different values to learn, and has {found}")
    known = int(np.isfinite(labels.values).sum())
    if labels.classes is not None and len(classes) > min(MAX_CLASSES, max(2, known / 2)):
        raise UsageError(
            f"{where} has {len(classes):,} different values, such as {classes[0][:60]!r}, in {known:,} rows; "
            f"classification takes at most {MAX_CLASSES:,} classes, with two rows a class on average"
        )
    return labels if task is None else labels._replace(reason="as asked")
