"""Checks of single values, with messages that give the allowed range and the value."""

import math
import numbers
import sys
from typing import Any, NamedTuple

import numpy as np

from metaopt.errors import UsageError, shorten

MAX_DIM = 1_000_000


def _is_finite(value: Any) -> bool:
    """Whether a number is finite as a float. `math.isfinite` would overflow on a huge int."""
    return abs(value) <= sys.float_info.max if isinstance(value, int) else math.isfinite(value)


class Range(NamedTuple):
    """The finite numbers that a value may take."""

    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None
    integer: bool = False

    def admits(self, value: Any) -> bool:
        """Whether `value` is a number in this range. A bool is not."""
        if not issubclass(type(value), numbers.Real) or isinstance(value, bool):
            return False
        may_be_huge = self.integer and isinstance(value, int)
        if not may_be_huge and not _is_finite(value):
            return False
        if self.integer and value != math.floor(value):
            return False
        return (
            (self.above is None or value > self.above)
            and (self.at_least is None or value >= self.at_least)
            and (self.below is None or value < self.below)
            and (self.at_most is None or value <= self.at_most)
        )

    def check(self, name: str, value: Any) -> Any:
        """`value` as a Python int or float, or an error."""
        if not self.admits(value):
            raise UsageError(f"{name} must be {self}, got {shorten(value)}")
        return int(value) if self.integer else float(value)

    def __str__(self) -> str:
        """Return the words that follow "must be" in an error."""
        low = self.at_least if self.above is None else self.above
        high = self.at_most if self.below is None else self.below
        if low is not None and high is not None:
            opening = "[" if self.above is None else "("
            closing = "]" if self.below is None else ")"
            limits = f"in {opening}{low}, {high}{closing}"
        elif low is not None:
            limits = f"at least {low}" if self.above is None else f"above {low}"
        elif high is not None:
            limits = f"at most {high}" if self.below is None else f"below {high}"
        else:
            return "a whole number" if self.integer else "a finite number"
        return f"a whole number, {limits}" if self.integer else limits


def check_integer(name: str, value: object, *, at_least: int | None = None, at_most: int | None = None) -> int:
    """`value` as an int within the limits, or a `UsageError` that names it."""
    return int(Range(at_least=at_least, at_most=at_most, integer=True).check(name, value))


def check_number(name: str, value: object, **limits: Any) -> float:
    """`value` as a finite float; the limits are `above`, `at_least`, `below` and `at_most`."""
    return float(Range(**limits).check(name, value))


def check_flag(name: str, value: object) -> bool:
    """`value` if it is True or False, or a `UsageError` that names it."""
    if not isinstance(value, bool | np.bool_):
        raise UsageError(f"{name} must be True or False, got {shorten(value)}")
    return bool(value)


def check_dim(dim: object, at_least: int = 1) -> int:
    """A number of variables that the engine accepts."""
    return check_integer("dim", dim, at_least=at_least, at_most=MAX_DIM)
