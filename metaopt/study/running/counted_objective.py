"""The objective as an outside optimiser meets it: counted, kept within the box, and watched for the best point."""

from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.engine.books import Books
from metaopt.errors import UsageError, shorten
from metaopt.evaluation.serial import Serial
from metaopt.problem.batch import Batch
from metaopt.problem.constraints import Constraints
from metaopt.problem.objective import Objective
from metaopt.problem.space import Space
from metaopt.problem.statement import Problem
from metaopt.strategy.status import Status
from metaopt.toolkit import check_number
from metaopt.toolkit.arrays import Array

# Our inequalities have no tolerance, and a solver stops within its own. So it is shown them tighter, by SLSQP's.
MARGIN = 1e-6
_MAX_KEPT = 10_000  # points
_MAX_FREE = 10_000  # answers between two new points; beyond these each is charged, so that any loop ends
_SAY_WHICH = 'for a point in each column, as from SciPy\'s vectorized=True, add points="columns" to the call'


class BudgetSpent(BaseException):
    """Ends an outside optimiser. It is no `Exception`, so that the usual handlers let it pass."""


class CountedObjective:
    """Points come in search coordinates, as an operator's do, and less is better."""

    def __init__(self, problem: Problem, max_evals: int, note: Callable[[Batch, Status], None]) -> None:
        self.space = Space(problem.bounds, problem.integrality)
        constraints = Constraints(problem.constraints, self.space, limits=problem.limits)
        self._objective, self._note = Objective(problem, constraints), note
        self.constrained = bool(constraints)
        self.books, self.max_evals = Books(bool(problem.maximize), self.constrained), max_evals
        self.strays = 0  # points that were moved onto the box
        # A point's value and its constraints cost one evaluation together, so what was not asked for is kept.
        self._unclaimed_values: dict[bytes, float] = {}
        self._known_excesses: dict[bytes, Array] = {}
        self._free = 0
        self._gives_rows = self.space.box.dim == 1  # whether a square batch is known to hold rows
        self._constraint_count = 1

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return list(zip(self.space.box.low.tolist(), self.space.box.high.tolist(), strict=True))

    @property
    def is_spent(self) -> bool:
        return self.books.nfev >= self.max_evals

    def fun(self, given: Any, points: str | None) -> Any:
        """The value of a point, or of several. `points` says whether those are rows or columns."""
        x = np.array(given, dtype=float, ndmin=1)
        rows = self._rows(x, points)
        if self.constrained:
            values = np.array([self._half(row, wants_constraints=False) for row in rows])
        else:
            values = self._values(self._evaluate(rows))
        return values.item() if x.ndim == 1 else values

    def constraints(self, given: Any, points: str | None, margin: float) -> Any:
        x, margin = np.array(given, dtype=float, ndmin=1), check_number("margin", margin, at_least=0)
        exact = np.array([self._half(row, wants_constraints=True) for row in self._rows(x, points)])
        # Whole numbers often meet a limit exactly, and cannot step back from it by a margin.
        shown = np.where((exact == 0) & self.space.integer.any(), 0.0, exact + margin)
        return shown[0] if x.ndim == 1 else shown.T if points == "columns" else shown

    def _rows(self, x: Array, points: str | None) -> Array:
        if points not in (None, "rows", "columns"):
            raise UsageError(f'points must be "rows" or "columns", got {shorten(points)}')
        rows, dim = np.atleast_2d(x.T if points == "columns" else x), self.space.box.dim
        if x.ndim > 2 or rows.shape[1] != dim or not len(rows):
            hint = f"; {_SAY_WHICH}" * (x.ndim == 2 and len(x) == dim)
            raise UsageError(
                f"fun takes a point of {dim} numbers, or several as {points or 'rows'}, got shape {x.shape}{hint}"
            )
        if x.ndim == 2 and points is None:
            if len(x) == dim and not self._gives_rows:
                raise UsageError(
                    f'a batch of shape {x.shape} can be read both ways: {_SAY_WHICH}, or else points="rows"'
                )
            self._gives_rows = True
        return rows

    def _half(self, row: Array, wants_constraints: bool) -> float | Array:
        """Solvers ask for a point's constraints again and again, as for each one in turn; that is free."""
        key = row.tobytes()
        kept = self._known_excesses.get(key) if wants_constraints else self._unclaimed_values.pop(key, None)
        if kept is not None and self._free < _MAX_FREE:
            self._free += 1
            return kept
        if key not in self._known_excesses:
            self._free = 0
        batch = self._evaluate(row[None])
        value, excesses = float(self._values(batch)[0]), self._excesses(batch)
        self._known_excesses[key] = excesses
        if wants_constraints:
            self._unclaimed_values[key] = value
        if len(self._known_excesses) > _MAX_KEPT:
            oldest = next(iter(self._known_excesses))
            del self._known_excesses[oldest]
            self._unclaimed_values.pop(oldest, None)
        return excesses if wants_constraints else value

    def _evaluate(self, asked: Array) -> Batch:
        if self.is_spent:
            raise BudgetSpent
        box, x = self.space.box, asked[: self.max_evals - self.books.nfev]
        inside, has_nan = x, None
        if not ((x >= box.low) & (x <= box.high)).all():
            has_nan = np.isnan(x).any(axis=1)
            inside = np.clip(np.where(np.isnan(x), box.centre, x), box.low, box.high)
            self.strays += int(((inside != x).any(axis=1) & ~has_nan).sum())
        batch = Batch(self.space.decode(inside), self.books.nfev)
        for row in () if has_nan is None else np.flatnonzero(has_nan).tolist():
            batch.fail(row, "the point had NaN in it")
        if batch.waiting:
            Serial().evaluate(self._objective, batch)
        self.books.add(batch, 0)
        self._note(batch, self.books)
        if len(x) < len(asked):
            raise BudgetSpent
        return batch

    def _values(self, batch: Batch) -> Array:
        values: Array = np.fmin(self.books.sign * batch.values, np.inf)
        return values

    def _excesses(self, batch: Batch) -> Array:
        """Each is met at 0 or below. A point that failed has none, and misses as many as the last one had."""
        below, near = (batch.details.get(kind, np.empty((1, 0)))[0] for kind in ("inequalities", "equalities"))
        tolerance = self._objective.constraints.tolerance
        excesses = np.concatenate([below, near - tolerance, -near - tolerance])  # both sides, as |h| has a kink
        self._constraint_count = len(excesses) or self._constraint_count
        return np.fmin(excesses, np.inf) if len(excesses) else np.full(self._constraint_count, np.inf)
