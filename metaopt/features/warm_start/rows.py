"""The points of a warm start as rows of this run's space."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from metaopt.errors import UsageError, shorten
from metaopt.problem.choices import Choice
from metaopt.problem.conditions import IncompleteError
from metaopt.problem.space import NoSuchValueError, Space
from metaopt.toolkit.arrays import Array

_ROUNDING = 1e-14  # of a bound, on its way through text


def rows_within(points: list[Any], space: Space) -> tuple[dict[int, Array], Counter[str]]:
    """Return the points' rows by place, and how many were left out for each reason.

    A point that another space might have had is left out. One that is no point at all is a mistake.
    """
    rows = {}
    left_out: Counter[str] = Counter()
    reasons: dict[str, str] = {}  # by variable
    for at, point in enumerate(points):
        label = f"point {at + 1} of warm_start"
        if space.variables is None and space.permutations:
            rows[at] = space.row(point, label)
            continue
        _check_form(point, space, label)
        try:
            row = space.row(point, label)
        except NoSuchValueError as error:
            _check_number(point[error.name], error.name, space, label)
            reason = f"with a value that {error.name!r} does not take, such as {shorten(point[error.name])},"
            left_out[reasons.setdefault(error.name, reason)] += 1
        except IncompleteError:
            raise
        except UsageError:
            left_out["with a value that its variable does not take"] += 1
        else:
            inside = np.clip(row, space.low, space.high)
            if space.fidelity is not None and row[space.fidelity[0]] < space.coarse_levels:
                left_out["at a coarse level"] += 1
            elif not np.isclose(row, inside, rtol=_ROUNDING, atol=0).all() or not space.is_within(inside).all():
                is_fraction = (space.whole & (row != np.rint(row))).any()
                left_out["with a fraction for a whole number" if is_fraction else "outside the bounds"] += 1
            else:
                rows[at] = inside
    return rows, left_out


def _check_form(point: Any, space: Space, label: str) -> None:
    names = space.variables
    if names is None:
        is_numbers = np.size(point) == space.dim and np.asarray(point).dtype.kind in "fiub"
        fits = is_numbers and not np.isnan(point).any()
    else:
        fits = isinstance(point, Mapping) and ({*point} <= {*names} if space.conditions else {*point} == {*names})
    if not fits:
        form = f"{space.dim} numbers" if names is None else f"the variables {', '.join(names)}"
        raise UsageError(f"{label} must have {form}, got {shorten(point)}")


def _check_number(value: Any, name: str, space: Space, label: str) -> None:
    """Refuse an empty cell, unless it is that of a choice, which may have had the option None."""
    is_empty = value is None or (isinstance(value, float) and np.isnan(value))
    if is_empty and not isinstance((space.variables or {})[name], Choice):
        raise UsageError(f"{label} has no value for {name!r}")
