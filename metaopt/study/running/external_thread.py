"""Running an external optimiser so that it ends with its budget, whatever it catches.

It runs in a thread of its own, and its calls, from whichever thread, are answered one by one in the study's. So the
objective is called where it always is, and the study can abandon an optimiser that does not stop.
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
    """A call of `fun` or `constraints` that waits for the study's thread."""

    compute: Callable[[CountedObjective], Any]
    replies: queue.SimpleQueue[Any]  # gets the answer, or None to refuse the call


class _Finished(NamedTuple):
    """The message that the optimiser's function has returned or raised."""

    error: BaseException | None


def run_external(optimiser: ExternalOptimizer, objective: CountedObjective, seed: int) -> None:
    """Run the optimiser until it ends or its budget is spent.

    Raises what the objective raised, or what the optimiser did while it still had evaluations.
    """
    channel = _Channel()
    constraints = channel.constraints if objective.constrained else None

    def work() -> None:
        """Call the optimiser, and tell the study's thread how it ended."""
        raised = None
        try:
            optimiser.call(channel.fun, objective.bounds, objective.max_evals, seed, constraints)
        except BaseException as error:
            raised = error
        channel.requests.put(_Finished(raised))
        channel.is_gone.put(True)

    channel.thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
    with _seeded_globals(seed), contextlib.closing(channel):
        channel.thread.start()
        _serve(channel, objective)


def _serve(channel: "_Channel", objective: CountedObjective) -> None:
    """Answer the optimiser's calls until it ends, asks for too much, or falls silent with its budget spent."""
    while True:
        try:
            request = channel.requests.get(timeout=_PATIENCE)
        except queue.Empty:
            if objective.is_spent:
                return
            continue
        if isinstance(request, _Finished):
            if request.error is not None and not objective.is_spent:
                raise request.error
            return
        reply = None
        try:
            reply = request.compute(objective)
        except BudgetSpent:
            return
        finally:
            request.replies.put(reply)


class _Channel:
    """The `fun` and `constraints` that the optimiser gets, which carry its calls to the study's thread."""

    thread: threading.Thread  # the optimiser's

    def __init__(self) -> None:
        self.requests: queue.SimpleQueue[_Call | _Finished] = queue.SimpleQueue()
        # The optimiser's thread says False at each refusal that it outlives, and True once it has ended or is parked.
        self.is_gone: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._is_open = True
        self._is_abandoned = False
        self._refusals = 0

    def __reduce__(self) -> NoReturn:
        raise RuntimeError(_ONE_PROCESS)

    def __deepcopy__(self, memo: object) -> Self:
        """Return this same channel, since some libraries copy the problem that holds `fun`."""
        return self

    def fun(self, x: Any, *, points: str | None = None) -> Any:
        return self._ask(lambda objective: objective.fun(x, points))

    def constraints(self, x: Any, *, points: str | None = None, margin: float = MARGIN) -> Any:
        return self._ask(lambda objective: objective.constraints(x, points, margin))

    def _ask(self, compute: Callable[[CountedObjective], Any]) -> Any:
        """Return what the study's thread computes. Raises `BudgetSpent` if that refuses the call."""
        if os.getpid() != self._process:
            raise RuntimeError(_ONE_PROCESS)
        call = _Call(compute, queue.SimpleQueue())
        with self._lock:
            if self._is_open:
                self.requests.put(call)
            else:
                call.replies.put(None)
        reply = call.replies.get()
        if reply is not None:
            return reply
        if threading.current_thread() is self.thread:  # a pool's thread may not be parked, as Python waits for those
            self._park_if_it_keeps_calling()
        raise BudgetSpent

    def _park_if_it_keeps_calling(self) -> None:
        """Count a refusal, and after a few block this thread for good. Nothing else stops a loop that catches all."""
        self._refusals += 1
        is_parked = self._is_abandoned or self._refusals > _MAX_REFUSALS
        self.is_gone.put(is_parked)
        if is_parked:
            threading.Event().wait()

    def close(self) -> None:
        """Refuse all calls, and wait until the optimiser is gone, or it would draw from the next run's generators."""
        with self._lock:
            self._is_open = False
        while not self.requests.empty():
            request = self.requests.get()
            if isinstance(request, _Call):
                request.replies.put(None)
        with contextlib.suppress(queue.Empty):
            while not self.is_gone.get(timeout=_PATIENCE):
                pass
        self._is_abandoned = True


@contextlib.contextmanager
def _seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators, which many libraries use, and restore them after. Runs in threads take turns."""
    with _GLOBAL_GENERATORS:
        numpy_state = np.random.get_state(legacy=False)  # noqa: NPY002
        python_state = random.getstate()
        np.random.seed(seed % 2**32)  # noqa: NPY002
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)
