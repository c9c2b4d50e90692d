"""Bringing an engine to where a journal ends."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from metaopt.engine.budget import Budget
from metaopt.engine.core import Engine
from metaopt.engine.settings import Settings
from metaopt.journal.store import Reader, StoredBatch
from metaopt.problem.batch import Batch
from metaopt.strategy.algebra import Strategy
from metaopt.strategy.status import Status


class Replay(NamedTuple):
    engine: Engine
    batches: list[Batch]  # the last of the journal, which the engine has not finished
    seconds: float
    diverged: bool  # the strategy begins anew after those


Recall = Callable[[Status], object]


def replay(reader: Reader, settings: Settings, strategy: Strategy, budget: Budget, recall: Recall) -> Replay:
    """Answer the engine from the journal. If it asks for other points, book the journal's without it."""

    def run(start: int | None) -> Replay | None:
        engine, seconds = Engine(settings, strategy, budget), reader.facts.get("seconds", 0.0)
        out: deque[Batch] = deque()
        for entry in reader.entries():
            # The call that made this batch went on from where the last one was made, so its budget held in between.
            engine.change_budget(entry.conditions.budget)
            batch, conditions = entry.batch, entry.conditions
            seconds = max(seconds, conditions.seconds, entry.finished.max())
            is_booked = start is None or batch.first < start
            if is_booked or batch.aside:
                while out and not out[0].waiting:
                    engine.finish(out.popleft())
                engine.books.seconds = conditions.seconds
                engine.adopt(batch)
            elif not _proposes(engine, entry, out, recall):
                return None
            if is_booked:
                engine.books.nit, engine.books.progress = conditions.iteration, conditions.progress
            out.append(batch)
        return Replay(engine, list(out), float(seconds), diverged=start is None)

    outcome = run(reader.last_fresh_start()) or run(None)
    assert outcome is not None
    return outcome


def _proposes(engine: Engine, entry: StoredBatch, out: deque[Batch], recall: Recall) -> bool:
    """Step to the next batch, and say whether it is the recorded one."""
    batch, recorded = None, entry.batch
    while batch is None and not engine.ended and (engine.waiting or engine.books.nit <= entry.conditions.iteration):
        if engine.waiting:
            if out[0].waiting:
                return False
            engine.finish(out.popleft())
            continue
        engine.books.seconds = entry.conditions.seconds
        if engine.books.best is not None:
            recall(engine.books)
        batch = engine.step()
    return (
        batch is not None
        and batch.with_gradients == recorded.with_gradients
        and np.array_equal(batch.points, recorded.points)
    )
