"""The backend for a Dask cluster.

Each job is tied to one worker. Left to itself, the scheduler would pass a point that kills its worker on to
several others, and blame whatever else they were running.
"""

import contextlib
import secrets
import time
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from typing import Any

from metaopt.errors import UsageError
from metaopt.evaluation import remote
from metaopt.evaluation.failures import EvaluationError, describe
from metaopt.evaluation.workers.pool import Backend
from metaopt.evaluation.workers.shipping import pack

CONNECT_TIMEOUT = 10  # seconds
WORKER_TIMEOUT = 120  # seconds for which a cluster may have no worker
_REFRESH_INTERVAL = 0.25  # seconds between two looks at which workers there are
_MAX_DEMAND = 1024


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise UsageError('--cluster needs Dask: run pip install ".[dask]" in the clone') from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise UsageError(
            f"no Dask scheduler answers at {address!r} ({error}); start one with `dask scheduler`"
        ) from None
    with client:
        yield client


def _job_name() -> str:
    """Return a new task name. Dask groups tasks by their names, less a last part of 32 hexadecimal digits."""
    return f"metaopt-{secrets.token_hex(16)}"


def _started_jobs(dask_worker: Any) -> list[str]:
    """The names of the jobs that a worker runs or has finished."""
    tasks = dask_worker.state.tasks.values()
    return [task.key for task in tasks if task.state in ("executing", "long-running", "memory", "error")]


def _left_in_good_order(events: list[Any]) -> bool:
    """Whether the last worker to leave an address was retired or closed itself, by the scheduler's events for it."""
    in_good_order = False
    is_closing = False
    for event in events:
        action = event.get("action") if isinstance(event, dict) else None
        if action == "add-worker":
            is_closing = False
        elif action == "closing-worker":
            is_closing = True
        elif action == "remove-worker":
            in_good_order = is_closing or bool(event.get("expected"))
    return in_good_order


