"""Taking in what a program prints. It goes through a pipe, since a full disk would cut a file without a word."""

import contextlib
import errno
import os
import secrets
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

KEPT_BYTES = 2**24  # of the end of a stream
_CHUNK = 2**16
_PIPE_BLOCK = 2**14  # bytes; a pipe holds a whole number of these
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class Capture:
    """A pipe for one of a program's streams, which a thread reads during a `with` block.

    Afterwards `content` is the end of what was written. A process that keeps the pipe open does not hold that up.
    """

    def __init__(self, on_chunk: Callable[[bytes], None] | None = None) -> None:
        """`on_chunk` gets the bytes as they come, in that thread."""
        self._on_chunk = on_chunk
        self.content = bytearray()
        self._dropped = 0  # bytes before `content`
        self._end_mark = secrets.token_bytes(16)
        self._thread = threading.Thread(target=self._read, daemon=True)

    def __enter__(self) -> Self:
        self._read_end, self.write_end = os.pipe()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._keep_blocking()
            os.write(self.write_end, self._end_mark)
            self._thread.join()
        finally:
            os.close(self.write_end)

    def tail(self, size: int = KEPT_BYTES) -> str:
        """Return the last `size` bytes as text."""
        return self.content[-size:].decode(errors="replace").strip()

    def is_cut(self) -> bool:
        """Whether it ends in the middle of a line just where the pipe was full, so the program dropped the rest."""
        size = self._dropped + len(self.content)
        return size > 0 and size % _PIPE_BLOCK == 0 and not self.content.endswith(b"\n")

    def _read(self) -> None:
        """Read the pipe up to the end mark, and drop all but the last `KEPT_BYTES`."""
        with open(self._read_end, "rb", buffering=0) as pipe:
            while chunk := pipe.read(_CHUNK):
                self._keep_blocking()
                if self._on_chunk is not None:
                    self._on_chunk(chunk.partition(self._end_mark)[0])
                unsearched = max(len(self.content) - len(self._end_mark), 0)
                self.content += chunk
                end = self.content.find(self._end_mark, unsearched)
                if end >= 0:
                    del self.content[end:]
                    return
                surplus = max(len(self.content) - KEPT_BYTES, 0)
                del self.content[:surplus]
                self._dropped += surplus

    def _keep_blocking(self) -> None:
        """Have writes wait for room. Node.js turns that off for a pipe, and then drops what is left when it exits."""
        if os.name == "posix":
            with contextlib.suppress(OSError):  # closed, after Ctrl-C
                os.set_blocking(self.write_end, True)


def is_full(folder: Path) -> bool:
    """Whether the disk or the quota of a folder has no room left, so that files written there may be cut."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(_CHUNK))  # which no disk can compress
    except OSError as error:
        return error.errno in _NO_ROOM
    return False
