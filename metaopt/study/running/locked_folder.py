"""A folder that one call holds at a time, with files of JSON lines that are only ever added to."""

import abc
import contextlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import filelock

from metaopt.errors import UsageError
from metaopt.toolkit import replacing

T = TypeVar("T")


class LockedFolder(abc.ABC):
    kind: ClassVar[str]  # of work, whose settings are in KIND.json
    format: ClassVar[int]
    written: ClassVar[tuple[str, ...]]  # the other files and folders that it writes
    settings: dict[str, Any]

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._lock = filelock.FileLock(self.path / ".lock", blocking=False)

    def __enter__(self) -> Self:
        with self.guarded():
            self.check()  # before the lock too, so that a refused folder gains no file
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise UsageError(f"another {self.kind} is running in {str(self.path)!r}") from None
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._lock.release()

    @abc.abstractmethod
    def differences(self, stored: dict[str, Any]) -> Iterable[str]:
        """What keeps the work with these stored settings apart from this one."""

    def check(self) -> None:
        """Refuse a folder that holds other work."""
        name, kind, file = repr(str(self.path)), self.kind, f"{self.kind}.json"
        if not (self.path / file).exists():
            for found in (found for found in self.written if (self.path / found).exists()):
                raise UsageError(f"{name} is not a {kind}'s folder, and its {found} would be overwritten; use another")
            return
        try:
            stored = json.loads((self.path / file).read_text(encoding="utf-8"))
            version = stored[f"metaopt_{kind}"]
            differences = [] if version > self.format else list(self.differences(stored))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UsageError(f"{name} has a {file} that is not a {kind}'s; use another folder") from None
        if version > self.format:
            raise UsageError(f"{name} has {kind} format {version}; this release reads up to {self.format}")
        if differences:
            more = f", and {len(differences) - 3} more" if len(differences) > 3 else ""
            raise UsageError(f"{name} holds a {kind} of other settings: {'; '.join(differences[:3])}{more}")

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot use the folder {str(self.path)!r}: {error}") from None

    def write_text(self, name: str, text: str) -> None:
        with self.guarded(), replacing(self.path / name) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")

    def write_settings(self) -> None:
        self.write_text(f"{self.kind}.json", json.dumps(self.settings, indent=2))

    def append_line(self, name: str, fields: dict[str, Any]) -> None:
        with self.guarded(), open(self.path / name, "a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(fields, separators=(",", ":")) + "\n")

    def read_lines(self, name: str, parse: Callable[[Any], T]) -> list[T]:
        path, lines, whole = self.path / name, [], 0
        with self.guarded():
            self.check()
        if not path.exists():
            return []
        with self.guarded(), open(path, "r+b") as file:
            for number, text in enumerate(file, 1):
                if not text.endswith(b"\n"):
                    file.truncate(whole)  # a kill or a full disk cut the last record short
                    break
                whole += len(text)
                try:
                    lines.append(parse(json.loads(text)))
                except (ValueError, LookupError, TypeError):
                    raise UsageError(f"line {number} of {str(path)!r} is damaged; delete it to run it again") from None
        return lines


def problem_differences(problem: str, there: dict[str, Any], here: dict[str, Any]) -> Iterator[str]:
    """Between a problem's stored terms and today's."""
    changed = [setting for setting in ("dim", "max_evals", "maximize") if there[setting] != here[setting]]
    yield from (f"{setting} of {problem} is {there[setting]} there and {here[setting]} here" for setting in changed)
    if there["bounds"] != here["bounds"] and "dim" not in changed:
        yield f"the bounds of {problem} differ"
