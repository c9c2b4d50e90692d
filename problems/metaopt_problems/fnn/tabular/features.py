"""The preprocessing: how each column becomes inputs of the network. It learns from training rows alone."""

import re
import warnings
from collections import Counter
from collections.abc import Collection
from typing import Any

import attrs
import numpy as np
import pandas as pd
from attrs.validators import deep_iterable, ge, instance_of, le

from metaopt import Array, Indices, UsageError
from metaopt_problems.fnn.tabular.cells import FEW, MAX_NUMBER, Columns
from metaopt_problems.fnn.tabular.table import key

MAX_CATEGORIES = 100  # of one column; rarer ones share the code of all zeros
_MIN_CODES = 5  # fewer may be slips in a column of numbers
_ID = re.compile(r".*[a-z]I[Dd]|(?i:(.*[ _.-])?id)")
_ROW_NUMBER = re.compile(r"index|row(names|number)?|n[or]\.?|#|unnamed:0")
_CODE = re.compile(r"(?!USD|EUR|GBP|CHF|JPY)[A-Za-z].*[0-9]")
_DATED = r"(19|20)\d{6}$|(?!-?\d*\.?\d*(e.*)?$).*(\d{4}|\d[-/. ]\w+[-/. ]\d\d)"
_NUMBER: Any = [instance_of(float), ge(-MAX_NUMBER), le(MAX_NUMBER)]


@attrs.frozen
class NumberFeature:
    """A number, with `fill` for a missing one. If `flagged`, a second input tells that it was missing."""

    name: str = attrs.field(validator=instance_of(str))
    fill: float = attrs.field(validator=_NUMBER)
    flagged: bool = attrs.field(validator=instance_of(bool))
    unit: str = attrs.field(default="", validator=instance_of(str))
    low: float = attrs.field(default=-MAX_NUMBER, validator=_NUMBER)  # the range that training saw
    high: float = attrs.field(default=MAX_NUMBER, validator=_NUMBER)

    @property
    def width(self) -> int:
        return 1 + self.flagged

    def values(self, columns: Columns) -> pd.Series:
        return columns.numbers(columns.table.find(self.name), self.unit)

    def encode(self, columns: Columns) -> Array:
        values = self.values(columns)
        return np.column_stack([values.fillna(self.fill), values.isna()][: self.width])


@attrs.frozen
class TextFeature:
    """An input for each category, "" being that of missing cells. Any other text sets none of them."""

    name: str = attrs.field(validator=instance_of(str))
    categories: list[str] = attrs.field(validator=deep_iterable(instance_of(str), instance_of(list)))
    literal: bool = attrs.field(validator=instance_of(bool))  # cells such as NA are categories

    @property
    def width(self) -> int:
        return len(self.categories)

    def values(self, columns: Columns) -> pd.Series:
        """Each cell's category, or NaN. Letter case counts only where it tells two categories apart."""
        exact = {category: code for code, category in enumerate(self.categories)}
        spellings = Counter(map(str.casefold, exact))
        folded = {text.casefold(): code for text, code in exact.items() if spellings[text.casefold()] == 1}
        cells = columns.texts(columns.table.find(self.name), self.literal)
        return cells.map(exact).fillna(cells.str.casefold().map(folded))

    def encode(self, columns: Columns) -> Any:
        return self.values(columns).to_numpy()[:, None] == np.arange(self.width)


Feature = NumberFeature | TextFeature


def encode(features: list[Feature], columns: Columns) -> Array:
    """The network's inputs, a row for each of the table's."""
    return np.hstack([feature.encode(columns) for feature in features], dtype=np.float64)


def learn_features(
    columns: Columns, train: Indices, skip: Collection[int], as_text: Collection[int]
) -> tuple[list[Feature], dict[str, str]]:
    """The features of all columns but `skip`, and the reason for each column that was left out."""
    features, left_out, names = [], {}, columns.table.names
    # In the order of their names, so that the order in the file does not change the model.
    for column in sorted(set(range(len(names))).difference(skip), key=lambda at: (key(names[at]), names[at])):
        learnt = _learn(columns, column, train, column in as_text) if names[column] else "it has no name"
        if not isinstance(learnt, str):
            features.append(learnt)
        elif names[column] or columns.table.cells[column].any():
            left_out[names[column] or f"column {column + 1}"] = learnt
    if not features:
        reasons = "".join(f"; {name}: {reason}" for name, reason in left_out.items())
        raise UsageError(f"{columns.table.source} has no column to learn from beside the label{reasons}")
    return features, left_out


def _learn(columns: Columns, column: int, train: Indices, as_text: bool) -> Feature | str:
    """A column's feature, or the reason why it has none."""
    name, unit = columns.table.names[column], None if as_text else columns.unit(column)
    cells = columns.texts(column, as_text).iloc[train]
    counts = Counter(cells)
    if unit is not None:
        codes = list(filter(_CODE.match, counts))
        if len(codes) >= max(_MIN_CODES, len(counts) / 10):
            return f"it holds codes, such as {codes[0][:60]!r}"
        cells = columns.numbers(column, unit, may_be_text=True).iloc[train]
    if cells.nunique(dropna=False) < 2:
        return "it never varies"
    if not as_text and _are_dates(cells):
        return "it holds dates, which new rows would not share"
    if unit is not None:
        if _are_ids(name, cells.dropna()):
            return "it numbers the rows"
        return NumberFeature(name, cells.median(), cells.hasnans, unit, cells.min(), cells.max())
    if 2 * list(counts.values()).count(1) > len(train) - counts[""]:
        return "its text differs in most rows"
    return TextFeature(name, [text for text, count in counts.most_common(MAX_CATEGORIES) if count > 1], as_text)


def _are_ids(name: str, values: pd.Series) -> bool:
    distinct = values.nunique()
    # A name such as paid may be a word, so there the numbers must run on with few gaps.
    named = _ROW_NUMBER.fullmatch(key(name)) or (key(name).endswith("id") and np.ptp(values) < 2 * distinct)
    least = min(FEW, 0.75 * len(values)) if _ID.fullmatch(name) else 0.75 * len(values) if named else np.inf
    return bool(distinct > least and (values % 1 == 0).all())


def _are_dates(cells: pd.Series) -> bool:
    """Whether pandas reads most as dates. It would also take 1999, May or 10-19."""
    sample = cells[cells != ""].dropna().head(50).astype(str).str.removesuffix(".0")
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(sample.where(sample.str.match(_DATED)), format="mixed", errors="coerce", utc=True)
    return bool(dates.notna().mean() > 0.75)
