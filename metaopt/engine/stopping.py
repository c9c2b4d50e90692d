"""The rules that end a run, each a small plugin."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.engine.budget import Budget
from metaopt.hookspecs import hookimpl
from metaopt.problem.space import Space
from metaopt.result import Result
from metaopt.strategy.status import Status, Stop

_FAR = 1e20  # times the size of the start


class Limit:
    def __init__(self, reason: str, message: str, reached: Callable[[Status], bool]) -> None:
        self.stop, self.reached = Stop(reason, message), reached

    @hookimpl
    def should_stop(self, status: Status) -> Stop | None:
        return self.stop if self.reached(status) else None


def limit_rules(budget: Budget, target: float | None, stall: int | None) -> dict[str, Limit]:
    """The plugins for the limits that are set, by name. Of several that are met at once, the last is reported."""
    evals, iters, seconds = budget
    rules = []
    if stall is not None:
        words = f"found no better point in {stall} iterations (stall)"
        rules.append(Limit("stall", words, lambda s: s.nit - s.improved_at >= stall))
    if seconds is not None:
        words = f"spent the time limit of {seconds:g} seconds (max_time)"
        rules.append(Limit("max_time", words, lambda s: s.seconds * _with_reserve(s) >= seconds))
    if iters is not None:
        words = f"spent the budget of {iters} iterations (max_iters)"
        rules.append(Limit("max_iters", words, lambda s: s.nit >= iters))
    if evals is not None:
        words = f"spent the budget of {evals} evaluations (max_evals)"
        rules.append(Limit("max_evals", words, lambda s: s.nfev + s.njev >= evals - s.reserve))
    if target is not None:
        words = f"reached the target of {target:g}"
        rules.append(
            Limit("target", words, lambda s: s.feasible and not s.is_checking and _level(s) <= s.sign * target)
        )
    return {rule.stop.reason: rule for rule in rules}


def _with_reserve(status: Status) -> float:
    """The factor by which the evaluations after the search will add to its time, with a margin."""
    return 1.05 + min(1.5 * status.reserve / max(status.nfev, 1), 1) if status.reserve else 1.0


def _level(status: Status) -> float:
    return status.usual if status.noisy else status.sign * status.fun


class Unbounded:
    """Ends a run whose best point keeps gaining as it flies off along an open range."""

    def __init__(self, space: Space) -> None:
        self.space, self.first = space, math.inf
        self.far = (math.inf, math.inf)  # the size and value of an earlier best point, far out

    @hookimpl
    def recall(self, status: Status) -> None:
        self.should_stop(status)

    @hookimpl
    def should_stop(self, status: Status) -> Stop | None:
        if status.best is None or not status.feasible:
            return None
        growth, value = self.space.growth(status.best.x), status.best.value
        size, (earlier_size, earlier_value) = float(growth.max()), self.far
        self.first = value if self.first == math.inf else self.first
        # One that levels off gains next to nothing out here.
        flies_on = size >= 1e10 * earlier_size and earlier_value - value > 1e-6 * (self.first - earlier_value)
        if flies_on or value < (-1e100 if size > _FAR else -1e300):
            way, name = (
                "falls" if status.sign > 0 else "rises",
                self.space.names(np.arange(len(growth)) == growth.argmax()),
            )
            along = f" as {name} grows in size; give it bounds" * (size > 10)
            return Stop("unbounded", f"the objective {way} without limit{along}")
        if size > _FAR and earlier_size == math.inf:
            self.far = size, value
        return None


class Callback:
    """Shows the user's function the result so far, once after each iteration past the one `seen`."""

    def __init__(self, callback: Callable[[Result], Any], result: Callable[[], Result]) -> None:
        self.callback, self.result, self.seen = callback, result, 0

    @hookimpl(tryfirst=True)
    def should_stop(self, status: Status) -> Stop | None:
        if status.nit == self.seen:
            return None
        self.seen = status.nit
        return Stop("callback", "the callback asked to stop") if self.callback(self.result()) else None
