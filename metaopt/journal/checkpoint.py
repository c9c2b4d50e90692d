"""A run's hold on its journal: checking it, resuming from it, and adding to it."""

import contextlib
import functools
import math
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.engine.books import Books
from metaopt.engine.budget import Budget
from metaopt.engine.core import Engine
from metaopt.engine.settings import Settings
from metaopt.errors import UsageError, shorten
from metaopt.journal import JournalError, report, store
from metaopt.journal.facts import first_facts, recorded_strategy
from metaopt.journal.identity import differences, identify
from metaopt.journal.recheck import Probes, recheck
from metaopt.journal.replay import Recall, replay
from metaopt.journal.writer import Writer, locked
from metaopt.problem.batch import Batch
from metaopt.table import Ledger, Legend
from metaopt.toolkit.arrays import Mask

_DIVERGED = "replay proposed other points than the journal's, so the search went on from the best of those"
_ADVICE = "name another file, or if the values still hold, give same_objective=True (--same-objective)"


def journal_path(checkpoint: Any) -> Path:
    if not isinstance(checkpoint, str | os.PathLike) or not os.fspath(checkpoint):
        raise UsageError(f"checkpoint must be the path of a file, got {shorten(checkpoint)}")
    return Path(checkpoint).expanduser()


def recorded_seed(checkpoint: Any) -> int | None:
    with contextlib.closing(store.Reader(journal_path(checkpoint))) as reader:
        return reader.facts.get("seed")


