"""Splitting a text file into named columns of cells, wherever its header is and whatever separates them."""

import csv
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import NDArray

from metaopt import Indices, UsageError
from metaopt.toolkit import unknown

Rows = dict[int, list[str]]  # by the line that each ends on

SEPARATORS = ";\t|, "  # the first serves for a single column, whose cells may hold commas
FIGURE = re.compile(r"[-+$(.]*[0-9].*")
_SAMPLE = 200  # rows in which the header is sought
_COUNTING = [["0", "1"], ["1", "2"], ["0", "1", "2"], ["1", "2", "3"]]  # headers that number the columns
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)


def key(name: str) -> str:
    """What two spellings of a column's name have in common."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


@attrs.frozen(eq=False)
class DataFile:
    path: Path
    has_header: bool
    separator: str
    names: list[str]
    cells: NDArray[np.object_]  # (rows, columns), without surrounding spaces
    lines: Indices  # where each row ends in the file
    empty_lines: list[int]  # of the rows between these that have all their cells, each empty

    @property
    def source(self) -> str:
        """The file, as messages call it."""
        return f"{self.path}{'' if self.has_header else ' (it has no header, so its columns are numbered)'}"

    def find(self, name: str) -> int:
        """The number of the column called `name`."""
        exact = [number for number, own in enumerate(self.names) if own == name.strip()]
        found = exact or [number for number, own in enumerate(self.names) if own and key(own) == key(name)]
        if not found:
            raise UsageError(f"{self.source}: {unknown('column', name, filter(None, self.names))}")
        if len(found) > 1:
            places = " and ".join(str(number + 1) for number in found)
            raise UsageError(f"{self.source}: columns {places} are both called {name!r}; rename or remove one")
        return found[0]

    def error(self, row: int, column: int, complaint: str) -> UsageError:
        cell = f"{self.cells[row, column][:60]!r} in column {self.names[column]!r}"
        return UsageError(f"{self.source}, line {self.lines[row]}: {cell} {complaint}")


def read_table(path: Path, expected: Collection[str], encoding: str, has_header: bool | None = None) -> DataFile:
    """Read the table in `path`. Its header is the row that holds most of the `expected` names."""
    lines, wanted = _lines(path, encoding), set(map(key, expected))
    separator, start, sample = _header(lines, {name for name in wanted if not re.fullmatch("[0-9]{1,3}", name)})
    if _is_data(sample, start, set()):  # what matched may be a class, given in place of its column
        separator, start, sample = _header(lines, set())
    if not any(sample[start]):
        raise UsageError(f"{path} is empty")
    names = header = sample[start][: max(place + 1 for place, name in enumerate(sample[start]) if name)]
    if has_header is False or (has_header is None and _is_data(sample, start, wanted)):
        names, header = [str(place + 1) for place in range(len(sample[start]))], []
        start = min(line for line, row in sample.items() if len(row) > 1 or len(names) == 1)
    rows = {line: row for line, row in _rows(lines, separator, path) if line >= start}
    width = len(names)
    for line, row in rows.items():
        if any(row[width:]) or (any(row) and len(row) < width):
            found = f"this row, which starts with {row[0][:40]!r}, has {len(row)}"
            raise UsageError(f"{path}, line {line}: the table has {width} columns, but {found}; mend or remove it")
    body = {line: row[:width] for line, row in rows.items() if any(row) and row[:width] != header}
    last = max(body, default=0)
    empty = [line for line, row in rows.items() if line < last and len(row) >= width and not any(row)]
    cells = np.array(list(body.values()), object).reshape(-1, width)
    table = DataFile(path, bool(header), separator, names, cells, np.array(list(body)), empty)
    column = np.flatnonzero(cells[-1])[0] if len(cells) > 2 else None
    if column is not None and _TOTAL.fullmatch(cells[-1, column]) and cells[-1, column] not in cells[:-1, column]:
        raise table.error(-1, column, "looks like the start of a row of totals; remove that row")
    return table


def _lines(path: Path, encoding: str) -> list[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            return [re.sub("[\xa0\u2009\u202f]", " ", unicodedata.normalize("NFC", line)) for line in file] or [""]
    except (LookupError, UnicodeError, OSError) as error:
        advice = "save it as CSV UTF-8, or pass --encoding with the one that it has"
        raise UsageError(f"cannot read {path} as {encoding.removesuffix('-sig')} text: {error}; {advice}") from None


def _rows(lines: list[str], separator: str, path: Path | None = None) -> Iterator[tuple[int, list[str]]]:
    """Each row, after the number of its line. Without a `path` to blame, a broken row only ends them."""
    spaced = (line.replace("\t", " ").strip() for line in lines)
    reader, line = (
        csv.reader(
            spaced if separator == " " else lines, delimiter=separator, skipinitialspace=True, strict=bool(path)
        ),
        0,
    )
    try:
        for row in reader:
            yield (line := reader.line_num), list(map(str.strip, row)) or [""]
    except csv.Error as error:
        if path:
            raise UsageError(f"{path}, line {line + 1}: {error}; look for a quote that is not closed there") from None


def _header(lines: list[str], wanted: set[str]) -> tuple[str, int, Rows]:
    """The separator, the header's line, and the first rows as that separator splits them."""
    found = []
    for separator in SEPARATORS:
        rows = dict(itertools.islice(_rows(lines, separator), _SAMPLE))
        widths = Counter(len(row) for row in rows.values() if len(row) > 1)
        for line, row in rows.items():
            names, filled = len(wanted.intersection(map(key, row))), sum(map(bool, row))
            # Single spaces also part a title's words, while several part cells.
            is_split = filled > 1 and (separator != " " if names else "  " not in "|".join(row))
            # Most names first; then no title, as wide as most rows, and fullest. The earliest wins a tie.
            found.append(
                ((names, is_split, max(widths[len(row)], bool(filled)), names * filled), separator, line, rows)
            )
    return max(found, key=lambda fit: fit[0])[1:]


def _is_data(rows: Rows, line: int, wanted: set[str]) -> bool:
    """Whether most of a row's cells are figures or come again in their columns, and none is a `wanted` name."""
    row = rows[line]
    pairs = (pair for other in rows.values() if other != row for pair in zip(row, other, strict=False))
    again = {cell for cell, below in pairs if cell and cell == below}
    figures = list(filter(FIGURE.fullmatch, row))
    if again.issubset(figures) and figures[:3] in _COUNTING:
        return False
    alike = sum(cell in again or bool(FIGURE.fullmatch(cell)) for cell in row)
    names = set(row).difference(again, map(str, range(1, len(row) + 1)))
    return 2 * alike > len(row) and wanted.isdisjoint(map(key, names))
