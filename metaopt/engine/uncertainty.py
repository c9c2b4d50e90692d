"""The standard errors of a least-squares fit, from the slopes of its residuals at the answer."""

import numpy as np

from metaopt.problem.points import Point, Points
from metaopt.problem.space import Space
from metaopt.toolkit.arrays import Array

EVALS_PER_DIM = 3
_FIRST_STEP = 1e-6  # of a variable's size
_CHANGE = 1e-2  # of the residuals' length: far above a solver's jitter, and well within the linear range
_SINGULAR = 1e-8  # slopes whose columns have length 1 are known about this well
_INVOLVED = 1e-3


def columns_of(space: Space, row: Array | None = None) -> np.ndarray:
    return np.flatnonzero(space.free & ~space.integer & ~space.keyed & (True if row is None else space.active(row)))


def next_probes(space: Space, best: Point, done: list[Points]) -> Array | None:
    """First a small step along each variable, and then one to either side, of a size that those have shown to suit."""
    columns, x = columns_of(space, best.x), best.x
    if len(done) == 2 or not len(columns) or not np.isfinite(best.value):
        return None
    low, high, here = space.low[columns], space.high[columns], x[columns]
    size = np.where(here == 0, np.minimum(high - low, 1), np.abs(here))
    step = np.minimum(_FIRST_STEP * size, (high - low) / 4)
    places = [np.where(here + step > high, here - step, here + step)]
    if done:
        with np.errstate(all="ignore"):
            change = np.linalg.norm(_residuals(done[0], best) - best.details["residuals"], axis=1)
            suited = np.where(change > 0, step * _CHANGE * np.sqrt(best.value) / change, np.inf)
        # A variable that has little effect where it is may have much a little further on.
        step = np.clip(
            suited, step / 100, np.where(change > 0, 1e-3 * np.maximum(size, 1e-4 * suited), 1e-3 * np.maximum(size, 1))
        )
        places = [np.maximum(here - step, low), np.minimum(here + step, high)]
    rows = np.tile(x, (len(places) * len(columns), 1))
    rows[np.arange(len(rows)), np.tile(columns, len(places))] = np.concatenate(places)
    return rows


def measured(space: Space, best: Point, sides: Points) -> Array:
    """sqrt(diag(s^2 (J'J)^-1)); infinite for a variable that the data do not determine, and NaN for an integer."""
    columns, errors = columns_of(space, best.x), np.where(space.free, np.nan, 0.0)
    count, centre = len(columns), best.details["residuals"]
    residuals, places = _residuals(sides, best).copy(), sides.x[np.arange(2 * count), np.tile(columns, 2)]
    failed = ~np.isfinite(residuals).all(axis=1)  # the difference is then one-sided
    residuals[failed], places[failed] = centre, np.tile(best.x[columns], 2)[failed]
    with np.errstate(all="ignore"):
        slopes = np.nan_to_num(
            (residuals[count:] - residuals[:count]).T / (places[count:] - places[:count]), posinf=0, neginf=0
        )
        lengths = np.linalg.norm(slopes, axis=0)
        scaled = np.vstack([slopes / np.where(lengths > 0, lengths, 1), np.zeros((max(count - len(slopes), 0), count))])
        _, singular, axes = np.linalg.svd(scaled, full_matrices=False)
        known = singular > _SINGULAR
        freedom = len(centre) - int(known.sum())
        spread = np.sqrt(best.value / freedom) if freedom > 0 else np.nan
        errors[columns] = spread * np.linalg.norm(axes[known].T / singular[known], axis=1) / lengths
    errors[columns[np.linalg.norm(axes[~known], axis=0) > _INVOLVED]] = np.inf
    return errors


def _residuals(batch: Points, best: Point) -> Array:
    return batch.details.get("residuals", np.full((len(batch), len(best.details["residuals"])), np.nan))
