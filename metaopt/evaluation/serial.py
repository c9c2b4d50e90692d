"""The default evaluator: call the objective in this process."""

import numpy as np

from metaopt.evaluation.failures import blame, describe, is_skippable
from metaopt.hookspecs import hookimpl
from metaopt.problem.batch import ALL, Batch
from metaopt.problem.numbers import as_value
from metaopt.problem.objective import Objective
from metaopt.toolkit.arrays import Indices


def unsquared(rows: Indices, batch: Batch) -> list[Indices]:
    """`rows` as calls to a vectorized objective.

    On a square array, one written for columns would pass the check of its shape, so the run's first batch
    has no such call.
    """
    return np.split(rows, [1]) if not batch.first and len(rows) == batch.points.shape[1] > 1 else [rows]


class Serial:
    def __init__(self, skip: bool = False) -> None:
        self.skip = skip

    @hookimpl(trylast=True)
    def evaluate(self, objective: Objective, batch: Batch) -> bool:
        whole = batch.waiting == len(batch.points) and not batch.withheld
        if objective.vectorized and whole and batch.first:
            self._call(objective, batch, ALL)
        elif objective.vectorized:
            for rows in unsquared(batch.pending, batch):
                self._call(objective, batch, rows)
        elif whole and objective.plain and not batch.with_gradients and not (batch.listener or batch.time_is_up):
            self._loop(objective, batch)
        else:
            self._one_by_one(objective, batch, batch.pending)
        return True

    def finish(self) -> None:
        """No evaluation is under way between two calls."""

    def close(self) -> None:
        """There is nothing to release."""

    def _call(self, objective: Objective, batch: Batch, rows: Indices | slice) -> None:
        points = batch.points if rows is ALL else batch.points[rows]
        try:
            outcomes = objective.outcomes(points, batch.with_gradients)
        except BaseException as error:
            first = (rows.start or 0) if isinstance(rows, slice) else int(rows[0])
            if not (self.skip and is_skippable(error, batch.follows_outputs(first))):
                blame(error, objective.space, points)
                raise
            failure = describe(error)
        else:
            batch.tell(rows, outcomes)
            return
        numbers = np.arange(*rows.indices(len(batch.points))) if isinstance(rows, slice) else rows
        if len(numbers) == 1:
            batch.fail(int(numbers[0]), failure)
        else:
            self._one_by_one(objective, batch, numbers)

    def _one_by_one(self, objective: Objective, batch: Batch, rows: Indices) -> None:
        for row in rows.tolist():
            self._call(objective, batch, slice(row, row + 1))
            if batch.overdue:
                break

    def _loop(self, objective: Objective, batch: Batch) -> None:
        """The same as `_one_by_one`, for when nothing has to happen between two calls."""
        fun, args = objective.fun, objective.args
        values: list[float] = []
        try:
            for x in batch.points.copy():
                try:
                    value = fun(x, *args) if args else fun(x)
                    if not isinstance(value, float):
                        value = as_value(value)
                except BaseException as error:
                    row = len(values)
                    if not (self.skip and is_skippable(error)):
                        blame(error, objective.space, batch.points[row : row + 1])
                        raise
                    batch.fail(row, describe(error))
                    value = np.nan
                values.append(value)
        finally:
            batch.tell(ALL if len(values) == len(batch.points) else slice(len(values)), values)
