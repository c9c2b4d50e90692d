"""The evaluator for workers: it cuts a batch into jobs, and decides what a failure means."""

import numpy as np

from metaopt.evaluation.failures import blame
from metaopt.evaluation.remote import Done, Failure
from metaopt.evaluation.serial import unsquared
from metaopt.evaluation.workers.pool import BackendFactory, Job, Pool
from metaopt.hookspecs import hookimpl
from metaopt.problem.batch import Batch
from metaopt.problem.objective import Objective
from metaopt.toolkit.arrays import Indices

# A matrix product may round a row differently in another batch, so the cut does not depend on the workers.
VECTORIZED_PIECES = 16


class Parallel:
    """Evaluates batches on a pool of workers. With `skip`, a point whose evaluation fails does not end the run."""

    def __init__(self, make_backend: BackendFactory, skip: bool, timeout: float | None, seed: int) -> None:
        self.make_backend = make_backend
        self.skip = skip
        self.timeout = timeout
        self.seed = seed
        self.pool: Pool | None = None
        self._queued: list[Batch] = []  # the batches whose jobs the pool has, the current one first
        self._fatal: list[tuple[Job, Failure]] = []
        self._undecided: list[tuple[Job, Failure]] = []  # each lacks an output; see `_decide_missing_outputs`

    @hookimpl(trylast=True)
    def evaluate(self, objective: Objective, batch: Batch) -> bool:
        """Evaluate `batch`. Spare workers begin the later batches, and are still at them when this one is done."""
        if self.pool is None:
            self.pool = Pool(self.make_backend(objective.outcomes), self.timeout)
        batches = [batch, *batch.later]
        for one in batches:
            if not any(one is queued for queued in self._queued):
                self.pool.queue.extend(self._job(one, rows) for rows in _pieces(one, objective.vectorized))
        self._queued = batches
        self._decide_missing_outputs()
        self.pool.run(
            self._on_reply,
            may_start=lambda: not self._fatal and not batch.overdue,
            is_enough=lambda: batch.waiting == batch.withheld and not self._fatal,
        )
        if self._fatal:
            job, failure = min(self._fatal, key=_position)
            self._fatal = []
            raise blame(failure.exception(), objective.space, job.arguments[0])
        return True

    def finish(self) -> None:
        """Wait for the evaluations under way, which still count when time is up."""
        if self.pool is not None:
            self.pool.run(self._on_reply, may_start=lambda: False)

    def close(self) -> None:
        pool, self.pool = self.pool, None
        if pool is not None:
            pool.close()

    def _job(self, batch: Batch, rows: Indices, suspect: bool = False) -> Job:
        """Return the job that evaluates these rows of a batch."""
        return Job(
            label=(batch, rows),
            position=(self.seed, batch.first + int(rows[0])),
            arguments=(batch.points[rows], batch.with_gradients, batch.cutoffs),
            size=len(rows),
            suspect=suspect,
        )

    def _on_reply(self, job: Job, reply: Done | Failure) -> None:
        """Tell a job's outcomes to its batch, or file its failure."""
        batch, rows = job.label
        if isinstance(reply, Done):
            batch.tell(rows, reply.result)
        elif self.skip and reply.skippable:
            self._skip(job, reply)
        elif self.skip and reply.skippable_later:
            self._undecided.append((job, reply))
        else:
            self._fatal.append((job, reply))
        if self._undecided:
            self._decide_missing_outputs()

    def _decide_missing_outputs(self) -> None:
        """Skip each job that lacks an output if an earlier point gave outputs, and end the run if none did.

        This goes by the order of the points, so that it does not matter which evaluation ends first.
        """
        for job, failure in sorted(self._undecided, key=_position):
            batch, rows = job.label
            row = int(rows[0])
            if batch.follows_outputs(row):
                self._skip(job, failure)
            elif batch is self._queued[0] and batch.told[:row].all():
                self._fatal.append((job, failure))
            else:
                continue  # an earlier point is still out
            self._undecided = [pair for pair in self._undecided if pair[0] is not job]

    def _skip(self, job: Job, failure: Failure) -> None:
        """Record a point as failed. A job of several points is done again one by one, to find those at fault."""
        batch, rows = job.label
        if job.size > 1 and self.pool is not None:
            singles = [self._job(batch, row, suspect=job.suspect) for row in rows[:, None]]
            self.pool.queue.extendleft(reversed(singles))
        else:
            batch.fail(int(rows[0]), failure.description)


def _position(failed: tuple[Job, Failure]) -> tuple[int, ...]:
    return failed[0].position


def _pieces(batch: Batch, vectorized: bool) -> list[Indices]:
    """Return the pending rows of a batch, cut into the rows of each job."""
    pending = batch.pending
    if not vectorized:
        return list(pending[:, None])
    piece_of = pending * VECTORIZED_PIECES // len(batch.points)
    return [rows for piece in np.unique(piece_of) for rows in unsquared(pending[piece_of == piece], batch)]
