"""An objective that is a separate program."""

import contextlib
import math
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import psutil

from metaopt.errors import UsageError, shorten
from metaopt.evaluation.choose import check_timeout
from metaopt.evaluation.failures import EvaluationError, EvaluationTimeoutError
from metaopt.evaluation.program.commandline import CommandLine
from metaopt.evaluation.program.folders import Common, Copied, Private, Watch
from metaopt.evaluation.program.lastline import read_line
from metaopt.evaluation.program.placeholders import Placeholders
from metaopt.evaluation.program.templates import Templates
from metaopt.evaluation.workers.lifecycle import descendants, kill_all
from metaopt.problem.outputs import MissingOutputError, needed, read_outputs, value_of
from metaopt.problem.variables import Variable

_MARK = "METAOPT_EVALUATION"
_EXEC_PATIENCE = 50
_ACTIVE = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
_STDOUT_TAIL = 2**24  # bytes, which the last line may have
_STDERR_TAIL = 1000


class Program:
    """Runs a command for each point, and reads the value or the outputs from the last line that it prints.

    `cwd` names a working folder in place of a new one for each run. `concurrent` says that runs may overlap.
    `keep_failed` names a folder for those of the runs that fail, or that lack one of the `needed` outputs.
    """

    isolate = True  # a worker outlives a killed parent just long enough to end the program and clean up

    def __init__(
        self,
        command: str,
        variables: Mapping[str, Variable],
        cwd: Path | None = None,
        timeout: float | None = None,
        concurrent: bool = False,
        journal: str | None = None,
        templates: Sequence[Path] = (),
        keep_failed: Path | None = None,
        needed: Sequence[str] = (),
    ) -> None:
        if templates and cwd is not None:
            raise UsageError("--template gives each evaluation a folder of its own, so it does not go with --cwd")
        self.home = Path(os.path.abspath(cwd or "."))
        self.kept, self.needed = keep_failed and Path(os.path.abspath(keep_failed)), needed
        stem = journal and os.path.abspath(os.path.expanduser(journal))
        ours = {Path(f"{stem}{ending}") for ending in ("", "-wal", "-shm", "-lock") if stem} | (
            {self.kept} if self.kept else set()
        )
        filler = Templates(templates, self.home, Placeholders(variables, in_file=True), ours) if templates else None
        self.line = CommandLine(command, Placeholders(variables), self.home, None if filler is None else filler.used)
        self.timeout = check_timeout(timeout)
        self.folders: Private | Copied | Common
        watch = Watch(self.home, ours) if concurrent else None
        if cwd is not None:
            self.folders = Common(self.home) if watch is None else Copied(self.home, watch)
        else:
            self.folders = Private(self.home, watch, filler)
            if watch is not None:
                watch.add(name for name in self.line.paths() if not os.path.isabs(name))
        # Python would put a cache beside a module that it imports, which looks like a change.
        self.variables = {"PYTHONDONTWRITEBYTECODE": "1"} if concurrent else {}

    def __call__(self, /, **values: Any) -> float | dict[str, Any]:
        # Files rather than pipes: output of any size costs no memory, and a child that keeps one open blocks nothing.
        with (
            self.folders.enter(self.line.fill(values), values) as (words, folder),
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            try:
                found = self._read(self._run(words, folder, out, err), out, err)
            except (EvaluationError, MissingOutputError) as error:
                if self.kept is not None:
                    error.args = (f"{error}; its folder is kept as {self._keep(self.kept, folder, out, err)}",)
                raise
            value = value_of(read_outputs(found, self.needed[0]), self.needed[0]) if self.needed else found
            if self.kept is not None and isinstance(value, float) and math.isnan(value):
                self._keep(self.kept, folder, out, err)
            return found

    def _run(self, words: list[str], folder: Path, out: IO[bytes], err: IO[bytes]) -> int:
        mark, elders = secrets.token_hex(8), set(psutil.pids())
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
        try:
            environment = os.environ | self.variables | {_MARK: mark}
            process = subprocess.Popen(words, cwd=folder, env=environment, start_new_session=True, **streams)
        except OSError as error:
            raise UsageError(f"cannot run {words[0]!r}: {error.strerror}") from None
        try:
            return process.wait(self.timeout)
        except subprocess.TimeoutExpired as expired:
            raise EvaluationTimeoutError(expired.timeout) from None
        finally:
            _end(process)
            kill_all(_marked(mark, elders))

    def _read(self, status: int, out: IO[bytes], err: IO[bytes]) -> float | dict[str, Any]:
        last = _tail(out, _STDOUT_TAIL).replace("\r", "\n").rpartition("\n")[2].strip()
        if status:
            fault = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
        elif not last:
            fault = "printed nothing"
        elif (found := read_line(last)) is None:
            wanted = "name=value pairs or a JSON object" if self.needed else "one number"
            fault = f"must print {wanted} as its last line, got {shorten(last)}"
        else:
            if self.needed:  # checked here, while the folder is still there
                outputs = read_outputs(found, self.needed[0])
                for name in self.needed[1:] if not math.isnan(value_of(outputs, self.needed[0])) else ():
                    needed(outputs, name)
            return found
        stderr = _tail(err, _STDERR_TAIL)
        raise EvaluationError(f"the program {fault}" + (f"; its stderr ends: {stderr}" if stderr else ""))

    def _keep(self, kept: Path, folder: Path, out: IO[bytes], err: IO[bytes]) -> Path:
        kept.mkdir(parents=True, exist_ok=True)
        copy = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=kept))
        if not isinstance(self.folders, Common):  # which is the user's own, and stays
            with contextlib.suppress(shutil.Error):
                shutil.copytree(folder, copy, symlinks=True, dirs_exist_ok=True)
        for name, stream in (("metaopt-stdout.txt", out), ("metaopt-stderr.txt", err)):
            stream.seek(0)
            with open(copy / name, "wb") as file:
                shutil.copyfileobj(stream, file)
        return copy


def _end(process: "subprocess.Popen[bytes]") -> None:
    """End a program and all that it started."""
    children = descendants(process.pid) if process.poll() is None else []
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    kill_all(children)
    process.wait()


def _marked(mark: str, elders: set[int]) -> Iterator[psutil.Process]:
    """The processes that a program detached, which only their environment still ties to it."""
    for pid in set(psutil.pids()) - elders:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            for _ in range(_EXEC_PATIENCE):  # in the middle of an exec, it has none
                if (environment := process.environ()) or process.status() not in _ACTIVE:
                    break
                time.sleep(0.002)
            if environment.get(_MARK) == mark:
                yield process


def _tail(file: IO[bytes], size: int) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
    return file.read().decode(errors="replace").strip()
