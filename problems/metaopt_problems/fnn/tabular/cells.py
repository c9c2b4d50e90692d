"""Reading a table's cells as numbers or as text."""

import functools
import math
import re
from typing import Any

import attrs
import numpy as np
import pandas as pd

from metaopt import Array
from metaopt_problems.fnn.tabular.table import DataFile

MAX_NUMBER = 1e100
# In a column of text, "None" and "-" are more often values than gaps.
MISSING_TEXT = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
MISSING_NUMBERS = MISSING_TEXT | {"none", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "."}
FEW = 20  # distinct cells, which may be categories although they look like numbers

_NUMBER = r"""(?P<bracket>\()? (?P<sign>[+-]?) (?:(?P<money>[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|JPY|CAD|AUD)\ ?)?
    (?P<digits>[+-]? (?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[GROUP '\u2019][0-9]{3})+) (?:[MARK][0-9]*)? | [MARK][0-9]+)
        (?:[eE][+-]?[0-9]+)?)
    (?P<scale>\ ?% | (?:(?(money)\ ?(?i:[kmb])|[kKMB]) | T | \ ?(?i:[mb]n|[mb]illion))\b)?
    \ ?(?P<unit>(?:[$€£¥₹°"/]|[^\W\d_]) [^\d()-]{0,15}[23]?)? (?(bracket)\)|(?P<minus>-)?)"""
_FORMS = {mark: re.compile(_NUMBER.replace("MARK", mark).replace("GROUP", group), re.X) for mark, group in (".,", ",.")}
_BARE = {mark: str.maketrans(mark, ".", f"{group} '\u2019") for mark, group in (".,", ",.")}
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_LABEL = r"[0-9]+ ?([A-Z]|st|nd|rd|th|[ap]m|[AP]M|[A-Z]\w+ .+)"  # a seat, a place, an hour or an address


def _number(cell: str, likely: str) -> tuple[float, str | None]:
    """The value of `cell` and its unit, or NaN and None. The `likely` decimal mark is tried first."""
    for decimal in (likely, *".,"):
        if parts := _FORMS[decimal].fullmatch(cell.replace("\N{MINUS SIGN}", "-")):
            bracket, sign, money, digits, scale, unit, minus = parts.groups("")
            value = float(digits.translate(_BARE[decimal])) * _SCALES.get(scale.strip()[:1].lower(), 1)
            # Neither a plural nor letter case makes another unit, except between mW and MW.
            unit = money.lower() + (
                unit and re.sub("(?<=[a-z]{2})s$|(?<=ch)es$", "", unit if "W" in unit else unit.lower())
            )
            return value * (-1 if bracket or minus or sign == "-" else 1) / (100 if "%" in scale else 1), unit
    return math.nan, None


@attrs.frozen(eq=False, slots=False)
class Columns:
    """A table's columns as values."""

    table: DataFile
    decimal: str | None = None  # None leaves it to the cells
    missing: tuple[str, ...] = ()  # more spellings of a missing cell
    _readings: dict[int, Any] = attrs.field(factory=dict, init=False)

    def texts(self, column: int, literal: bool = False, gaps: frozenset[str] = MISSING_TEXT) -> Any:
        """The cells, with "" for a missing one. `literal` keeps such cells as NA."""
        missing = {text.strip().casefold() for text in self.missing}.union(() if literal else gaps)
        return np.array(["" if cell.casefold() in missing else cell for cell in self.table.cells[column]], object)

    def unit(self, column: int) -> str | None:
        """The unit of a column of numbers, which may be ""; None for one of text."""
        cells, read = self._read(column)
        distinct = read.unit[~cells.duplicated()]
        units = distinct.value_counts()
        if len(units) > 1 and cells.drop_duplicates().str.fullmatch(_LABEL).mean() > 0.5:
            return None
        if max(distinct.eq("").mean(), read.unit.eq("").mean()) >= 0.5:
            return ""
        # A few cells such as 64 GB and 1 TB are categories. Many are measurements, whose units must agree.
        least = len(distinct) / (3 if len(distinct) > min(FEW, len(cells) / 2) else 1)
        return next((unit for unit, count in units.items() if unit and count >= least), None)

    def numbers(self, column: int, unit: str = "") -> Array:
        """The values, with NaN for a missing one. A cell may leave out the `unit`. Plain numbers may be money."""
        table, (cells, read) = self.table, self._read(column)
        remedy = "mend it, or pass --missing with it if it marks a gap, or --text if the column holds categories"
        strays = ~read.unit.isin(["", *([unit] if unit else "$€£¥₹")])
        table.refuse(cells[strays], f"is not a number{unit and ' in '}{unit} as the others are; {remedy}")
        if not self._mark:
            marks = "," if table.separator in ", " or len(table.names) == 1 else ".,"  # else 1.234 is plain
            unclear = cells.str.match(rf"[^\d.,]*[1-9]\d?\d?[{marks}]\d{{3}}(?![\d.,])")
            table.refuse(cells[unclear], "may have decimals or thousands; pass --decimal . or --decimal ,")
        table.refuse(cells[read.value.abs() > MAX_NUMBER], f"is too large; numbers must be within {MAX_NUMBER:g} of 0")
        return np.array(read.value.reindex(table.cells.index), float)

    def _read(self, column: int) -> Any:
        """The cells that are not missing, and the value and unit of each."""
        if column not in self._readings:
            cells = self.table.cells[column][self.texts(column, gaps=MISSING_NUMBERS) != ""]
            read = {cell: _number(cell, self._mark or ".") for cell in set(cells)}
            self._readings[column] = cells, pd.DataFrame(map(read.get, cells), cells.index, ["value", "unit"])
        return self._readings[column]

    @functools.cached_property
    def _mark(self) -> str | None:
        """The decimal mark, if the user names it or the first rows show just one."""
        cells = set(self.table.cells.head(1000).to_numpy().flat)
        point, comma = (set(filter(_FORMS[mark].fullmatch, cells)) for mark in ".,")
        return self.decimal or ("." if point > comma else "," if comma > point else None)
