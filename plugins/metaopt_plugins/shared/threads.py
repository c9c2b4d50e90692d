"""Keeping small matrices on one thread."""

import functools
from contextlib import AbstractContextManager

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """Return a context in which BLAS has one thread. More would only spin, and make seeded runs depend on the cores."""
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit
