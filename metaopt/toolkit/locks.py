"""A lock between runs that ends with its process, on any disk."""

import contextlib
import errno
import time
from pathlib import Path

import filelock

from metaopt.errors import UsageError

LEASE_SECONDS = 30.0  # for which a lease must go unrenewed before another run takes it
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)


def system_lock(path: Path, patience: float = 0) -> filelock.BaseFileLock | None:
    """Take the system's lock on a file, or raise `filelock.Timeout` after so many seconds. None: the disk has none."""
    lock = filelock.FileLock(path, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire(timeout=patience, poll_interval=0.01)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        return None
    return lock


class RunLock:
    """The system's lock on a file or, on a disk without one, a lease: a file beside it that a thread keeps touching."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: filelock.BaseFileLock | None = None

    @property
    def is_lease(self) -> bool:
        return isinstance(self._lock, filelock.SoftFileLease)

    def acquire(self, patience: float = 0) -> bool:
        """Take the lock, or return False if a live run has it. Telling that of a lease takes `LEASE_SECONDS`."""
        try:
            self._lock = system_lock(self.path, patience) or self._take_lease()
        except filelock.Timeout:
            return False
        return True

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()

    def is_held(self) -> bool:
        """Return at once whether a live run has the lock. The files of one that was killed may still be there."""
        with contextlib.suppress(FileNotFoundError):
            return time.time() - _lease_path(self.path).stat().st_mtime < LEASE_SECONDS
        try:
            if self.path.exists() and (lock := system_lock(self.path)) is not None:
                lock.release()
        except filelock.Timeout:
            return True
        except OSError:  # as in a folder that this user can only read
            pass
        return False

    def _take_lease(self) -> filelock.BaseFileLock:
        """Return the lease, once any earlier one has run out."""
        lease = filelock.SoftFileLease(
            _lease_path(self.path),
            lease_duration=LEASE_SECONDS,
            heartbeat_interval=LEASE_SECONDS / 10,
            thread_local=False,
        )
        lease.acquire(timeout=1.2 * LEASE_SECONDS, poll_interval=LEASE_SECONDS / 50)
        return lease


class Claim:
    """Who holds the lock at `path` now. A run that stands still for long can lose a lease, and must then not write."""

    def __init__(self, path: Path) -> None:
        self._path = _lease_path(path)
        self._holder = self._read()

    def check(self, what: str) -> None:
        """Refuse to go on if the lease on `what` has changed hands."""
        if self._holder is not None and self._read() != self._holder:
            raise UsageError(
                f"another run has taken over {what}, since this one gave no sign of life for {LEASE_SECONDS:g} s"
            )

    def _read(self) -> bytes | None:
        try:
            return self._path.read_bytes()
        except FileNotFoundError:
            return None


def _lease_path(path: Path) -> Path:
    return Path(f"{path}-lease")
