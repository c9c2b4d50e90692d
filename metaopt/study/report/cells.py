"""Figures as the text of a table's cells."""

import math
from collections.abc import Iterable

_MOST_DIGITS = 12


class Marked(str):
    """A cell that stands out: starred in text, bold elsewhere."""


def marked(text: str, stands_out: bool) -> str:
    return Marked(text) if stands_out else text


def figure(value: float, digits: int) -> str:
    """With all these significant digits, zeros too, so that a column reads alike."""
    return f"{value:#.{digits}g}".removesuffix(".") if value else "0"


def telling_digits(values: Iterable[float], fewest: int = 3, kind: str = "g") -> int:
    """The precision, in a format of this kind, at which no two values that differ read the same."""
    distinct = {float(f"{value:.{_MOST_DIGITS}g}") for value in values if math.isfinite(value)}
    enough = (n for n in range(fewest, _MOST_DIGITS) if len({f"{one:.{n}{kind}}" for one in distinct}) == len(distinct))
    return next(enough, _MOST_DIGITS)
