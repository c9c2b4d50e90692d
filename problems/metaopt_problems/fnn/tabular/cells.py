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

_NUMBER = r"""(?P<bracket>\()? (?P<sign>[+-]?) (?:(?P<money>[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|JPY|CAD|AUD)\ ?)?
    (?P<digits>[+-]? (?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[GROUP '\u2019][0-9]{3})+) (?:[MARK][0-9]*)? | [MARK][0-9]+)
        (?:[eE][+-]?[0-9]+)?)
    (?P<scale>\ ?% | (?:(?(money)\ ?(?i:[kmb])|[kKMB]) | T | \ ?(?i:[mb]n|[mb]illion))\b)?
    \ ?(?P<unit>(?:[$€£¥₹°"/]|[^\W\d_]) [^\d()-]{0,15}[23]?)? (?(bracket)\)|(?P<minus>-)?)"""
_FORMS = {mark: re.compile(_NUMBER.replace("MARK", mark).replace("GROUP", group), re.X) for mark, group in (".,", ",.")}
_BARE = {mark: str.maketrans(mark, ".", f"{group} '\u2019") for mark, group in (".,", ",.")}
_SIGNS = {"", *"$€£¥₹"}
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_LABEL = re.compile(r"[0-9]+ ?([A-Z]|st|nd|rd|th|(?i:[ap]m)|[A-Z]\w+ .+)")  # a seat, a place, an hour or an address


def _number(cell: str, likely: str) -> tuple[float, str | None]:
    """The value of `cell` and its unit, or NaN and None. The `likely` decimal mark is tried first."""
    for decimal in (likely, *".,"):
        if parts := _FORMS[decimal].fullmatch(cell.replace("\N{MINUS SIGN}", "-")):
            bracket, sign, money, digits, scale, unit, minus = parts.groups("")
            value = float(digits.translate(_BARE[decimal])) * _SCALES.get(scale.strip()[:1].lower(), 1)
            return value * (-1 if bracket or minus or sign == "-" else 1) / (100 if "%" in scale else 1), money + unit
    return math.nan, None


@functools.cache
def _plain(unit: str | None) -> str | None:
    """What two spellings of a unit have in common. Only mega and milli are told apart by their case."""
    return unit and re.sub(r"(?<=[a-z]{2})e?s?$", "", re.sub("^M(?=[WVJ]|Pa)", "mega", unit).lower())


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
        units, spelt = Counter(map(_plain, read["unit"])), {_plain(unit): unit for unit in read["unit"][::-1]}
        usual, count = next(((unit, count) for unit, count in units.most_common() if unit), ("", 0))
        if len(units) > 1 and sum(map(bool, map(_LABEL.fullmatch, read["cell"]))) > len(read) / 2:
            return None
        if (bare := read["unit"] == "").any() and max(bare.mean(), bare[codes].mean()) >= 0.5:
            return usual if usual in _SIGNS else ""
        # A few cells such as 64 GB and 1 TB are categories. Many are measurements, whose units must agree.
        is_many = len(read) > min(FEW, len(codes) / 2)
        return spelt[usual] if usual and count >= len(read) / (3 if is_many else 1) else None

    def numbers(self, column: int, unit: str = "", may_be_text: bool = False) -> Array:
        """The values, with NaN for a missing one. A cell may leave out the `unit`. Plain numbers may be money."""
        table, values = self.table, np.full(len(self.table.cells), np.nan)
        rows, codes, read = self._readings(column)
        allowed = {"", _plain(unit)} if unit else _SIGNS
        if len(strays := rows[np.array([_plain(one) not in allowed for one in read["unit"]], bool)[codes]]):
            remedy = f"mend it, or pass --missing {shlex.quote(table.cells[strays[0], column][:60])} if it marks a gap"
            remedy += f", or --text {shlex.quote(table.names[column])} if the column holds categories" * may_be_text
            raise table.error(strays[0], column, f"is not a number{unit and ' in '}{unit} as the others are; {remedy}")
        # Between commas or spaces, 1.234 has a decimal point.
        marks = "," if table.separator in ", " or len(table.names) == 1 else ".,"
        doubtful = re.compile(rf"[^\d.,]*[1-9]\d?\d?[{marks}]\d{{3}}(?![\d.,])").match
        if not self._mark and (unclear := [row for row in rows if doubtful(table.cells[row, column])]):
            raise table.error(unclear[0], column, "may have decimals or thousands; pass --decimal . or --decimal ,")
        values[rows] = read["value"][codes]
        if (huge := np.abs(values) > MAX_NUMBER).any():
            raise table.error(int(huge.argmax()), column, f"is too large; numbers must be within {MAX_NUMBER:g} of 0")
        return values

    def _readings(self, column: int) -> Any:
        """The rows with a cell, each one's place among the distinct cells, and the value and unit of those."""
        if column not in self._read:
            cells = self.texts(column, gaps=MISSING_NUMBERS)
            codes, distinct = pd.factorize(cells[rows := np.flatnonzero(cells)])
            read = [(cell, *_number(cell, self._mark or ".")) for cell in distinct]
            self._read[column] = rows, codes, np.array(read, [("cell", object), ("value", float), ("unit", object)])
        return self._read[column]

    @functools.cached_property
    def _mark(self) -> str | None:
        """The decimal mark, if the user names it or the first rows show just one."""
        cells: set[Any] = set(self.table.cells[:1000].flat)
        point, comma = (set(filter(_FORMS[mark].fullmatch, cells)) for mark in ".,")
        return self.decimal or ("." if point > comma else "," if comma > point else None)
