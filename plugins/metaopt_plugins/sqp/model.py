"""The problem as it looks from one point: a quadratic objective and linear constraints."""

from typing import NamedTuple

import numpy as np

from metaopt import Array, Box, Linears
from metaopt_plugins.shared.quadratic import MARGIN, minimise, reachable, row_lengths, unit_rows
from metaopt_plugins.sqp.figures import Figures

_DAMPING, _LEAST_SCALING, _CONCAVE_SCALING = 0.2, 0.1, 0.03
_WHOLE = 1e-6


class Step(NamedTuple):
    move: Array
    multipliers: Array  # in the constraints' own units
    is_elastic: bool  # no move within reach meets the constraints, so this one only comes nearest


class Model:
    """Moves are in widths of the box. `slopes` has the objective's gradient, and then a row for each constraint."""

    def __init__(self, box: Box, limits: Figures, x: Array, figures: Array, slopes: Array) -> None:
        self.box, self.limits, self.x, self.figures = box, limits, x, figures
        self.gradient, self.slopes = slopes[0], slopes[1:]
        # A constraint without a slope counts for nothing, whatever its units.
        self.lengths = row_lengths(self.slopes)
        self.steepness = float(np.linalg.norm(self.gradient)) or 1.0
        self.forget()
        ends = box.limits.low + 0.5 * box.integer, box.limits.high - 0.5 * box.integer
        self._low, self._high = ((end - x) / box.width for end in ends)

    def is_blind_to(self, figures: Array) -> bool:
        """Whether these figures miss a constraint that has no slope here."""
        return bool(self.limits.excess(figures)[self.lengths == np.inf].any())

    def forget(self) -> None:
        """Know no curvature: a free step is then one width long."""
        self.hessian, self.has_learnt = self.steepness * np.eye(self.box.dim), False

    def learn(self, last: "Model", multipliers: Array) -> None:
        """Powell's damped BFGS update of the Lagrangian's Hessian, which is first softened if it proved too stiff."""
        move = (self.x - last.x) / self.box.width
        change = self.gradient - last.gradient + multipliers @ (self.slopes - last.slopes)
        hessian = last.hessian
        found, expected = move @ change, move @ hessian @ move
        if found < expected:
            hessian = hessian * (max(found / expected, _LEAST_SCALING) if found > 0 else _CONCAVE_SCALING)
        push = hessian @ move
        expected = move @ push
        if found < _DAMPING * expected:
            change = push + (change - push) * ((1 - _DAMPING) * expected / (expected - found))
        hessian = hessian - np.outer(push, push / expected) + np.outer(change, change / (move @ change))
        if np.isfinite(hessian).all():
            self.hessian, self.has_learnt = hessian, True

    def aim(self, reach: float, leap: float) -> Step:
        """The best step that moves no real more than `reach` widths, and no integer more than `leap` units."""
        width = self.box.width
        most = np.where(self.box.integer, leap / width, reach)
        low, high = np.maximum(self._low, -most), np.minimum(self._high, most)
        step = self._solve(self.figures, self.gradient, low, high)
        while len(free := np.flatnonzero(self.box.integer & (low < high))):
            # Fix the integers that are nearest to whole, and let the other variables make up for it.
            units = step.move[free] * width[free]
            off = units - np.rint(units)
            nearest = np.abs(off).argsort()[:1] if np.abs(off).min() > _WHOLE else np.abs(off) <= _WHOLE
            options, fixed = [], free[nearest]
            for side in (0, np.sign(off[nearest])) if np.abs(off).min() > _WHOLE else (0,):
                low[fixed] = high[fixed] = place = (np.rint(units[nearest]) + side) / width[fixed]
                options.append((self._solve(self.figures, self.gradient, low, high), place))
            step, place = min(options, key=lambda option: (option[0].is_elastic, self._promise(option[0].move)))
            low[fixed] = high[fixed] = place
        return step

    def bent(self, step: Step, t: float, reach: float, errors: Array, margin: Array) -> Array | None:
        """`step` at `t` times its length, for constraints that come out `errors` higher than their slopes say."""
        share, most = min(t, 1.0), reach * max(t, 1.0)
        low, high = np.where(self.box.integer, step.move, [np.maximum(self._low, -most), np.minimum(self._high, most)])
        found = self._solve(self.figures + errors / share, self.gradient * (t / share), low, high, margin / share)
        return None if found.is_elastic else share * found.move

    def _promise(self, move: Array) -> float:
        return float(move @ (self.gradient + self.hessian @ move / 2))

    def _solve(self, figures: Array, gradient: Array, low: Array, high: Array, margin: Array | float = 0.0) -> Step:
        limits = Linears(self.slopes, self.limits.low - figures, self.limits.high - figures)
        rows = unit_rows(limits, self.lengths, MARGIN + margin)
        found, missed = minimise(self.hessian, gradient, rows, low, high), 0.0
        if found is None:
            wider, move, missed = reachable(rows, low, high)
            if (found := minimise(self.hessian, gradient, wider, low, high)) is None:
                return Step(move, np.zeros(len(figures)), True)
        is_elastic = missed > 1e4 * MARGIN
        return Step(found.x, found.multipliers / self.lengths * (not is_elastic), is_elastic)
