"""The locks of a shared run, in a folder beside its journal. Each ends with its process, so a kill leaves no claim."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from metaopt.errors import UsageError
from metaopt.toolkit.disks import has_private_locks
from metaopt.toolkit.locks import system_lock

_PAUSES = 0.002, 1.0  # the shortest and the longest, in seconds
_PAUSE_SHARE = 0.1  # of the time that has been waited


class Waiting:
    """Pauses between looks at the disk, which grow for as long as nothing happens."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._since = time.monotonic()

    def pause(self) -> None:
        shortest, longest = _PAUSES
        time.sleep(min(max(_PAUSE_SHARE * (time.monotonic() - self._since), shortest), longest))


class SharedFolder:
    """One process's view of who leads, whether the points may be taken, and which are."""

    def __init__(self, journal: Path) -> None:
        if not journal.resolve().parent.is_dir():
            raise UsageError(f"checkpoint needs an existing folder, got {str(journal.parent)!r}")
        self._journal = journal
        self._path = Path(f"{journal.resolve()}-shared")
        self._sign = self._path / "open"
        self._lead: filelock.BaseFileLock | None = None
        if has_private_locks(self._path):
            raise self._cannot_lock()

    @property
    def is_leading(self) -> bool:
        return self._lead is not None

    @property
    def is_open(self) -> bool:
        """Whether a leader has checked the journal, and wants its points evaluated."""
        return self._sign.exists()

    def try_to_lead(self) -> bool:
        """Take the lead if nobody has it."""
        self._lead = self._lock("leader")
        if self._lead is not None:
            self.shut()  # a leader that was killed has left it open
        return self.is_leading

    def open(self) -> None:
        self._sign.touch()

    def shut(self) -> None:
        self._sign.unlink(missing_ok=True)

    def leave(self) -> None:
        """Give up the lead, if this process has it. The last one to leave removes the folder."""
        lead, self._lead = self._lead, None
        if lead is not None:
            self.shut()
            _release(lead)
        with contextlib.suppress(OSError):
            self._path.rmdir()

    @contextlib.contextmanager
    def claiming(self, numbers: Iterable[int], most: int) -> Iterator[list[int]]:
        """Hold the first few of these evaluations that no live process holds, and yield their numbers."""
        claimed: list[int] = []
        with contextlib.ExitStack() as claims:
            for number in numbers:
                if (lock := self._lock(str(number + 1))) is not None:
                    claims.callback(_release, lock)
                    claimed.append(number)
                    if len(claimed) == most:
                        break
            yield claimed

    def sweep(self) -> None:
        """Remove the files of claims whose processes were killed."""
        numbers = [int(path.name) - 1 for path in self._path.iterdir() if path.name.isdecimal()]
        with self.claiming(numbers, len(numbers)):
            pass

    def _lock(self, name: str) -> filelock.BaseFileLock | None:
        """Return the lock of this name, or None if another process has it."""
        try:
            lock = system_lock(self._path / name)
        except (filelock.Timeout, FileNotFoundError, FileExistsError):  # another may just be removing the folder
            return None
        except OSError as error:
            raise UsageError(f"cannot write beside the journal {self._journal}: {error.strerror}") from None
        if lock is None:
            with contextlib.suppress(OSError):
                (self._path / name).unlink()
            raise self._cannot_lock()
        return lock

    def _cannot_lock(self) -> UsageError:
        return UsageError(
            f"shared=True needs locks that all machines see, and the disk of {self._journal} has none; "
            "use another disk, or one process with a Dask cluster as its workers (--cluster)"
        )


def _release(lock: filelock.BaseFileLock) -> None:
    """Remove a lock's file while it is still held, so that nobody locks a file that is about to go, and release it."""
    with contextlib.suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()
