"""Numbers as the text of a table's cells."""

import math
from collections.abc import Iterable

_MOST_DIGITS = 12


class Marked(str):
    """A cell that stands out: starred in text, bold elsewhere."""


def marked(text: str, stands_out: bool) -> str:
    return Marked(text) if stands_out else text


def format_number(value: float, digits: int) -> str:
    """Return the value with all these significant digits, zeros too, so that a column reads alike."""
    return f"{value:#.{digits}g}".removesuffix(".") if value else "0"


def digits_to_distinguish(values: Iterable[float], fewest: int = 3, kind: str = "g") -> int:
    """Return the precision, in a format of this kind, at which no two values that differ read the same."""
    distinct = {float(f"{value:.{_MOST_DIGITS}g}") for value in values if math.isfinite(value)}
    for digits in range(fewest, _MOST_DIGITS):
        texts = {f"{value:.{digits}{kind}}" for value in distinct}
        if len(texts) == len(distinct):
            return digits
    return _MOST_DIGITS
