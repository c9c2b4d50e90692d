"""Keeping workers from starting more BLAS and OpenMP threads than there are cores."""

import contextlib
import os
from collections.abc import Iterator

from loky import cpu_count
from threadpoolctl import ThreadpoolController

_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def thread_share(workers: int) -> int:
    """The threads that each of so many workers may use."""
    return max(1, int(cpu_count()) // workers)


def thread_environment(workers: int) -> dict[str, str]:
    """Return the environment variables that limit a new worker's threads. A lower limit of the user's stands."""
    share = thread_share(workers)

    def limit(name: str) -> int:
        stated = os.environ.get(name) or os.environ.get("OMP_NUM_THREADS", "")
        if stated.isdecimal() and int(stated) > 0:
            return min(int(stated), share)
        return share

    return {name: str(limit(name)) for name in _VARIABLES}


@contextlib.contextmanager
def limit_threads(threads: int, controller: ThreadpoolController) -> Iterator[None]:
    """Lower the thread limit of the libraries that are already loaded, within the `with` block."""
    above = [library.filepath for library in controller.lib_controllers if (library.num_threads or 0) > threads]
    limit = controller.select(filepath=above).limit(limits=threads) if above else contextlib.nullcontext()
    with limit:
        yield
