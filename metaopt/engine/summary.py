"""From a run's books to its result, with the words that say how far to trust it."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from metaopt.engine.books import Books
from metaopt.engine.closing import Closing
from metaopt.engine.settings import Settings
from metaopt.problem.outputs import mean_outputs
from metaopt.problem.points import Point
from metaopt.problem.space import Space
from metaopt.result import Result, capped, plain
from metaopt.strategy.status import Stop
from metaopt.table import outputs_at, outputs_in
from metaopt.toolkit.arrays import Array
from metaopt.toolkit.fronts import balanced

_NEAR, _NEAR_ZERO = 1e-9, 1e-15  # of a bound, and of the start
_FAR, _DEEP = 1e9, 1e6  # times the start, and times its value


def summarise(
    settings: Settings,
    books: Books,
    stop: Stop | None,
    closing: Closing,
    notes: Sequence[str],
    journal: Any,
    **fields: Any,
) -> Result:
    """`notes` end the message, and `fields` are those that no book holds."""
    space, errors, estimate = settings.space, closing.errors, closing.estimate
    if estimate is not None and estimate.point.violation > books.ranking.score(books.best).violation == 0:
        estimate = None
    best = books.best if estimate is None else estimate.point
    fun: Any = books.fun if estimate is None else books.sign * estimate.point.value
    if settings.goals.several:
        best, fun = balanced_point(books)
    is_doubted = stop is not None and books.feasible and not settings.goals.several
    doubts = [] if stop is None or best is None or not is_doubted else _doubts(space, books, best, stop)
    if books.noisy and estimate is None and stop is not None and books.feasible:
        doubts.append("the objective is noisy, and this value is the luckiest one")
    x_stderr: Any = errors
    if errors is not None and np.isinf(errors).any():
        doubts.append(f"the data do not determine {space.names(np.isinf(errors))}")
    if errors is not None and best is not None and space.variables:
        x_stderr = space.only_active(
            {str(space.key(column)): error for column, error in enumerate(errors.tolist())}, best.x
        )
    outputs = outputs_at(best)
    ending = "the run is still going" if stop is None else stop.message
    if estimate is not None:
        ending += f"; the objective is noisy, so the value is a mean of {len(closing.rounds[-1])} fresh evaluations"
        repeats = [one for one in outputs_in(closing.rounds[-1]) if one]
        outputs = mean_outputs(repeats) if repeats else {}
    assert books.ledger is not None
    if not books.ledger.room and books.best is not None and len(books.ledger) < books.nfev:
        if not settings.goals.several:
            books.ledger.keep_best(books.best, books.fun, books.ranking.constrained)
        notes = notes if journal else [*notes, capped(len(books.ledger))]
    result = Result(
        x=None if best is None else space.present(best.x),
        fun=fun,
        fun_stderr=None if estimate is None else estimate.stderr,
        outputs=copy.deepcopy(outputs),
        x_stderr=x_stderr,
        doubt="; ".join(doubts) or None,
        success=books.feasible and (stop is None or stop.reason != "unbounded"),
        message="; ".join([ending, *_troubles(books), *doubts, *notes]),
        stop=None if stop is None else stop.reason,
        nfev=books.nfev,
        njev=books.njev,
        nit=books.nit,
        evals_by_stage=_by_stage(books),
        feasible=books.feasible,
        violation=books.ranking.score(best).violation,
        nfailed=books.nfailed,
        first_error=books.first_error,
        seed=settings.seed,
        metrics={},
        history=books.answer.history,
        **fields,
    )
    vars(result).update(_ledger=books.ledger, _journal=journal)
    return result


def balanced_point(books: Books) -> tuple[Point | None, Array]:
    """Of the front, with its objectives as they were given. Without a front, the point that is nearest to feasible."""
    point = books.best if (front := books.front) is None else front.point(balanced(front.objectives))
    is_usable = point is not None and point.value < math.inf
    return point, books.signs * (point.details["objectives"] if point and is_usable else math.nan)


def measured(result: Result) -> dict[str, Any] | None:
    """What was measured after the search, as plain data."""
    if result.fun_stderr is not None:
        return {name: plain(getattr(result, name)) for name in ("x", "fun", "fun_stderr", "outputs")}
    return None if result.x_stderr is None else {"x_stderr": plain(result.x_stderr)}


def _by_stage(books: Books) -> dict[str, int]:
    other = books.nfev + books.njev - sum(books.by_stage.values())
    return {**books.by_stage, "other": other} if other else dict(books.by_stage)


def _troubles(books: Books) -> list[str]:
    found = []
    if books.best is None:
        found.append("no point has been evaluated")
    elif books.best.value == math.inf:
        found.append("no usable value was found: every evaluation failed or gave NaN or infinity")
    elif not books.feasible:
        found.append(f"no feasible point was found, and the least violation is {books.best.violation:.6g}")
    if books.nfailed:
        found.append(f"{books.nfailed} of {books.nfev} evaluations failed, the first with: {books.first_error}")
    return found


def _doubts(space: Space, books: Books, best: Point, stop: Stop) -> list[str]:
    if not space.box.dim or books.nfev - books.nfailed < 2:
        return []
    if not books.values_differ:
        return ["every value was the same"]
    x, found, start = best.x, [], books.answer.first
    if (
        len(space.starts) == 1
        and books.ledger is not None
        and books.ledger.earlier is None
        and start.violation == 0
        and not books.noisy
        and math.isclose(best.value, start.value, rel_tol=1e-12)
    ):
        found.append("the search never improved on x0")
    growth = space.growth(x)
    if (growth > _FAR).any() and stop.reason != "unbounded":
        far = f"the answer is very far out in {space.names(growth > _FAR)}"
        if best.value < -_DEEP * abs(start.value):
            found.append(f"the objective may {'fall' if books.sign > 0 else 'rise'} without limit, as {far}")
        elif growth.max() > _FAR**3:
            found.append(far)
    ends = np.array([space.low, space.high])
    with np.errstate(invalid="ignore"):
        zero = _NEAR_ZERO * space.start_sizes
        slack = np.minimum(np.where(ends == 0, zero, _NEAR * np.abs(ends)), _NEAR * (space.high - space.low))
        at_bound = ((np.abs(x - ends) <= slack) & np.isfinite(ends)).any(axis=0) & space.free & ~space.integer
    at_bound &= ~space.keyed & space.active(x)
    if at_bound.any():
        found.append(f"the answer lies on a bound of {space.names(at_bound)}")
    return found
