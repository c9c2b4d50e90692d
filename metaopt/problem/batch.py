"""Points that are out for evaluation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from metaopt.errors import UsageError
from metaopt.problem.points import Outcomes, Rows
from metaopt.toolkit.arrays import Array, Indices

ALL = slice(None)


class Batch(Outcomes):
    """Rows in the user's units, and their outcomes so far, with the user's sign. `points` must not be changed."""

    __slots__ = (
        "after_outputs",
        "aside",
        "errors",
        "first",
        "later",
        "listener",
        "points",
        "time_is_up",
        "told",
        "waiting",
        "with_gradients",
        "withheld",
    )

    def __init__(self, points: Array, first: int, with_gradients: bool = False, aside: bool = False) -> None:
        self.aside = aside  # the points count, but no strategy asked for them or gets to see them
        self.points, self.with_gradients = points, with_gradients
        self.first = first  # how many evaluations the run made before this batch
        self.waiting = count = len(points)
        self.withheld = 0  # so many of the last waiting rows are past a budget that has shrunk
        self.told = np.zeros(count, bool)
        self.values, self.violations = np.empty(count), None
        self.details = {"gradients": np.zeros(points.shape)} if with_gradients else {}
        self.errors: dict[int, str] = {}
        self.after_outputs = False  # an evaluation before this batch has given named outputs
        self.later: Sequence[Batch] = ()  # the other batches that are out, which spare workers may begin
        self.time_is_up: Callable[[], bool] | None = None  # the driver's clock, in a run with a time limit
        # Called after each `tell`. Where one is set, outcomes should be told as soon as they are known.
        self.listener: Callable[[Batch], None] | None = None

    @property
    def pending(self) -> Indices:
        """The rows that have no outcome yet, and need one."""
        return (~self.told).nonzero()[0][: self.waiting - self.withheld]

    @property
    def overdue(self) -> bool:
        """Whether the run's time is up, and it has at least one outcome to show."""
        return self.time_is_up is not None and self.time_is_up() and bool(self.first or self.told.any())

    def follows_outputs(self, row: int) -> bool:
        """Whether an evaluation before this row is known to have given named outputs."""
        return self.after_outputs or any(
            isinstance(one, dict) for one in self.details.get("outputs", np.empty((0, 1)))[:row, 0]
        )

    def tell(self, rows: Rows, outcomes: Outcomes | Any, violations: Any = None) -> None:
        """Record the `Outcomes` of these rows, or their bare values and violations."""
        if not isinstance(outcomes, Outcomes):
            outcomes = Outcomes(outcomes, violations)
        if self.with_gradients and "gradients" not in outcomes.details and not np.isnan(outcomes.values).all():
            raise UsageError("these points need their gradients as well as their values")
        self.put(rows, outcomes)
        if rows is ALL:
            self.told.fill(True)
            self.waiting = 0
        else:
            self.told[rows] = True
            self.waiting = len(self.told) - int(np.count_nonzero(self.told))
        if self.listener is not None:
            self.listener(self)

    def fail(self, row: int, error: str) -> None:
        """Record that a row could not be evaluated. It counts against the budget and ranks last."""
        self.errors[row] = error
        self.tell([row], np.nan)
