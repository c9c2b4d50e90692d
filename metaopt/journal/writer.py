"""Writing a journal: one process at a time, cheaply, and whole after any kill."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from metaopt.errors import UsageError
from metaopt.journal import JournalError
from metaopt.journal.store import BUSY_TIMEOUT, Statement, uri
from metaopt.toolkit.disks import connect_database, is_local, unlock_database
from metaopt.toolkit.locks import Claim, RunLock

_MERGE_DELAY = 1.0  # seconds
_LOOK_SECONDS = 0.05  # for which `is_in_use` may hold the lock


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the journal against other runs, with a lock that dies with the process and lets readers in."""
    lock_path = _lock_path(path)
    if not lock_path.parent.is_dir():
        raise UsageError(f"checkpoint needs an existing folder, got {str(path.parent)!r}")
    lock = RunLock(lock_path)
    try:
        is_free = lock.acquire(_LOOK_SECONDS)
    except OSError as error:
        raise UsageError(f"cannot write beside the journal {path}: {error.strerror}") from None
    if not is_free:
        raise UsageError(
            f"{path} is in use by another run; wait for it, or close() the Optimizer that has it. "
            "For processes that work on one run together, give all of them shared=True (--shared)"
        )
    try:
        if lock.is_lease:
            unlock_database(path.resolve())
        yield
    finally:
        # While it is still held, so that no run can lock a file that is about to go. Windows refuses.
        with contextlib.suppress(OSError):
            lock_path.unlink()
        lock.release()


def is_in_use(path: Path) -> bool:
    """Return whether a live run holds the journal."""
    return RunLock(_lock_path(path)).is_held()


class Writer:
    """The connection that writes a journal, which must be `locked`.

    It opens the file at its first write, so a run that adds nothing changes nothing.
    """

    def __init__(self, path: Path, is_shared: bool = False) -> None:
        """A journal that `is_shared` needs no lock, and gets no write-ahead log, which other machines cannot read."""
        self._is_shared = is_shared
        self.name = path  # as the user gave it, for messages
        self.path = path.resolve()
        self._claim = Claim(_lock_path(path))
        self._connection: sqlite3.Connection | None = None
        self._log_started = False
        self._merge_timer: threading.Timer | None = None
        self._merge_lock = threading.Lock()

    def create(self, statements: Iterable[Statement]) -> None:
        """Write straight to the main file, which is how readers tell a journal."""
        self._commit(statements, start_log=False)

    def write(self, statements: Iterable[Statement]) -> None:
        """Store all of these or none, and have the log merged soon."""
        self._commit(statements, start_log=not self._is_shared)
        if self._merge_timer is None and not self._is_shared:
            self._merge_timer = threading.Timer(_MERGE_DELAY, self._merge)
            self._merge_timer.daemon = True
            self._merge_timer.start()

    def close(self) -> None:
        """Merge the log and remove it, unless a reader is there or the disk is full."""
        timer = self._merge_timer  # read once, as its thread may reset it
        if timer is not None:
            timer.cancel()
        if self._connection is not None and self._is_shared:
            self._connection.close()
        elif self._connection is not None:
            with self._merge_lock, contextlib.closing(self._connection), contextlib.suppress(sqlite3.Error):
                self._connection.executescript(
                    "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(FULL); PRAGMA journal_mode = DELETE"
                )

    def _commit(self, statements: Iterable[Statement], start_log: bool) -> None:
        """Run the statements as one transaction. With `start_log`, switch to a write-ahead log first."""
        self._claim.check(f"the journal {self.name}")
        try:
            if self._connection is None:
                self._connection = connect_database(
                    uri(self.path, "mode=rwc"), timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False
                )
            if start_log and not self._log_started:
                # A write-ahead log needs shared memory, which a network disk does not give.
                if is_local(self.path):
                    self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                self._log_started = True
            commands = [(sql, rows) for sql, rows in statements if rows]
            with self._connection:
                if sum(len(rows) for _, rows in commands) > 1:  # one alone is a transaction already
                    self._connection.execute("BEGIN")
                for sql, rows in commands:
                    if len(rows) == 1:  # which the schema's statements are: `executemany` is only for changes to rows
                        self._connection.execute(sql, rows[0])
                    else:
                        self._connection.executemany(sql, rows)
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


def _lock_path(path: Path) -> Path:
    return Path(f"{path.resolve()}-lock")
