"""Reading a table's cells as numbers or as text."""

import functools
import math
import re
import shlex
from collections import Counter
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

_NUMBER = r"""(?P<bracket>\()? (?:(?P<sign>[+\u2212-]?) (?:(?P<money>[$€£¥₹])|(?P<code>USD|EUR|GBP|CHF|JPY))\ ?)?
    (?P<digits>[+\u2212-]? (?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[GROUP '\u2019][0-9]{3})+) (?:[MARK][0-9]*)? | [MARK][0-9]+)
    (?:[eE][+-]?[0-9]+)?) (?:(?:\ (?=%)|(?(money)\ ?))(?P<scale>% | (?(money)(?i:k|mn?|bn?|[mb]illion)|[kKM])\b))?
    \ ?(?:[$€£¥₹] | (?P<unit>(?:°|[^\W\d_])(?:[^\W\d_]|[/. ]){0,15}[23]?))? (?(bracket)\)|(?P<minus>-)?)"""
_FORMS = {mark: re.compile(_NUMBER.replace("MARK", mark).replace("GROUP", group), re.X) for mark, group in (".,", ",.")}
_BARE = {mark: str.maketrans(f"{mark}\u2212", ".-", f"{group} '\u2019") for mark, group in (".,", ",.")}
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9}


def _number(cell: str, likely: str) -> tuple[float, str | None]:
    """The value of `cell` and its unit, or NaN and None. The `likely` decimal mark is tried first."""
    for decimal in (likely, *".,"):
        if parts := _FORMS[decimal].fullmatch(cell):
            break
    else:
        return math.nan, None
    bracket, sign, _, code, digits, scale, unit, minus = parts.groups("")
    value = float(digits.translate(_BARE[decimal])) * _SCALES.get(scale[:1].lower(), 1) / (100 if scale == "%" else 1)
    negative = bracket or minus or sign not in "+"
    return -value if negative else value, (code or unit[:2] + unit[2:].removesuffix("s")).lower()


@attrs.frozen(eq=False, slots=False)
class Columns:
    """A table's columns as values."""

    table: DataFile
    decimal: str | None = None  # None leaves it to the cells
    missing: tuple[str, ...] = ()  # more spellings of a missing cell
    _read: dict[int, Any] = attrs.field(factory=dict, init=False)

    def texts(self, column: int, literal: bool = False, gaps: frozenset[str] = MISSING_TEXT) -> Any:
        """The cells, with "" for a missing one. `literal` keeps such cells as NA."""
        missing = {text.strip().casefold() for text in self.missing}.union(() if literal else gaps)
        return np.array(["" if cell.casefold() in missing else cell for cell in self.table.cells[:, column]], object)

    def unit(self, column: int) -> str | None:
        """The unit of a column of numbers, which may be ""; None for one of text."""
        _, codes, read = self._readings(column)
        bare = read["unit"] == ""
        if bare.any() and max(bare.mean(), bare[codes].mean()) >= 0.5:
            return ""
        # A few cells such as 1st, 2nd and 3rd are categories. Many are measurements, whose units must agree.
        least = len(read) / 3 if len(read) > min(FEW, len(codes) / 2) else len(read)
        return next((unit for unit, count in Counter(read["unit"]).most_common() if unit and count >= least), None)

    def numbers(self, column: int, unit: str = "", may_be_text: bool = False) -> Array:
        """The values, with NaN for a missing one. A cell may leave out the `unit`."""
        table, values = self.table, np.full(len(self.table.cells), np.nan)
        rows, codes, read = self._readings(column)
        for row in rows[((read["unit"] != "") & (read["unit"] != unit))[codes]][:1]:
            remedy = f"mend it, or pass --missing {shlex.quote(table.cells[row, column][:60])} if it marks a gap"
            remedy += f", or --text {shlex.quote(table.names[column])} if the column holds categories" * may_be_text
            raise table.error(row, column, f"is not a number{unit and ' in '}{unit} as the others are; {remedy}")
        # Between commas or spaces, 1.234 has a decimal point.
        marks = "," if table.separator in ", " or len(table.names) == 1 else ".,"
        doubtful = re.compile(rf"[^\d.,]*[1-9]\d?\d?[{marks}]\d{{3}}(?![\d.,])").match
        for row in [] if self._mark else [row for row in rows if doubtful(table.cells[row, column])][:1]:
            raise table.error(row, column, "may have decimals or thousands; pass --decimal . or --decimal ,")
        values[rows] = read["value"][codes]
        for row in np.flatnonzero(np.abs(values) > MAX_NUMBER)[:1]:
            raise table.error(row, column, f"is too large; numbers must be within {MAX_NUMBER:g} of 0")
        return values

    def _readings(self, column: int) -> Any:
        """The rows with a cell, each one's place among the distinct cells, and the value and unit of those."""
        if column not in self._read:
            cells = self.texts(column, gaps=MISSING_NUMBERS)
            codes, distinct = pd.factorize(cells[rows := np.flatnonzero(cells)])
            read = [_number(cell, self._mark or ".") for cell in distinct]
            self._read[column] = rows, codes, np.array(read, [("value", float), ("unit", object)])
        return self._read[column]

    @functools.cached_property
    def _mark(self) -> str | None:
        """The decimal mark, if the user names it or the first rows show just one."""
        cells: set[Any] = set(self.table.cells[:1000].flat)
        point, comma = (set(filter(_FORMS[mark].fullmatch, cells)) for mark in ".,")
        return self.decimal or ("." if point > comma else "," if comma > point else None)
