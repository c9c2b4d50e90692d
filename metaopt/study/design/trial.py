"""One run of a candidate, as a worker does it."""

import functools
import io
import math
import pickle
import sys
import time
from collections.abc import Callable, Generator
from typing import Any, Literal, NamedTuple

import attrs
import cloudpickle

from metaopt.hookspecs import hookimpl
from metaopt.problem.statement import Problem
from metaopt.strategy.algebra import Strategy
from metaopt.strategy.status import Status
from metaopt.study.running.planned_run import PlannedRun
from metaopt.study.running.record import RunRecord

Fault = Literal["crashed", "died", "too slow"]


class Trial(NamedTuple):
    record: RunRecord
    fault: Fault | None = None  # a run that the problem ended is no fault of the candidate's
    searching: float = 0.0  # seconds, without imports and the building of the problem

    @property
    def outcome(self) -> tuple[Any, ...]:
        """Two runs that agree in this have, as good as surely, made the same steps."""
        return self.record.status, self.record.spent, repr(self.record.fun), self.record.history.tolist()


class Stopwatch:
    """Ends a run that outlasts its limit, and notes whether the problem would be to blame for a failure."""

    def __init__(self, limit: float) -> None:
        self.limit, self.seconds, self.is_problems_fault = limit, 0.0, True
        self._last, self._modules = time.monotonic(), -1

    @hookimpl(wrapper=True)
    def evaluate(self) -> Generator[None, Any, Any]:
        try:
            return (yield)
        except BaseException:
            self.is_problems_fault = True
            raise

    @hookimpl(tryfirst=True)
    def should_stop(self, status: Status) -> None:
        self.is_problems_fault = status.nfev > 0 and (status.best is None or status.best.value == math.inf)
        now, modules = time.monotonic(), len(sys.modules)
        if modules == self._modules:  # an import is paid for once a process, by whoever comes first
            self.seconds += now - self._last
        self._last, self._modules = now, modules
        if self.seconds > self.limit:
            raise TimeoutError

    def build(self, build: Callable[[int], Problem], seed: int) -> Problem:
        """The problem, whose building is not timed."""
        problem = build(seed)
        self._last, self._modules, self.is_problems_fault = time.monotonic(), len(sys.modules), False
        return problem


@attrs.frozen
class TrialWorker:
    """What a worker holds: the problems, and the classes that it might not be able to import."""

    runs: dict[str, PlannedRun]  # one on each problem
    classes: tuple[type, ...]

    def pack(self, strategy: Strategy) -> bytes:
        """A strategy for the way to a worker. Its classes are there already."""
        numbers = {id(kind): number for number, kind in enumerate(self.classes)}

        class Packer(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, value: Any) -> int | None:
                return numbers.get(id(value))

        Packer(file := io.BytesIO()).dump(strategy)
        return file.getvalue()

    def __call__(self, packed: bytes, problem: str, seed: int, limit: float) -> Trial:
        classes, stopwatch, run = self.classes, Stopwatch(limit), self.runs[problem]

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, number: int) -> type:
                return classes[number]

        strategy, started = Unpacker(io.BytesIO(packed)).load(), time.monotonic()
        build = functools.partial(stopwatch.build, run.build)
        record = attrs.evolve(run, build=build, strategy=strategy, seed=seed, plugins=(stopwatch,))()
        fault: Fault | None = "crashed" if record.status == "failed" and not stopwatch.is_problems_fault else None
        # A search keeps thousands of runs, and reads only how they ended.
        seconds = time.monotonic() - started
        ending = attrs.evolve(record, history=record.history[-1:], fronts=record.fronts[-1:], x=None, seconds=seconds)
        if stopwatch.seconds > limit:
            ending, fault = attrs.evolve(ending, message=f"not done after {limit:.3g} s"), "too slow"
        return Trial(ending, fault, stopwatch.seconds)