class Checkpoint:
    """Nothing is written to a journal that exists until its run has been found to be this one."""

    def __init__(self, checkpoint: Any, settings: Settings, budget: Budget, keeps_parallel: bool) -> None:
        self.path, self.settings, self.budget = journal_path(checkpoint), settings, budget
        self.taken = 0  # evaluations from earlier calls
        self.ending: str | None = None  # why the run stopped, once it has
        self.answer: dict[str, Any] | None = None  # what was measured of it after the search
        self.closed = False
        self._pid, self._started = os.getpid(), time.monotonic()
        self._open: dict[int, tuple[Batch, Mask]] = {}  # batches by their numbers, with the rows that are in the file
        self._unwritten: list[store.Statement] = []
        self._remarks: dict[str, str] = {}
        self._accepted = self._written = self._fresh = False
        with contextlib.ExitStack() as resources:
            resources.enter_context(locked(self.path))
            self._writer = resources.enter_context(contextlib.closing(Writer(self.path)))
            with self._reading() as reader:
                self._facts, self.taken = reader.facts, reader.count() if reader.facts else 0
                self._upgrade = store.UPGRADE if reader.version == 1 else []
                if self._facts:
                    self.settings = settings = settings._replace(earlier=self._same_start(reader.earlier()))
            if self._facts and "region" not in self._facts:  # a run of format 1 goes on as it began
                self.settings = settings._replace(space=settings.space.without_region(), weighs_constraints=False)
            self.strategy = (
                recorded_strategy(self.path, self._facts, self.settings, keeps_parallel) if self._facts else None
            )
            self._resources = resources.pop_all()

    @property
    def remarks(self) -> list[str]:
        """What the result's message says of resuming."""
        taken = [f"{self.taken} evaluations were taken from the journal"] if self.taken else []
        return taken + list(self._remarks.values())

    def accept(self, objective: Any, evaluate: Callable[[Batch], object] | None, same: bool) -> None:
        """Take the journal for this objective, or refuse it. `evaluate` calls the objective, where that can be done."""
        self._identity = identify(objective, self.settings.constraints) | {"objectives": self.settings.goals.fact}
        if not self._facts:
            self._facts = first_facts(self.settings, self.budget) | self._identity
            statements = [*store.SCHEMA, store.MARK_FORMAT, store.put_facts(self._facts)]
            if (earlier := self.settings.earlier) is not None:
                statements.append(store.put_batch(earlier, store.Conditions(False, 0, 0.0, 0.0, self.budget)))
                statements.append(store.put_outcomes(earlier, np.arange(len(earlier)), 0.0))
            self._writer.create(statements)
        changed = differences(self._facts, self._identity, objective)
        is_named = any(item.output for item in self.settings.constraints.items) or self._facts.get("objectives")
        aims = [name for name in ("objectives", "limits") if self._facts.get(name) != self._identity[name]]
        if aims and is_named and (self.taken or self.settings.earlier is not None):  # its outcomes were judged by them
            raise UsageError(
                f"{self.path} is the journal of a run with other {' and '.join(aims)}; "
                "give it as warm_start= (--warm-start), and name another checkpoint"
            )
        if self.taken and not same:
            self._check(changed, evaluate, getattr(objective, "vectorized", False))
        if changed:
            self._note(self._identity)
        self._accepted = True

    def replay(self, recall: Recall) -> tuple[Engine, list[Batch], float]:
        """The engine where the journal ends, the batches that are out, and the run's start on today's clock."""
        strategy = self.strategy or self.settings.resolve(self.budget)
        with self._reading() as reader:
            engine, batches, seconds, self._fresh = replay(reader, self.settings, strategy, self.budget, recall)
        if self._fresh:
            self._remarks["diverged"] = _DIVERGED
        self._open = {}
        for batch in batches:
            self._follow(batch)
        self._started = time.monotonic() - seconds
        return engine, batches, self._started

    def forget_last_failures(self) -> None:
        """Failures at the end, as of an outage, go. The run is then the one that it would have been without them."""
        with self._reading() as reader:
            self._drop_after(*reader.last_value())

    def failed_batches(self) -> Iterator[Batch]:
        """Each batch with failures, which wait for new outcomes. One replaces a failure as soon as it is told."""
        with self._reading() as reader:
            for batch, _, _ in reader.entries():
                if batch.errors:
                    batch.told[:] = True
                    batch.told[list(batch.errors)] = False
                    batch.waiting, batch.errors = len(batch.errors), {}
                    self.taken -= batch.waiting
                    self._follow(batch)
                    yield batch

    def begin(self, batch: Batch, engine: Engine) -> None:
        """Record a new batch, and from now on each of its outcomes."""
        books = engine.books
        conditions = store.Conditions(self._fresh, books.nit, books.progress, books.seconds, engine.budget)
        self._unwritten.append(store.put_batch(batch, conditions))
        self._fresh = False
        self._follow(batch)
        self.record(batch)

    def record(self, batch: Batch) -> None:
        """Write whatever the file lacks, which covers a write that failed or was interrupted."""
        stored = self._open.get(batch.first, (batch, batch.told))[1]
        new = (batch.told > stored).nonzero()[0]
        if not len(new) and not self._unwritten:
            return
        if not self._written:
            self._note({"ending": None, "answer": None, **self._identity})
        self._writer.write([*self._unwritten, store.put_outcomes(batch, new, time.monotonic() - self._started)])
        stored[new], self._unwritten, self._written = True, [], True
        if not batch.waiting:
            self._open.pop(batch.first, None)

    def close(self) -> None:
        if self.closed or os.getpid() != self._pid:
            return
        self.closed = True
        # A failed write of outcomes has been raised already, and the rest is only remarks.
        with self._resources, contextlib.suppress(JournalError):
            if not self._accepted:
                return
            for batch, _ in list(self._open.values()):
                self.record(batch)
            if self._written or self._unwritten or self.ending != self._facts.get("ending"):
                self._note({"ending": self.ending, "answer": self.answer, "seconds": time.monotonic() - self._started})
                self._writer.write(self._unwritten)

    def ledger_reader(self) -> Callable[[], Ledger | None]:
        return functools.partial(
            report.ledger_at, self.path.resolve(), Legend.of(self.settings.space, self.settings.goals)
        )

    def _same_start(self, stored: Batch | None) -> Batch | None:
        """The journal has its warm start, so a resumed run need not give it again."""
        if self.settings.earlier is not None and stored is None:
            raise UsageError(
                f"{self.path} is the journal of a run without a warm start; leave that out, or name another file"
            )
        return stored

    def _check(self, changed: list[str], evaluate: Callable[[Batch], object] | None, vectorized: bool) -> None:
        books, probes = Books(self.settings.maximize, bool(self.settings.constraints)), Probes()
        with self._reading() as reader:
            for batch, _, _ in reader.entries() if evaluate else ():
                if batch.told.any():
                    books.add(batch, 0)
                    probes.note(batch, books)
        if evaluate is not None and books.best is not None and books.best.value == math.inf:
            self._begin_anew_if_mended(Batch(books.best.x[None], self.taken), evaluate)
            return
        if changed:
            raise UsageError(
                f"{self.path} holds the values of another objective (changed: {', '.join(changed[:3])}); {_ADVICE}"
            )
        if evaluate is not None:
            kind, spent, detail = recheck(probes.pick(books), evaluate, vectorized, self.taken)
            if kind not in ("same", "noisy"):
                raise UsageError(f"{self.path} may hold the values of another objective ({detail}); {_ADVICE}")
            agreement = "agrees with it" if kind == "same" else "agrees with it within its noise"
            self._remarks["checked"] = f"{spent} more, outside the budget, checked that the objective {agreement}"

    def _begin_anew_if_mended(self, batch: Batch, evaluate: Callable[[Batch], object]) -> None:
        """A journal without a usable value has nothing to lose."""
        with contextlib.suppress(Exception):
            evaluate(batch)
        self._remarks["checked"] = "1 more, outside the budget, checked that the objective still gives no usable value"
        if batch.told[0] and math.isfinite(batch.values[0]):
            self._drop_after(-1, 0.0)
            self._remarks["checked"] = (
                "the journal held no usable value, and a check found one now, so the run began anew"
            )

    def _drop_after(self, number: int, seconds: float) -> None:
        self._facts["seconds"] = seconds
        self._writer.write([*store.drop_after(number), store.put_facts({"seconds": seconds})])
        with self._reading() as reader:
            self.taken = reader.count()

    def _reading(self) -> contextlib.closing[store.Reader]:
        return contextlib.closing(store.Reader(self.path))

    def _follow(self, batch: Batch) -> None:
        self._open[batch.first] = batch, batch.told.copy()
        batch.listener = self.record

    def _note(self, facts: dict[str, Any]) -> None:
        self._facts |= facts
        self._unwritten += [*self._upgrade, store.put_facts(facts)]
        self._upgrade = []
