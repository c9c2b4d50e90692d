"""The workers' side: storing a function, calling it, and the replies that go back."""

import contextlib
import os
import socket
import threading
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle

from metaopt.evaluation.failures import EvaluationError, ShippingError, describe, is_skippable
from metaopt.evaluation.remote.unpacking import UnpackedWork

Work = Callable[..., Any]  # what a worker holds: an objective, or the runs of a study
JobInput = tuple[tuple[int, ...], tuple[Any, ...]]  # a job's position in the run, and its arguments


class Done(NamedTuple):
    """The reply of a job that returned."""

    result: Any


class NotStarted(NamedTuple):
    """The reply of a worker that lacks the function or cannot start it, and so did nothing."""

    worker: str


class WorkerDied:
    """What stands for the reply of a worker that died."""


class WorkerRetired:
    """What stands for the reply of a worker that left in good order before the job was done."""


class WorkerTraceback(Exception):
    """The cause of an exception from another process: its traceback there."""


class Failure:
    """The reply of a job that raised: an exception, in a form that survives pickling even if the exception does not."""

    def __init__(self, error: BaseException) -> None:
        self.description = describe(error)
        self.skippable = is_skippable(error)
        self.skippable_later = is_skippable(error, follows_outputs=True)
        self._error: BaseException | None = error
        self._pickles: list[bytes] = []
        self._traceback = ""

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, with the exception in several forms and its traceback as text."""
        error = self._error
        if error is None:
            return vars(self)
        pickles = []
        # Pickle calls the class with `args`, which a constructor with parameters of its own refuses or garbles.
        as_parts = (type(error), error.args, vars(error))
        as_message: tuple[Any, ...] = (type(error), (str(error),), {})
        for form in (error, as_parts, as_message):
            with contextlib.suppress(Exception):
                pickles.append(cloudpickle.dumps(form))
        text = "".join(traceback.format_exception(error))
        return {**vars(self), "_error": None, "_pickles": pickles, "_traceback": text}

    def exception(self) -> BaseException:
        """Return the exception. One from another process has its traceback there as its cause."""
        if self._error is not None:
            return self._error
        error = self._rebuild()
        error.__cause__ = WorkerTraceback(f"\n{self._traceback.rstrip()}")
        return error

    def _rebuild(self) -> BaseException:
        """Return the exception from the first of its pickled forms that loads faithfully, or else a stand-in."""
        for pickled in self._pickles:
            with contextlib.suppress(Exception):
                form = cloudpickle.loads(pickled)
                if isinstance(form, BaseException):
                    if describe(form) == self.description:
                        return form
                    continue
                kind, args, attributes = form
                error: BaseException = kind.__new__(kind)
                error.args = args
                vars(error).update(attributes)
                return error
        return EvaluationError(self.description)


Reply = Done | NotStarted | WorkerDied | WorkerRetired | Failure


class _PackedWork(NamedTuple):
    """A function as it came from another process, and its unpacked copies."""

    packed: bytes
    copies: dict[int, UnpackedWork]  # by thread


# By process id and key. Without the id, a fork would take its parent's function for its own.
_stored: dict[tuple[int, str], Work | _PackedWork] = {}
_unpacking_lock = threading.Lock()


def store(key: str, work: Work | bytes) -> None:
    """Keep a function, or its packed form, for `call`."""
    entry = _PackedWork(work, copies={}) if isinstance(work, bytes) else work
    _stored.setdefault((os.getpid(), key), entry)


def discard(key: str) -> None:
    """Forget what is stored under `key`, if anything is."""
    _stored.pop((os.getpid(), key), None)


def load(key: str) -> Work | UnpackedWork | None:
    """Return what is stored under `key`, unpacked once; once for each thread if it holds random generators."""
    stored = _stored.get((os.getpid(), key))
    if not isinstance(stored, _PackedWork):
        return stored
    thread = threading.get_ident()
    with _unpacking_lock:
        if thread not in stored.copies:
            shareable = [copy for copy in stored.copies.values() if not copy.streams]
            stored.copies[thread] = shareable[0] if shareable else _unpack(stored.packed, is_first=not stored.copies)
        return stored.copies[thread]


def _unpack(packed: bytes, is_first: bool) -> UnpackedWork:
    """Return the unpacked function, or raise a `ShippingError`."""
    try:
        return UnpackedWork(packed, is_first)
    except ShippingError:
        raise
    except Exception as error:
        raise ShippingError(f"a worker cannot load the objective: {describe(error)}") from error


def call(key: str, job: JobInput) -> Reply:
    """Do a job with the function stored under `key`. Whatever goes wrong is in the reply."""
    try:
        position, arguments = job
        work = load(key)
        if work is None:
            return NotStarted(f"{socket.gethostname()}:{os.getpid()}")
        if isinstance(work, UnpackedWork):
            return Done(work.call(position, arguments))
        return Done(work(*arguments))
    except BaseException as error:
        return Failure(error)
