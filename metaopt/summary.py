"""From a run's status to its result, with the words that say how it went."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

from metaopt.doubts import doubts_about
from metaopt.engine.history import History
from metaopt.engine.status import RunStatus
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.legend import Legend
from metaopt.result import Result, capped, plain
from metaopt.strategy.status import Stop
from metaopt.table import EvaluationTable


def summarise(
    problem: CompiledProblem,
    status: RunStatus,
    stop: Stop | None,
    notes: Sequence[str],
    read_journal: Callable[[], History | None] | None,
    **fields: Any,
) -> Result:
    """Return the result. `notes` end its message, and `fields` are those that the status does not hold."""
    answer = status.answer(has_ended=stop is not None)
    point = answer.point
    doubts = list(answer.doubts)
    if stop is not None and point is not None and status.feasible and not problem.goals.several:
        doubts = [*doubts_about(point, problem.space, status, stop), *doubts]
    if status.history.count < status.nfev and read_journal is None:
        notes = [*notes, capped(status.history.count)]
    ending = "the run is still going" if stop is None else stop.message
    score = status.ranking.score(point)
    result = Result(
        x=None if point is None else problem.space.present(point.x),
        fun=answer.fun,
        fun_stderr=answer.fun_stderr,
        outputs=copy.deepcopy(answer.outputs),
        x_stderr=answer.x_stderr,
        doubt="; ".join(doubts) or None,
        success=score.violation == 0 and (stop is None or stop.reason != "unbounded"),
        message="; ".join([ending, *answer.remarks, *_troubles(status), *doubts, *notes]),
        stop=None if stop is None else stop.reason,
        nfev=status.nfev,
        njev=status.njev,
        nit=status.nit,
        evals_by_stage=_by_stage(status),
        feasible=score.violation == 0,
        violation=score.violation,
        nfailed=status.nfailed,
        first_error=status.first_error,
        seconds=status.seconds,
        metrics={},
        history=status.curve.steps,
        **fields,
    )
    table = EvaluationTable.of(status, Legend.of(problem.space, problem.goals), problem.constraints.signature)
    vars(result).update(_table=table, _read_journal=read_journal)
    return result


def measured(result: Result) -> dict[str, Any] | None:
    """Return what was measured after the search, as plain data."""
    if result.fun_stderr is not None:
        return {name: plain(getattr(result, name)) for name in ("x", "fun", "fun_stderr", "outputs")}
    return None if result.x_stderr is None else {"x_stderr": plain(result.x_stderr)}


def _by_stage(status: RunStatus) -> dict[str, int]:
    other = status.nfev + status.njev - sum(status.by_stage.values())
    return {**status.by_stage, "other": other} if other else dict(status.by_stage)


def _troubles(status: RunStatus) -> list[str]:
    """Return the message's words on a missing answer, and on failures."""
    troubles = []
    if status.best is None:
        troubles.append("no point has been evaluated")
    elif status.best.value == math.inf:
        troubles.append("no usable value was found: every evaluation failed or gave NaN or infinity")
    elif not status.feasible:
        troubles.append(f"no feasible point was found, and the least violation is {status.best.violation:.6g}")
    if status.nfailed:
        troubles.append(f"{status.nfailed} of {status.nfev} evaluations failed, the first with: {status.first_error}")
    return troubles
