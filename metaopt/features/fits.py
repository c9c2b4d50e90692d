"""The standard errors of a least-squares fit, from the slopes of its residuals at the answer."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from metaopt.engine.archive import Answer, Measurement
from metaopt.engine.status import RunStatus
from metaopt.problem.batch import Batch
from metaopt.problem.points import Point, Points
from metaopt.problem.space import Space
from metaopt.toolkit.arrays import Array, Indices, Mask

_EVALS_PER_DIM = 3  # one in each round of probes
_MAX_FITTED = 1000  # variables, for which standard errors are worked out
_FIRST_STEP = 1e-6  # of a variable's size
_CHANGE = 1e-2  # of the residuals' length: far above a good solver's jitter, and well within the linear range
_LONG_STEP = 0.1  # of a variable's size, to both sides: enough for three digits
_BLIND_STEP = 2e-2  # of a variable's size, to one side, where no probe has shown a slope
_LEAST_CLEARANCE = 30  # times the jitter, by which a longer probe should change the residuals
_OVERSHOOT = 10  # times the change that a probe aimed at
_CLEARANCE = 300  # times the rounding or the jitter, by which a probe should change the residuals
_FAINT = 0.1  # of the residuals' length: a smaller change of rounded residuals calls for a longer probe
_SPURIOUS = 0.1  # the share of a variance that may be owed to errors in the slopes
_SINGULAR = 1e-8  # slopes whose columns have length 1 are known about this well
_INVOLVED = 1e-3


class StandardErrors(Measurement):
    """Three rounds of probes at the answer: a small step along each variable, then suitable ones down and up."""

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
        if not len(columns):
            return None
        rounds = _split(self._rounds, centre, columns)
        return _probes(self._space, centre, columns, rounds) if len(rounds) < _EVALS_PER_DIM else None

    def amend(self, answer: Answer, has_ended: bool) -> Answer:
        if self._centre is None or answer.point is None or not self._rounds:
            return answer
        space = self._space
        rounds = _split(self._rounds, self._centre, _fitted_columns(space, self._centre.x))
        if len(rounds) != _EVALS_PER_DIM:
            return answer
        errors, is_unsure = _standard_errors(space, self._centre, rounds)
        x_stderr: Any = errors
        if space.variables:
            by_name = {str(space.key(column)): error for column, error in enumerate(errors.tolist())}
            x_stderr = space.only_active(by_name, answer.point.x)
        doubts = [f"the data do not determine {space.names(np.isinf(errors))}"] if np.isinf(errors).any() else []
        if is_unsure.any():
            names = space.names(is_unsure)
            doubts.append(f"the model rounds or jitters too much to trust the standard errors of {names}")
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
            self._status.set_budget(self._status.stated)


def _fitted_columns(space: Space, row: Array | None = None) -> Indices:
    """Return the columns of the real variables that are free, and active in `row` if that is given."""
    is_fitted = space.free & ~space.integer & ~space.keyed
    return np.flatnonzero(is_fitted if row is None else is_fitted & space.active(row))


class _Round(NamedTuple):
    """A probe along each variable: its signed step, and a row of changes in the residuals. A failed one has zeros."""

    steps: Array
    changes: Array

    @property
    def sizes(self) -> Array:
        """The length of each probe's change."""
        sizes: Array = np.linalg.norm(self.changes, axis=1)
        return sizes

    def steps_for(self, size: Array | float) -> Array:
        """Return the steps that would change the residuals by this much; infinite where nothing changed."""
        return np.where(self.sizes > 0, np.abs(self.steps) * size / self.sizes, np.inf)


def _split(batches: list[Points], centre: Point, columns: Indices) -> list[_Round]:
    """Return the rounds of probes that these batches hold. A journal may have two rounds in one batch."""
    rounds = []
    for batch in batches:
        for first in range(0, len(batch) - len(columns) + 1, len(columns)):
            probes = batch[first : first + len(columns)]
            steps = (probes.x - centre.x)[:, columns].diagonal()
            with np.errstate(all="ignore"):
                changes = _residuals(probes, centre) - centre.details["residuals"]
            is_usable = np.isfinite(changes).all(axis=1)
            changes[~is_usable] = 0
            rounds.append(_Round(np.where(is_usable, steps, 0), changes))
    return rounds


