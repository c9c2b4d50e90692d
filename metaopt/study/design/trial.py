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
from metaopt.study.running.hangs import Pulse
from metaopt.study.running.planned_run import PlannedRun
from metaopt.study.running.record import RunRecord

Fault = Literal["crashed", "died", "too slow"]


class DesignTrial(NamedTuple):
    """One run of a candidate on one instance."""

    record: RunRecord
    fault: Fault | None = None  # a run that the problem ended is no fault of the candidate's
    search_seconds: float = 0.0  # without imports and the building of the problem
    has_hung: bool = False  # in the problem, and was killed

    @property
    def failed(self) -> bool:
        """Whether the run has no result, by whoever's fault."""
        return self.record.status == "failed"

    @property
    def outcome(self) -> tuple[Any, ...]:
        """How the run ended. Two runs that agree in this have, as good as surely, made the same steps."""
        return self.record.status, self.record.spent, repr(self.record.fun), self.record.history.tolist()


class Stopwatch:
    """A plugin that ends a run at its limit, and notes whether the problem would be to blame for a failure."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.seconds = 0.0
        self.is_problems_fault = True  # until the problem is built
        self._last_time = time.monotonic()
        self._last_module_count = -1

    @hookimpl(wrapper=True)
    def evaluate(self) -> Generator[None, Any, Any]:
        """Blame the problem for whatever an evaluation raises."""
        try:
            return (yield)
        except BaseException:
            self.is_problems_fault = True
            raise

    @hookimpl
    def on_iteration(self, status: Status) -> None:
        """Keep the time in iterations that evaluate nothing, too."""
        self.on_evaluated(status)

    @hookimpl
    def on_evaluated(self, status: Status) -> None:
        """Add the time since the last look, and raise a `TimeoutError` once the limit is passed."""
        has_no_usable_value = status.best is None or status.best.value == math.inf
        self.is_problems_fault = status.nfev > 0 and has_no_usable_value
        now = time.monotonic()
        module_count = len(sys.modules)
        if module_count == self._last_module_count:  # an import is paid for once a process, by whoever comes first
            self.seconds += now - self._last_time
        self._last_time = now
        self._last_module_count = module_count
        if self.seconds > self.limit:
            raise TimeoutError

    def build_untimed(self, build: Callable[[int], Problem], seed: int) -> Problem:
        """Build and return the problem, and only then start the clock."""
        problem = build(seed)
        self.is_problems_fault = False
        self._last_time = time.monotonic()
        self._last_module_count = len(sys.modules)
        return problem


@attrs.frozen
class TrialFunction:
    """The function that workers call for each trial. It holds the problems, and classes that they may lack."""

    runs: dict[str, PlannedRun]  # one on each problem, in which a trial replaces the strategy and the seed
    classes: tuple[type, ...]

    def __call__(self, packed: bytes, problem: str, seed: int, limit: float, pulse: Pulse | None) -> DesignTrial:
        """Run a packed strategy on one instance, for at most `limit` seconds."""
        strategy = self._unpack(packed)
        stopwatch = Stopwatch(limit)
        template = self.runs[problem]
        build = functools.partial(stopwatch.build_untimed, template.build)
        run = attrs.evolve(template, build=build, strategy=strategy, seed=seed, plugins=(stopwatch,))
        started = time.monotonic()
        record = run(pulse)
        seconds = time.monotonic() - started
        # A search keeps thousands of runs, and reads only how they ended.
        record = attrs.evolve(record, history=record.history[-1:], fronts=record.fronts[-1:], x=None, seconds=seconds)
        fault: Fault | None = None
        if stopwatch.seconds > limit:
            fault = "too slow"
            record = attrs.evolve(record, message=f"not done after {limit:.3g} s")
        elif record.status == "failed" and not stopwatch.is_problems_fault:
            fault = "crashed"
        return DesignTrial(record, fault, stopwatch.seconds)

    def pack(self, strategy: Strategy) -> bytes:
        """Return a strategy pickled for the way to a worker. Its classes are there already, and go by their numbers."""
        numbers = {id(kind): number for number, kind in enumerate(self.classes)}

        class Packer(cloudpickle.Pickler):  # type: ignore[misc]
            """A pickler that writes a number for each of these classes."""

            def persistent_id(self, value: Any) -> int | None:
                return numbers.get(id(value))

        file = io.BytesIO()
        Packer(file).dump(strategy)
        return file.getvalue()

    def _unpack(self, packed: bytes) -> Strategy:
        """Return the strategy that `pack` pickled."""
        classes = self.classes

        class Unpacker(pickle.Unpickler):
            """An unpickler that reads each number as its class."""

            def persistent_load(self, number: int) -> type:
                return classes[number]

        strategy: Strategy = Unpacker(io.BytesIO(packed)).load()
        return strategy
