"""Reading a table's cells as numbers or as text."""

import functools
import itertools
import math
import re
from typing import Any

import attrs
import numpy as np
import pandas as pd

from metaopt.toolkit.arrays import Array
from metaopt.toolkit.tables import DataFile

MAX_NUMBER = 1e100
# In a column of text, "None" and "-" are more often values than gaps.
MISSING_TEXT = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
MISSING_NUMBERS = MISSING_TEXT | {"none", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "."}
FEW = 20  # distinct cells, which may be categories although they look like numbers

_NUMBER = r"""(?P<bracket>\()? (?P<sign>[+-]?)
    (?:(?P<money>[A-Z]{0,2}[$£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|Rs\.?)\ *)?
    (?P<digits>[+-]? (?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[GROUP '\u2019][0-9]{3})+) (?:[MARK][0-9]*)? | [MARK][0-9]+)
        (?:[eE][+-]?[0-9]+)?)
    (?P<scale>\ ?% | (?:(?(money)\ ?(?i:[kmb])|[kKMB]) | T | \ ?(?i:[mb]n|[mb]illion))\b)?
    \ ?(?P<unit>(?:[$€£¥₹°"/]|[^\W\d_]) [^\d()-]{0,15}[23]?)? (?(bracket)\)|(?P<minus>-)?)"""
_FORMS = {mark: re.compile(_NUMBER.replace("MARK", mark).replace("GROUP", group), re.X) for mark, group in (".,", ",.")}
_BARE = {mark: str.maketrans(mark, ".", f"{group} '\u2019") for mark, group in (".,", ",.")}
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_LABEL = r"[0-9]+ ?([A-Z]|st|nd|rd|th|[ap]m|[AP]M|[A-Z]\w+ .+)"  # a seat, a place, an hour or an address
_GRADE = r"[0-9]{1,3}[A-JLN-Z]?"  # with no K or M beside it, 3B is a stage or a size, and no billion
_PLURAL = re.compile("(?<=[a-z]{2})s$|(?<=ch)es$")
_PLAIN = re.compile(r"[0-9.eE+-]+")
_SIGNS = frozenset("$€£¥₹")
_PERCENT = r"[0-9.,] ?%"  # right after the figures; further on, as in 5 vol%, it belongs to a unit


def _number(cell: str, decimal: str) -> tuple[float, str | None]:
    """The value of `cell` and its unit. Under another `decimal` mark the value is NaN; for text the unit is None."""
    for mark in (decimal, *".,"):
        if parts := _FORMS[mark].fullmatch(cell.replace("\N{MINUS SIGN}", "-")):
            bracket, sign, money, digits, scale, unit, minus = parts.groups("")
            value = float(digits.translate(_BARE[mark])) * _SCALES.get(scale.strip()[:1].lower(), 1)
            value *= (-1 if bracket or minus or sign == "-" else 1) if mark == decimal else math.nan
            # Neither a plural nor letter case makes another unit, except between mW and MW, or Mb and MB.
            unit = unit and _PLURAL.sub("", unit if re.search("W|[KMG]B", unit) else unit.lower())
            return value / (100 if "%" in scale else 1), money.lower() + unit
    return math.nan, None


def _mark_shown(cells: Any) -> str:
    """The decimal mark under which more cells are numbers, or ""."""
    sample = list(itertools.islice(filter(re.compile("[.,]").search, cells.unique()), 1000))
    point, comma = (sum(math.isnan(_number(cell, mark)[0]) for cell in sample) for mark in ".,")
    return "." if point < comma else "," if comma < point else ""


def _plain_numbers(cells: list[str], decimal: str | None) -> Array | None:
    """The values of cells that are empty or bare numbers, if a point in them is sure to be the decimal mark."""
    text = "".join(cells)
    if not _PLAIN.fullmatch(text):
        return None
    if "." in text and decimal != ".":
        pointed = itertools.islice((cell for cell in cells if "." in cell), 1000)
        if decimal or not any(math.isnan(_number(cell, ",")[0]) for cell in pointed):
            return None
    try:
        values = np.array([cell or "nan" for cell in cells] if "" in cells else cells, float)
    except ValueError:
        return None
    return None if (np.abs(values) > MAX_NUMBER).any() else values


