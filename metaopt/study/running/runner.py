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

OnResult = Callable[[Any, Any], None]  # takes a task's key and its result


class StudyRunner:
    """Runs tasks on the workers that the user asked for."""

    def __init__(self, workers: Any, isolate: bool, timeout: float | None = None) -> None:
        self.start_workers = choose_workers(workers, isolate or timeout is not None)  # None for this process
        self.may_run_here = workers == 1 and timeout is None  # a task that cannot be sent to the worker
        self.owns_workers = isinstance(workers, numbers.Real)
        self.timeout = timeout
        if timeout is not None and not self.owns_workers:
            raise UsageError(f"timeout needs workers that can be killed, and a {type(workers).__name__}'s cannot")

    def run(self, tasks: Mapping[Any, Callable[[], Any]], on_result: OnResult, timed_out: Any = None) -> None:
        """Call each task, and pass its key and result to `on_result` as it ends.

        The result is None for a task that kills its process twice, and `timed_out` for one that outlasts the timeout.
        """
        calls = {key: (key,) for key in tasks}
        with contextlib.closing(WorkerSession(self, lambda key: tasks[key]())) as session:
            session.run(calls, on_result, timeout=self.timeout, timed_out=timed_out)

    def results(self, tasks: Mapping[Any, Callable[[], Any]]) -> dict[Any, Any]:
        """Run the tasks, and return their results by key."""
        found: dict[Any, Any] = {}
        self.run(tasks, found.__setitem__)
        return found


class WorkerSession:
    """Workers that hold one function for any number of batches of calls. They start when they are first needed."""

    def __init__(self, runner: StudyRunner, work: Work) -> None:
        self._runner = runner
        self._work = work
        self._start_workers = runner.start_workers
        self._pool: Pool | None = None

    @property
    def can_kill(self) -> bool:
        """Whether the calls run in metaopt's own worker processes."""
        return self._start_workers is not None and self._runner.owns_workers

    def run(
        self, calls: Mapping[Any, tuple[Any, ...]], on_result: OnResult, timeout: float | None, timed_out: Any
    ) -> None:
        """Call the function with each tuple of arguments, and pass on the results as `StudyRunner.run` does.

        `timeout` holds only for workers that can be killed.
        """
        unfinished = dict(calls)

        def on_reply(job: Job, reply: Done | Failure) -> None:
            result = _result_of(reply, timed_out)
            del unfinished[job.label]
            on_result(job.label, result)

        if unfinished and self._start_workers is not None:
            try:
                if self._pool is None:
                    self._pool = Pool(self._start_workers(self._work))
                self._pool.timeout = timeout if self.can_kill else None
                self._pool.queue.extend(_job(key, arguments) for key, arguments in calls.items())
                self._pool.run(on_reply)
            except ShippingError:
                if not self._runner.may_run_here:
                    raise
                self._start_workers = None
        for key, arguments in unfinished.items():
            on_result(key, self._work(*arguments))

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()


def _job(key: Any, arguments: tuple[Any, ...]) -> Job:
    """Return the job for a call. Its random numbers follow from its key, whichever worker takes it."""
    seed = (zlib.crc32(ascii(key).encode()),)
    return Job(key, seed, arguments)


def _result_of(reply: Done | Failure, timed_out: Any) -> Any:
    """Return a call's result, `timed_out`, or None if its worker was lost. Any other failure is raised."""
    if isinstance(reply, Done):
        return reply.result
    error = reply.exception()
    if isinstance(error, EvaluationTimeoutError):
        return timed_out
    if isinstance(error, WorkerLostError):
        return None
    raise error
