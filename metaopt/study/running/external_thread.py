"""Running an outside optimiser so that it ends with its budget, whatever it catches.

It runs in a thread of its own, and its calls, from whichever thread, are answered one by one in the study's. So the
objective is called where it always is, and the study can walk away from an optimiser that does not stop.
"""

import contextlib
import contextvars
import os
import queue
import random
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from metaopt.study.running.counted_objective import MARGIN, BudgetSpent, CountedObjective
from metaopt.study.running.external import ExternalOptimizer

_PATIENCE = 2.0  # seconds that an optimiser with nothing left to spend gets to end, or to call again
_MAX_REFUSALS = 3
# Raised as a RuntimeError, since SciPy would put its own words in place of a ValueError's.
_ONE_PROCESS = "fun counts its calls, so it cannot go to another process; run the optimiser with one worker"
_GLOBAL_GENERATORS = threading.RLock()


class _Call(NamedTuple):
    question: Callable[[CountedObjective], Any]
    replies: queue.SimpleQueue[Any]  # gets the answer, or None to end the caller


class _Ending(NamedTuple):
    error: BaseException | None


def run_external(optimiser: ExternalOptimizer, meter: CountedObjective, seed: int) -> None:
    """Raises what the objective raised, or what the optimiser did while it still had evaluations."""
    line = _Line()
    constraints = line.constraints if meter.constrained else None

    def work() -> None:
        ending = None
        try:
            optimiser.call(line.fun, meter.bounds, meter.max_evals, seed, constraints)
        except BaseException as error:
            ending = error
        line.requests.put(_Ending(ending))
        line.is_gone.put(True)

    line.thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
    with _seeded_globals(seed), contextlib.closing(line):
        line.thread.start()
        _serve(line, meter)


def _serve(line: "_Line", meter: CountedObjective) -> None:
    while True:
        try:
            request = line.requests.get(timeout=_PATIENCE)
        except queue.Empty:
            if meter.is_spent:
                return
            continue
        if isinstance(request, _Ending):
            if request.error is not None and not meter.is_spent:
                raise request.error
            return
        reply = None
        try:
            reply = request.question(meter)
        except BudgetSpent:
            return
        finally:
            request.replies.put(reply)


class _Line:
    """Carries calls to the study's thread."""

    thread: threading.Thread

    def __init__(self) -> None:
        self.requests: queue.SimpleQueue[_Call | _Ending] = queue.SimpleQueue()
        # The optimiser's thread says False at each refusal that it outlives, and True once it has ended or is parked.
        self.is_gone: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._lock, self._is_open, self._process = threading.Lock(), True, os.getpid()
        self._refusals, self._is_abandoned = 0, False

    def __reduce__(self) -> NoReturn:
        raise RuntimeError(_ONE_PROCESS)

    def __deepcopy__(self, memo: object) -> Self:
        """Some libraries copy the problem that holds `fun`."""
        return self

    def fun(self, x: Any, *, points: str | None = None) -> Any:
        return self._ask(lambda meter: meter.fun(x, points))

    def constraints(self, x: Any, *, points: str | None = None, margin: float = MARGIN) -> Any:
        return self._ask(lambda meter: meter.constraints(x, points, margin))

    def _ask(self, question: Callable[[CountedObjective], Any]) -> Any:
        if os.getpid() != self._process:
            raise RuntimeError(_ONE_PROCESS)
        call = _Call(question, queue.SimpleQueue())
        with self._lock:
            if self._is_open:
                self.requests.put(call)
            else:
                call.replies.put(None)
        if (reply := call.replies.get()) is not None:
            return reply
        # A loop that catches everything is parked here for good. A pool's thread may not be, as Python waits for those.
        if threading.current_thread() is self.thread:
            self._refusals += 1
            is_parked = self._is_abandoned or self._refusals > _MAX_REFUSALS
            self.is_gone.put(is_parked)
            if is_parked:
                threading.Event().wait()
        raise BudgetSpent

    def close(self) -> None:
        """Wait until the optimiser is gone, or it would draw from the next run's global generators."""
        with self._lock:
            self._is_open = False
        while not self.requests.empty():
            if isinstance(request := self.requests.get(), _Call):
                request.replies.put(None)
        with contextlib.suppress(queue.Empty):
            while not self.is_gone.get(timeout=_PATIENCE):
                pass
        self._is_abandoned = True


@contextlib.contextmanager
def _seeded_globals(seed: int) -> Iterator[None]:
    """Many libraries draw from the global generators, or seed them. Runs in threads take turns with those."""
    with _GLOBAL_GENERATORS:
        numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
        np.random.seed(seed % 2**32)  # noqa: NPY002
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)
