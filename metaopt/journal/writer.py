"""Writing a journal: one process at a time, cheaply, and whole after any kill."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock
import psutil

from metaopt.errors import UsageError
from metaopt.journal import JournalError
from metaopt.journal.store import BUSY_TIMEOUT, Statement, uri

_MERGE_DELAY = 1.0  # seconds
_NETWORK_DISKS = ("nfs", "cifs", "smb", "afp", "afs", "lustre", "gpfs", "beegfs", "ceph", "9p", "fuse.", "webdav")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the journal against other runs, with a lock that dies with the process and lets readers in."""
    lock_path = Path(f"{path.resolve()}-lock")
    if not lock_path.parent.is_dir():
        raise UsageError(f"checkpoint needs an existing folder, got {str(path.parent)!r}")
    lock = filelock.FileLock(lock_path, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UsageError(
            f"{path} is in use by another run; wait for it, or close() the Optimizer that has it"
        ) from None
    except OSError as error:
        raise UsageError(f"cannot write beside the journal {path}: {error.strerror}") from None
    try:
        yield
    finally:
        # While it is still held, so that no run can lock a file that is about to go. Windows refuses.
        with contextlib.suppress(OSError):
            lock_path.unlink()
        lock.release()


class Writer:
    """The connection that writes a journal.

    It opens the file at its first write, so a run that adds nothing changes nothing.
    """

    def __init__(self, path: Path) -> None:
        self.name = path  # as the user gave it, for messages
        self.path = path.resolve()
        self._connection: sqlite3.Connection | None = None
        self._log_started = False
        self._merge_timer: threading.Timer | None = None
        self._merge_lock = threading.Lock()

    def create(self, statements: Iterable[Statement]) -> None:
        """Write straight to the main file, which is how readers tell a journal."""
        self._commit(statements, start_log=False)

    def write(self, statements: Iterable[Statement]) -> None:
        """Store all of these or none, and have the log merged soon."""
        self._commit(statements, start_log=True)
        if self._merge_timer is None:
            self._merge_timer = threading.Timer(_MERGE_DELAY, self._merge)
            self._merge_timer.daemon = True
            self._merge_timer.start()

    def close(self) -> None:
        """Merge the log and remove it, unless a reader is there or the disk is full."""
        timer = self._merge_timer  # read once, as its thread may reset it
        if timer is not None:
            timer.cancel()
        if self._connection is not None:
            with self._merge_lock, contextlib.closing(self._connection), contextlib.suppress(sqlite3.Error):
                self._connection.executescript(
                    "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(FULL); PRAGMA journal_mode = DELETE"
                )

    def _commit(self, statements: Iterable[Statement], start_log: bool) -> None:
        """Run the statements as one transaction. With `start_log`, switch to a write-ahead log first."""
        try:
            if self._connection is None:
                self._connection = sqlite3.connect(
                    self.path, timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False
                )
            if start_log and not self._log_started:
                # A write-ahead log needs shared memory, which a network disk does not give.
                if not _on_network_disk(self.path):
                    self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                self._log_started = True
            commands = [(sql, row) for sql, rows in statements for row in rows]
            with self._connection:
                if len(commands) > 1:  # one alone is a transaction already, and the usual case
                    self._connection.execute("BEGIN")
                for sql, row in commands:
                    self._connection.execute(sql, row)
        except sqlite3.Error as error:
            raise JournalError(
                f"cannot write the journal {self.name}: {error}. What it holds is whole: "
                "make room or mend the disk, and repeat the call to resume"
            ) from None

    def _merge(self) -> None:
        """Move the log into the main file, off the run's thread, so that a copy of that file alone is current."""
        with self._merge_lock:
            self._merge_timer = None
            place = uri(self.path, "mode=rw")
            with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(place, uri=True)) as connection:
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _on_network_disk(path: Path) -> bool:
    """Whether the path is on a Windows share, or the innermost mount that holds it is a network file system."""
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    # Of two mounts at one place, the later hides the earlier.
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    is_share = path.drive.startswith("\\\\")
    return is_share or (nearest is not None and nearest.fstype.startswith(_NETWORK_DISKS))
