"""What becomes of an evaluation that goes wrong."""

from metaopt.errors import UsageError, shorten
from metaopt.problem.outputs import MissingOutputError, NoNumberError
from metaopt.problem.space import Space
from metaopt.strategy.status import Stop
from metaopt.toolkit.arrays import Array

ON_ERROR = ("raise", "skip")
BROKEN_OFF = ("interrupt", "error")  # the stops of `stop_by`, which end one call and not the run
_MAX_DESCRIPTION = 2000


class EvaluationError(RuntimeError):
    """An evaluation failed outside Python code: a program, a worker or a cluster did."""


class ShippingError(UsageError):
    """Something that the objective needs cannot be sent to a worker process."""

    def __init__(self, what: str, reason: object = None) -> None:
        advice = "build it inside the function (functools.cache keeps it), or give workers=ThreadPoolExecutor(N)"
        if reason is None:  # unpickling passes the finished message
            super().__init__(what)
        else:
            super().__init__(f"{what} cannot be sent to another process ({reason}); {advice}")


class WorkerLostError(EvaluationError):
    """A job killed its worker, and another when it was tried again; or it outlasts every worker that takes it."""


class EvaluationTimeoutError(EvaluationError, TimeoutError):
    """An evaluation was ended by `timeout`."""

    def __init__(self, seconds: float | str) -> None:
        # Unpickling passes the finished message.
        super().__init__(seconds if isinstance(seconds, str) else f"no value within the timeout of {seconds:g} s")


def is_skippable(error: BaseException, follows_outputs: bool = False) -> bool:
    """Whether `on_error="skip"` covers this error. It covers neither misuse nor a request to stop.

    `follows_outputs` says that an earlier evaluation gave named outputs, so a missing one is not a misspelt name.
    """
    if isinstance(error, MissingOutputError):
        return follows_outputs or isinstance(error, NoNumberError)
    return isinstance(error, Exception) and not isinstance(error, UsageError)


def describe(error: BaseException) -> str:
    """The error as text that a journal can store."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return text[:_MAX_DESCRIPTION].encode(errors="backslashreplace").decode()


def stop_by(error: BaseException) -> Stop:
    """Return the stop of a run that this exception ends."""
    if isinstance(error, KeyboardInterrupt):
        return Stop("interrupt", "the run was interrupted")
    return Stop("error", f"stopped by {describe(error)}")


def blame(error: BaseException, space: Space, rows: Array) -> BaseException:
    """Return `error` with a note and an attribute `point` that say what the objective was called with."""
    points = rows.copy() if space.is_array else [space.present(row) for row in rows]
    if len(rows) == 1:
        vars(error)["point"] = points[0]
        shown = rows[0].tolist() if space.is_array else points[0]
        error.add_note(f"while evaluating {shorten(shown, 400)}")
    else:
        vars(error)["point"] = points
        error.add_note(f"while evaluating {len(rows)} points at once, which are in this exception's `point`")
    return error
