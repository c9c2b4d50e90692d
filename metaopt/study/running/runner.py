"""Doing a study's work, here or in the pool of workers."""

import contextlib
import numbers
import zlib
from collections.abc import Callable, Mapping
from typing import Any

from metaopt.errors import UsageError
from metaopt.evaluation.choose import choose_workers
from metaopt.evaluation.failures import EvaluationTimeoutError, ShippingError, WorkerLostError
from metaopt.evaluation.remote import Done, Failure, Work
from metaopt.evaluation.workers.pool import Job, Pool

Keep = Callable[[Any, Any], None]


class Runner:
    def __init__(self, workers: Any, isolate: bool, timeout: float | None = None) -> None:
        self.hire, self._timeout = choose_workers(workers, isolate or timeout is not None), timeout
        self.may_stay, self.owns_workers = workers == 1 and timeout is None, isinstance(workers, numbers.Real)
        if timeout is not None and not self.owns_workers:
            raise UsageError(f"timeout needs workers that can be killed, and a {type(workers).__name__}'s cannot")

    def run(self, tasks: Mapping[Any, Callable[[], Any]], keep: Keep, killed: Any = None) -> None:
        """Call each task, and `keep` its key and result as it ends. One that kills its process twice gives None.

        So does one that outlasts the timeout, unless `killed` is given to stand for it.
        """
        with contextlib.closing(WorkerSession(self, lambda key: tasks[key]())) as shift:
            shift.run({key: (key,) for key in tasks}, keep, self._timeout, killed)

    def results(self, tasks: Mapping[Any, Callable[[], Any]]) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        self.run(tasks, found.__setitem__)
        return found


class WorkerSession:
    """Workers that hold one function for any number of batches of calls. They start when they are first needed."""

    def __init__(self, runner: Runner, work: Work) -> None:
        self._runner, self._hire, self._work = runner, runner.hire, work
        self._pool: Pool | None = None

    @property
    def can_kill(self) -> bool:
        return self._hire is not None and self._runner.owns_workers

    def run(self, calls: Mapping[Any, tuple[Any, ...]], keep: Keep, timeout: float | None, killed: Any) -> None:
        """As `Runner.run`, with each call's arguments. `timeout` holds for workers that can be killed."""
        left = dict(calls)

        def settle(job: Job, reply: Done | Failure) -> None:
            error = reply.exception() if isinstance(reply, Failure) else None
            if error is not None and not isinstance(error, WorkerLostError | EvaluationTimeoutError):
                raise error
            del left[job.label]
            lost = killed if isinstance(error, EvaluationTimeoutError) else None
            keep(job.label, reply.result if isinstance(reply, Done) else lost)

        if left and self._hire is not None:
            try:
                self._pool = pool = self._pool or Pool(self._hire(self._work))
                pool.timeout = timeout if self.can_kill else None
                pool.queue.extend(Job(key, (zlib.crc32(ascii(key).encode()),), calls[key]) for key in calls)
                pool.run(settle)
            except ShippingError:
                if not self._runner.may_stay:  # else what cannot be sent can still run here
                    raise
                self._hire = None
        for key, arguments in left.items():
            keep(key, self._work(*arguments))

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
