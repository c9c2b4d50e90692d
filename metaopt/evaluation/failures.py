"""What becomes of an evaluation that goes wrong."""

from metaopt.errors import UsageError, shorten
from metaopt.problem.outputs import MissingOutputError, NoNumberError
from metaopt.problem.space import Space
from metaopt.toolkit.arrays import Array

ON_ERROR = ("raise", "skip")
_MAX_DESCRIPTION = 2000


class EvaluationError(RuntimeError):
    """An evaluation failed outside Python code: a program, a worker or a cluster did."""


class ShippingError(UsageError):
    """Something cannot reach a worker as it is here."""

    def __init__(self, what: str, reason: object = None) -> None:
        advice = "build it inside the function (functools.cache keeps it), or give workers=ThreadPoolExecutor(N)"
        # Unpickling passes the finished message.
        super().__init__(what if reason is None else f"{what} cannot be sent to another process ({reason}); {advice}")


class WorkerLostError(EvaluationError):
    """A job killed its worker, and then another."""


class EvaluationTimeoutError(EvaluationError, TimeoutError):
    """An evaluation was ended by `timeout`."""

    def __init__(self, seconds: float | str) -> None:
        # Unpickling passes the finished message.
        super().__init__(seconds if isinstance(seconds, str) else f"no value within the timeout of {seconds:g} s")


def is_skippable(error: BaseException, follows_outputs: bool = False) -> bool:
    """Whether `on_error="skip"` covers this error. It covers neither misuse nor a request to stop."""
    if isinstance(error, MissingOutputError):
        return follows_outputs or isinstance(error, NoNumberError)
    return isinstance(error, Exception) and not isinstance(error, UsageError)


def describe(error: BaseException) -> str:
    """The error as text that a journal can store."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return text[:_MAX_DESCRIPTION].encode(errors="backslashreplace").decode()


def blame(error: BaseException, space: Space, rows: Array) -> BaseException:
    """`error`, marked with what the objective was called with."""
    points = rows.copy() if space.is_array else [space.present(row) for row in rows]
    vars(error)["point"] = point = points[0] if len(rows) == 1 else points
    if len(rows) == 1:
        error.add_note(f"while evaluating {shorten(rows[0].tolist() if space.is_array else point, 400)}")
    else:
        error.add_note(f"while evaluating {len(rows)} points at once, which are in this exception's `point`")
    return error
