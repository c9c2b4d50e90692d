"""What the folders of a study and of a design share: a lock, a file of settings, and files of JSON lines."""

import abc
import contextlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from metaopt.errors import UsageError
from metaopt.toolkit import replacing
from metaopt.toolkit.locks import Claim, RunLock

T = TypeVar("T")

_MAX_DIFFERENCES = 3  # that a message names


class LockedFolder(abc.ABC):
    """A folder that one call uses at a time, inside a `with`. Its files of JSON lines are only ever added to."""

    kind: ClassVar[str]  # "study" or "design"; the settings are in KIND.json
    format: ClassVar[int]
    written: ClassVar[tuple[str, ...]]  # the other files and folders that it writes
    settings: dict[str, Any]

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._lock = RunLock(self.path / ".lock")
        self._claim: Claim | None = None

    def __enter__(self) -> Self:
        with self.reporting_os_errors():
            self.check()  # before the lock too, so that a refused folder gains no file
            self.path.mkdir(parents=True, exist_ok=True)
            if not self._lock.acquire():
                raise UsageError(f"another {self.kind} is running in {str(self.path)!r}")
            self._claim = Claim(self._lock.path)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._claim = None
        self._lock.release()

    @abc.abstractmethod
    def differences(self, stored: dict[str, Any]) -> Iterable[str]:
        """Return a phrase for each stored setting that this call cannot go on from."""

    def check(self) -> None:
        """Refuse a folder that holds other work."""
        file = self.path / f"{self.kind}.json"
        if file.exists():
            self._check_settings(file)
            return
        for name in self.written:
            if (self.path / name).exists():
                raise UsageError(
                    f"{str(self.path)!r} is not a {self.kind}'s folder, and its {name} would be overwritten; "
                    "use another"
                )

    def _check_settings(self, file: Path) -> None:
        """Refuse stored settings that are unreadable, of a newer format, or at odds with this call's."""
        folder = repr(str(self.path))
        try:
            stored = json.loads(file.read_text(encoding="utf-8"))
            version = stored[f"metaopt_{self.kind}"]
            is_newer = version > self.format
            differences = [] if is_newer else list(self.differences(stored))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UsageError(f"{folder} has a {file.name} that is not a {self.kind}'s; use another folder") from None
        if is_newer:
            raise UsageError(f"{folder} has {self.kind} format {version}; this release reads up to {self.format}")
        if differences:
            named = "; ".join(differences[:_MAX_DIFFERENCES])
            if len(differences) > _MAX_DIFFERENCES:
                named += f", and {len(differences) - _MAX_DIFFERENCES} more"
            raise UsageError(f"{folder} holds a {self.kind} of other settings: {named}")

    @contextlib.contextmanager
    def reporting_os_errors(self) -> Iterator[None]:
        """Turn an `OSError` into a `UsageError` that names the folder."""
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot use the folder {str(self.path)!r}: {error}") from None

    def _check_claim(self) -> None:
        """Refuse to write to a folder that another run has taken over."""
        if self._claim is not None:
            with self.reporting_os_errors():
                self._claim.check(f"the folder {str(self.path)!r}")

    def write_text(self, name: str, text: str) -> None:
        """Replace a file in one step, so that a kill leaves no half of it."""
        self._check_claim()
        with self.reporting_os_errors(), replacing(self.path / name) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")

    def write_settings(self) -> None:
        self.write_text(f"{self.kind}.json", json.dumps(self.settings, indent=2))

    def append_line(self, name: str, fields: dict[str, Any]) -> None:
        self._check_claim()
        with self.reporting_os_errors(), open(self.path / name, "a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(fields, separators=(",", ":")) + "\n")

    def read_lines(self, name: str, parse: Callable[[Any], T]) -> list[T]:
        """Check the folder again, and return the parsed lines of a file. An unfinished last line is cut off."""
        path = self.path / name
        with self.reporting_os_errors():
            self.check()
        if not path.exists():
            return []
        lines = []
        whole_bytes = 0
        with self.reporting_os_errors(), open(path, "r+b") as file:
            for number, text in enumerate(file, 1):
                if not text.endswith(b"\n"):
                    file.truncate(whole_bytes)  # a kill or a full disk cut the last record short
                    break
                whole_bytes += len(text)
                try:
                    lines.append(parse(json.loads(text)))
                except (ValueError, LookupError, TypeError):
                    raise UsageError(f"line {number} of {str(path)!r} is damaged; delete it to run it again") from None
        return lines


def problem_differences(problem: str, there: dict[str, Any], here: dict[str, Any]) -> Iterator[str]:
    """Yield a phrase for each difference between a problem's stored settings and this call's."""
    for setting in ("dim", "max_evals", "maximize"):
        if there[setting] != here[setting]:
            yield f"{setting} of {problem} is {there[setting]} there and {here[setting]} here"
    if there["bounds"] != here["bounds"] and there["dim"] == here["dim"]:
        yield f"the bounds of {problem} differ"
