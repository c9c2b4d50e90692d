"""The pool: it hands jobs to workers of any kind, enforces timeouts, and tries a lost job once more."""

import abc
import concurrent.futures
import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any, NamedTuple

from metaopt.evaluation.failures import EvaluationTimeoutError, WorkerLostError
from metaopt.evaluation.remote import Done, Failure, JobInput, NotStarted, Reply, Work, WorkerDied, WorkerRetired

MAX_RETIREMENTS = 10  # of the workers that hold one job, which may take longer than any of them lives


class Backend(abc.ABC):
    """Workers of one kind, which all hold the same function."""

    @abc.abstractmethod
    def start(self, job: JobInput) -> Future[Any] | None:
        """Begin to call the function, or return None if no worker is ready."""

    def wait(self, futures: Collection[Future[Any]], seconds: float | None) -> None:
        """Return once a future is done or a worker may be ready, or after `seconds`."""
        concurrent.futures.wait(futures, seconds, concurrent.futures.FIRST_COMPLETED)

    @abc.abstractmethod
    def collect(self, future: Future[Any]) -> Reply:
        """Return the reply of a future that is done."""

    def kill(self, future: Future[Any]) -> None:
        """End a job as far as these workers allow."""
        future.cancel()

    def set_demand(self, count: int) -> None:  # noqa: B027
        """Note how many jobs wait for a worker, for a backend that can grow."""

    def running(self) -> contextlib.AbstractContextManager[Any]:
        """Return the context in which the pool starts jobs and waits for them."""
        return contextlib.nullcontext()

    @abc.abstractmethod
    def close(self) -> None:
        """Release what was taken for the work."""


BackendFactory = Callable[[Work], Backend]


class Job(NamedTuple):
    """One call of the workers' function."""

    label: Any  # what the caller knows it by
    position: tuple[int, ...]  # in the run; it decides the job's random numbers
    arguments: tuple[Any, ...]
    size: int = 1  # it may take so many times the timeout
    suspect: bool = False  # a worker died with it, so it runs while nothing else does
    retirements: int = 0  # of workers that left in good order while they held it
    deadline: float = math.inf


OnReply = Callable[[Job, Done | Failure], None]


class Pool:
    """A queue of jobs, and the backend that does them."""

    def __init__(self, backend: Backend, timeout: float | None = None) -> None:
        self.backend = backend
        self.timeout = timeout
        self.queue: deque[Job] = deque()
        self._running: dict[Future[Any], Job] = {}

    def run(
        self,
        on_reply: OnReply,
        may_start: Callable[[], bool] = lambda: True,
        is_enough: Callable[[], bool] = lambda: False,
    ) -> None:
        """Do the jobs in `queue`, and give each reply to `on_reply`, which may add to the queue.

        Jobs under way always finish: in this call, or in the next if `is_enough` ends this one first.
        """
        with self.backend.running():
            try:
                while self._running or (self.queue and may_start()):
                    self._start_jobs(may_start)
                    if is_enough():
                        return
                    self.backend.set_demand(len(self.queue))
                    self.backend.wait(self._running, self._seconds_to_deadline())
                    self._collect_jobs(on_reply)
            except KeyboardInterrupt:
                self._collect_successes(on_reply)
                raise

    def close(self) -> None:
        """Cancel the jobs under way, and close the backend."""
        while self._running:
            future, _ = self._running.popitem()
            future.cancel()
        self.backend.close()

    def _start_jobs(self, may_start: Callable[[], bool]) -> None:
        """Start jobs from the front of the queue for as long as workers are ready."""
        while self.queue and may_start():
            job = self.queue[0]
            other = next(iter(self._running.values()), None)  # a suspect runs alone, so one look is enough
            if other is not None and (job.suspect or other.suspect):
                return
            future = self.backend.start((job.position, job.arguments))
            if future is None:
                return
            self.queue.popleft()
            allowed = job.size * (self.timeout or math.inf)
            self._running[future] = job._replace(deadline=time.monotonic() + allowed)

    def _seconds_to_deadline(self) -> float | None:
        """Return the time until the first running job times out, or None if none can."""
        deadline = min((job.deadline for job in self._running.values()), default=math.inf)
        return None if deadline == math.inf else max(deadline - time.monotonic(), 0)

    def _collect_jobs(self, on_reply: OnReply) -> None:
        """Take the replies of the jobs that are done, and kill the jobs that are past their deadline."""
        for future, job in list(self._running.items()):
            if future.done():
                del self._running[future]
                self._deliver_or_retry(job, self.backend.collect(future), on_reply)
            elif self.timeout is not None and time.monotonic() >= job.deadline:
                del self._running[future]
                self.backend.kill(future)
                on_reply(job, Failure(EvaluationTimeoutError(self.timeout)))

    def _deliver_or_retry(self, job: Job, reply: Reply, on_reply: OnReply) -> None:
        """Pass a reply on, or queue the job again if it never started, or its worker retired or is its first to die."""
        if isinstance(reply, NotStarted):
            self.queue.appendleft(job)
        elif isinstance(reply, WorkerRetired):
            self._retry_elsewhere(job, on_reply)
        elif not isinstance(reply, WorkerDied):
            on_reply(job, reply)
        elif job.suspect:
            on_reply(job, Failure(WorkerLostError("its worker died twice, the second time with nothing else running")))
        else:
            self.queue.appendleft(job._replace(suspect=True))

    def _retry_elsewhere(self, job: Job, on_reply: OnReply) -> None:
        """Queue the job of a retired worker again, without blame, unless it seems to outlast them all."""
        retirements = job.retirements + 1
        if retirements < MAX_RETIREMENTS:
            self.queue.appendleft(job._replace(retirements=retirements))
        else:
            message = f"{retirements} workers in a row retired before it was done; give them a longer lifetime"
            on_reply(job, Failure(WorkerLostError(message)))

    def _collect_successes(self, on_reply: OnReply) -> None:
        """Pass on the results that are already there, so that Ctrl-C does not lose them."""
        done = [future for future in self._running if future.done()]
        for future in done:
            job = self._running.pop(future)
            reply = self.backend.collect(future)
            if isinstance(reply, Done):
                on_reply(job, reply)
