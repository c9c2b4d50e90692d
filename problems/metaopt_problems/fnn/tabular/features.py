"""The preprocessing: how each column becomes inputs of the network. It learns from training rows alone."""

import itertools
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from attrs.validators import deep_iterable, ge, instance_of, le, optional

from metaopt import Array, Indices, Mask, UsageError
from metaopt.toolkit.cells import FEW, MAX_NUMBER, Columns
from metaopt.toolkit.tables import key

MAX_CATEGORIES = 100  # of one column; rarer ones share the code of all zeros
_MIN_CODES = 5  # fewer may be slips in a column of numbers
_ID = re.compile(r".*[a-z]I[Dd]|(?i:(.*[ _.-])?(id|n[or]\.?)|.*#|index|row.?(names|number)?|unnamed: 0)")
_CODE = re.compile(r"[A-Za-z].*[0-9]")
_DATED = re.compile(r"\d{4}|\d[-/. ]\w+[-/. ]\d\d|\d-?[A-Z][a-z]{2}|[a-z]{2}-\d")
_DATE_FORMS = ("mixed", "%b-%y", "%d%b%y")
_DATES = "it holds dates, which new rows would not share"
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
    # Whether training saw percentages. None in a model file that does not say.
    percent: bool | None = attrs.field(default=None, validator=optional(instance_of(bool)))

    @property
    def width(self) -> int:
        return 1 + self.flagged

    def values(self, columns: Columns) -> Array:
        column = columns.table.find(self.name)
        values = columns.numbers(column, self.unit)
        is_plain_as_before = not self.percent and columns.is_plain(column)
        if self.percent is not None and not is_plain_as_before and not self._are_shares(values):
            percentages, others = columns.by_percent_sign(column)
            if self.percent:
                columns.table.refuse(others, "has no %, and the model was trained on percentages; write it with %")
            else:
                advice = "write it without %, on the scale of the training file"
                columns.table.refuse(percentages, f"has a %, and the model was trained on plain numbers; {advice}")
        return values

    def far_outside(self, values: Array) -> Mask:
        """Which values lie beyond the training range by its own width, or are ten times too small."""
        low, high = self.low, self.high
        return (values < 2 * low - high) | (values > 2 * high - low) | ((values > 0) & (values < low / 10))

    def _are_shares(self, values: Array) -> bool:
        """Whether these values and those of training are like shares of a whole, so that 5% and 0.05 mean the same."""
        sizes = np.abs(np.append(values, [self.low, self.high]))
        return not (sizes > 1).any() and not self.far_outside(values).any()

    def encode(self, columns: Columns) -> Array:
        values = self.values(columns)
        return np.column_stack([np.nan_to_num(values, nan=self.fill), np.isnan(values)][: self.width])


@attrs.frozen
class TextFeature:
    """An input for each category, "" being that of missing cells. Any other text sets none of them."""

    name: str = attrs.field(validator=instance_of(str))
    categories: list[str] = attrs.field(validator=deep_iterable(instance_of(str), instance_of(list)))
    literal: bool = attrs.field(validator=instance_of(bool))  # cells such as NA are categories

    @property
    def width(self) -> int:
        return len(self.categories)

    def values(self, columns: Columns) -> Array:
        """Each cell's category, or NaN. Letter case counts only where it tells two categories apart."""
        exact = {category: code for code, category in enumerate(self.categories)}
        spellings = Counter(map(str.casefold, exact))
        folded = {text.casefold(): code for text, code in exact.items() if spellings[text.casefold()] == 1}
        cells = columns.texts(columns.table.find(self.name), self.literal)
        return np.array([exact.get(cell, folded.get(cell.casefold(), np.nan)) for cell in cells], float)

    def encode(self, columns: Columns) -> Any:
        return self.values(columns)[:, None] == np.arange(self.width)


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
        if isinstance(learnt, str):
            left_out[names[column] or f"column {column + 1}"] = learnt
        else:
            features.append(learnt)
    if not features:
        reasons = "".join(f"; {name}: {reason}" for name, reason in left_out.items())
        raise UsageError(f"{columns.table.path} has no column to learn from beside the label{reasons}")
    return features, left_out


def _learn(columns: Columns, column: int, train: Indices, as_text: bool) -> Feature | str:
    """A column's feature, or the reason why it has none."""
    name, unit = columns.table.names[column], None if as_text else columns.unit(column)
    is_plain = not as_text and columns.is_plain(column)
    counts = Counter([] if is_plain else columns.texts(column, as_text)[train])
    if unit is not None:
        codes = list(filter(_CODE.match, counts)) if not unit else []
        if len(codes) >= max(_MIN_CODES, len(counts) / 10):
            return f"it holds codes, such as {codes[0][:60]!r}"
        values = columns.numbers(column, unit)[train]
        present = values[~np.isnan(values)]
        if len(np.unique(values)) < 2:
            return "it never varies"
        if 19e6 < present.min() < 21e6 and _are_dates(f"{day:.15g}" for day in present):
            return _DATES
        if not (present % 1).any() and _is_id(name, len(np.unique(present)), len(present), np.ptp(present)):
            return "it numbers the rows"
        percentages = [] if is_plain else columns.by_percent_sign(column)[0]
        return NumberFeature(
            name,
            fill=np.median(present),
            flagged=len(present) < len(values),
            unit=unit,
            low=present.min(),
            high=present.max(),
            percent=len(percentages) > 0,
        )
    if len(counts) < 2:
        return "it never varies"
    if not as_text and _are_dates(counts):
        return _DATES
    if 2 * list(counts.values()).count(1) > len(train) - counts[""]:
        return f"its text differs in most rows, such as {next(filter(None, counts))[:60]!r}"
    return TextFeature(name, [text for text, count in counts.most_common(MAX_CATEGORIES) if count > 1], as_text)


def _is_id(name: str, distinct: int, rows: int, reach: float) -> bool:
    """Of whole numbers. Their values alone would not tell an id from a year, nor a name alone `userid` from `humid`."""
    if _ID.fullmatch(name):
        return distinct > 0.75 * rows or (distinct > FEW and key(name).endswith("id"))
    return key(name).endswith(("id", "number")) and distinct > 0.75 * rows and reach < 1.5 * rows


def _are_dates(cells: Iterable[str]) -> bool:
    """Whether pandas reads most as dates. Left to itself, it would also take May or 10-19."""
    sample = list(itertools.islice(filter(None, cells), 50))
    dated = list(filter(_DATED.search, sample))
    with warnings.catch_warnings(action="ignore"):
        read = [pd.to_datetime(dated, format=form, errors="coerce", utc=True) for form in _DATE_FORMS]
        with_year = [f"{cell}-2000" for cell in dated]  # Python 3.15 reads no day without a year
        read.append(pd.to_datetime(with_year, format="%d-%b-%Y", errors="coerce", utc=True))
        return any(dates.notna().sum() > 0.75 * len(sample) for dates in read)
