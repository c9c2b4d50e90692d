"""The driver: it steps the engine, and adds what the engine leaves out: the clock, the stopping rules, the journal."""

import functools
import itertools
import math
import os
import secrets
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from metaopt.dispatch import direct, manager
from metaopt.engine.books import Books
from metaopt.engine.budget import EVALS_PER_DIM, Budget
from metaopt.engine.core import ENDINGS, Engine
from metaopt.engine.settings import Settings
from metaopt.engine.stopping import Callback, Unbounded, limit_rules
from metaopt.engine.summary import measured, summarise
from metaopt.errors import UsageError, shorten, unknown
from metaopt.hookspecs import RunHooks
from metaopt.problem.batch import Batch
from metaopt.problem.box import BOUNDARIES
from metaopt.problem.constraints import EQUALITY_TOLERANCE, Constraints
from metaopt.problem.goals import Goals
from metaopt.problem.objective import Objective
from metaopt.problem.space import Space
from metaopt.result import Result
from metaopt.specs import parse_strategy
from metaopt.strategy.algebra import Strategy
from metaopt.strategy.status import Stop
from metaopt.toolkit import check_flag, check_integer, check_number

if TYPE_CHECKING:
    from metaopt.journal.checkpoint import Checkpoint
    from metaopt.journal.warm import WarmStart

MAX_PARALLEL = 4096


def resolve_seed(seed: int | None, checkpoint: str | os.PathLike[str] | None = None) -> int:
    """The user's seed, or the journal's, or a new one that is short enough to type back."""
    if seed is None and checkpoint is not None:
        from metaopt.journal.checkpoint import recorded_seed

        seed = recorded_seed(checkpoint)
    return secrets.randbits(32) if seed is None else check_integer("seed", seed, at_least=0)


