"""Evaluating the points of a shared run, as its leader and as a helper."""

import contextlib
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.hookspecs import hookimpl
from metaopt.journal import store
from metaopt.journal.writer import Writer
from metaopt.problem.batch import Batch
from metaopt.problem.objective import Objective
from metaopt.sharing.folder import SharedFolder, Waiting
from metaopt.toolkit.arrays import Indices

Deliver = Callable[[Batch, Indices], None]  # takes the outcomes of these rows


class Worker:
    """Takes points that nobody else has, as many as `evaluator` can do at once, and evaluates them."""

    def __init__(self, journal: Path, folder: SharedFolder, evaluator: Any, at_once: int) -> None:
        self.journal = journal
        self.folder = folder
        self.evaluator = evaluator
        self._at_once = at_once

    def work_on(
        self, batch: Batch, rows: Iterable[int], objective: Objective, reader: store.Reader, deliver: Deliver
    ) -> bool:
        """Evaluate the first of these rows that are free. Return whether there were any."""
        with self.folder.claiming((batch.first + row for row in rows), self._at_once) as numbers:
            if not numbers or not self.folder.is_open:
                return False
            told = reader.told(batch)  # only now, as whoever had a claim has written before letting go of it
            own = [number - batch.first for number in numbers if not told[number - batch.first]]
            if own:
                self.evaluator.evaluate(objective, _part_of(batch, own, deliver))
            return True


def _part_of(batch: Batch, rows: list[int], deliver: Deliver) -> Batch:
    """Return a batch of the same points in which only these rows wait, and which delivers their outcomes."""
    part = Batch(batch.points, batch.first, batch.with_gradients, batch.look)
    part.wait_only_for(rows)
    part.after_outputs = batch.after_outputs or "outputs" in batch.details
    delivered = part.told.copy()

    def listener(_: Batch) -> None:
        new = np.flatnonzero(part.told > delivered)
        deliver(part, new)
        delivered[new] = True

    part.listener = listener
    return part


class Leading:
    """The leader's evaluator. It works only on the oldest batch, so that it is free as soon as that is complete."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._folder = worker.folder
        self._reader: store.Reader | None = None  # once the run is open
        self._out: Sequence[Batch] = ()

    @hookimpl(trylast=True)
    def evaluate(self, objective: Objective, batch: Batch) -> bool:
        if batch.request is None:  # it checks the objective, and is not in the journal
            return bool(self._worker.evaluator.evaluate(objective, batch))
        if self._reader is None:
            self._reader = store.Reader(self._worker.journal)
            self._folder.open()
        self._out = [batch, *batch.later]
        waiting = Waiting()
        while _collect(batch, self._reader) and not batch.overdue:
            rows = batch.pending.tolist()
            if self._worker.work_on(batch, rows, objective, self._reader, _telling(batch)):
                waiting.reset()
            else:
                waiting.pause()
        return True

    def finish(self) -> None:
        """Let no more points be taken, and wait for those under way, which still count when time is up."""
        self._folder.shut()
        self._worker.evaluator.finish()
        waiting = Waiting()
        for batch in self._out:
            for row in batch.pending.tolist():
                while not self._is_free(batch.first + row):
                    waiting.pause()
            assert self._reader is not None
            _collect(batch, self._reader)
        self._folder.sweep()

    def close(self) -> None:
        self._folder.shut()
        if self._reader is not None:
            self._reader.close()
        self._worker.evaluator.close()

    def _is_free(self, number: int) -> bool:
        with self._folder.claiming([number], 1) as claimed:
            return bool(claimed)


def _telling(batch: Batch) -> Deliver:
    return lambda part, rows: batch.copy_outcomes(rows, part, rows)


def _collect(batch: Batch, reader: store.Reader) -> bool:
    """Tell a batch what others have written of it. Return whether it still needs outcomes."""
    rows = np.flatnonzero(reader.told(batch) > batch.told)
    if len(rows):
        batch.copy_outcomes(rows, reader.entry(batch.first).batch, rows)
    return bool(batch.waiting > batch.withheld)


class Helping:
    """A helper's work: it reads only the batches that lack outcomes, and writes each outcome to the journal."""

    def __init__(self, worker: Worker, objective: Objective, max_evals: int | None) -> None:
        self._worker = worker
        self._objective = objective
        self._max_evals = max_evals or math.inf
        self._batches: dict[int, store.StoredBatch] = {}  # the unfinished ones, and the last, by where they begin
        with contextlib.ExitStack() as resources:
            self._reader = resources.enter_context(contextlib.closing(store.Reader(worker.journal)))
            self._writer = resources.enter_context(contextlib.closing(Writer(worker.journal, is_shared=True)))
            self._resources = resources.pop_all()

    @property
    def latest(self) -> store.StoredBatch | None:
        """The oldest unfinished batch at the last look."""
        return next(iter(self._batches.values()), None)

    def step(self) -> bool:
        """Evaluate the oldest points that are free. Return whether there were any."""
        is_open = self._worker.folder.is_open
        known = self._batches if is_open else {}  # a new leader may yet change them
        self._batches = {first: known.get(first) or self._reader.entry(first) for first in self._unfinished()}
        if not is_open:
            return False
        for batch, state, _ in self._batches.values():
            batch.after_outputs = batch.first > 0
            rows = np.flatnonzero(~self._reader.told(batch))
            rows = rows[batch.first + rows < self._max_evals]
            if self._worker.work_on(batch, rows.tolist(), self._objective, self._reader, self._writing(state.seconds)):
                return True
        return False

    def close(self) -> None:
        self._resources.close()

    def _unfinished(self) -> list[int]:
        return self._reader.unfinished(min(self._batches, default=0))

    def _writing(self, seconds: float) -> Deliver:
        """Return what writes outcomes. The leader puts its own clock in place of `seconds` when it reads them."""
        return lambda part, rows: self._writer.write([store.put_outcomes(part, rows, seconds, replace=False)])
