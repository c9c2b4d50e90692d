"""The objective as an outside optimiser meets it: counted, kept within the box, and watched for the best point."""

from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.contract.batch import Batch
from metaopt.contract.objective import Objective
from metaopt.contract.status import Status
from metaopt.engine.books import Books
from metaopt.errors import UsageError
from metaopt.evaluation.serial import Serial
from metaopt.space.constraints import Constraints
from metaopt.space.problem import Problem
from metaopt.space.space import Space
from metaopt.toolkit.arrays import Array

_MAX_UNCLAIMED = 10_000


class BudgetSpent(BaseException):
    """Ends an outside optimiser. It is no `Exception`, so that the usual handlers let it pass."""


class Meter:
    """Points come in search coordinates, as an operator's do, and less is better."""

    def __init__(self, problem: Problem, max_evals: int, note: Callable[[Batch, Status], None]) -> None:
        self.space = Space(problem.bounds, problem.integrality)
        constraints = Constraints(problem.constraints, self.space, limits=problem.limits)
        self._objective, self._note = Objective(problem, constraints), note
        self.constrained = bool(constraints)
        self.books, self.max_evals = Books(bool(problem.maximize), self.constrained), max_evals
        self.strays = 0  # points that were not within the box
        # A point's value and its constraints cost one evaluation together, so the half not yet asked for is kept.
        self._unclaimed: dict[tuple[bool, bytes], Any] = {}
        self._constraint_count = 1

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return list(zip(self.space.box.low.tolist(), self.space.box.high.tolist(), strict=True))

    @property
    def is_spent(self) -> bool:
        return self.books.nfev >= self.max_evals

    def answer(self, given: Any, wants_constraints: bool) -> Any:
        """The value or the constraints of a point, or of each of several rows."""
        x, dim = np.array(given, dtype=float, ndmin=1), self.space.box.dim
        if x.ndim > 2 or x.shape[-1] != dim or not len(x):
            raise UsageError(f"fun takes a point of {dim} numbers, or several as rows, got shape {x.shape}")
        rows = np.atleast_2d(x)
        if self.constrained:
            answers = [self._half(row, wants_constraints) for row in rows]
            return answers[0] if x.ndim == 1 else np.array(answers)
        values = self._values(self._evaluate(rows))
        return values.item() if x.ndim == 1 else values

    def _half(self, row: Array, wants_constraints: bool) -> Any:
        if (kept := self._unclaimed.pop((wants_constraints, row.tobytes()), None)) is not None:
            return kept
        batch = self._evaluate(row[None])
        halves = {False: self._values(batch).item(), True: self._excesses(batch)}
        self._unclaimed[not wants_constraints, row.tobytes()] = halves[not wants_constraints]
        if len(self._unclaimed) > _MAX_UNCLAIMED:
            del self._unclaimed[next(iter(self._unclaimed))]
        return halves[wants_constraints]

    def _evaluate(self, asked: Array) -> Batch:
        if self.is_spent:
            raise BudgetSpent
        box, x = self.space.box, asked[: self.max_evals - self.books.nfev]
        inside, has_nan = x, None
        if not ((x >= box.low) & (x <= box.high)).all():
            has_nan = np.isnan(x).any(axis=1)
            inside = np.clip(np.where(np.isnan(x), box.centre, x), box.low, box.high)
            self.strays += int((inside != x).any(axis=1).sum())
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
        excesses = np.append(below, np.abs(near) - self._objective.constraints.tolerance)
        self._constraint_count = len(excesses) or self._constraint_count
        return np.fmin(excesses, np.inf) if len(excesses) else np.full(self._constraint_count, np.inf)
