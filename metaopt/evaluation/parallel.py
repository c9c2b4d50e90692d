"""The evaluator for workers: it cuts a batch into jobs, and decides what a failure means."""

import numpy as np

from metaopt.evaluation.failures import blame
from metaopt.evaluation.remote import Done, Failure
from metaopt.evaluation.serial import unsquared
from metaopt.evaluation.workers.pool import Hire, Job, Pool
from metaopt.hookspecs import hookimpl
from metaopt.problem.batch import Batch
from metaopt.problem.objective import Objective
from metaopt.toolkit.arrays import Indices

# A matrix product may round a row differently in another batch, so the cut does not depend on the workers.
VECTORIZED_PIECES = 16


class Parallel:
    def __init__(self, hire: Hire, skip: bool, timeout: float | None, seed: int) -> None:
        self.hire, self.skip, self.timeout, self.seed = hire, skip, timeout, seed
        self.pool: Pool | None = None
        self._queued: list[Batch] = []  # those that are out, whose jobs the pool has
        self._fatal: list[tuple[Job, Failure]] = []
        self._doubtful: list[tuple[Job, Failure]] = []  # they lack an output, which the points before them may excuse

    @hookimpl(trylast=True)
    def evaluate(self, objective: Objective, batch: Batch) -> bool:
        """Spare workers begin the later batches, and are still at them when this one is done."""
        pool = self.pool = self.pool or Pool(self.hire(objective.outcomes), self.timeout)
        out = [batch, *batch.later]
        for one in out:
            if not any(one is queued for queued in self._queued):
                pool.queue.extend(self._job(one, rows) for rows in _pieces(one, objective.vectorized))
        self._queued = out
        self._judge()
        pool.run(
            self._settle,
            may_start=lambda: not self._fatal and not batch.overdue,
            is_enough=lambda: batch.waiting == batch.withheld and not self._fatal,
        )
        if self._fatal:
            (job, failure), self._fatal = min(self._fatal, key=lambda pair: pair[0].place), []
            raise blame(failure.exception(), objective.space, job.arguments[0])
        return True

    def finish(self) -> None:
        """When time is up, evaluations under way still count."""
        if self.pool is not None:
            self.pool.run(self._settle, may_start=lambda: False)

    def _job(self, batch: Batch, rows: Indices) -> Job:
        place = self.seed, batch.first + int(rows[0])
        return Job((batch, rows), place, (batch.points[rows], batch.with_gradients), len(rows))

    def _settle(self, job: Job, reply: Done | Failure) -> None:
        batch, rows = job.label
        if isinstance(reply, Done):
            batch.tell(rows, reply.result)
        elif self.skip and reply.skippable:
            self._skip(job, reply)
        else:
            (self._doubtful if self.skip and reply.skippable_later else self._fatal).append((job, reply))
        if self._doubtful:
            self._judge()

    def _judge(self) -> None:
        """By the order of the points, so that it does not matter which evaluation ends first."""
        for job, failure in sorted(self._doubtful, key=lambda pair: pair[0].place):
            batch, row = job.label[0], int(job.label[1][0])
            if batch.follows_outputs(row):
                self._skip(job, failure)
            elif batch is self._queued[0] and batch.told[:row].all():
                self._fatal.append((job, failure))
            else:
                continue
            self._doubtful = [pair for pair in self._doubtful if pair[0] is not job]

    def _skip(self, job: Job, reply: Failure) -> None:
        batch, rows = job.label
        if job.size > 1 and self.pool is not None:
            self.pool.queue.extendleft(self._job(batch, row)._replace(suspect=job.suspect) for row in rows[::-1, None])
        else:
            batch.fail(int(rows[0]), reply.description)

    def close(self) -> None:
        if self.pool is not None:
            self.pool.close()


def _pieces(batch: Batch, vectorized: bool) -> list[Indices]:
    pending = batch.pending
    if not vectorized:
        return list(pending[:, None])
    piece_of = pending * VECTORIZED_PIECES // len(batch.points)
    return [rows for piece in np.unique(piece_of) for rows in unsquared(pending[piece_of == piece], batch)]
