"""Doing a study's work, here or in the pool of workers."""

import contextlib
import functools
import numbers
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from metaopt.errors import UsageError
from metaopt.evaluation.choose import choose_workers
from metaopt.evaluation.failures import EvaluationTimeoutError, ShippingError, WorkerLostError
from metaopt.evaluation.remote import Done, Failure, Work
from metaopt.evaluation.workers.pool import Backend, Job, Pool
from metaopt.study.running.hangs import Killed, Patience, Pulse, WatchedBackend, call_watched

T = TypeVar("T")

Task = Callable[[Pulse | None], T]
OnResult = Callable[[Any, Any], None]  # takes a task's key and its result


class StudyRunner:
    """Runs tasks on the workers that the user asked for.

    `timeout` limits the whole of a task. With `patience` in its place, only a task that hangs is ended.
    """

    def __init__(
        self, workers: Any, isolate: bool, timeout: float | None = None, patience: Patience | None = None
    ) -> None:
        self.start_workers = choose_workers(workers, isolate or timeout is not None)  # None for this process
        self.may_run_here = workers == 1 and timeout is None  # a task that cannot be sent to the worker
        self.owns_workers = isinstance(workers, numbers.Real)
        self.timeout = timeout
        self._patience = patience
        if timeout is not None and not self.owns_workers:
            raise UsageError(f"timeout needs workers that can be killed, and a {type(workers).__name__}'s cannot")

    def run(self, tasks: Mapping[Any, Task[Any]], on_result: OnResult) -> None:
        """Call each task, and pass its key and result to `on_result` as it ends.

        The result is None for a task that kills its process twice, and a `Killed` for one that hangs or times out.
        """
        calls = {key: (key,) for key in tasks}
        patience = self._patience
        session = WorkerSession(
            self,
            work=lambda key, pulse: tasks[key](pulse),
            patience_for=None if patience is None else lambda key: patience,
        )
        with contextlib.closing(session):
            session.run(calls, on_result)

    def results(self, tasks: Mapping[Any, Task[Any]]) -> dict[Any, Any]:
        """Run the tasks, and return their results by key: None for each that has none."""
        found: dict[Any, Any] = {}
        self.run(tasks, found.__setitem__)
        return {key: None if isinstance(result, Killed) else result for key, result in found.items()}


class WorkerSession:
    """Workers that hold one function for any number of batches of calls. They start when they are first needed.

    With `patience_for`, which takes a call's key, calls that hang are ended where that can be done. After its own
    arguments the function gets the `Pulse` to show its progress in, or None if nobody watches.
    """

    def __init__(self, runner: StudyRunner, work: Work, patience_for: Callable[[Any], Patience] | None) -> None:
        self._runner = runner
        self._work = work
        self._patience_for = patience_for if runner.owns_workers else None
        self._start_workers = runner.start_workers
        self._pool: Pool | None = None

    def run(self, calls: Mapping[Any, tuple[Any, ...]], on_result: OnResult) -> None:
        """Call the function with each tuple of arguments, and pass on the results as `StudyRunner.run` does."""
        unfinished = dict(calls)

        def on_reply(job: Job, reply: Done | Failure) -> None:
            result = _result_of(reply, self._runner.timeout)
            del unfinished[job.label]
            on_result(job.label, result)

        if unfinished and self._start_workers is not None:
            try:
                if self._pool is None:
                    self._pool = self._new_pool(self._start_workers(self._work))
                self._pool.queue.extend(_job(key, (*calls[key], self._patience_of(key))) for key in calls)
                self._pool.run(on_reply)
            except ShippingError:
                if not self._runner.may_run_here:
                    raise
                self._start_workers = None
        for key, arguments in unfinished.items():
            call = functools.partial(self._work, *arguments)
            patience = self._patience_of(key)
            on_result(key, call(None) if patience is None else call_watched(call, patience))

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

    def _new_pool(self, backend: Backend) -> Pool:
        if self._patience_for is None:
            return Pool(backend, self._runner.timeout)
        return Pool(WatchedBackend(backend))

    def _patience_of(self, key: Any) -> Callable[[], Patience] | None:
        """Return the function that gives a call's patience, or None if calls are not watched."""
        return None if self._patience_for is None else functools.partial(self._patience_for, key)


def _job(key: Any, arguments: tuple[Any, ...]) -> Job:
    """Return the job for a call. Its random numbers follow from its key, whichever worker takes it."""
    seed = (zlib.crc32(ascii(key).encode()),)
    return Job(key, seed, arguments)


def _result_of(reply: Done | Failure, timeout: float | None) -> Any:
    """Return a call's result, a `Killed`, or None if its worker was lost. Any other failure is raised."""
    if isinstance(reply, Done):
        return reply.result
    error = reply.exception()
    if isinstance(error, EvaluationTimeoutError):
        return Killed(f"it was killed at the timeout of {timeout:.3g} s")
    if isinstance(error, WorkerLostError):
        return None
    raise error