class Driver:
    """One run. Its holder calls `start`, and gives each batch from `advance` its outcomes."""

    def __init__(
        self,
        bounds: Any,
        strategy: str | Strategy = "auto",
        *,
        x0: Any = None,
        region: Any = None,
        seed: int | None = None,
        population: int | None = None,
        maximize: bool = False,
        max_evals: int | None = None,
        max_iters: int | None = None,
        max_time: float | None = None,
        target: float | None = None,
        stall: int | None = None,
        constraints: Any = (),
        equality_tolerance: float = EQUALITY_TOLERANCE,
        integrality: Any = None,
        boundary: str = "clip",
        noisy: bool | None = None,
        objectives: Any = None,
        limits: Any = None,
        parallel: int | None = None,
        warm_start: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
        objective: Any = None,
        same_objective: bool = False,
        retry_failed: bool = False,
        callback: Callable[[Result], Any] | None = None,
        plugins: Iterable[object] = (),
        has_gradient: bool = False,
        has_residuals: bool = False,
        workers: int = 1,
    ) -> None:
        if boundary not in BOUNDARIES:
            raise unknown("boundary", boundary, BOUNDARIES)
        if callback is not None and not callable(callback):
            raise UsageError(f"callback must be a function, got {shorten(callback)}")
        goals = Goals.read(objectives, check_flag("maximize", maximize))
        unsuited = {
            "target": target is not None,
            "noisy=True": noisy,
            "a gradient": has_gradient,
            "a fit": has_residuals,
        }
        for name in (name for name, is_given in unsuited.items() if is_given and goals.several):
            raise UsageError(f"{name} needs a single objective, and there are {len(goals.maximize)}")
        if limits and not goals.names:
            raise UsageError(
                "limits are on named outputs, so name the output to optimise too, with objectives= (--objective)"
            )
        if parallel is not None:
            parallel = check_integer("parallel", parallel, at_least=1, at_most=MAX_PARALLEL)
        space = Space(bounds, integrality, x0, region)
        self.settings = settings = Settings(
            space,
            Constraints(constraints, space, equality_tolerance, limits),
            parse_strategy(strategy),
            has_gradient,
            None if population is None else check_integer("population", population, at_least=1),
            resolve_seed(seed, checkpoint),
            goals.maximize == (True,),
            boundary,
            has_residuals,
            None if noisy is None else check_flag("noisy", noisy),
            goals=goals,
            parallel=parallel or min(workers, MAX_PARALLEL),
        )
        self._warm: WarmStart | None = None
        if warm_start is not None:
            from metaopt.journal import warm

            self._warm = warm.WarmStart(warm_start, settings, checkpoint)
            self.settings = settings = settings._replace(earlier=self._warm.batch)
        budget = Budget(max_evals, max_iters, max_time).checked(EVALS_PER_DIM * space.dim)
        self._limits = limit_rules(
            budget,
            None if target is None else check_number("target", target),
            None if stall is None else check_integer("stall", stall, at_least=1),
        )
        watchers = [Unbounded(space)] if space.is_open.any() else []
        run = weakref.proxy(self)  # a cycle would keep a dropped run, and its lock on the journal
        self._callbacks = [] if callback is None else [Callback(callback, lambda: run.result)]
        hook = manager(RunHooks, [*self._limits.values(), *watchers, *self._callbacks, *plugins]).hook
        self._recall = lambda status: hook.recall(status=status) if hook.recall.get_hookimpls() else None
        self.evaluate, self._should_stop = direct(hook.evaluate), direct(hook.should_stop)
        self.batches: deque[Batch] = deque()  # those that are out, oldest first
        self._has_read_clock = False  # since the last of them went out
        self.stop: Stop | None = None
        self._ending: Stop | None = None  # why the search has ended, while the last evaluations are made
        self.checkpoint: Checkpoint | None = None
        self._engine, self._started = Engine(settings, settings.resolve(budget), budget), time.monotonic()
        self._spec, self._objective = self._engine.strategy.spec, objective
        self._same, self._retry = check_flag("same_objective", same_objective), check_flag("retry_failed", retry_failed)
        self._retries: Iterator[Batch] | None = None
        if checkpoint is not None:
            from metaopt.journal import checkpoint as journal

            self.checkpoint = journal.Checkpoint(checkpoint, settings, budget, keeps_parallel=parallel is None)
            weakref.finalize(self, self.checkpoint.close)
        elif retry_failed:
            raise UsageError("retry_failed goes with a checkpoint")

    def start(self, objective: Objective | None = None) -> None:
        """Resume, if there is a journal. With the `objective` at hand, first check that it is the journal's."""
        checkpoint, evaluate = (
            self.checkpoint,
            None if objective is None else functools.partial(self.evaluate, objective),
        )
        if self._warm and evaluate and objective and not self._same and not (checkpoint and checkpoint.taken):
            self._warm.check(evaluate, objective.vectorized)
        if checkpoint is not None:
            checkpoint.accept(self._objective, evaluate, self._same)
            if self._retry:
                checkpoint.forget_last_failures()
                self._retries = checkpoint.failed_batches()
            self._resume(checkpoint)
        self.advance()

    @property
    def books(self) -> Books:
        return self._engine.books

    def advance(self) -> Batch | None:
        """Take in what has been told, and return the oldest batch that waits for values; None once the run is done."""
        engine, batches = self._engine, self.batches
        if self._retries is not None and self.stop is None:
            return self._next_retry(self._retries)
        while self.stop is None:
            if not batches or not (engine.waiting or self._ending):
                self._send_more()
            elif batches[0].waiting:
                return self._oldest()
            else:
                if self.checkpoint is not None:
                    self.checkpoint.record(batches[0])
                engine.finish(batches[0])
                batches.popleft()
        return None

    def halt(self, stop: Stop) -> None:
        """End the run now. Points that are still pending stay uncounted."""
        if self._retries is not None:
            self._end_retries()
        self._engine.books.seconds, self.stop = time.monotonic() - self._started, stop
        if self.checkpoint is not None:
            self.checkpoint.ending, self.checkpoint.answer = stop.message, measured(self.result)

    def close(self) -> None:
        if self.checkpoint is not None:
            self.checkpoint.close()

    @property
    def result(self) -> Result:
        engine, stop, checkpoint = self._engine, self.stop, self.checkpoint
        books, journal = engine.books.including(self.batches), None
        notes = [] if self._warm is None else self._warm.remarks
        if checkpoint is not None:
            notes, journal = notes + checkpoint.remarks, checkpoint.ledger_reader()
        return summarise(
            self.settings,
            books,
            stop,
            engine.closing,
            notes,
            strategy=self._spec,
            seconds=time.monotonic() - self._started if stop is None else books.seconds,
            resumed=0 if checkpoint is None else checkpoint.taken,
            journal=journal,
        )

    def _send_more(self) -> None:
        """Step until a batch goes out, the engine waits, or the run has ended."""
        engine, books, batch = self._engine, self._engine.books, None
        if books.nfev and not self._has_read_clock:  # one reading serves up to the next batch, so a journal has it
            books.seconds, self._has_read_clock = time.monotonic() - self._started, True
        while batch is None:
            stop = self._ending or (None if books.answer.point is None else self._should_stop(books))
            if stop is None and not engine.ended:
                batch = engine.step()
                if batch is None and engine.waiting:
                    return
                continue
            self._ending = stop = stop or Stop(engine.ended, ENDINGS[engine.ended])
            if self.batches:  # they all count, or the run would depend on which evaluations had ended
                return
            if (batch := engine.closing_batch()) is None:
                self.halt(stop)
                return
        self.batches.append(batch)
        self._has_read_clock = False
        if self.checkpoint is not None:
            self.checkpoint.begin(batch, engine)

    def _oldest(self) -> Batch | None:
        batch, max_time = self.batches[0], self._engine.budget.max_time
        batch.after_outputs = self._engine.books.has_outputs
        if len(self.batches) > 1:
            batch.later = list(self.batches)[1:]
        if max_time is not None:
            deadline = self._started + max_time
            batch.time_is_up = lambda: time.monotonic() >= deadline
            if batch.overdue:
                self.halt(self._limits["max_time"].stop)
        if batch.waiting == batch.withheld:
            self.halt(self._limits["max_evals"].stop)
        return batch if self.stop is None else None

    def _resume(self, checkpoint: "Checkpoint") -> None:
        self._engine, batches, self._started = checkpoint.replay(self._recall)
        self._engine.change_budget(budget := checkpoint.budget)
        self._spec, books = self._engine.strategy.spec, self._engine.books
        for callback in self._callbacks:
            callback.seen = books.nit
        self.batches = deque(batches if self._retries is None else ())
        if not any(batch.waiting for batch in self.batches):
            return
        # The batches were cut to the limits of their time, and this call's may be tighter.
        room = (budget.max_evals or math.inf) - books.nfev - books.njev
        for batch in batches:
            cost = 1 + batch.with_gradients
            if room < cost * len(batch):
                batch.withheld = min(len(batch) - max(int(room), 0) // cost, batch.waiting)
            room -= cost * len(batch)
        if batches[-1].aside:
            return
        recorded, books.seconds = books.seconds, time.monotonic() - self._started
        stop = self._should_stop(books) if books.nfev else None
        books.seconds = recorded  # the batch must end on the reading that a later replay will have
        if stop is not None:
            self.halt(stop)

    def _next_retry(self, retries: Iterator[Batch]) -> Batch | None:
        if not self.batches or not self.batches[0].waiting:
            self.batches = deque(itertools.islice(retries, 1))
        deadline = self._started + (self._engine.budget.max_time or math.inf)
        if self.batches and time.monotonic() < deadline:
            self.batches[0].after_outputs = self._engine.books.has_outputs
            self.batches[0].time_is_up = lambda: time.monotonic() >= deadline
            return self.batches[0]
        self._end_retries()
        return self.advance()

    def _end_retries(self) -> None:
        assert self.checkpoint is not None
        self._retries = None
        self._resume(self.checkpoint)
