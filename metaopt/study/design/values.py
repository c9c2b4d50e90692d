"""The values that an option is searched over."""

import math
import re
from typing import Any, NamedTuple

import attrs
import numpy as np

from metaopt.strategy.options import Domain, Schedule
from metaopt.strategy.schedules import Geometric, Linear
from metaopt.toolkit.checks import Range

_REACH = 10  # with no range declared, a factor on the default
_BY_FACTORS = 10  # a range whose ends differ by this factor is searched on a log scale
_STEPS = (0.07, 0.15, 0.3)  # as shares of the range
_ANEW, _DEFAULT, _NONE, _SCHEDULE = 0.2, 0.1, 0.15, 0.15  # chances


class SearchRange(NamedTuple):
    """A range of numbers, in which a place goes from 0 to 1."""

    low: float
    high: float
    integer: bool = False

    @property
    def by_factors(self) -> bool:
        return self.low > 0 and self.high >= _BY_FACTORS * self.low

    def at(self, place: float) -> float:
        """Rounded, since a spec is for reading and a race cannot tell finer values apart."""
        low, high = self.low, self.high
        if self.by_factors:
            value = float(f"{low * (high / low) ** place:.2g}")
        else:
            value = round(low + place * (high - low), 2 - math.floor(math.log10(2 * (high - low))))
        value = min(max(value, low), high)
        return round(value) if self.integer else value

    def near(self, value: float | None, rng: np.random.Generator) -> float:
        """A step from `value`, or now and then any number of the range."""
        if value is None or not self.low <= value <= self.high or rng.random() < _ANEW:
            return self.at(rng.random())
        ends = np.array([self.low, value, self.high], dtype=float)
        low, here, high = np.log(ends) if self.by_factors else ends
        place = (here - low) / (high - low) + rng.choice(_STEPS) * rng.standard_normal()
        return self.at(float(np.clip(place, 0, 1)))


class TunableOption(NamedTuple):
    """An option that the search may set."""

    name: str
    default: Any
    domain: Domain
    span: SearchRange | None  # None for choices

    def turned(self, value: Any, rng: np.random.Generator) -> Any:
        """Another value than this one, as a rule."""
        if self.span is None:
            others = [choice for choice in self.domain.choices if choice != value] or [value]
            return others[rng.integers(len(others))]
        if value != self.default and self.default is not attrs.NOTHING and rng.random() < _DEFAULT:
            return self.default
        if value is not None and self.domain.optional and rng.random() < _NONE:
            return None
        is_schedule = isinstance(value, Schedule)
        start, end = (value(0), value(1)) if is_schedule else [None if value is attrs.NOTHING else value] * 2
        changes_kind = self.domain.schedule and not self.span.integer and rng.random() < _SCHEDULE
        if is_schedule == changes_kind:
            return self.span.near(start, rng)
        ends = self.span.near(start, rng), self.span.near(end, rng)
        return ends[0] if ends[0] == ends[1] else (Geometric if self.span.by_factors else Linear)(*ends)


def tunable_options(kind: type) -> list[TunableOption]:
    """The options of a class that are searched: those of `option`, and plain fields that hold a number or a flag."""
    found = []
    for field in attrs.fields(kind):
        domain = field.metadata.get("domain") or _plain_domain(field.default)
        if field.init and domain is not None and domain.search is not False:
            # An operator that does not say so may not read its option with `run.now`.
            is_numeric = isinstance(field.default, Schedule) or re.search(r"\b(Numeric|Schedule)\b", str(field.type))
            domain = domain._replace(schedule=domain.schedule and bool(is_numeric))
            span = None if domain.choices else search_span(domain, field.default)
            if len(domain.choices) > 1 or (span and span.low < span.high):
                found.append(TunableOption(field.name, field.default, domain, span))
    return found


def _plain_domain(default: Any) -> Domain | None:
    if isinstance(default, bool):
        return Domain(choices=(True, False))
    return Domain(Range(integer=isinstance(default, int))) if isinstance(default, int | float) else None


def search_span(domain: Domain, default: Any) -> SearchRange:
    """The declared range. Else the valid one if that is near the default, or a factor of ten around the default."""
    limits = domain.limits
    if isinstance(domain.search, tuple):
        return SearchRange(*domain.search, limits.integer)
    least = next((end for end in (limits.above, limits.at_least) if end is not None), -math.inf)
    most = next((end for end in (limits.below, limits.at_most) if end is not None), math.inf)
    usual = max(default(0), default(1), key=abs) if isinstance(default, Schedule) else default
    if isinstance(usual, int | float) and usual != 0:
        low, high = sorted((usual / _REACH, usual * _REACH))
        if most - least <= _REACH * abs(usual):
            low, high = least, most
    elif math.isfinite(most - least):
        low, high = least, most
    else:
        width = max(abs(least if least > -math.inf else most if most < math.inf else 0) * _REACH, 1)
        low, high = (least, least + width) if least > -math.inf else (min(most, 1) - 2 * width, min(most, 1))
    low, high = max(low, least), min(high, most)
    margin = (high - low) / 100  # from an end that is not itself allowed
    low, high = low + margin * (low == limits.above), high - margin * (high == limits.below)
    return SearchRange(math.ceil(low), math.floor(high), True) if limits.integer else SearchRange(low, high)
