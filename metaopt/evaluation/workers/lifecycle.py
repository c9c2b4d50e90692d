"""How a worker process starts, and how it ends: when it is told to, or when its parent is gone."""

import contextlib
import multiprocessing.resource_tracker
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import NoReturn

import loky.backend.resource_tracker
import psutil

GRACE_PERIOD = 1.0  # seconds in which a terminated evaluation may clean up
_WATCH_INTERVAL = 0.2

_launching = threading.Lock()
_busy = threading.Event()
_terminating = threading.Event()


@contextlib.contextmanager
def launching() -> Iterator[None]:
    """Set this process up to start workers within the `with` block, which must run in a thread of its own."""
    if hasattr(signal, "pthread_sigmask"):
        # A worker inherits the block, so Ctrl-C waits for its handler. Starting a tracker would lift the block.
        multiprocessing.resource_tracker.ensure_running()
        loky.backend.resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    # A process of a Pool or of Dask may have no children, lest it leave orphans. Ours end with their parent.
    process = multiprocessing.current_process()
    with _launching:
        was_daemon = process.daemon
        process.daemon = False
        try:
            yield
        finally:
            process.daemon = was_daemon


def become_worker(parent: int) -> None:
    """Install a worker process's signal handlers, and make it end when its parent does."""
    # Ctrl-C is the parent's to handle. Unlike SIG_IGN, a handler is not inherited by programs.
    signal.signal(signal.SIGINT, lambda *_: None)
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    signal.signal(signal.SIGTERM, _on_terminate)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _on_terminate)
    threading.Thread(target=_watch_parent, args=(parent,), daemon=True).start()


@contextlib.contextmanager
def working() -> Iterator[None]:
    """Mark the `with` block as work whose `finally` clauses get to run if the worker is terminated."""
    _busy.set()
    try:
        yield
    finally:
        _busy.clear()
        if _terminating.is_set():
            _exit()


def descendants(pid: int) -> list[psutil.Process]:
    """Return the children of a process, their children, and so on; none if it is gone."""
    try:
        return list(psutil.Process(pid).children(recursive=True))
    except psutil.NoSuchProcess:
        return []


def kill_all(processes: Iterable[psutil.Process]) -> None:
    """Kill those of these processes that can be killed."""
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def _on_terminate(*_: object) -> None:
    """Handle a signal to end: exit at once if idle, and otherwise unwind the evaluation first."""
    if not _busy.is_set():
        _exit()
    if not _terminating.is_set():
        _terminating.set()
        raise SystemExit("the worker was dismissed")


def _exit() -> NoReturn:
    """End this process and all that it started."""
    try:
        kill_all(descendants(os.getpid()))
        sys.stdout.flush()
    finally:
        os._exit(1)


def _watch_parent(pid: int) -> None:
    """Wait until the parent is gone, and then end this process."""
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_INTERVAL)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_PERIOD)
    _exit()