def _probes(space: Space, centre: Point, columns: Indices, rounds: list[_Round]) -> Array:
    """Return the rows of the round that follows `rounds`."""
    low, high, here = space.low[columns], space.high[columns], centre.x[columns]
    size = np.where(here == 0, np.minimum(high - low, 1), np.abs(here))
    first_steps = np.minimum(_FIRST_STEP * size, (high - low) / 4)
    if not rounds:
        places = np.where(here + first_steps > high, here - first_steps, here + first_steps)
    else:
        first, length = rounds[0], math.sqrt(centre.value)
        with np.errstate(all="ignore"):
            if _is_rounded(first):
                steps = _rounded_steps(first, size, centre.details["residuals"])
            else:
                steps = _smooth_steps(first, first_steps, size, length)
            if len(rounds) == 1:
                places = np.maximum(here - steps, low)
            else:
                places = np.minimum(here + np.maximum(steps, _longer_steps(first, rounds[1], size, length)), high)
    rows = np.tile(centre.x, (len(columns), 1))
    rows[np.arange(len(columns)), columns] = places
    return rows


def _is_rounded(first: _Round) -> bool:
    """Whether the small steps left most residuals as they were, and made the others jump.

    An exact model may have tails that it does not reach, but towards those its changes fade away.
    """
    jumps = np.abs(first.changes[first.changes != 0])
    if not len(jumps):
        return bool(first.steps.any())
    return bool(first.changes.any(axis=0).mean() < 0.5 and jumps.min() > 1e-6 * jumps.max())


def _is_perfect(first: _Round, length: float) -> bool:
    """Whether the residuals vanish beside what the small steps changed. The errors are then 0, whatever the slopes."""
    return bool(length <= 1e-4 * first.sizes.max())


def _smooth_steps(first: _Round, first_steps: Array, size: Array, length: float) -> Array:
    """Return steps that change the residuals by a small share of their `length`."""
    suited = np.where(first.sizes > 0, first_steps * _CHANGE * length / first.sizes, np.inf)
    # A variable that has little effect where it is may have much a little further on.
    longest = 1e-3 * np.maximum(size, np.where(first.sizes > 0, 1e-4 * suited, 1))
    steps: Array = np.clip(suited, first_steps / 100, longest)
    return steps


def _rounded_steps(first: _Round, size: Array, residuals: Array) -> Array:
    """Return steps that change rounded residuals by many units of the last digit, and by about their own size."""
    # Rare jumps overstate the length of a change, but on average their sum is that of the exact model.
    for_size = np.abs(residuals).sum() / np.abs(first.changes).sum(axis=1)
    for_digits = _CLEARANCE / (first.changes != 0).mean(axis=1)
    steps: Array = np.fmin(np.abs(first.steps) * np.fmax(for_size, for_digits), _LONG_STEP * size)
    return steps


def _longer_steps(first: _Round, down: _Round, size: Array, length: float) -> Array:
    """Return a step up for each variable whose step down was too short for the rounding or the jitter; else 0."""
    if _is_perfect(first, length):
        return np.zeros(len(size))
    if _is_rounded(first):
        steps = np.where(down.sizes > 0, down.steps_for(length / 2), _BLIND_STEP * np.maximum(size, 1))
        is_short = down.sizes < _FAINT * length
    else:
        jitter = _jitter(first, down)
        change = np.clip(length / 2, _LEAST_CLEARANCE * jitter, 3 * _CLEARANCE * jitter)
        suited = np.where(first.sizes > down.sizes, first.steps_for(change), down.steps_for(change))
        # Where the jitter is small beside the residuals, a shorter step will do.
        blind = size * np.fmin(_BLIND_STEP, 0.1 * np.sqrt(jitter / length))
        steps = np.where(_is_drowned(first, down), np.maximum(suited, blind), suited)
        is_short = (first.sizes + down.sizes > 0) & (down.sizes < _CLEARANCE * jitter)
    return np.where(is_short & (down.steps != 0), np.minimum(steps, np.maximum(size, 1)), 0)


def _jitter(first: _Round, down: _Round) -> Array:
    """Return the length of the error in each variable's changes. Probes that changed little may hide theirs."""
    own = np.linalg.norm(_mismatch(first, down), axis=1)
    jitter: Array = np.maximum(own, np.median(own))
    return jitter


