"""The default evaluator: call the objective in this process."""

import math
import time
from collections.abc import Sequence
from types import GeneratorType

import numpy as np

from metaopt.evaluation.failures import blame, describe, is_skippable
from metaopt.hookspecs import hookimpl
from metaopt.problem.batch import ALL, Batch
from metaopt.problem.looks import last_of
from metaopt.problem.numbers import as_value
from metaopt.problem.objective import Objective
from metaopt.problem.readings import Reading
from metaopt.toolkit.arrays import Indices

_FLOATS = (float, np.float64)
_UNTOLD_SECONDS = 1e-3  # of finished evaluations that a listener, such as a journal, may not have heard of


def unsquared(rows: Indices, batch: Batch) -> list[Indices]:
    """Return `rows` as calls to a vectorized objective.

    On a square array, one written for columns would pass the check of its shape, so the run's first batch
    has no such call.
    """
    is_square = len(rows) == batch.points.shape[1] > 1
    return np.split(rows, [1]) if is_square and not batch.first else [rows]


def _as_last_value(returned: object) -> float:
    """Return one number. A function may return another's generator, which nothing shows beforehand."""
    return as_value(last_of(returned) if type(returned) is GeneratorType else returned)


class Serial:
    """Calls the objective here. With `skip`, a point whose evaluation raises an error counts as failed."""

    def __init__(self, skip: bool = False) -> None:
        self.skip = skip

    @hookimpl(trylast=True)
    def evaluate(self, objective: Objective, batch: Batch) -> bool:
        is_whole = batch.waiting == batch.values.size and not batch.withheld
        wants_values = is_whole and objective.plain and not batch.with_gradients and batch.cutoffs is None
        if not objective.vectorized:
            if wants_values and not batch.time_is_up:
                self._loop(objective, batch)
            elif objective.takes_rows(batch.with_gradients):
                self._one_by_one(objective, batch, batch.pending)
            else:
                self._read_in_turn(objective, batch, range(batch.waiting) if is_whole else batch.pending.tolist())
        elif not is_whole or not batch.first:
            for rows in unsquared(batch.pending, batch):
                self._call(objective, batch, rows)
        elif wants_values:
            try:
                values = objective.plain_values(batch.points)
            except BaseException as error:
                self._recover(error, objective, batch, batch.pending)
            else:
                batch.tell_values(values)
        else:
            self._call(objective, batch, ALL)
        return True

    def finish(self) -> None:
        """No evaluation is under way between two calls."""

    def close(self) -> None:
        """There is nothing to release."""

    def _call(self, objective: Objective, batch: Batch, rows: Indices | slice) -> None:
        """Evaluate these rows in one call."""
        try:
            outcomes = objective.outcomes(batch.points[rows], batch.with_gradients, batch.cutoffs)
        except BaseException as error:
            self._recover(error, objective, batch, np.arange(len(batch))[rows])
        else:
            batch.tell(rows, outcomes)

    def _recover(self, error: BaseException, objective: Objective, batch: Batch, rows: Indices) -> None:
        """Raise the error of a call again, or count the point as failed. Of several points, find out which fail."""
        if not (self.skip and is_skippable(error, batch.follows_outputs(int(rows[0])))):
            raise blame(error, objective.space, batch.points[rows])
        if len(rows) == 1:
            batch.fail(int(rows[0]), describe(error))
        else:
            self._one_by_one(objective, batch, rows)

    def _one_by_one(self, objective: Objective, batch: Batch, rows: Indices) -> None:
        for row in rows.tolist():
            self._call(objective, batch, slice(row, row + 1))
            if batch.overdue:
                break

    def _read_in_turn(self, objective: Objective, batch: Batch, rows: Sequence[int]) -> None:
        """Evaluate these rows one by one, and tell them together. A listener hears at once of all but quick ones."""
        untold: dict[int, Reading] = {}

        def tell() -> None:
            if untold:
                which = ALL if len(untold) == batch.values.size else list(untold)
                batch.tell(which, objective.collect(list(untold.values())))
                untold.clear()

        is_watched = batch.listener is not None or batch.time_is_up is not None
        due = time.perf_counter() + _UNTOLD_SECONDS if is_watched else math.inf
        try:
            for row in rows:
                try:
                    untold[row] = objective.read(batch.points[row], batch.with_gradients, batch.cutoffs)
                except BaseException as error:
                    tell()
                    self._recover(error, objective, batch, np.array([row]))
                if is_watched and (time.perf_counter() > due or (batch.time_is_up and batch.time_is_up())):
                    tell()
                    if batch.overdue:
                        break
                    due = time.perf_counter() + _UNTOLD_SECONDS
        finally:
            tell()

    def _loop(self, objective: Objective, batch: Batch) -> None:
        """Do as `_read_in_turn` does, for a plain objective and a whole batch with no time limit."""
        fun, args = objective.fun, objective.args
        points, values = batch.points.copy(), batch.values
        done = 0
        told = 0
        has_listener = batch.listener is not None
        due = time.perf_counter() + _UNTOLD_SECONDS if has_listener else math.inf
        try:
            while done < values.size:
                try:
                    value = fun(points[done], *args) if args else fun(points[done])
                    values[done] = value if type(value) in _FLOATS else _as_last_value(value)
                except BaseException as error:
                    self._recover(error, objective, batch, np.array([done]))
                done += 1
                if has_listener and done < values.size and time.perf_counter() > due:
                    batch.tell(slice(told, done), values[told:done])
                    told = done
                    due = time.perf_counter() + _UNTOLD_SECONDS
        except BaseException:
            batch.tell(slice(done), values[:done])
            raise
        batch.tell_values(values)
