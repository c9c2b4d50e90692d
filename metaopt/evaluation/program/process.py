"""Running a program once, and ending every process that it started."""

import contextlib
import os
import secrets
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from metaopt.errors import UsageError
from metaopt.evaluation.workers.lifecycle import descendants, kill_all

_MARK_VARIABLE = "METAOPT_EVALUATION"  # all that one run starts inherit its value
_ENVIRONMENT_READS = 50
_ACTIVE = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


@contextlib.contextmanager
def started(
    words: list[str],
    *,
    folder: Path,
    extra_environment: Mapping[str, str],
    stdout: int,
    stderr: int,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a command in `folder`, and yield its process. Nothing that it starts outlives the `with` block.

    `stdout` and `stderr` are file descriptors.
    """
    mark = secrets.token_hex(8)
    earlier_pids = set(psutil.pids())
    try:
        process = subprocess.Popen(
            words,
            cwd=folder,
            env={**os.environ, **extra_environment, _MARK_VARIABLE: mark},
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
    except OSError as error:
        raise UsageError(f"cannot run {words[0]!r}: {error.strerror}") from None
    try:
        yield process
    finally:
        _kill_tree(process)
        kill_all(_detached(mark, earlier_pids))


def _kill_tree(process: "subprocess.Popen[bytes]") -> None:
    """End a program, its process group and its descendants."""
    children = descendants(process.pid) if process.poll() is None else []
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    kill_all(children)
    process.wait()


def _detached(mark: str, earlier_pids: set[int]) -> Iterator[psutil.Process]:
    """Yield the processes that a program detached, which only the mark in their environment still ties to it."""
    for pid in set(psutil.pids()) - earlier_pids:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if _environment_of(process).get(_MARK_VARIABLE) == mark:
                yield process


def _environment_of(process: psutil.Process) -> dict[str, str]:
    """Return a process's environment. In the middle of an exec it has none, so this waits a little for one."""
    for _ in range(_ENVIRONMENT_READS):
        environment: dict[str, str] = process.environ()
        if environment or process.status() not in _ACTIVE:
            return environment
        time.sleep(0.002)
    return {}
