"""Picking the evaluator that `workers`, `timeout` and `on_error` ask for."""

import functools
import numbers
import sys
from typing import TYPE_CHECKING, Any

from metaopt.errors import UsageError, shorten, unknown
from metaopt.evaluation.failures import ON_ERROR
from metaopt.evaluation.serial import Serial
from metaopt.toolkit import check_integer, check_number

if TYPE_CHECKING:
    from metaopt.evaluation.parallel import Parallel
    from metaopt.evaluation.workers.pool import BackendFactory

MAX_WORKERS = 1024
MAX_TIMEOUT = 2_000_000  # seconds; the system's waits overflow not far above


def check_timeout(timeout: float | None) -> float | None:
    """Return `timeout` as a float in the allowed range, or None if there is none."""
    return None if timeout is None else check_number("timeout", timeout, above=0, at_most=MAX_TIMEOUT)


def choose_evaluator(
    workers: Any, timeout: float | None, on_error: str, seed: int, isolate: bool
) -> "Serial | Parallel":
    """Return the evaluator for these settings. It starts nothing until it is used."""
    if on_error not in ON_ERROR:
        raise unknown("on_error", on_error, ON_ERROR)
    skip = on_error == "skip"
    timeout = check_timeout(timeout)
    make_backend = choose_workers(workers, isolate or timeout is not None)
    if make_backend is None:
        return Serial(skip)
    if timeout is not None and not isinstance(workers, numbers.Real):
        raise UsageError(
            f"timeout needs workers that can be killed, and a {type(workers).__name__}'s cannot; "
            "give workers as a number"
        )
    from metaopt.evaluation.parallel import Parallel

    return Parallel(make_backend, skip=skip, timeout=timeout, seed=seed)


def choose_workers(workers: Any, isolate: bool) -> "BackendFactory | None":
    """Return the factory of the backend that `workers` asks for, or None to work in this process.

    With `isolate`, even a single worker is a process of its own.
    """
    if isinstance(workers, numbers.Real):
        count = None if workers == -1 else check_integer("workers", workers, at_least=1, at_most=MAX_WORKERS)
        if count == 1 and not isolate:
            return None
        from metaopt.evaluation.workers.processes import ProcessBackend

        return functools.partial(ProcessBackend, count)
    from concurrent.futures import Executor

    from metaopt.evaluation.workers.cluster import DaskBackend
    from metaopt.evaluation.workers.executor import ExecutorBackend

    is_client = "distributed" in sys.modules and isinstance(workers, sys.modules["distributed"].Client)
    if not is_client and not isinstance(workers, Executor):
        raise UsageError(
            f"workers must be a number, a concurrent.futures.Executor or a Dask Client, got {shorten(workers)}"
        )
    return functools.partial(DaskBackend if is_client else ExecutorBackend, workers)


def count_workers(workers: Any) -> int:
    """Return how many evaluations these workers can run at once, at this moment."""
    if isinstance(workers, numbers.Real) and workers != -1:
        return int(float(workers))
    if isinstance(workers, numbers.Real):
        import loky

        return int(loky.cpu_count())
    if hasattr(workers, "nthreads"):  # a Dask client
        return max(sum(workers.nthreads().values()), 1)
    return getattr(workers, "_max_workers", None) or 1
