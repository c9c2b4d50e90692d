"""The progress bar of a run."""

from collections.abc import Callable

from metaopt.hookspecs import hookimpl
from metaopt.problem.batch import Batch
from metaopt.strategy.status import Status


class Watcher:
    """A plugin that moves the bar. It is the bar's caption too, so outcomes show as they are told."""

    show: Callable[[float], None]
    best = ""
    batch: Batch | None = None

    def __str__(self) -> str:
        batch = self.batch
        return "starting" if batch is None else f"{self.best}{batch.first + batch.told.sum():,} evaluations"

    @hookimpl(tryfirst=True)
    def evaluate(self, batch: Batch) -> None:
        self.batch = batch

    @hookimpl
    def on_evaluated(self, status: Status) -> None:
        self.best = f"best {status.fun:.6g}{'' if status.feasible else ' (infeasible)'}, "
        self.show(status.progress)
