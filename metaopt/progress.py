"""Showing how far a run has come."""

import contextlib
from collections.abc import Callable, Iterator

from metaopt.hookspecs import hookimpl
from metaopt.problem.batch import Batch
from metaopt.strategy.status import Status
from metaopt.toolkit.terminal import progress_bar


class Progress:
    """A plugin that moves the bar. It is the bar's caption too, so outcomes show as they are told."""

    _show: Callable[[float], None]

    def __init__(self, max_evals: int | None) -> None:
        self._max_evals = max_evals
        self._status: Status | None = None
        self._batch: Batch | None = None

    def __str__(self) -> str:
        batch, status = self._batch, self._status
        if batch is None:
            return "starting"
        done = max(batch.first + batch.told.sum(), status.nfev if status else 0)
        count = f"{done:,} evaluation{'' if done == 1 else 's'}"
        if status is None:
            return count
        if status.front is not None:
            return f"a front of {len(status.front):,}, {count}"
        return f"best {status.fun:.6g}{'' if status.feasible else ' (infeasible)'}, {count}"

    @contextlib.contextmanager
    def showing(self) -> Iterator["Progress"]:
        """Show the bar while the `with` block lasts."""
        with progress_bar(1.0, self, is_asked=True) as self._show:
            yield self
            self._show(1.0)

    def follow(self, batch: Batch, progress: float) -> None:
        """Show a batch of a run that another process leads."""
        self._batch = batch
        self._show(progress)

    @hookimpl(tryfirst=True)
    def evaluate(self, batch: Batch) -> None:
        if batch is self._batch:
            return
        self._batch, journal = batch, batch.listener

        def listener(batch: Batch) -> None:
            if journal is not None:
                journal(batch)
            if self._max_evals and batch.waiting:
                done = (batch.first + len(batch) - batch.waiting) / self._max_evals
                self._show(max(done, self._status.progress if self._status else 0.0))

        batch.listener = listener

    @hookimpl
    def on_evaluated(self, status: Status) -> None:
        self._status = status
        self._show(status.progress)
