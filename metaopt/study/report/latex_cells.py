"""A table's cells as LaTeX, and their widths.

TeX is not at hand to measure, so widths are estimated, in ems and on the wide side.
"""

import math
import re
from collections.abc import Iterator

from metaopt.study.report.cells import Marked
from metaopt.study.report.escaping import escaped

SLACK = 0.01  # by which a cell may be wider than its column, and still count as fitting

_CHARACTER_WIDTHS = {" .,:;!'`|il[]": 0.31, "fjrtsI()-": 0.41, "mw%&@#+=<>": 0.84, "MW": 1.03}
_INDENT = 1.0
_BOLD = 1.16  # a factor on the width
# Its groups are a sign for "below", the digits, a power of ten and a test's mark, as in `<1e-08 (+)`.
_NUMBER = re.compile(r"(<?)(-?[\d,]*\.?\d+|inf)(?:e([+-]\d+))?(?: \(([+=-])\))?")
_MARK = re.compile(r"\(([+=-])\)")
_UP_TO_PUNCTUATION = re.compile(r"[^_(,/:=-]*[_(,/:=-]+|.+")


def latex_cell(cell: str, room: float, *, is_numeric: bool, is_header: bool) -> str:
    """Return a cell as LaTeX: a number as mathematics, and text in a box if it is wider than `room`.

    `is_numeric` says that the cell's column holds numbers.
    """
    is_result = is_numeric and not is_header
    number = _NUMBER.fullmatch(cell) if is_result else None
    if number:
        formula = _formula(*number.groups())
        return rf"{{\bfseries\boldmath {formula}}}" if isinstance(cell, Marked) else formula
    is_wrapped = cell_width(cell, is_numeric=False) > room + SLACK
    text = latex_text(cell, room if is_wrapped else math.inf)
    if is_result:
        text = with_marks_as_math(text)
    if isinstance(cell, Marked):
        text = rf"\textbf{{{text}}}"
    if cell.startswith(" "):
        text = r"\quad " + text
    if not is_wrapped:
        return text
    position = "b" if is_header else "t"
    alignment = r"\raggedleft" if is_numeric else r"\raggedright"
    return rf"\parbox[{position}]{{{room:.2f}em}}{{{alignment}\strut {text}\strut}}"


def latex_text(text: str, room: float = math.inf) -> str:
    """Return the text escaped, with places to break in each word that is wider than `room`."""
    words = [r"\allowbreak{}".join(map(escaped, _pieces(word, room))) for word in text.split()]
    return " ".join(words)


def with_marks_as_math(text: str) -> str:
    """Return the text with the signs of `(+)`, `(=)` and `(-)` set as mathematics."""
    return _MARK.sub(r"($\1$)", text)


def cell_width(cell: str, is_numeric: bool) -> float:
    """Return the width of a cell on one line."""
    number = _NUMBER.fullmatch(cell) if is_numeric else None
    if number:
        width = _formula_width(*number.groups())
    else:
        width = text_width(" ".join(cell.split()))
        if cell.startswith(" "):
            width += _INDENT
    return width * _BOLD if isinstance(cell, Marked) else width


def text_width(text: str) -> float:
    return sum(character_width(character) for character in text)


def character_width(character: str) -> float:
    """Return the width of a character, or of its code point if that may be printed in its place."""
    if not character.isascii():
        code_point = f"[U+{ord(character):04X}]"
        if code_point in escaped(character):
            return text_width(code_point)
    for characters, width in _CHARACTER_WIDTHS.items():
        if character in characters:
            return width
    if character.isdigit():
        return 0.5
    if character.isascii() and not character.isupper():
        return 0.54
    return 0.78


def _formula(below: str, digits: str, power: str | None, mark: str | None) -> str:
    """Return a number as mathematics, from the groups of `_NUMBER`."""
    text = r"\infty" if digits == "inf" else digits.replace(",", "{,}")
    if power is not None:
        factor = "" if digits == "1" else text + r"{\times}"
        text = f"{factor}10^{{{int(power)}}}"
    if below:
        text = "{<}" + text
    return rf"${text}$\,(${mark}$)" if mark else f"${text}$"


def _formula_width(below: str, digits: str, power: str | None, mark: str | None) -> float:
    """Return the width of what `_formula` writes."""
    signs = len(below) + digits.count("-")
    width = 0.78 * signs + sum(0.28 if character in ".," else 0.5 for character in digits.lstrip("-"))
    if power is not None:
        exponent = int(power)
        power_width = 1.85 + 0.42 * len(str(abs(exponent)))
        if exponent < 0:
            power_width += 0.65
        width += power_width
    if mark:
        width += 1.75
    return width


def _pieces(word: str, room: float) -> Iterator[str]:
    """Yield a word in pieces that fit `room`. It breaks after punctuation, and elsewhere only if it must."""
    if text_width(word) <= room:
        yield word
        return
    for part in _UP_TO_PUNCTUATION.findall(word):
        if text_width(part) <= room:
            yield part
            continue
        widest = max(2, *map(character_width, part))
        length = max(int(room / widest), 1)
        for start in range(0, len(part), length):
            yield part[start : start + length]
