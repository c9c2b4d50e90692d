"""The backend for a `concurrent.futures.Executor` that the user owns."""

import contextlib
import functools
import secrets
import warnings
from collections.abc import Collection
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from threadpoolctl import ThreadpoolController

from metaopt.evaluation import remote
from metaopt.evaluation.workers.pool import Backend
from metaopt.evaluation.workers.processes import ProcessBackend
from metaopt.evaluation.workers.shipping import pack
from metaopt.evaluation.workers.threads import limit_threads, thread_share

# In a worker: the key of the objective that was last sent. No run can reach the worker to remove it, so the next does.
_received_keys: list[str] = []


@functools.lru_cache(maxsize=1)
def _thread_controller(key: str) -> ThreadpoolController:
    """Return a controller of the native libraries, with those that the objective loads among them."""
    with contextlib.suppress(Exception):  # `remote.call` reports it
        remote.load(key)
    return ThreadpoolController()


def _call(key: str, packed: bytes | None, threads: int | None, job: remote.JobInput) -> remote.Reply:
    """Do a job in a worker, after storing the objective if it came along."""
    if packed is not None and key not in _received_keys:
        while _received_keys:
            remote.discard(_received_keys.pop())
        _received_keys.append(key)
        remote.store(key, packed)
        _thread_controller.cache_clear()
    if threads is None:
        return remote.call(key, job)
    with limit_threads(threads, _thread_controller(key)):
        return remote.call(key, job)


class ExecutorBackend(Backend):
    """The workers of the user's executor.

    An executor cannot address a worker, so the objective goes with the next job whenever a worker lacks it.
    """

    def __init__(self, executor: Executor, work: remote.Work) -> None:
        self.executor = executor
        self.work = work
        # `Executor` has no public size, but the standard ones and loky's agree on this name.
        self.size: int | None = getattr(executor, "_max_workers", None)
        self.threads = thread_share(self.size) if self.size else 1
        self.in_threads = isinstance(executor, ThreadPoolExecutor)
        self.key = secrets.token_hex(8)
        remote.store(self.key, work)  # threads find it here, uncopied
        self.job_numbers: dict[Future[Any], int] = {}  # of the jobs under way
        self.job_count = 0
        self.lacking: set[str] = set()  # the workers that have said that they lack the objective
        self.sent_with: dict[str, int] = {}  # by worker, the number of the job that last carried the objective for it
        self.fallback: ProcessBackend | None = None  # takes over if the executor breaks

    @functools.cached_property
    def packed(self) -> bytes:
        return pack(self.work)

    def running(self) -> contextlib.AbstractContextManager[Any]:
        if self.in_threads:  # they share one limit, so no job can set its own
            return limit_threads(self.threads, _thread_controller(self.key))
        return contextlib.nullcontext()

    def start(self, job: remote.JobInput) -> Future[Any] | None:
        if self.fallback is not None:
            return self.fallback.start(job)
        if self.size and len(self.job_numbers) >= self.size:
            return None
        self.job_count += 1
        packed = None
        if self.lacking:
            packed = self.packed
            self.sent_with[self.lacking.pop()] = self.job_count
        threads = None if self.in_threads else self.threads
        try:
            future = self.executor.submit(_call, self.key, packed, threads, job)
        except BrokenProcessPool:
            self._start_fallback()
            return self.start(job)
        self.job_numbers[future] = self.job_count
        return future

    def wait(self, futures: Collection[Future[Any]], seconds: float | None) -> None:
        if self.fallback is None:
            super().wait(futures, seconds)
        else:
            self.fallback.wait(futures, seconds)

    def collect(self, future: Future[Any]) -> remote.Reply:
        if future not in self.job_numbers:
            assert self.fallback is not None
            return self.fallback.collect(future)
        number = self.job_numbers.pop(future)
        try:
            reply: remote.Reply = future.result()
        except BrokenProcessPool:
            self._start_fallback()
            return remote.WorkerDied()
        # A job from before the objective was last sent says nothing new.
        if isinstance(reply, remote.NotStarted) and number > self.sent_with.get(reply.worker, 0):
            self.lacking.add(reply.worker)
        return reply

    def close(self) -> None:
        remote.discard(self.key)
        if self.fallback is not None:
            self.fallback.close()

    def _start_fallback(self) -> None:
        """Go on in processes like the executor's own, since a pool that has lost a process takes no more jobs."""
        if self.fallback is not None:
            return
        initializer = getattr(self.executor, "_initializer", None)
        if initializer:
            initializer = functools.partial(initializer, *getattr(self.executor, "_initargs", ()))
        self.fallback = ProcessBackend(self.size, self.work, initializer)
        name = type(self.executor).__name__
        warnings.warn(f"the {name} lost a process and is broken; the run goes on in new processes", stacklevel=1)