def _is_drowned(first: _Round, down: _Round) -> Mask:
    """Return for each variable whether its probes changed the residuals, but by no more than jitter would."""
    seen = np.maximum(first.sizes, down.sizes)
    # Probes to opposite sides share the jitter at the answer, so only a slope makes their changes oppose each other.
    are_opposed = (first.changes * down.changes).sum(axis=1) < 0
    is_drowned: Mask = (down.steps != 0) & (seen > 0) & (seen <= 2 * _jitter(first, down)) & ~are_opposed
    return is_drowned


def _mismatch(one: _Round, other: _Round) -> Array:
    """Return how far the shorter of two probes lies off the line from the answer through the longer, in each residual.

    It is the jitter, and whatever the model bends over the shorter step.
    """
    shorter = np.minimum(np.abs(one.steps), np.abs(other.steps))[:, None]
    gaps = shorter * (one.changes / one.steps[:, None] - other.changes / other.steps[:, None])
    return np.where(shorter > 0, gaps, 0)


def _standard_errors(space: Space, centre: Point, rounds: list[_Round]) -> tuple[Array, Mask]:
    """Return sqrt(diag(s^2 (J'J)^-1)), and which of these errors rest on slopes that are too rough.

    An error is infinite for a variable that the data do not determine, and NaN for an integer.
    """
    columns = _fitted_columns(space, centre.x)
    errors = np.where(space.free, np.nan, 0.0)
    is_unsure = np.zeros(len(errors), bool)
    first, down, up = rounds
    with np.errstate(all="ignore"):
        slopes = _jacobian(down, up)
        lengths = np.linalg.norm(slopes, axis=0)
        padding = np.zeros((max(len(columns) - len(slopes), 0), len(columns)))
        scaled = np.vstack([slopes / np.where(lengths > 0, lengths, 1), padding])
        _, singular, axes = np.linalg.svd(scaled, full_matrices=False)
        known = singular > _SINGULAR
        freedom = len(slopes) - int(known.sum())
        spread = np.sqrt(centre.value / freedom) if freedom > 0 else np.nan
        root = axes[known].T / singular[known]
        errors[columns] = spread * np.linalg.norm(root, axis=1) / lengths
        # Errors in a column of J add their square to the diagonal of J'J, and so pass for information.
        covariance = root @ root.T
        slope_errors = _slope_errors(first, down, up, math.sqrt(centre.value))
        is_unsure[columns] = covariance**2 @ slope_errors**2 > _SPURIOUS * covariance.diagonal()
    errors[columns[np.linalg.norm(axes[~known], axis=0) > _INVOLVED]] = np.inf
    return errors, is_unsure & np.isfinite(errors)


def _jacobian(down: _Round, up: _Round) -> Array:
    """Return central differences, with a row for each residual. Where a side failed, the difference is one-sided."""
    slopes = (up.changes - down.changes).T / (up.steps - down.steps)
    return np.nan_to_num(slopes, posinf=0, neginf=0)


def _slope_errors(first: _Round, down: _Round, up: _Round, length: float) -> Array:
    """Return the relative error of each variable's slopes."""
    spans = np.linalg.norm(up.changes - down.changes, axis=1)
    if _is_perfect(first, length):
        return np.zeros(len(spans))
    if not _is_rounded(first):
        jitter = _jitter(first, down)
        # Nothing checks a blind step, so one that changed far more than it should may have left the linear range.
        has_overshot = up.sizes > _OVERSHOOT * np.maximum(length, _LEAST_CLEARANCE * jitter)
        errors = np.where(_is_drowned(first, down) & has_overshot, 1, jitter / spans)
        return np.where(spans > 0, errors, 0)
    mismatch = _mismatch(down, up)
    both = np.linalg.norm(mismatch, axis=1)
    # Rounding is independent from one residual to the next, while bending, which does far less harm, is mostly alike.
    rounding = np.minimum(both, np.linalg.norm(np.diff(mismatch), axis=1) / math.sqrt(2))
    rounding = np.maximum(rounding, np.median(rounding))  # a step that changed nothing shows no rounding
    # A second difference has three times the variance of a first. Bending enters a central one at second order.
    errors = rounding / math.sqrt(3) / spans + (2 * both / spans) ** 2
    return np.where(spans > 0, errors, 0)


def _residuals(points: Points, centre: Point) -> Array:
    return points.details.get("residuals", np.full((len(points), len(centre.details["residuals"])), np.nan))
