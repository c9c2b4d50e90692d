"""One run of a study: doing it, and what is kept of it."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, Literal

import attrs
import numpy as np

from metaopt.api import solve
from metaopt.errors import UsageError
from metaopt.evaluation.failures import describe
from metaopt.hookspecs import hookimpl
from metaopt.journal.recheck import Probe, Probes
from metaopt.problem.batch import Batch
from metaopt.problem.statement import Problem
from metaopt.result import Result, plain
from metaopt.strategy.algebra import Strategy
from metaopt.strategy.status import Status
from metaopt.study.names import counted
from metaopt.study.running.counted_objective import CountedObjective
from metaopt.study.running.external import ExternalOptimizer
from metaopt.study.running.external_thread import run_external
from metaopt.toolkit.arrays import Array
from metaopt.toolkit.fronts import evenly

_MAX_ITERATION_STEPS = 1000
_FINAL_FRONT, _EARLIER_FRONT = 500, 60  # points


def _steps(pairs: Any) -> Array:
    return np.array(pairs, dtype=float).reshape(-1, 2)


def _probes(rows: Any) -> list[Probe]:
    return [Probe(*row) for row in rows]


@attrs.frozen(eq=False, kw_only=True)
class RunRecord:
    """How a run ended. A failed one raised, killed its process or found no usable value."""

    status: Literal["ok", "infeasible", "failed"]
    message: str
    fun: float = math.nan
    x: Any = None  # the answer as plain data: a list, or a dict if the variables have names
    optimum: float | None = None
    violation: float = math.inf
    nfev: int = 0
    njev: int = 0
    nit: int = 0
    strays: int = 0  # the points that an outside optimiser asked for beyond the box
    seconds: float = 0.0
    metrics: dict[str, float] = attrs.Factory(dict)
    # Rows of (evaluations, best value); and of (iterations, best value), where iterations are a budget.
    history: Array = attrs.field(default=(), converter=_steps)
    iterations: Array = attrs.field(default=(), converter=_steps)
    probes: list[Probe] = attrs.field(default=(), converter=_probes)  # to check the objective by, later
    # With several objectives: pairs of evaluations and the front by then, thinned and with the minimising signs.
    fronts: list[tuple[int, list[list[float]]]] = attrs.Factory(list)

    @property
    def spent(self) -> int:
        return self.nfev + self.njev

    def to_dict(self) -> dict[str, Any]:
        rare = ("fronts", "strays")
        fields = attrs.asdict(self, recurse=False, filter=lambda field, value: field.name not in rare or bool(value))
        return fields | {"history": self.history.tolist(), "iterations": self.iterations.tolist()}


LOST = RunRecord(status="failed", message="its process died, and again on a second try")


class ProbeRecorder:
    """Picks a run's probes."""

    def __init__(self) -> None:
        self.probes, self.nfev = Probes(), 0

    @hookimpl(tryfirst=True)
    def evaluate(self, batch: Batch) -> None:
        self.batch = batch

    @hookimpl(tryfirst=True)
    def should_stop(self, status: Status) -> None:
        if status.nfev != self.nfev:
            self.status, self.nfev = status, status.nfev
            self.probes.note(self.batch, status)


class Fronts:
    """Notes the front each time that the evaluations have doubled."""

    def __init__(self) -> None:
        self.seen: list[tuple[int, list[list[float]]]] = []
        self._next = 0

    @hookimpl(tryfirst=True)
    def should_stop(self, status: Status) -> None:
        if status.nfev >= self._next and (front := status.front) is not None:
            self._next = 2 * status.nfev
            self.seen.append((status.nfev, front.objectives[evenly(front.objectives, _EARLIER_FRONT)].tolist()))

    def ending_with(self, result: Result, signs: Array) -> list[tuple[int, list[list[float]]]]:
        table = result.front.iloc[:, -len(signs) :].to_numpy() * signs
        earlier = [pair for pair in self.seen if pair[0] < result.nfev]
        return [*earlier, (result.nfev, table[evenly(table, _FINAL_FRONT)].tolist())] if len(table) else []


