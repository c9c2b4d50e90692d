"""Evaluating a journal's failed points again."""

from collections.abc import Callable, Iterator

import numpy as np

from metaopt.problem.batch import Batch
from metaopt.toolkit.arrays import Mask


class Retries:
    """The batches with failures, one at a time."""

    def __init__(self, batches: Iterator[Batch], on_done: Callable[[Batch, Mask], None]) -> None:
        """`on_done` gets each batch that is left, with its rows that have new outcomes."""
        self.batch: Batch | None = None
        self._batches = batches
        self._on_done = on_done
        self._failed = np.zeros(0, bool)

    def waiting_batch(self) -> Batch | None:
        """Return the batch whose failed rows wait for outcomes, or None after the last."""
        if self.batch is None or not self.batch.waiting:
            self.leave()
            self.batch = next(self._batches, None)
            if self.batch is not None:
                self._failed = ~self.batch.told
        return self.batch

    def leave(self) -> None:
        """Have done with the present batch."""
        batch, self.batch = self.batch, None
        if batch is not None:
            self._on_done(batch, batch.told & self._failed)
