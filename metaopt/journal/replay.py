"""Bringing an engine to where a journal ends."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from metaopt.engine.loop import Engine
from metaopt.journal.store import Reader, StoredBatch
from metaopt.problem.batch import ALL

Recall = Callable[..., object]  # the hook of that name


class Replay(NamedTuple):
    """An engine at the end of a journal. The journal's last batches are still out in it."""

    engine: Engine
    seconds: float
    diverged: bool  # the strategy begins anew after those


def replay(reader: Reader, new_engine: Callable[[], Engine], recall: Recall | None) -> Replay:
    """Answer an engine from the journal. If it asks for other points, give a new one the journal's without asking."""
    start = None if reader.ends_by_hand() else reader.last_fresh_start()
    replayed = _replay_from(start, reader, new_engine(), recall)
    replayed = replayed or _replay_from(None, reader, new_engine(), recall)
    assert replayed is not None
    return replayed


def _replay_from(start: int | None, reader: Reader, engine: Engine, recall: Recall | None) -> Replay | None:
    """Adopt the batches before evaluation `start` (None: all), and replay the rest. Return None if that diverges."""
    status = engine.status
    seconds = reader.facts.get("seconds", 0.0)
    for entry in reader.entries():
        batch, state = entry.batch, entry.state
        # The call that made this batch went on from where the last one was made, so its budget held in between.
        status.set_budget(state.budget)
        seconds = max(seconds, state.seconds, entry.finished.max())
        is_before_start = start is None or batch.first < start
        if is_before_start or batch.is_final:
            engine.tell_complete()
            status.seconds = state.seconds
            engine.adopt(batch)
        elif not _asks_for(entry, engine, recall):
            return None
        if is_before_start:
            status.nit = state.iteration
            status.progress = state.progress
    return Replay(engine, float(seconds), diverged=start is None)


def _asks_for(entry: StoredBatch, engine: Engine, recall: Recall | None) -> bool:
    """Step the engine to its next batch. If that is the recorded one, give it the outcomes and return True."""
    status, recorded = engine.status, entry.batch
    spent = status.spent
    while status.spent == spent:
        if engine.needs_outcomes:
            if status.out[0].waiting:
                return False
            engine.tell()
            continue
        if status.nit > entry.state.iteration:
            return False
        status.seconds = entry.state.seconds
        if recall is not None and status.best is not None:
            recall(status=status)
        if engine.ask() is not None:
            return False
    batch = status.out[-1]
    if batch.with_gradients != recorded.with_gradients or not np.array_equal(batch.points, recorded.points):
        return False
    if recorded.has_outcomes:
        batch.errors = recorded.errors
        batch.tell(recorded.told if recorded.waiting else ALL, recorded.evaluated()[1])
    return True
