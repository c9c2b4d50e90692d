"""Reading a table's cells as numbers or as text."""

import itertools
import math
import re
import shlex
from collections.abc import Iterable

import attrs
import pandas as pd

from metaopt_problems.fnn.tabular.table import DataFile

MAX_NUMBER = 1e100
# In a column of text, "None" and "-" are more often values than gaps.
MISSING_TEXT = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
MISSING_NUMBERS = MISSING_TEXT | {"none", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "."}
FEW = 20  # distinct cells, which may be categories although they look like numbers

_NUMBER = r"""(?P<bracket>\()? (?:(?P<sign>[+\u2212-]?) (?:(?P<money>[$€£¥₹])|(?P<code>USD|EUR|GBP|CHF|JPY))\ ?)?
    (?P<digits>[+\u2212-]? (?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[GROUP '\u2019][0-9]{3})+) (?:[MARK][0-9]*)? | [MARK][0-9]+)
    (?:[eE][+-]?[0-9]+)?) (?:(?:\ (?=%)|(?(money)\ ?))(?P<scale>% | (?(money)(?i:k|mn?|bn?|[mb]illion)|[kKM])\b))?
    \ ?(?:[$€£¥₹] | (?P<unit>(?:°|[^\W\d_])(?:[^\W\d_]|[/. ]){0,15}[23]?))? (?(bracket)\))"""
_FORMS = {mark: re.compile(_NUMBER.replace("MARK", mark).replace("GROUP", group), re.X) for mark, group in (".,", ",.")}
_BARE = {mark: str.maketrans(f"{mark}\u2212", ".-", f"{group} '\u2019") for mark, group in (".,", ",.")}
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9}


def _number(cell: str, decimal: str) -> tuple[float, str | None]:
    """The value of `cell` and its unit, or NaN and None."""
    if (parts := _FORMS[decimal].fullmatch(cell)) is None:
        return math.nan, None
    bracket, sign, _, code, digits, scale, unit = parts.groups("")
    value = float(digits.translate(_BARE[decimal])) * _SCALES.get(scale[:1].lower(), 1) / (100 if scale == "%" else 1)
    return -value if bracket or sign not in "+" else value, (code or unit[:2] + unit[2:].removesuffix("s")).lower()


def _shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if the first cells that allow only one agree on it."""
    fits = ([mark for mark in ".," if _FORMS[mark].fullmatch(cell)] for cell in cells if "." in cell or "," in cell)
    shown = set(itertools.islice((marks[0] for marks in fits if len(marks) == 1), 100))
    return shown.pop() if len(shown) == 1 else None


@attrs.frozen(eq=False)
class Columns:
    """A table's columns as values."""

    table: DataFile
    decimal: str | None = None  # None leaves it to the cells
    missing: tuple[str, ...] = ()  # more spellings of a missing cell
    _read: dict[tuple[int, str], pd.DataFrame] = attrs.field(factory=dict, init=False)

    def texts(self, column: int, literal: bool = False, gaps: frozenset[str] = MISSING_TEXT) -> pd.Series:
        """The cells, with "" for a missing one. `literal` keeps such cells as NA."""
        cells, own = self.table.cells[column], {text.strip().casefold() for text in self.missing}
        return cells.mask(cells.str.casefold().isin(own if literal else own | gaps), "")

    def unit(self, column: int) -> str | None:
        """The unit of a column of numbers, which may be ""; None for one of text."""
        read = self._readings(column, _shown_mark(self.table.cells[column]) or ".")
        units = read.unit[~self.table.cells[column][read.index].duplicated()]
        if max((read.unit == "").mean(), (units == "").mean()) >= 0.5:
            return ""
        # A few cells such as 1st, 2nd and 3rd are categories. Many are measurements, whose units must agree.
        least = len(units) / 3 if len(units) > min(FEW, len(read) / 2) else len(units)
        return next((unit for unit, count in units.value_counts().items() if count >= least), None)

    def numbers(self, column: int, unit: str = "", may_be_text: bool = False) -> pd.Series:
        """The values, with NaN for a missing one. A cell may leave out the `unit`."""
        table = self.table
        read = self._readings(column, self.decimal or _shown_mark(table.cells[column]) or self._settle(column))
        for line in read.index[~read.unit.isin(["", unit])][:1]:
            remedy = f"mend it, or pass --missing {shlex.quote(table.cells.at[line, column][:60])} if it marks a gap"
            remedy += f", or --text {shlex.quote(table.names[column])} if the column holds categories" * may_be_text
            raise table.error(line, column, f"is not a number{unit and ' in '}{unit} as the others are; {remedy}")
        for line in read.index[read.value.abs() > MAX_NUMBER][:1]:
            raise table.error(line, column, f"is too large; numbers must be within {MAX_NUMBER:g} of 0")
        return read.value.astype(float).reindex(table.cells.index)

    def _readings(self, column: int, mark: str) -> pd.DataFrame:
        """The value and unit of each cell that is not missing."""
        if (column, mark) not in self._read:
            cells = self.texts(column, gaps=MISSING_NUMBERS).loc[lambda cells: cells != ""]
            self._read[column, mark] = pd.DataFrame(
                [_number(cell, mark) for cell in cells], cells.index, ["value", "unit"]
            )
        return self._read[column, mark]

    def _settle(self, column: int) -> str:
        """The decimal mark of a column whose own cells, such as 1,234, do not tell. The file's first rows may."""
        table, doubtful = self.table, self._readings(column, ".").value - self._readings(column, ",").value
        for line in doubtful.index[doubtful.abs() > 0][:1]:
            if shown := _shown_mark(table.cells.head(1000).to_numpy().flat):
                return shown
            if "," in table.cells.at[line, column] or (table.separator not in ", " and len(table.names) > 1):
                raise table.error(line, column, "may have decimals or thousands; pass --decimal . or --decimal ,")
        return "."