class IterationCurve:
    """Notes the best feasible value at the end of iterations."""

    def __init__(self, max_iters: int) -> None:
        self.stride = math.ceil(max_iters / _MAX_ITERATION_STEPS)
        self.steps: list[tuple[int, float]] = []
        self._next = 0

    @hookimpl(tryfirst=True)
    def should_stop(self, status: Status) -> None:
        if status.nit >= self._next:
            self._next = status.nit + self.stride
            if status.feasible and (not self.steps or status.fun != self.steps[-1][1]):
                self.steps.append((status.nit, status.fun))


@attrs.frozen
class PlannedRun:
    """All that a worker needs for one run."""

    build: Callable[[int], Problem]
    strategy: Strategy
    seed: int
    max_evals: int | None
    max_iters: int | None
    plugins: tuple[object, ...] = ()

    def __call__(self) -> RunRecord:
        started, problem = time.monotonic(), None
        try:
            problem = self.build(self.seed)
            if isinstance(self.strategy, ExternalOptimizer):
                return self._meter(problem, self.strategy)
            return self._solve(problem)
        except (Exception, SystemExit) as error:
            if problem is None and isinstance(error, UsageError):
                raise  # The worker lacks a package or a file, which is no strategy's fault.
            partial = vars(error).get("result")
            counts: dict[str, Any] = {name: getattr(partial, name, 0) for name in ("nfev", "njev", "nit")}
            return RunRecord(status="failed", message=describe(error), seconds=time.monotonic() - started, **counts)

    def _solve(self, problem: Problem) -> RunRecord:
        curve, witness, fronts, goals = IterationCurve(self.max_iters or 1), ProbeRecorder(), Fronts(), problem.goals
        watcher = [fronts] if goals.several else [curve] if self.max_iters else []
        result = solve(
            problem,
            self.strategy,
            seed=self.seed,
            max_evals=self.max_evals,
            max_iters=self.max_iters,
            noisy=bool(problem.noisy),  # or one strategy's mean would be held against another's luck
            plugins=[witness, *watcher, *self.plugins],
        )
        fun = float(result.fun[0]) if goals.several else result.fun  # a study then puts the hypervolume in its place
        record = _ending(problem, result.message, result.success, result.x, fun, result.violation, result.metrics)
        return attrs.evolve(
            record,
            fun=math.nan if goals.several and not result.success else fun,
            fronts=fronts.ending_with(result, goals.signs) if goals.several else [],
            nfev=result.nfev,
            njev=result.njev,
            nit=result.nit,
            seconds=result.seconds,
            history=result.history,
            probes=witness.probes.pick(witness.status) if witness.nfev else [],
            iterations=[*curve.steps, (result.nit, fun)] if self.max_iters and result.success else [],
        )

    def _meter(self, problem: Problem, optimiser: ExternalOptimizer) -> RunRecord:
        """What the optimiser returns is not read: its result is the best point that it had evaluated."""
        assert self.max_evals is not None
        started, probes = time.monotonic(), Probes()
        meter = CountedObjective(problem, self.max_evals, probes.note)
        books = meter.books
        try:
            run_external(optimiser, meter, self.seed)
        except BaseException as error:
            vars(error)["result"] = books
            raise
        seconds, spent = time.monotonic() - started, counted(books.nfev, "evaluation")
        if books.best is None or books.best.value == math.inf:
            return RunRecord(status="failed", message=f"no usable value in {spent}", nfev=books.nfev, seconds=seconds)
        x = meter.space.present(books.best.x)
        message = f"spent the budget of {spent}" if meter.is_spent else f"returned after {spent}"
        metrics = {} if problem.metrics is None else problem.metrics(x.copy())
        return attrs.evolve(
            _ending(problem, message, books.feasible, x, books.fun, books.best.violation, metrics),
            nfev=books.nfev,
            strays=meter.strays,
            seconds=seconds,
            history=books.answer.history,
            probes=probes.pick(books),
        )


def _ending(
    problem: Problem, message: str, success: bool, x: Any, fun: float, violation: float, metrics: Mapping[str, float]
) -> RunRecord:
    usable = (-fun if problem.maximize else fun) < math.inf
    has_optimum = problem.optimum is not None and not problem.noisy and not problem.goals.several
    return RunRecord(
        status="ok" if success else "infeasible" if usable else "failed",
        message=message,
        fun=fun,
        x=plain(x) if usable else None,
        optimum=float(problem.optimum or 0) if has_optimum else None,
        violation=violation if usable else math.inf,
        metrics={str(name): float(value) for name, value in metrics.items()},
    )