class DaskBackend(Backend):
    """The workers of a Dask cluster, which may come and go during the run."""

    def __init__(self, client: Any, work: remote.Work) -> None:
        self.client = client
        self.packed = pack(work)
        self.key = secrets.token_hex(8)
        self.threads: dict[str, int] = {}  # by address, of the workers that hold the objective
        self.jobs: dict[Future[Any], tuple[str, str]] = {}  # each with its worker's address and its name
        self.load: Counter[str] = Counter()  # by address, the number of jobs under way
        self.last_refresh = time.monotonic()
        self.last_had_workers = self.last_refresh
        self.demand = 0  # the number of jobs that wait in the pool
        self.dummy_tasks: list[Any] = []  # they show that demand to the scheduler
        self.paused: set[str] = set()  # workers that are short of memory, and so start no job
        self.withdrawn: set[Future[Any]] = set()  # jobs taken back from paused workers
        remote.store(self.key, work)  # workers that are threads of this process find it here, uncopied
        self._refresh_workers()

    def start(self, job: remote.JobInput) -> Future[Any] | None:
        free = [address for address, threads in self.threads.items() if self.load[address] < threads]
        free = [address for address in free if address not in self.paused]
        if not free:
            return None
        address = min(free, key=self.load.__getitem__)
        name = _job_name()
        with _scheduler_errors():
            executor = self.client.get_executor(workers=[address], pure=False)
            future: Future[Any] = executor.submit(remote.call, self.key, job, key=name)
        self.jobs[future] = address, name
        self.load[address] += 1
        return future

    def set_demand(self, count: int) -> None:
        self.demand = count

    def wait(self, futures: Collection[Future[Any]], seconds: float | None) -> None:
        if futures:
            super().wait(futures, _REFRESH_INTERVAL)
        else:
            time.sleep(_REFRESH_INTERVAL)
        if time.monotonic() - self.last_refresh >= _REFRESH_INTERVAL:
            self._refresh_workers()

    def collect(self, future: Future[Any]) -> remote.Reply:
        from distributed import KilledWorker

        address, _ = self.jobs.pop(future)
        self.load[address] -= 1
        if future in self.withdrawn:
            self.withdrawn.remove(future)
            return remote.NotStarted(address)
        if not future.cancelled() and not isinstance(future.exception(), KilledWorker):
            reply: remote.Reply = future.result()
            if not isinstance(reply, remote.NotStarted):  # else a new process has the old one's address
                return reply
        self.threads.pop(address, None)
        with _scheduler_errors():
            events = [event for _, event in self.client.get_events(address)]
        return remote.WorkerRetired() if _left_in_good_order(events) else remote.WorkerDied()

    def close(self) -> None:
        self.dummy_tasks = []
        remote.discard(self.key)
        if self.client.status == "running" and self.threads:
            with contextlib.suppress(OSError):
                self.client.run(remote.discard, self.key, on_error="ignore")

    def _refresh_workers(self) -> None:
        """Give up the jobs of workers that have gone or paused, and send the objective to those that are new."""
        with _scheduler_errors():
            workers = self.client.sync(self.client.scheduler.identity)["workers"]
            present = {address: worker["nthreads"] for address, worker in workers.items()}
            self.paused = {address for address, worker in workers.items() if worker["status"] != "running"}
            self._cancel_stranded_jobs(present)
            errors = self._send_objective([address for address in present if address not in self.threads])
            self._show_demand(self.demand if present else max(self.demand, 1))
        for address, error in errors.items():
            if isinstance(error, Exception) and not isinstance(error, OSError):
                raise UsageError(f"the Dask worker {address} needs this release of metaopt: {describe(error)}")
        self.threads = {address: count for address, count in present.items() if errors.get(address) is None}
        self.last_refresh = time.monotonic()
        self._check_has_workers()

    def _cancel_stranded_jobs(self, present: Collection[str]) -> None:
        """Cancel the jobs of workers that have gone, and those that a paused worker has not started."""
        paused = list(self.paused.intersection(address for address, _ in self.jobs.values()))
        started = self.client.run(_started_jobs, workers=paused, on_error="ignore") if paused else {}
        for future, (address, name) in self.jobs.items():
            is_stuck = address in started and name not in started[address]
            if address not in present:
                future.cancel()
            elif is_stuck and future.cancel():
                self.withdrawn.add(future)

    def _send_objective(self, addresses: list[str]) -> dict[str, Any]:
        """Store the objective on these workers, and return for each its error, or None."""
        if not addresses:
            return {}
        return dict(self.client.run(remote.store, self.key, self.packed, workers=addresses, on_error="return"))

    def _check_has_workers(self) -> None:
        """Raise an error if the cluster has had no usable worker for too long."""
        if self.jobs or self.threads.keys() - self.paused:
            self.last_had_workers = self.last_refresh
        elif self.last_refresh - self.last_had_workers > WORKER_TIMEOUT:
            cure = "its workers are paused for lack of memory" if self.paused else "start one with `dask worker`"
            raise EvaluationError(f"the cluster has had no worker for {WORKER_TIMEOUT} s; {cure}")

    def _show_demand(self, count: int) -> None:
        """Keep `count` dummy tasks waiting at the scheduler, so that an adaptive cluster grows.

        It grows by the tasks that wait, times the usual duration for their name. These have the jobs' name and need a
        resource that no worker has, so they count and never run.
        """
        count = min(count, _MAX_DEMAND)
        del self.dummy_tasks[count:]
        while len(self.dummy_tasks) < count:
            self.dummy_tasks.append(self.client.submit(int, key=_job_name(), resources={"metaopt-demand": 1}))


@contextlib.contextmanager
def _scheduler_errors() -> Iterator[None]:
    """Report any error within the `with` block as a lost connection to the scheduler."""
    try:
        yield
    except Exception as error:
        raise EvaluationError(f"lost touch with the Dask scheduler: {describe(error)}") from error