@attrs.frozen(eq=False, slots=False)
class Columns:
    """A table's columns as values."""

    table: DataFile
    decimal: str | None = None  # None leaves it to the cells
    missing: tuple[str, ...] = ()  # more spellings of a missing cell
    remedy: str = "mend it, or pass --missing with it if it marks a gap, or --text if the column holds categories"
    has_options: bool = True  # whether the user can name the decimal mark
    _found: dict[int, tuple[Any, str]] = attrs.field(factory=dict, init=False)
    _plain_values: dict[int, Array | None] = attrs.field(factory=dict, init=False)
    _readings: dict[int, Any] = attrs.field(factory=dict, init=False)

    def texts(self, column: int, literal: bool = False, gaps: frozenset[str] = MISSING_TEXT) -> Any:
        """The cells, with "" for a missing one. `literal` keeps such cells as NA."""
        missing = {text.strip().casefold() for text in self.missing}.union(() if literal else gaps)
        return np.array(
            ["" if cell.casefold() in missing else cell for cell in self.table.cells[column].tolist()], object
        )

    def unit(self, column: int) -> str | None:
        """The unit of a column of numbers, which may be ""; None for one of text."""
        if self.is_plain(column):
            return ""
        cells, read, _ = self._read(column)
        distinct = read.unit[~cells.duplicated()]
        units = distinct.value_counts()
        is_label = len(units) > 1 and cells.drop_duplicates().str.fullmatch(_LABEL).mean() > 0.5
        if is_label or (read.value.max() >= 1e9 and cells.str.fullmatch(_GRADE).all()):
            return None
        if max(distinct.eq("").mean(), read.unit.eq("").mean()) >= 0.5:
            return next(filter(_SIGNS.__contains__, units.index), "")
        # A few cells such as 64 GB and 1 TB are categories. Many are measurements, whose units must agree.
        least = len(distinct) / (4 if len(distinct) > min(FEW, len(cells) / 2) else 1)
        return next((unit for unit, count in units.items() if unit and count >= least), None)

    def numbers(self, column: int, unit: str = "") -> Array:
        """The values, with NaN for a missing one. All cells may leave out the `unit`. Plain numbers may be money."""
        if not unit and (values := self._plain(column)) is not None:
            return values.copy()
        table, (cells, read, mark) = self.table, self._read(column)
        remedy = self.remedy
        # Beside 1.5 lakh or 1.2m, a plain 80000 is in another unit.
        plain = read.unit.eq("") & (read.value.eq(0) | (unit in _SIGNS or not read.unit.eq(unit).any()))
        strays = ~(plain | read.unit.isin([unit] if unit else ["", *_SIGNS]))
        table.refuse(cells[strays], f"is not a number{unit and ' in '}{unit} as the others are; {remedy}")
        if not mark:
            marks = "," if table.separator in ", " or len(table.names) == 1 else ".,"  # else 1.234 is plain
            unclear = cells.str.match(rf"[^\d.,]*[1-9]\d?\d?[{marks}]\d{{3}}(?![\d.,])")
            advice = "pass --decimal . or --decimal ," if self.has_options else "give it two decimals, four or none"
            table.refuse(cells[unclear], f"may have decimals or thousands; {advice}")
        table.refuse(cells[read.value.isna()], f"is not a number with the decimal mark {mark or '.'!r}; {remedy}")
        table.refuse(cells[read.value.abs() > MAX_NUMBER], f"is too large; numbers must be within {MAX_NUMBER:g} of 0")
        percentages, others = self.by_percent_sign(column)
        if len(percentages) and len(others):
            fewer, more = sorted((percentages, others), key=len)
            advice = "write all the column's numbers with % or all without, as 5 could mean 5% or 500%"
            table.refuse(fewer, f"stands beside {more.iloc[0][:60]!r}; {advice}")
        return np.array(read.value.reindex(table.cells.index), float)

    def by_percent_sign(self, column: int) -> tuple[Any, Any]:
        """The cells of a column of numbers that are percentages, and the others. Zeros are in neither."""
        if (values := self._plain(column)) is not None:
            return self.table.cells[column][:0], self.table.cells[column][np.abs(values) > 0]
        cells, read, _ = self._read(column)
        cells = cells[read.value.ne(0)]
        has_sign = cells.str.contains(_PERCENT).astype(bool)
        return cells[has_sign], cells[~has_sign]

    def is_plain(self, column: int) -> bool:
        """Whether a column holds only bare numbers and empty cells."""
        return self._plain(column) is not None

    def _plain(self, column: int) -> Array | None:
        """The values of a column as a program writes them, which are quick to read; None for any other column."""
        if column not in self._plain_values:
            cells = self.table.cells[column].tolist()
            is_gap = any(_PLAIN.fullmatch(text.strip()) for text in self.missing)
            self._plain_values[column] = None if is_gap else _plain_numbers(cells, self.decimal)
        return self._plain_values[column]

    def _present(self, column: int) -> tuple[Any, str]:
        """The cells that are not missing, and the decimal mark if the user names it or they show it."""
        if column not in self._found:
            cells = self.table.cells[column][self.texts(column, gaps=MISSING_NUMBERS) != ""]
            self._found[column] = cells, self.decimal or _mark_shown(cells)
        return self._found[column]

    def _read(self, column: int) -> Any:
        """The cells that are not missing, the value and unit of each, and the decimal mark if it is known."""
        if column not in self._readings:
            cells, own_mark = self._present(column)
            mark = own_mark or self._common_mark
            codes, distinct = cells.factorize()
            read = pd.DataFrame([_number(cell, mark or ".") for cell in distinct.tolist()], columns=["value", "unit"])
            self._readings[column] = cells, read.iloc[codes].set_axis(cells.index), mark
        return self._readings[column]

    @functools.cached_property
    def _common_mark(self) -> str:
        """The decimal mark on which the columns of plain numbers agree. An engine's 1.6 TDI says nothing."""
        columns = map(self._present, self.table.cells)
        marks = {mark for cells, mark in columns if mark and cells.head(1000).str.contains(r"[^\W\deE]").mean() < 0.5}
        return marks.pop() if len(marks) == 1 else ""
