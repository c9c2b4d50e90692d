"""Quadratic programmes, solved by DAQP (Arnström, Bemporad and Axehill, 2022)."""

from typing import Any, NamedTuple

import numpy as np

from metaopt import Array, Box, Linears
from metaopt_plugins.shared.integers import rounded

MARGIN = 1e-10  # of a width: an inequality has no tolerance, so a step aims just inside
_SOFT = 8  # DAQP's mark for a limit that may be missed, at the cost of the square
_TOLERANCE = 1e-11  # of the length of a step
_SLACKS = (1e-9, 1e-7, 1e-5)  # the same, for a programme that DAQP cannot decide at that tolerance
_MOST_MISSED = 1e-6  # the same, by a solution that DAQP calls inexact
# DAQP's exit flags, from its constants.h. The others decide nothing: it has cycled (-2), reached its limit of
# iterations (-4), or found the Hessian not positive definite (-3, -5) or the equalities nearly dependent (-6).
_OPTIMAL, _SOFT_OPTIMAL, _INEXACT, _INFEASIBLE = 1, 2, 4, -1


class Solution(NamedTuple):
    x: Array
    multipliers: Array  # above 0 where a row's high limit holds the solution, and below 0 for its low one


class _Programme(NamedTuple):
    """A programme in DAQP's form: the limits begin with those of the variables, and go on with those of the rows."""

    hessian: Array
    gradient: Array
    matrix: Array
    highs: Array
    lows: Array
    senses: Any

    def solve(self, slack: float = 0.0) -> tuple[Solution | None, int]:
        """The solution with the rows widened by `slack`, if DAQP finds one, and its exit flag."""
        import daqp

        dim = len(self.gradient)
        widening = np.repeat([0.0, slack], [dim, len(self.matrix)]) if slack else 0.0
        x, _, flag, details = daqp.solve(
            self.hessian,
            self.gradient,
            self.matrix,
            self.highs + widening,
            self.lows - widening,
            self.senses,
            primal_tol=max(slack, _TOLERANCE),
            rho_soft=1e-4,
            iter_limit=1000 + 10 * dim,
        )
        is_solved = flag in (_OPTIMAL, _SOFT_OPTIMAL) or (flag == _INEXACT and self._missed(x) <= _MOST_MISSED)
        if not is_solved or not np.isfinite(x).all():
            return None, flag
        return Solution(x, details["lam"][dim:]), flag

    def _missed(self, x: Array) -> float:
        """The most by which `x` misses a limit that is not soft."""
        figures = np.append(x, self.matrix @ x)
        return float(np.maximum(self.lows - figures, figures - self.highs)[self.senses != _SOFT].max())


def minimise(
    hessian: Array, gradient: Array, rows: Linears, low: Array, high: Array, soft: bool = False
) -> Solution | None:
    """The least of gradient'x + x'Hx/2 within the rows and from `low` to `high`; None if no point meets them.

    The rows must have length 1. With `soft`, those that x = 0 misses may be missed.
    """
    lows, highs = np.concatenate([low, rows.low]), np.concatenate([high, rows.high])
    senses = np.zeros(len(lows), np.intc)
    if soft:
        senses[len(low) :] = _SOFT * ((rows.low > 0) | (rows.high < 0))
    # Its tolerances are absolute, so it gets the problem in units where they are small beside the answer.
    stiffness = float(hessian.diagonal().max())
    length = min(max(lows.max(), -highs.min(), np.abs(gradient).max() / stiffness, 1e-100), 1.0)
    programme = _Programme(
        hessian=hessian / stiffness,
        gradient=gradient / (stiffness * length),
        matrix=np.ascontiguousarray(rows.matrix),
        highs=(highs / length).clip(-1e29, 1e30),
        lows=(lows / length).clip(-1e30, 1e29),
        senses=senses,
    )
    found, flag = programme.solve()
    if found is None and flag != _INFEASIBLE:
        found = _solve_loosely(programme)
    if found is None:
        return None
    return Solution((found.x * length).clip(low, high), found.multipliers * (stiffness * length))


def _solve_loosely(programme: _Programme) -> Solution | None:
    """The solution of a programme that DAQP could not decide.

    Slack parts rows that nearly coincide. If that fails, the curvature is given up: the step still meets the rows.
    """
    for hessian in (programme.hessian, np.eye(len(programme.gradient))):
        for slack in _SLACKS:
            found, _ = programme._replace(hessian=hessian).solve(slack)
            if found is not None:
                return found
    return None


def reachable(rows: Linears, low: Array, high: Array) -> tuple[Linears, Array, float]:
    """The rows, widened to hold the point that comes nearest to meeting them all; that point; and its largest miss."""
    found = minimise(np.eye(len(low)), np.zeros(len(low)), rows, low, high, soft=True)
    x = np.clip(0.0, low, high) if found is None else found.x
    reached, slack = rows.matrix @ x, 1e-8 * np.abs(x).max()
    wider = Linears(rows.matrix, np.minimum(rows.low, reached - slack), np.maximum(rows.high, reached + slack))
    return wider, x, float(np.maximum(rows.low - reached, reached - rows.high).max(initial=0))


def row_lengths(matrix: Array) -> Array:
    """The length of each row, without overflow; infinite for a row of zeros."""
    largest = np.abs(matrix).max(axis=1, initial=0)
    lengths = largest * np.linalg.norm(matrix / np.where(largest > 0, largest, 1)[:, None], axis=1)
    return np.where(lengths > 0, lengths, np.inf)


def unit_rows(rows: Linears, lengths: Array, margin: Array | float) -> Linears:
    """The rows divided by their `row_lengths`, with their limits drawn in by `margin`. A row of zeros is void."""
    is_flat = lengths == np.inf
    low = np.divide(rows.low, lengths, out=np.full(len(lengths), -np.inf), where=~is_flat)
    high = np.divide(rows.high, lengths, out=np.full(len(lengths), np.inf), where=~is_flat)
    margin = np.minimum(margin, (high - low) / 2)
    return Linears(rows.matrix / lengths[:, None], low + margin, np.maximum(high - margin, low + margin))


def nearest(points: Array, linear: Linears, box: Box) -> Array:
    """Each point moved the least, in widths of the box, to meet the limits and `linear`; by its reals, if they can."""
    points, identity, zero = box.clip(points), np.eye(box.dim), np.zeros(box.dim)
    ends = box.limits.low + 0.5 * box.integer, box.limits.high - 0.5 * box.integer
    for x in points:
        whole = rounded(x, box)
        figures = linear.matrix @ whole
        if ((figures >= linear.low) & (figures <= linear.high)).all():
            continue
        matrix = linear.matrix * box.width
        rows = unit_rows(Linears(matrix, linear.low - figures, linear.high - figures), row_lengths(matrix), MARGIN)
        low, high = ((end - whole) / box.width for end in ends)
        found = minimise(identity, zero, rows, low * ~box.integer, high * ~box.integer)
        if found is None and box.integer.any():
            found = minimise(identity, zero, rows, low, high)
        if found is not None:
            x[:] = whole + found.x * box.width
    return box.clip(points)
