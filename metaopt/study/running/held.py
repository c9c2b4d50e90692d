"""A folder that one call holds at a time, with files of JSON lines that are only ever added to."""

import abc
import contextlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

import filelock

from metaopt.errors import UsageError

T = TypeVar("T")


class HeldFolder(abc.ABC):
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
                raise UsageError(f"another study is running in {str(self.path)!r}") from None
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._lock.release()

    @abc.abstractmethod
    def check(self) -> None:
        """Refuse a folder that holds other work."""

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot use the folder {str(self.path)!r}: {error}") from None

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
