"""The standard errors of a least-squares fit, from the slopes of its residuals at the answer."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from metaopt.engine.archive import Answer, Measurement
from metaopt.engine.status import RunStatus
from metaopt.problem.batch import Batch
from metaopt.problem.points import Point, Points
from metaopt.problem.space import Space
from metaopt.toolkit.arrays import Array, Indices

_EVALS_PER_DIM = 3
_MAX_FITTED = 1000  # variables, for which standard errors are worked out
_FIRST_STEP = 1e-6  # of a variable's size
_CHANGE = 1e-2  # of the residuals' length: far above a solver's jitter, and well within the linear range
_SINGULAR = 1e-8  # slopes whose columns have length 1 are known about this well
_INVOLVED = 1e-3


class StandardErrors(Measurement):
    """Two rounds of probes around the answer: a small step along each variable, and one to either side that suits."""

    def __init__(self, status: RunStatus, space: Space) -> None:
        self._status = status
        self._space = space
        count = len(_fitted_columns(space))
        self._cost = _EVALS_PER_DIM * count if count <= _MAX_FITTED else 0
        self._rounds: list[Points] = []  # since the search's last batch
        self._centre: Point | None = None  # the answer before those
        self._had_no_residuals = False  # it came from a table, and so must be evaluated again
        self._is_repeated = False
        status.listeners.append(self._note)

    def reserve(self, max_evals: int | None, spent: int) -> int:
        cost = self._cost + self._had_no_residuals if self._cost else 0
        return cost if 2 * cost <= (max_evals or math.inf) else 0

    def next_rows(self, recommended: Sequence[Array]) -> Array | None:
        status, centre = self._status, self._centre
        searched = status.nfev + status.njev - sum(map(len, self._rounds)) - self._is_repeated
        room = (status.budget.max_evals or math.inf) - searched
        if centre is None or not math.isfinite(centre.value) or not 0 < status.reserve <= room:
            return None
        if self._had_no_residuals and not self._is_repeated:
            return centre.x[None]
        columns = _fitted_columns(self._space, centre.x)
        if len(self._rounds) == 2 or not len(columns):
            return None
        return _probes(self._space, centre, columns, self._rounds[0] if self._rounds else None)

    def amend(self, answer: Answer, has_ended: bool) -> Answer:
        if self._centre is None or answer.point is None or len(self._rounds) < 2:
            return answer
        space = self._space
        errors = _standard_errors(space, self._centre, self._rounds[1])
        x_stderr: Any = errors
        if space.variables:
            by_name = {str(space.key(column)): error for column, error in enumerate(errors.tolist())}
            x_stderr = space.only_active(by_name, answer.point.x)
        doubts = [f"the data do not determine {space.names(np.isinf(errors))}"] if np.isinf(errors).any() else []
        return attrs.evolve(answer, x_stderr=x_stderr, doubts=(*answer.doubts, *doubts))

    def _note(self, points: Points, batch: Batch) -> None:
        if not batch.is_final:
            self._begin_at(self._status.chosen())
        elif self._had_no_residuals and not self._is_repeated:
            self._is_repeated = True
            self._centre = points.point(0)
        else:
            self._rounds.append(points)

    def _begin_at(self, centre: Point | None) -> None:
        self._rounds = []
        self._is_repeated = False
        if centre is self._centre:
            return
        self._centre = centre
        lacks_residuals = centre is not None and math.isnan(centre.details.get("residuals", [math.nan])[0])
        if lacks_residuals != self._had_no_residuals:
            self._had_no_residuals = lacks_residuals
            self._status.set_budget(self._status.budget)


def _fitted_columns(space: Space, row: Array | None = None) -> Indices:
    """Return the columns of the real variables that are free, and active in `row` if that is given."""
    is_fitted = space.free & ~space.integer & ~space.keyed
    return np.flatnonzero(is_fitted if row is None else is_fitted & space.active(row))


def _probes(space: Space, centre: Point, columns: Indices, first_round: Points | None) -> Array:
    """Return the rows of the first round, or those of the second."""
    low, high, here = space.low[columns], space.high[columns], centre.x[columns]
    size = np.where(here == 0, np.minimum(high - low, 1), np.abs(here))
    step = np.minimum(_FIRST_STEP * size, (high - low) / 4)
    if first_round is None:
        places = [np.where(here + step > high, here - step, here + step)]
    else:
        with np.errstate(all="ignore"):
            change = np.linalg.norm(_residuals(first_round, centre) - centre.details["residuals"], axis=1)
            suited = np.where(change > 0, step * _CHANGE * np.sqrt(centre.value) / change, np.inf)
        # A variable that has little effect where it is may have much a little further on.
        longest = 1e-3 * np.maximum(size, np.where(change > 0, 1e-4 * suited, 1))
        step = np.clip(suited, step / 100, longest)
        places = [np.maximum(here - step, low), np.minimum(here + step, high)]
    rows = np.tile(centre.x, (len(places) * len(columns), 1))
    rows[np.arange(len(rows)), np.tile(columns, len(places))] = np.concatenate(places)
    return rows


def _standard_errors(space: Space, centre: Point, sides: Points) -> Array:
    """Return sqrt(diag(s^2 (J'J)^-1)); infinite for a variable that the data do not determine, NaN for an integer."""
    columns = _fitted_columns(space, centre.x)
    errors = np.where(space.free, np.nan, 0.0)
    with np.errstate(all="ignore"):
        slopes = _jacobian(centre, columns, sides)
        lengths = np.linalg.norm(slopes, axis=0)
        padding = np.zeros((max(len(columns) - len(slopes), 0), len(columns)))
        scaled = np.vstack([slopes / np.where(lengths > 0, lengths, 1), padding])
        _, singular, axes = np.linalg.svd(scaled, full_matrices=False)
        known = singular > _SINGULAR
        freedom = len(slopes) - int(known.sum())
        spread = np.sqrt(centre.value / freedom) if freedom > 0 else np.nan
        errors[columns] = spread * np.linalg.norm(axes[known].T / singular[known], axis=1) / lengths
    errors[columns[np.linalg.norm(axes[~known], axis=0) > _INVOLVED]] = np.inf
    return errors


def _jacobian(centre: Point, columns: Indices, sides: Points) -> Array:
    """Return central differences, with a row for each residual. Where a side failed, the difference is one-sided."""
    count = len(columns)
    residuals = _residuals(sides, centre).copy()
    places = sides.x[np.arange(2 * count), np.tile(columns, 2)]
    failed = ~np.isfinite(residuals).all(axis=1)
    residuals[failed] = centre.details["residuals"]
    places[failed] = np.tile(centre.x[columns], 2)[failed]
    slopes = (residuals[count:] - residuals[:count]).T / (places[count:] - places[:count])
    return np.nan_to_num(slopes, posinf=0, neginf=0)


def _residuals(points: Points, centre: Point) -> Array:
    return points.details.get("residuals", np.full((len(points), len(centre.details["residuals"])), np.nan))
