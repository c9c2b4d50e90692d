"""The backend of worker processes on this machine.

Each is a loky process with a pipe of its own. An executor would fail all its jobs when it loses one process,
and its threads would leave a worker idle for milliseconds between two jobs.
"""

import contextlib
import gc
import multiprocessing.connection
import os
import pickle
import sys
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import loky.backend
import psutil

from metaopt.evaluation import remote
from metaopt.evaluation.failures import EvaluationError
from metaopt.evaluation.workers import lifecycle
from metaopt.evaluation.workers.pool import Backend
from metaopt.evaluation.workers.shipping import pack
from metaopt.evaluation.workers.threads import thread_environment

_KEY = "objective"
_MAX_FAILED_STARTS = 3
_SECONDS_TO_EXIT = 5.0  # a thread that the objective left running could keep a worker alive for ever
_POLL_INTERVAL = 0.2  # seconds; a dead worker's pipe stays open if a child of it inherited the end
_MAX_PIPES = 60 if sys.platform == "win32" else sys.maxsize  # in one wait; Windows refuses more than 63
_ROUND_INTERVAL = 0.002  # seconds between two looks at more pipes than that


def _serve(pipe: Any, parent: int, packed: bytes, initializer: Callable[[], Any] | None) -> None:
    """Run a worker process: load the objective, say so, and answer jobs until None comes."""
    lifecycle.become_worker(parent)
    gc.freeze()  # sweeping our own modules at exit would delay the end of the run
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            if initializer is not None:
                initializer()
            remote.store(_KEY, packed)
            remote.load(_KEY)
        except Exception as error:
            pipe.send(remote.Failure(error))
            return
        pipe.send(None)
        while (job := pipe.recv()) is not None:
            with lifecycle.working():
                reply = remote.call(_KEY, job)
            pipe.send_bytes(pickle.dumps(reply))


def _wait_for_pipes(pipes: list[Any], seconds: float) -> list[Any]:
    """Return the pipes that can be read, as soon as there is one or after `seconds`."""
    if len(pipes) <= _MAX_PIPES:
        return multiprocessing.connection.wait(pipes, seconds)
    groups = [pipes[first : first + _MAX_PIPES] for first in range(0, len(pipes), _MAX_PIPES)]
    deadline = time.monotonic() + seconds
    while True:
        readable = [pipe for group in groups for pipe in multiprocessing.connection.wait(group, 0)]
        if readable or time.monotonic() >= deadline:
            return readable
        time.sleep(_ROUND_INTERVAL)


class Worker:
    """A worker process. It takes no job until it has loaded the objective, so a timeout leaves that time out."""

    def __init__(self, packed: bytes, initializer: Callable[[], Any] | None, environment: dict[str, str]) -> None:
        self.pipe, worker_end = multiprocessing.Pipe()
        with worker_end:
            arguments = (worker_end, os.getpid(), packed, initializer)
            self.process = loky.backend.get_context("loky").Process(target=_serve, args=arguments, env=environment)
            self.process.start()
        self.loaded = False
        self.busy = True  # it owes a reply
        self.readable = False  # remembered, because asking the pipe is much of a job's cost

    def has_replied(self) -> bool:
        """Whether `receive` would return at once: there is a message, or the process is dead."""
        self.readable = self.readable or self.pipe.poll()
        return self.readable or not self.process.is_alive()

    def send(self, job: remote.JobInput | None) -> None:
        """Send a job, or None to make the process exit."""
        with contextlib.suppress(OSError):  # it has died, which `receive` will tell
            self.pipe.send_bytes(pickle.dumps(job))

    def receive(self) -> Any:
        """Return the worker's message, or `WorkerDied`."""
        try:
            message = self.pipe.recv_bytes() if self.readable or self.pipe.poll() else None
        except (EOFError, OSError):
            message = None
        self.busy = False
        self.readable = False
        return remote.WorkerDied() if message is None else pickle.loads(message)

    def end(self) -> None:
        """End the process, by force if need be. If it is busy or does not exit, so do the processes that it started."""
        if self.busy:
            children = lifecycle.descendants(self.process.pid)
            self.process.terminate()
            self.process.join(lifecycle.GRACE_PERIOD)
        else:
            children = []
            self.send(None)
            self.process.join(_SECONDS_TO_EXIT)
        if self.process.is_alive():
            children += lifecycle.descendants(self.process.pid)
            psutil.Process(self.process.pid).kill()
            self.process.join()
        lifecycle.kill_all(children)
        self.pipe.close()


class WorkerFuture(Future[Any]):
    """The future of a job at a worker. No thread watches it, so `done` asks the pipe."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self.worker = worker

    def done(self) -> bool:
        return self.worker.has_replied()


class ProcessBackend(Backend):
    """Up to `count` worker processes, one for each core if it is None. Each calls `initializer` first."""

    def __init__(self, count: int | None, work: remote.Work, initializer: Callable[[], Any] | None = None) -> None:
        self.count = count or int(loky.cpu_count())
        self.packed = pack(work)
        self.initializer = initializer
        self.environment = thread_environment(self.count)
        self.workers: list[Worker] = []
        self.failed_starts = 0

    def start(self, job: remote.JobInput) -> Future[Any] | None:
        self._check_starts()
        idle = [worker for worker in self.workers if not worker.busy]
        for worker in idle:
            if worker.process.is_alive():
                worker.busy = True
                worker.send(job)
                return WorkerFuture(worker)
            self._remove(worker)
        if len(self.workers) < self.count:
            with ThreadPoolExecutor(1) as thread:  # where Ctrl-C cannot break off a start
                thread.submit(self._launch).result()
        return None

    def wait(self, futures: Collection[Future[Any]], seconds: float | None) -> None:
        busy: dict[Any, Worker] = {worker.pipe: worker for worker in self.workers if worker.busy}
        timeout = _POLL_INTERVAL if seconds is None else min(seconds, _POLL_INTERVAL)
        for pipe in _wait_for_pipes(list(busy), timeout):
            busy[pipe].readable = True
        self._check_starts()

    def collect(self, future: Future[Any]) -> remote.Reply:
        assert isinstance(future, WorkerFuture)
        reply: remote.Reply = future.worker.receive()
        if isinstance(reply, remote.WorkerDied):
            self._remove(future.worker)
        return reply

    def kill(self, future: Future[Any]) -> None:
        assert isinstance(future, WorkerFuture)
        self._remove(future.worker)

    def close(self) -> None:
        workers = self.workers
        self.workers = []
        with ThreadPoolExecutor(self.count) as threads:
            list(threads.map(Worker.end, workers))

    def _launch(self) -> None:
        """Start workers until there are `count`."""
        with lifecycle.launching():
            while len(self.workers) < self.count:
                self.workers.append(Worker(self.packed, self.initializer, self.environment))

    def _check_starts(self) -> None:
        """Take the first message of each worker that has loaded the objective, or has failed to."""
        replied = [worker for worker in self.workers if not worker.loaded and worker.has_replied()]
        for worker in replied:
            reply = worker.receive()
            worker.loaded = True
            if isinstance(reply, remote.Failure):
                raise reply.exception()
            if isinstance(reply, remote.WorkerDied):
                self._remove(worker)
                self.failed_starts += 1
                if self.failed_starts >= _MAX_FAILED_STARTS * self.count:
                    raise EvaluationError("the workers keep dying before they can evaluate anything")
            else:
                self.failed_starts = 0

    def _remove(self, worker: Worker) -> None:
        worker.end()
        self.workers.remove(worker)
