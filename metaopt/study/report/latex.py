"""A table as LaTeX that fits a portrait page of `article`, with no package but booktabs and longtable.

All widths are estimates in ems.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from metaopt.study.report.latex_cells import (
    SLACK,
    cell_width,
    character_width,
    latex_cell,
    latex_text,
    text_width,
    with_marks_as_math,
)

Rows = Sequence[Sequence[str]]


class _FontSize(NamedTuple):
    """A size of type, and the room that a table has in it."""

    command: str
    room: float  # the line's width at 10, 11 or 12 points, whichever is least
    gap: float  # between two columns


_NORMAL = _FontSize(r"\normalsize", room=32.5, gap=1.2)
_SMALL = _FontSize(r"\footnotesize", room=38.5, gap=0.7)
_TINY = _FontSize(r"\scriptsize", room=42, gap=0.7)

# Text that is wider than these may be wrapped.
_ALL_LABELS_WIDTH = 13.0
_LABEL_WIDTH = 10.0
_HEADER_WIDTH = 6.5
_NUMBER_WIDTH = 12.0
_CAPTION_WORD_WIDTH = 13.0

_SMALL_LACK = 3.5  # a column that needs no more than this to go unwrapped is served first
_MAX_FLOAT_LINES = 32
_MAX_LINES_KEPT_TOGETHER = 12
_NO_PAGE_BREAK = "*"  # after a row's end


class _Block(NamedTuple):
    """Some columns of a table, or all, as the LaTeX of one `tabular` or `longtable`."""

    column_spec: str
    head: list[str]
    body: list[str]
    height: int  # in lines


def latex(*, label: str, title: str, note: str, header: Sequence[str], rows: Rows, labels: int) -> str:
    """Return a table as a float, or as longtables if that would not fit a page.

    Columns that find no room go on in a further block, which repeats the first `labels` columns.
    """
    layout = _Layout(header, rows, labels)
    size, column_groups = layout.fit()
    blocks = [layout.block(size, columns) for columns in column_groups]
    explained = with_marks_as_math(latex_text(f"{title}. {note}", _CAPTION_WORD_WIDTH))
    caption = rf"\caption[{latex_text(title)}]{{{explained}}}\label{{{label}}}"
    setup = rf"\sloppy{size.command}\setlength{{\tabcolsep}}{{{size.gap / 2:g}em}}"
    if sum(block.height for block in blocks) <= _MAX_FLOAT_LINES:
        lines = _as_float(blocks, caption, setup)
    else:
        lines = _as_longtables(blocks, caption, setup)
    return "\n".join(lines) + "\n"


def _as_float(blocks: list[_Block], caption: str, setup: str) -> list[str]:
    """Return the lines of one float with a `tabular` for each block."""
    lines = [r"\begin{table}[htbp]", r"\centering", caption, r"\smallskip", setup]
    for block in blocks:
        lines.append(rf"\begin{{tabular}}{{{block.column_spec}}}")
        lines += [*block.head, *block.body, r"\bottomrule"]
        lines.append(r"\end{tabular}\par\medskip")
    return [*lines, r"\end{table}"]


def _as_longtables(blocks: list[_Block], caption: str, setup: str) -> list[str]:
    """Return the lines of a `longtable` for each block, all under one table number."""
    lines = [r"\begingroup", setup + r"\setlength{\LTcapwidth}{\linewidth}"]
    continued = r"\caption[]{continued} \\"
    for number, block in enumerate(blocks):
        is_first = number == 0
        if not is_first:
            lines.append(r"\addtocounter{table}{-1}")
        lines.append(rf"\begin{{longtable}}{{{block.column_spec}}}")
        lines += [rf"{caption} \\" if is_first else continued, *block.head, r"\endfirsthead"]
        lines += [continued, *block.head, r"\endhead"]
        # Without a last foot of its own, the last rows can land on a new page with no head.
        lines += [r"\bottomrule", r"\endfoot", r"\endlastfoot"]
        lines += [*block.body, r"\bottomrule", r"\end{longtable}"]
    return [*lines, r"\endgroup"]


class _Layout:
    """A table with the widths that its columns want. The first `labels` columns hold names, and the rest numbers."""

    def __init__(self, header: Sequence[str], rows: Rows, labels: int) -> None:
        firsts = [row[0] for row in rows]
        self.headings = [""] * len(rows)  # of the group that each row is in
        if labels > 1 and len(set(firsts)) < len(firsts):
            # A first column that repeats itself becomes a heading over each group of rows, which saves its width.
            self.headings = [f"{header[0]}: {first}" for first in firsts]
            header = header[1:]
            rows = [row[1:] for row in rows]
            labels -= 1
        self.header = header
        self.rows = rows
        self.labels = labels
        self.natural = [self._natural_width(column) for column in range(len(header))]
        self.least = [self._least_width(column) for column in range(len(header))]

    def fit(self) -> tuple[_FontSize, list[list[int]]]:
        """Return the size of type, and the columns of each block: the largest type and the fewest blocks that fit."""
        columns = list(range(len(self.header)))
        choices = [
            (_NORMAL, self.natural),
            (_SMALL._replace(gap=_NORMAL.gap), self.natural),
            (_SMALL, self.least),
            (_TINY, self.least),
        ]
        for size, widths in choices:
            if _spare_room(size, widths, columns) >= 0:
                return size, [columns]
        labels = columns[: self.labels]
        numeric = columns[self.labels :]
        for count in range(2, len(numeric) + 1):
            cuts = [math.ceil(len(numeric) * number / count) for number in range(count + 1)]
            blocks = [labels + numeric[start:stop] for start, stop in itertools.pairwise(cuts)]
            if all(_spare_room(_SMALL, self.least, block) >= 0 for block in blocks):
                return _SMALL, blocks
        if not numeric:
            return _TINY, [labels]
        return _TINY, [[*labels, column] for column in numeric]

    def block(self, size: _FontSize, columns: list[int]) -> _Block:
        """Return the LaTeX of these columns."""
        widths = self._widths(size, columns)
        body: list[str] = []
        height = 2 + self._height(self.header, widths)
        for heading, rows in self._groups(columns):
            if heading:
                height += 2
            if heading and rows:
                if body:
                    body.append(r"\addlinespace")
                body.append(_heading_line(heading, size, len(columns)))
            group_height = sum(self._height(row, widths) for row in rows)
            height += group_height
            stays_together = bool(heading) and group_height <= _MAX_LINES_KEPT_TOGETHER
            body += self._group_lines(rows, widths, stays_together)
        alignment = "".join("r" if self._is_numeric(column) else "l" for column in columns)
        head = [r"\toprule", self._line(self.header, widths, is_header=True), r"\midrule"]
        return _Block(column_spec="@{}" + alignment + "@{}", head=head, body=body, height=height)

    def _is_numeric(self, column: int) -> bool:
        return column >= self.labels

    def _body_width(self, column: int) -> float:
        return max((cell_width(row[column], self._is_numeric(column)) for row in self.rows), default=0)

    def _natural_width(self, column: int) -> float:
        """Return the width at which nothing in the column is wrapped."""
        return max(self._body_width(column), text_width(self.header[column]))

    def _least_width(self, column: int) -> float:
        """Return the width below which the column is not squeezed."""
        name = self.header[column]
        limit = _NUMBER_WIDTH if self._is_numeric(column) else min(_LABEL_WIDTH, _ALL_LABELS_WIDTH / self.labels)
        widest_word = max(map(text_width, name.split()), default=0)
        widest_letter = max(map(character_width, name), default=0)
        return max(
            min(self._body_width(column), limit),
            min(widest_word, _HEADER_WIDTH),
            min(text_width(name), _HEADER_WIDTH / 2),
            widest_letter,
        )

    def _widths(self, size: _FontSize, columns: list[int]) -> dict[int, float]:
        """Return the width of each of a block's columns, in their order.

        Each has its least width. Of the spare room, a column that lacks little gets that, and the others share the
        rest by what they lack.
        """
        widths = {column: self.least[column] for column in columns}
        spare = max(_spare_room(size, self.least, columns), 0)
        lacks = {column: self.natural[column] - self.least[column] for column in columns}
        for column in sorted(columns, key=lambda column: lacks[column]):
            total_lack = sum(lacks.values())
            lack = lacks.pop(column)
            gets_it_all = lack <= min(_SMALL_LACK, spare / 2) or total_lack <= spare
            gain = lack if gets_it_all else spare * lack / total_lack
            widths[column] += gain
            spare = max(spare - gain, 0)
        return widths

    def _groups(self, columns: list[int]) -> list[tuple[str, Rows]]:
        """Return each heading with its rows. A block with only some columns omits the rows that are empty there."""
        numeric = [column for column in columns if self._is_numeric(column)]
        omits_empty_rows = bool(numeric) and len(columns) < len(self.header)
        groups: list[tuple[str, Rows]] = []
        for heading, pairs in itertools.groupby(zip(self.headings, self.rows, strict=True), key=lambda pair: pair[0]):
            rows = [row for _, row in pairs]
            if omits_empty_rows:
                rows = [row for row in rows if any(row[column] for column in numeric)]
            groups.append((heading, rows))
        return groups

    def _group_lines(self, rows: Rows, widths: dict[int, float], stays_together: bool) -> list[str]:
        """Return the lines of a group's rows. Even one that may be split leaves no last row alone on the next page."""
        lines = []
        for number, row in enumerate(rows, 1):
            rows_after = len(rows) - number
            holds_next = rows_after > 0 if stays_together else rows_after == 1
            line = self._line(row, widths, is_header=False)
            lines.append(line + _NO_PAGE_BREAK if holds_next else line)
        return lines

    def _line(self, row: Sequence[str], widths: dict[int, float], is_header: bool) -> str:
        """Return a row's cells in these columns as a line of LaTeX."""
        cells = [
            latex_cell(row[column], width, is_numeric=self._is_numeric(column), is_header=is_header)
            for column, width in widths.items()
        ]
        return " & ".join(cells) + r" \\"

    def _height(self, row: Sequence[str], widths: dict[int, float]) -> int:
        """Return the lines that a row takes when its cells are wrapped."""
        heights = [
            math.ceil(cell_width(row[column], self._is_numeric(column)) / (width + SLACK))
            for column, width in widths.items()
        ]
        return max(1, *heights)


def _heading_line(heading: str, size: _FontSize, columns: int) -> str:
    """Return the line that puts a heading across all the columns."""
    text = latex_cell(heading, size.room - 2, is_numeric=False, is_header=False)
    return rf"\multicolumn{{{columns}}}{{@{{}}l@{{}}}}{{\itshape {text}}} \\" + _NO_PAGE_BREAK


def _spare_room(size: _FontSize, widths: list[float], columns: list[int]) -> float:
    """Return what these columns leave of a line; it is negative if they do not fit."""
    return size.room - sum(widths[column] for column in columns) - size.gap * (len(columns) - 1)
