"""A table as LaTeX that fits a portrait page of `article`, with no package but booktabs and longtable.

TeX is not at hand to measure, so widths are estimated, in ems and on the wide side.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from metaopt.study.report.cells import Marked
from metaopt.study.report.escaping import escaped

Rows = Sequence[Sequence[str]]


class _Size(NamedTuple):
    command: str
    room: float  # the line's width at 10, 11 or 12 points, whichever is least
    gap: float  # between two columns


_NORMAL, _SMALL = _Size(r"\normalsize", 32.5, 1.2), _Size(r"\footnotesize", 38.5, 0.7)
_TINY = _Size(r"\scriptsize", 42, 0.7)
_LABELS, _LABEL, _HEADER, _FIGURE = 13.0, 10.0, 6.5, 12.0  # wider than these, text may be wrapped
_LITTLE = 3.5
_LINES_A_FLOAT, _LINES_KEPT_TOGETHER = 32, 12
_NO_PAGE_BREAK = "*"  # after a row's end

_WIDTHS = {" .,:;!'`|il[]": 0.31, "fjrtsI()-": 0.41, "mw%&@#+=<>": 0.84, "MW": 1.03}
_NUMBER = re.compile(r"(<?)(-?[\d,]*\.?\d+|inf)(?:e([+-]\d+))?(?: \(([+=-])\))?")
_MARK = re.compile(r"\(([+=-])\)")


def latex(label: str, title: str, note: str, header: Sequence[str], rows: Rows, labels: int) -> str:
    """A float, or longtables if that would not fit a page. Columns that find no room go on in a further block."""
    layout = _Layout(header, rows, labels)
    size, blocks = layout.blocks()
    pieces = [layout.block(size, columns) for columns in blocks]
    explained = _MARK.sub(r"($\1$)", _text(f"{title}. {note}", _LABELS))
    caption = rf"\caption[{_text(title)}]{{{explained}}}\label{{{label}}}"
    setup = rf"\sloppy{size.command}\setlength{{\tabcolsep}}{{{size.gap / 2:g}em}}"
    if sum(piece.lines for piece in pieces) <= _LINES_A_FLOAT:
        lines = [r"\begin{table}[htbp]", r"\centering", caption, r"\smallskip", setup]
        for piece in pieces:
            lines += [rf"\begin{{tabular}}{{{piece.columns}}}", *piece.head, *piece.body, r"\bottomrule"]
            lines += [r"\end{tabular}\par\medskip"]
        return "\n".join([*lines, r"\end{table}"]) + "\n"
    lines = [r"\begingroup", setup + r"\setlength{\LTcapwidth}{\linewidth}"]
    continued = r"\caption[]{continued} \\"
    for number, piece in enumerate(pieces):
        lines += [r"\addtocounter{table}{-1}"] * bool(number) + [rf"\begin{{longtable}}{{{piece.columns}}}"]
        lines += [continued if number else rf"{caption} \\"]
        lines += [*piece.head, r"\endfirsthead", continued, *piece.head, r"\endhead", r"\bottomrule", r"\endfoot"]
        # Without a last foot of its own, the last rows can land on a new page with no head.
        lines += [r"\endlastfoot", *piece.body, r"\bottomrule", r"\end{longtable}"]
    return "\n".join([*lines, r"\endgroup"]) + "\n"


class _Block(NamedTuple):
    columns: str
    head: list[str]
    body: list[str]
    lines: int


class _Layout:
    def __init__(self, header: Sequence[str], rows: Rows, labels: int) -> None:
        # A first column that repeats itself becomes a heading over each group of rows, which saves its width.
        firsts = [row[0] for row in rows]
        is_grouped = labels > 1 and len(set(firsts)) < len(firsts)
        self.groups = [f"{header[0]}: {first}" if is_grouped else "" for first in firsts]
        self.header, self.rows = header[is_grouped:], [row[is_grouped:] for row in rows]
        self.labels, self.natural, self.least = labels - is_grouped, [], []
        for column, name in enumerate(self.header):
            is_label = column < self.labels
            body = max((_cell_width(row[column], not is_label) for row in self.rows), default=0)
            word = max(map(_width, name.split()), default=0)
            self.natural.append(max(body, _width(name)))
            widest = min(_LABEL, _LABELS / self.labels) if is_label else _FIGURE
            letter = max(map(_character_width, name), default=0)
            self.least.append(max(min(body, widest), min(word, _HEADER), min(_width(name), _HEADER / 2), letter))

    def blocks(self) -> tuple[_Size, list[list[int]]]:
        every = list(range(len(self.header)))
        roomy = [(size, self.natural) for size in (_NORMAL, _SMALL._replace(gap=_NORMAL.gap))]
        for size, widths in (*roomy, (_SMALL, self.least), (_TINY, self.least)):
            if _spare(size, widths, every) >= 0:
                return size, [every]
        labels, figures = every[: self.labels], every[self.labels :]
        for count in range(2, len(figures) + 1):
            cuts = [math.ceil(len(figures) * at / count) for at in range(count + 1)]
            blocks = [labels + figures[cuts[at] : cuts[at + 1]] for at in range(count)]
            if all(_spare(_SMALL, self.least, block) >= 0 for block in blocks):
                return _SMALL, blocks
        return _TINY, [[*labels, figure] for figure in figures] or [labels]

    def block(self, size: _Size, columns: list[int]) -> _Block:
        widths, figures = self._widths(size, columns), [column for column in columns if column >= self.labels]

        def line(row: Sequence[str], is_header: bool = False) -> str:
            return " & ".join(_cell(row[at], widths[at], at in figures, is_header) for at in columns) + r" \\"

        def height(row: Sequence[str]) -> int:
            return max(1, *(math.ceil(_cell_width(row[at], at in figures) / (widths[at] + 0.01)) for at in columns))

        body: list[str] = []
        lines = 2 + height(self.header)
        is_split = len(columns) < len(self.header)
        for heading, group in itertools.groupby(zip(self.groups, self.rows, strict=True), lambda pair: pair[0]):
            rows = [row for _, row in group if not (is_split and figures) or any(row[at] for at in figures)]
            if heading and rows:
                cell = rf"\itshape {_cell(heading, size.room - 2, False, False)}"
                body += [r"\addlinespace"] * bool(body) + [
                    rf"\multicolumn{{{len(columns)}}}{{@{{}}l@{{}}}}{{{cell}}} \\*"
                ]
            tall = sum(map(height, rows))
            is_whole = bool(heading) and tall <= _LINES_KEPT_TOGETHER
            for at, row in enumerate(rows, 1):
                # A short group stays on one page, and no group leaves its last row alone on the next.
                holds_next = at < len(rows) if is_whole else at == len(rows) - 1
                body.append(line(row) + (_NO_PAGE_BREAK if holds_next else ""))
            lines += tall + 2 * bool(heading)
        alignment = "".join("l" if column < self.labels else "r" for column in columns)
        return _Block(f"@{{}}{alignment}@{{}}", [r"\toprule", line(self.header, True), r"\midrule"], body, lines)

    def _widths(self, size: _Size, columns: list[int]) -> dict[int, float]:
        """Columns that lack little get it, and the others share the rest by what they lack."""
        widths, spare = {column: self.least[column] for column in columns}, max(_spare(size, self.least, columns), 0)
        lacks = {column: self.natural[column] - self.least[column] for column in columns}
        for column in sorted(columns, key=lacks.__getitem__):
            total, lack = sum(lacks.values()), lacks.pop(column)
            gain = lack if lack <= min(_LITTLE, spare / 2) or total <= spare else spare * lack / total
            widths[column], spare = widths[column] + gain, max(spare - gain, 0)
        return widths


def _spare(size: _Size, widths: list[float], columns: list[int]) -> float:
    return size.room - sum(widths[column] for column in columns) - size.gap * (len(columns) - 1)


def _cell(cell: str, room: float, is_figure: bool, is_header: bool) -> str:
    number = _NUMBER.fullmatch(cell) if is_figure and not is_header else None
    is_wrapped = not number and _cell_width(cell, False) > room + 0.01
    text = _number(*number.groups()) if number else _text(cell, room if is_wrapped else math.inf)
    if is_figure and not is_header:
        text = _MARK.sub(r"($\1$)", text)
    if isinstance(cell, Marked):
        text = rf"{{\bfseries\boldmath {text}}}" if number else rf"\textbf{{{text}}}"
    text = r"\quad " * cell.startswith(" ") + text
    if not is_wrapped:
        return text
    side = r"\raggedleft" if is_figure else r"\raggedright"
    return rf"\parbox[{'b' if is_header else 't'}]{{{room:.2f}em}}{{{side}\strut {text}\strut}}"


def _number(below: str, digits: str, power: str | None, mark: str | None) -> str:
    text = r"\infty" if digits == "inf" else digits.replace(",", "{,}")
    if power is not None:
        text = ("" if digits == "1" else rf"{text}{{\times}}") + f"10^{{{int(power)}}}"
    return f"${'{<}' * bool(below)}{text}$" + (rf"\,(${mark}$)" if mark else "")


def _text(text: str, room: float = math.inf) -> str:
    """Escaped, with places to break in each word that is wider than `room`."""
    words = [r"\allowbreak{}".join(map(escaped, _pieces(word, room))) for word in text.split()]
    return " ".join(words)


def _pieces(word: str, room: float) -> Iterator[str]:
    if _width(word) <= room:
        yield word
        return
    for part in re.findall(r"[^_(,/:=-]*[_(,/:=-]+|.+", word):
        step = len(part) if _width(part) <= room else max(int(room / max(2, *map(_character_width, part))), 1)
        yield from (part[at : at + step] for at in range(0, len(part), step))


def _cell_width(cell: str, is_figure: bool) -> float:
    if is_figure and (number := _NUMBER.fullmatch(cell)):
        below, digits, power, mark = number.groups()
        width = 0.78 * (len(below) + digits.count("-")) + sum(0.28 if c in ".," else 0.5 for c in digits.lstrip("-"))
        width += 0 if power is None else 1.85 + 0.42 * len(str(abs(int(power)))) + 0.65 * (int(power) < 0)
        width += 1.75 * bool(mark)
    else:
        width = _width(" ".join(cell.split())) + cell.startswith(" ")
    return width * (1.16 if isinstance(cell, Marked) else 1)


def _width(text: str) -> float:
    return sum(_character_width(character) for character in text)


def _character_width(character: str) -> float:
    if not character.isascii() and (code := f"[U+{ord(character):04X}]") in escaped(character):
        return _width(code)
    usual = 0.5 if character.isdigit() else 0.54 if character.isascii() and not character.isupper() else 0.78
    return next((width for characters, width in _WIDTHS.items() if character in characters), usual)
