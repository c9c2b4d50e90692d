"""What a stopping rule sees, and what it answers."""

import abc
import math
from typing import Any, NamedTuple

from metaopt.problem.points import Point, Points


class Stop(NamedTuple):
    """Why a run ended: a short name for `result.stop`, and words for `result.message`."""

    reason: str
    message: str


class Status(abc.ABC):
    """Where a run stands after its last whole batch. The counts mean what they mean in a `Result`."""

    def __init__(self, maximize: bool) -> None:
        self.sign = -1.0 if maximize else 1.0
        self.signs: Any = 1.0  # of several objectives
        self.nfev = self.njev = self.nit = self.nfailed = 0
        self.seconds = self.progress = 0.0
        self.improved_at = 0  # the iteration that found the best point
        self.first_error: str | None = None
        self.noisy = False  # the user has said so, or it has been found
        self.noise: float | None = None  # its deviation, once that has been measured
        self.is_checking = False  # whether the next evaluations are to show if it is
        self.usual = math.inf  # under noise, the median of the latest values, with the minimising sign
        self.reserve = 0  # evaluations that are kept for after the search
        self.latest: Points | None = None  # the values and violations of that batch, with the minimising sign

    @property
    @abc.abstractmethod
    def best(self) -> Point | None:
        """The best point so far. Its `x` is a row in the user's units, and its value has the minimising sign."""

    @property
    @abc.abstractmethod
    def fun(self) -> float:
        """That point's value as the objective gave it."""

    @property
    def front(self) -> Points | None:
        """With several objectives, the feasible points that no other dominates, once there are any."""
        return None

    @property
    def feasible(self) -> bool:
        return self.best is not None and self.best.violation == 0 and self.best.value < math.inf
