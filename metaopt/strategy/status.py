"""What a stopping rule or a watcher sees, and what a stopping rule answers."""

import abc
import math
from typing import NamedTuple, final

from metaopt.problem.points import Point, Points


@final
class Stop(NamedTuple):
    """Why a run or a search ended: a short name for `result.stop`, and words for `result.message`."""

    reason: str
    message: str


class Status(abc.ABC):
    """Where a run stands after its last whole batch. The counts mean what they mean in a `Result`."""

    def __init__(self, maximize: bool) -> None:
        self.sign = -1.0 if maximize else 1.0
        self.nfev = 0
        self.njev = 0
        self.discount = 0.0  # by how much cheap looks have cost less than whole evaluations
        self.nit = 0
        self.nfailed = 0
        self.first_error: str | None = None
        self.seconds = 0.0
        self.progress = 0.0
        self.noisy = False  # the user has said so, or it has been found
        self.noise: float | None = None  # its deviation, once that has been measured
        self.latest: Points | None = None  # the values and violations of that batch, with the minimising sign
        self.latest_iteration = 0  # the one that it belongs to

    @property
    @abc.abstractmethod
    def improved_at(self) -> int:
        """The iteration that found the best point."""

    @property
    @abc.abstractmethod
    def best(self) -> Point | None:
        """The best point so far. Its `x` is a row in the user's units, and its value has the minimising sign."""

    @property
    @abc.abstractmethod
    def fun(self) -> float:
        """That point's value as the objective gave it."""

    @property
    @abc.abstractmethod
    def front(self) -> Points | None:
        """With several objectives, the feasible points that no other dominates, once there are any."""

    @property
    def cost(self) -> float:
        """What has been spent, in whole evaluations."""
        return round(self.nfev + self.njev - self.discount, 9)

    @property
    def feasible(self) -> bool:
        return self.best is not None and self.best.violation == 0 and self.best.value < math.inf
