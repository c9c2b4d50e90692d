"""Splitting a text file into named columns of cells, wherever its header is and whatever separates them."""

import csv
import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

from metaopt.errors import UsageError, unknown

SEPARATORS = ";\t|, "  # the first serves for a single column, whose cells may hold commas
_SAMPLE = 200  # rows in which the header is sought
_BY_NUMBER = "in a file without a header, the columns are called 1, 2, 3 and so on"
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)


def key(name: str) -> str:
    """What two spellings of a column's name have in common."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def has_figures(row: Collection[str]) -> bool:
    """Whether half the cells start as numbers do, which is unlike a header."""
    return 2 * sum(bool(re.match(r"[-+$(.]*[0-9]", cell)) for cell in row) >= len(row)


@attrs.frozen(eq=False, slots=False)
class DataFile:
    path: Path
    separator: str
    names: list[str]
    has_header: bool
    cells: Any  # a DataFrame of text, with the file's rows numbered from 1 and its columns from 0
    empty_rows: list[int]  # between these, with all their cells and each empty

    def find(self, name: str) -> int:
        """The number of the column called `name`."""
        alike = self._columns_by_key.get(key(name), [])
        found = [number for number in alike if self.names[number] == name.strip()] or alike
        if not found and has_figures(self.names):
            raise UsageError(f"{self.path} has no header with {name!r}; {_BY_NUMBER}")
        if not found:
            raise UsageError(f"{self.path}: {unknown('column', name, filter(None, self.names))}; {_BY_NUMBER}")
        if len(found) > 1:
            raise UsageError(f"{self.path}: columns {found[0] + 1} and {found[1] + 1} are both called {name!r}")
        return found[0]

    @functools.cached_property
    def _columns_by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for number, name in enumerate(self.names):
            if name:
                columns.setdefault(key(name), []).append(number)
        return columns

    def refuse(self, cells: Any, complaint: str) -> None:
        """Name the first of these cells of a column, if there is one."""
        if len(cells):
            where = f"{self.path}{'' if self.has_header else ' (read without a header)'}, row {cells.index[0]}"
            raise UsageError(f"{where}: {cells.iloc[0][:60]!r} in column {self.names[cells.name]!r} {complaint}")


def read_table(
    path: Path, expected: Collection[str], encoding: str, has_header: bool | None = None, has_options: bool = True
) -> DataFile:
    """Read the table in `path`. Its header is the row with most `expected` names, and numbers say that it has none."""
    names = {key(name) for name in expected if not re.fullmatch("[0-9]{1,3}", name)}
    try:
        with path.open(encoding=encoding, newline="") as file:
            lines = [re.sub("[\xa0\u2009\u202f]", " ", unicodedata.normalize("NFC", line)) for line in file]
    except (LookupError, UnicodeError, OSError) as error:
        advice = "save it as CSV UTF-8" + (", or pass --encoding with the one that it has" if has_options else "")
        raise UsageError(f"cannot read {path} as {encoding.removesuffix('-sig')} text: {error}; {advice}") from None
    rows: list[list[str]] = []
    try:
        separator, start = _header(lines, names)
        rows += _rows(lines, separator, strict=True)
    except csv.Error as error:
        raise UsageError(f"{path}, row {len(rows) + 1}: {error}; look for a quote that is not closed there") from None
    if not any(map(any, rows)):
        raise UsageError(f"{path} is empty")
    header = rows[start][: max(place + 1 for place, name in enumerate(rows[start]) if name)]
    places = [str(place + 1) for place in range(len(rows[start]))]
    if has_header is None:
        figures = list(filter(str.isdecimal, header))
        counts = figures in (places[: len(figures)], ["0", *places][: len(figures)]) and len(figures) >= len(places[:3])
        has_header = not set(expected) <= set(places) or (counts and set(expected) <= set(figures))
    if not has_header:
        header, start = places, [len(row) > 1 or len(places) == 1 or has_figures(row) for row in rows].index(True) - 1
    elif has_figures(header) and len(names) == 1 and _is_value(min(names), rows[start], rows[:_SAMPLE]):
        raise UsageError(f"{path} has no header with {min(expected)!r}, which is a value in it; {_BY_NUMBER}")
    width, body, empty = len(header), {}, []
    for number, row in enumerate(rows[start + 1 :], start + 2):
        if any(row[width:]) or (any(row) and len(row) < width):
            found = f"this row, which starts with {row[0][:40]!r}, has {len(row)}"
            raise UsageError(f"{path}, row {number}: the table has {width} columns, but {found}; mend or remove it")
        if any(row) and not (has_header and row[:width] == header):
            body[number] = row[:width]
        elif len(row) >= width and not any(row):
            empty.append(number)
    cells = pd.DataFrame(list(body.values()), list(body), range(width), object)
    table = DataFile(path, separator, header, has_header, cells, [row for row in empty if row < max(body, default=0)])
    filled = cells.iloc[2:].tail(5).ne("").sum(axis=1)
    for last in filled.index[filled >= min(2, width)][-1:]:  # notes may follow a total
        first = cells.loc[:last, cells.loc[last].ne("").idxmax()]
        if _TOTAL.fullmatch(first.iloc[-1]) and not first.duplicated().iloc[-1]:
            table.refuse(first.tail(1), "looks like the start of a row of totals; remove that row")
    return table


def _is_value(name: str, header: list[str], rows: list[list[str]]) -> bool:
    """Whether a name was found in a row of data: the table goes on above it, or the name comes again."""
    again = name.isalpha() and any(name in map(key, row) for row in rows if row != header)
    return again or any(all(row) and len(row) == len(header) for row in rows[: rows.index(header)])


def _rows(lines: list[str], separator: str, strict: bool = False) -> Any:
    cleaned = (line.replace("\t", " ").strip() for line in lines) if separator == " " else lines
    reader = csv.reader(cleaned, delimiter=separator, skipinitialspace=True, strict=strict)
    return (list(map(str.strip, row)) or [""] for row in reader)


def _header(lines: list[str], names: set[str]) -> tuple[str, int]:
    """The separator, and the row with most `names` that is no title, as wide as most rows, and fullest."""
    fits = {}
    for separator in SEPARATORS:
        rows = list(_rows(lines[:_SAMPLE], separator))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        for number, row in enumerate(rows):
            found, filled = len(names.intersection(map(key, row))), sum(map(bool, row))
            if found and separator == " ":  # unless the rows below split alike, it is a word of a longer name
                alike = sum(abs(len(other) - len(row)) <= 1 < len(other) for other in rows[number:])
                found *= 2 * alike > sum(map(any, rows[number:]))
            # Single spaces also part a title's words, while several part cells.
            is_split = filled > 1 and (separator != " " if found else "  " not in "|".join(row))
            fits[separator, number] = found, is_split, filled and max(widths[len(row)], 1), found * filled
    return max(fits, key=fits.__getitem__, default=(",", 0))
