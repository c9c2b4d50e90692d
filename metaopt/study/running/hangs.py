"""Telling a run that hangs from one that is slow, and ending it.

A run shows its progress in a `Pulse`, and a `Watch` reads that from another thread or process. A run hangs if one of
its steps takes too long: building the problem, an evaluation, or the strategy's work between two batches.
How long the whole run takes does not count.
"""

import contextlib
import functools
import mmap
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Generator, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

from metaopt.evaluation.remote import Done, JobInput, Reply
from metaopt.evaluation.workers.pool import Backend
from metaopt.hookspecs import hookimpl
from metaopt.problem.batch import Batch
from metaopt.problem.objective import Objective

_SLOWER = 100  # a step may take this many times as long as the run's slowest evaluation so far
_LOOK_INTERVAL = 0.2  # seconds
_LONGEST_GAP = 1.0  # seconds that count between two looks, as the run may have been suspended along with its watch
_CLEAN_UP = 1.0  # seconds that an interrupted run has before it is interrupted again

# The numbers of a pulse.
_STEPS, _PHASE, _SLOWEST, _ROWS = range(4)
_BYTES = 4 * 8
# The phases of a run. The start is the building of the problem, and its first evaluation.
_START, _EVALUATION, _STRATEGY = range(3)


class Patience(NamedTuple):
    """The seconds that a step of a run may take at least, before the run counts as hung."""

    evaluation: float  # once another of its run has returned
    other: float


class Killed(NamedTuple):
    """What stands for the result of a run that was ended from outside."""

    message: str
    is_problems_fault: bool = False


