"""Columns that may mean something else than they were taken for. Only the user can tell."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from metaopt.toolkit.cells import FEW, Columns
from metaopt.toolkit.tables import key
from metaopt_problems.fnn.tabular.features import Feature, NumberFeature

_FIRST_DAY, _LAST_DAY = 32_874, 49_309  # a spreadsheet's numbers for the days from 1990 to 2034


def twins(texts: Iterable[str]) -> str:
    """Two of the distinct `texts` that differ only in letter case, spacing or a full stop; "" if there are none."""
    first: dict[str, str] = {}
    for text in filter(None, texts):
        if (other := first.setdefault(key(text).rstrip("."), text)) != text:
            return f"{other[:60]!r} and {text[:60]!r}"
    return ""


def doubts(features: list[Feature], columns: Columns) -> Iterator[str]:
    for feature in features:
        if isinstance(feature, NumberFeature):
            if all(_FIRST_DAY <= end <= _LAST_DAY and end % 1 == 0 for end in (feature.low, feature.high)):
                yield f"column {feature.name!r} is taken as numbers; if they are a spreadsheet's dates, pass --ignore"
        elif not feature.literal and (pair := twins(Counter(columns.texts(columns.table.find(feature.name))))):
            yield f"column {feature.name!r} has both {pair}; if they mean the same, spell them alike"
        elif not feature.literal and sum(bool(re.search("[0-9]", text)) for text in feature.categories) > FEW:
            yield f"column {feature.name!r} is taken as categories; if it holds amounts or dates, write them plainly"
