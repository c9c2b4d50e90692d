"""The limits that end a run, each a small plugin."""

from typing import Any

from metaopt.engine.budget import Budget
from metaopt.engine.status import RunStatus
from metaopt.hookspecs import hookimpl
from metaopt.strategy.status import Stop


class MaxEvals:
    """Stops a search that has only the evaluations left which are kept for after it."""

    def __init__(self, evals: int) -> None:
        self.evals = evals
        self.stop = Stop("max_evals", f"spent the budget of {evals} evaluations (max_evals)")

    @hookimpl
    def should_stop(self, status: RunStatus) -> Stop | None:
        return self.stop if status.nfev + status.njev >= self.evals - status.reserve else None


class MaxCost:
    """Stops a search once the budget has no room for another whole evaluation."""

    def __init__(self, cost: float) -> None:
        self.cost = cost
        self.stop = Stop("max_cost", f"spent the budget of {cost:g} whole evaluations (max_cost)")

    @hookimpl
    def should_stop(self, status: RunStatus) -> Stop | None:
        return self.stop if status.cost + 1 > self.cost - status.reserve + 1e-9 else None


class MaxIters:
    """Stops a search after so many iterations."""

    def __init__(self, iterations: int) -> None:
        self.iterations = iterations
        self.stop = Stop("max_iters", f"spent the budget of {iterations} iterations (max_iters)")

    @hookimpl
    def should_stop(self, status: RunStatus) -> Stop | None:
        return self.stop if status.nit >= self.iterations else None


class MaxTime:
    """Stops a search that has only the time left which the evaluations after it will take, with a margin."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.stop = Stop("max_time", f"spent the time limit of {seconds:g} seconds (max_time)")

    @hookimpl
    def should_stop(self, status: RunStatus) -> Stop | None:
        factor = 1.05 + min(1.5 * status.reserve / max(status.nfev, 1), 1) if status.reserve else 1.0
        return self.stop if status.seconds * factor >= self.seconds else None


class Target:
    """Stops a search once a feasible point is good enough."""

    def __init__(self, target: float) -> None:
        self.target = target
        self.stop = Stop("target", f"reached the target of {target:g}")

    @hookimpl
    def should_stop(self, status: RunStatus) -> Stop | None:
        value = status.sign * status.fun if status.value_for_target is None else status.value_for_target()
        return self.stop if value <= status.sign * self.target and status.feasible else None


class Stall:
    """Stops a search that has found no better point in so many iterations."""

    def __init__(self, iterations: int) -> None:
        self.iterations = iterations
        self.stop = Stop("stall", f"found no better point in {iterations} iterations (stall)")

    @hookimpl
    def should_stop(self, status: RunStatus) -> Stop | None:
        return self.stop if status.nit - status.improved_at >= self.iterations else None


class Settled:
    """Stops a search once a composite has found that more is unlikely to pay."""

    @hookimpl
    def should_stop(self, status: RunStatus) -> Stop | None:
        verdict = status.verdict
        if verdict is None or status.noisy or not status.feasible or status.sign * status.fun < verdict.floor:
            return None
        return Stop("settled", f"more search is unlikely to pay, as {verdict.evidence} (give max_evals to go on)")


def limit_rules(budget: Budget, target: float | None, stall: int | None) -> list[object]:
    """Return the plugins for the limits that are set. Of several that are met at once, the last is reported."""
    limits: list[tuple[Any, float | None]] = [
        (Stall, stall),
        (MaxTime, budget.max_time),
        (MaxIters, budget.max_iters),
        (MaxCost, budget.max_cost),
        (MaxEvals, budget.max_evals),
        (Target, target),
    ]
    return [rule(limit) for rule, limit in limits if limit is not None]