class Pulse:
    """A plugin that shows a run's progress. With a file, it shows that to every process which opens the file."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        if file is None:
            self.numbers = memoryview(bytearray(_BYTES)).cast("d")
        else:
            with open(file, "r+b") as opened:
                self.numbers = memoryview(mmap.mmap(opened.fileno(), _BYTES)).cast("d")
        self._step_began = time.monotonic()
        self._kinds_evaluated: set[bool] = set()  # with and without gradients; the first of each may compile code

    def __reduce__(self) -> tuple[type, tuple[Path | None]]:
        return Pulse, (self._file,)

    def reset(self) -> None:
        """Make it ready for another run."""
        for position in range(len(self.numbers)):
            self.numbers[position] = 0

    def leave_start(self) -> None:
        """Note that the problem is built, and that the strategy has its turn."""
        self._begin_step(_STRATEGY)

    @hookimpl(wrapper=True)
    def evaluate(self, objective: Objective, batch: Batch) -> Generator[None, Any, Any]:
        with self.evaluating(objective, batch):
            return (yield)

    @contextlib.contextmanager
    def evaluating(self, objective: Objective, batch: Batch) -> Iterator[None]:
        """Make each evaluation of a batch a step, and give the strategy its turn after the last."""
        self.numbers[_ROWS] = batch.waiting if objective.vectorized else 1
        self._begin_step(_EVALUATION if batch.with_gradients in self._kinds_evaluated else _START)
        fun, read = objective.fun, objective.read
        is_called_here = getattr(fun, "isolate", None) is not True
        if objective.plain and is_called_here and not batch.with_gradients and batch.cutoffs is None:
            objective.fun = functools.partial(self._call, fun)  # a listener would cost many times as much
        elif is_called_here and not objective.takes_rows(batch.with_gradients):
            vars(objective)["read"] = functools.partial(self._call, read)  # a listener hears late of quick ones
        else:
            batch.listener = lambda batch: self._end_evaluation()
        try:
            yield
        finally:
            objective.fun = fun
            vars(objective).pop("read", None)
        self._kinds_evaluated.add(batch.with_gradients)
        self._begin_step(_STRATEGY)

    def _call(self, fun: Callable[..., Any], *arguments: Any) -> Any:
        value = fun(*arguments)
        self._end_evaluation()
        return value

    def _begin_step(self, phase: int) -> None:
        self._step_began = time.monotonic()
        self.numbers[_PHASE] = phase
        self.numbers[_STEPS] += 1

    def _end_evaluation(self) -> None:
        seconds = time.monotonic() - self._step_began
        if seconds > self.numbers[_SLOWEST]:
            self.numbers[_SLOWEST] = seconds
        self._begin_step(_EVALUATION)


class Watch:
    """Reads the pulse of one run, and finds out when the run hangs. `patience` is asked at each look."""

    def __init__(self, pulse: Pulse, patience: Callable[[], Patience]) -> None:
        self.pulse = pulse
        self.killed: Killed | None = None
        self._patience = patience
        self._steps = 0.0
        self._seconds = 0.0  # that the current step has taken
        self._last_look = time.monotonic()

    def look(self) -> bool:
        """Return whether the run hangs. If so, `killed` says where."""
        steps, phase, slowest, rows = self.pulse.numbers
        now = time.monotonic()
        if steps == self._steps:
            self._seconds += min(now - self._last_look, _LONGEST_GAP)
        else:
            self._seconds = 0.0
        self._steps = steps
        self._last_look = now
        patience = self._patience()
        least = patience.evaluation if phase == _EVALUATION else patience.other
        allowed = max(least, (_SLOWER + rows) * slowest)  # a call may have more rows than any before it
        if self.killed is None and self._seconds > allowed:
            is_problems_fault = phase != _STRATEGY
            culprit = "the problem" if is_problems_fault else "the strategy"
            self.killed = Killed(f"{culprit} did not answer within {allowed:.3g} s", is_problems_fault)
        return self.killed is not None


class _WatchedFuture(Future[Any]):
    """The future of a job, which is also done once the job hangs."""

    def __init__(self, inner: Future[Any], watch: Watch) -> None:
        super().__init__()
        self.inner = inner
        self.watch = watch

    def done(self) -> bool:
        return self.inner.done() or self.watch.look()


class WatchedBackend(Backend):
    """Worker processes on this machine, which are killed when their job hangs. Its result is then a `Killed`.

    A job's last argument is a function that gives its `Patience`. The worker gets a `Pulse` in place of that.
    """

    def __init__(self, inner: Backend) -> None:
        self._inner = inner
        self._folder = tempfile.TemporaryDirectory(prefix="metaopt-", ignore_cleanup_errors=True)
        self._pulses = 0  # how many have been made
        self._spare: list[Pulse] = []

    def start(self, job: JobInput) -> Future[Any] | None:
        position, (*arguments, patience) = job
        pulse = self._spare.pop() if self._spare else self._new_pulse()
        pulse.reset()
        future = self._inner.start((position, (*arguments, pulse)))
        if future is None:
            self._spare.append(pulse)
            return None
        return _WatchedFuture(future, Watch(pulse, patience))

    def wait(self, futures: Collection[Future[Any]], seconds: float | None) -> None:
        inner = [future.inner for future in futures if isinstance(future, _WatchedFuture)]
        self._inner.wait(inner, _LOOK_INTERVAL)

    def collect(self, future: Future[Any]) -> Reply:
        assert isinstance(future, _WatchedFuture)
        if future.inner.done():
            reply = self._inner.collect(future.inner)
        else:
            self._inner.kill(future.inner)
            reply = Done(future.watch.killed)
        self._spare.append(future.watch.pulse)
        return reply

    def set_demand(self, count: int) -> None:
        self._inner.set_demand(count)

    def running(self) -> contextlib.AbstractContextManager[Any]:
        return self._inner.running()

    def close(self) -> None:
        with self._folder:
            self._spare.clear()
            self._inner.close()

    def _new_pulse(self) -> Pulse:
        self._pulses += 1
        file = Path(self._folder.name, f"pulse-{self._pulses}")
        file.write_bytes(bytes(_BYTES))
        return Pulse(file)


class _Interruption(BaseException):
    """Ends a run that hangs in this process. It is no `Exception`, so that the usual handlers let it pass."""


def call_watched(run: Callable[[Pulse | None], Any], patience: Callable[[], Patience]) -> Any:
    """Do a run in this process, and return its result, or a `Killed` if it hung.

    A signal interrupts it, which takes the main thread of a Unix. Elsewhere the run is not watched.
    """
    if not hasattr(signal, "pthread_kill") or threading.current_thread() is not threading.main_thread():
        return run(None)
    watch = Watch(Pulse(), patience)
    is_over = threading.Event()
    is_running = True

    def interrupt(*_: object) -> None:
        if is_running and watch.killed is not None:
            raise _Interruption

    def keep_watch(thread: int) -> None:
        while not is_over.wait(_LOOK_INTERVAL if watch.killed is None else _CLEAN_UP):
            if watch.look():
                signal.pthread_kill(thread, signal.SIGURG)

    # Objectives use SIGALRM for timeouts of their own. Hardly any uses SIGURG, and a late one is ignored.
    previous = signal.signal(signal.SIGURG, interrupt)
    watcher = threading.Thread(target=keep_watch, args=(threading.get_ident(),), daemon=True)
    try:
        watcher.start()
        result = run(watch.pulse)
    except _Interruption:
        result = None
    finally:
        is_running = False
        is_over.set()
        signal.signal(signal.SIGURG, signal.SIG_DFL if previous is None else previous)
    watcher.join()
    return watch.killed or result  # an objective may have caught the interruption
