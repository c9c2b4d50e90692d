"""SIGTERM, which a scheduler sends at a time limit, as Ctrl-C."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def terminating_as_interrupt() -> Iterator[None]:
    """Let SIGTERM raise `KeyboardInterrupt` within the `with` block, unless the program has its own use for it."""
    is_pool_worker = "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process() is not None
    is_main_thread = threading.current_thread() is threading.main_thread()
    if is_pool_worker or not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    pid = os.getpid()

    def interrupt(*_: object) -> None:
        if os.getpid() == pid:
            raise KeyboardInterrupt("SIGTERM")
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the objective has forked, and ends its child as usual
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is interrupt:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
