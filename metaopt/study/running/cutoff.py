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
from collections.abc import Iterator
from typing import Any, NoReturn, Self

import numpy as np

from metaopt.study.running.meter import BudgetSpent, Meter
from metaopt.study.running.outside import Outside

_PATIENCE = 2.0  # seconds that an optimiser with nothing left to spend gets to end by itself
_MAX_REFUSALS = 100
# Raised as a RuntimeError, since SciPy would put its own words in place of a ValueError's.
_ONE_PROCESS = "fun counts its calls, so it cannot go to another process; run the optimiser with one worker"
_GLOBAL_GENERATORS = threading.RLock()


def run_outside(optimiser: Outside, meter: Meter, seed: int) -> None:
    """Raises what the objective raised, or what the optimiser did while it still had evaluations."""
    line = _Line()
    constraints = line.constraints if meter.constrained else None

    def work() -> None:
        ending = None
        try:
            optimiser.call(line.fun, meter.bounds, meter.max_evals, seed, constraints)
        except BaseException as error:
            ending = error
        line.requests.put(ending)

    line.thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
    with _seeded_globals(seed), contextlib.closing(line):
        line.thread.start()
        _serve(line, meter)


def _serve(line: "_Line", meter: Meter) -> None:
    while True:
        try:
            request = line.requests.get(timeout=_PATIENCE)
        except queue.Empty:
            if meter.is_spent:
                return
            continue
        if not isinstance(request, tuple):
            if request is not None and not meter.is_spent:
                raise request
            return
        wants_constraints, x, replies = request
        reply = None
        try:
            reply = meter.answer(x, wants_constraints)
        except BudgetSpent:
            return
        finally:
            replies.put(reply)


class _Line:
    """Carries calls to the study's thread. A reply of None ends the caller."""

    thread: threading.Thread

    def __init__(self) -> None:
        # Calls, and at last how the optimiser ended: with None or its error.
        self.requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._lock, self._is_open, self._process = threading.Lock(), True, os.getpid()
        self._refusals, self._gone = 0, threading.Event()

    def __reduce__(self) -> NoReturn:
        raise RuntimeError(_ONE_PROCESS)

    def __deepcopy__(self, memo: object) -> Self:
        """Some libraries copy the problem that holds `fun`."""
        return self

    def fun(self, x: Any) -> Any:
        return self._ask(False, x)

    def constraints(self, x: Any) -> Any:
        return self._ask(True, x)

    def _ask(self, wants_constraints: bool, x: Any) -> Any:
        if os.getpid() != self._process:
            raise RuntimeError(_ONE_PROCESS)
        replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        with self._lock:
            if self._is_open:
                self.requests.put((wants_constraints, x, replies))
            else:
                replies.put(None)
        if (reply := replies.get()) is not None:
            return reply
        self._refusals += 1
        # A loop that catches everything sleeps here for good. A pool's thread may not, as Python waits for those.
        if self._refusals > _MAX_REFUSALS and threading.current_thread() is self.thread:
            self._gone.set()
            threading.Event().wait()
        raise BudgetSpent

    def close(self) -> None:
        with self._lock:
            self._is_open = False
        while not self.requests.empty():
            if isinstance(request := self.requests.get(), tuple):
                request[-1].put(None)
        for _ in range(100):
            if self.thread.is_alive() and not self._gone.is_set():
                self.thread.join(_PATIENCE / 100)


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
