"""An operator's view of the run."""

import operator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.problem.box import Box
from metaopt.problem.constraints import Linears
from metaopt.problem.points import Point, Points
from metaopt.strategy.child import Child
from metaopt.strategy.options import Numeric
from metaopt.strategy.population import Population
from metaopt.strategy.proposal import Proposal
from metaopt.strategy.ranking import Best, Ranking
from metaopt.toolkit.arrays import Array


class Scene:
    """What the stages of one part share. The engine keeps it up to date, and `Run` says what each field means."""

    rng: np.random.Generator
    box: Box
    has_gradient: bool
    has_residuals: bool
    linear: Linears | None
    equality_tolerance: float
    spread: float
    noisy: bool
    noise: float
    population: Population
    ranking: Ranking
    best: Best
    record: Point | None
    progress: float
    remaining: float
    iterations: int


def _shared(path: str) -> Any:
    """A read-only attribute that follows the scene."""
    return property(operator.attrgetter(f"_scene.{path}"))


class Run:
    """What one stage sees of its part."""

    __slots__ = (
        "_asked",
        "_offered",
        "_scene",
        "box",
        "children",
        "converged",
        "gave_up",
        "has_gradient",
        "per_member",
        "recommended",
        "rng",
        "spread",
        "state",
        "waits",
    )

    population: Population = _shared("population")
    best: Point = _shared("best.point")  # of this part, member or not; a new object whenever it changes
    record: Point | None = _shared("record")  # the best of the parts before this one, which a restart has to beat
    earlier: Points | None = _shared("earlier")  # all points of a warm start
    ranking: Ranking = _shared("ranking")  # the present rule for which point is better; the engine may replace it
    constrained: bool = _shared("ranking.constrained")  # whether values alone do not tell which is better
    linear: Linears | None = _shared("linear")  # the constraints that are known to be linear in the box's coordinates
    equality_tolerance: float = _shared("equality_tolerance")
    has_residuals: bool = _shared("has_residuals")  # whether a value is a sum of squares, of `details["residuals"]`
    noisy: bool = _shared("noisy")  # whether a point's value is known to vary
    noise: float = _shared("noise")  # by how much, as a deviation, if that has been measured; else 0
    progress: float = _shared("progress")  # the share of this part's budget that is spent, from 0 to 1
    remaining: float = _shared("remaining")  # its evaluations left; infinite if only iterations or time limit it
    iteration: int = _shared("iterations")  # how many it has finished

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.rng, self.box, self.has_gradient, self.spread = scene.rng, scene.box, scene.has_gradient, scene.spread
        self.state = SimpleNamespace()  # takes any attributes, for this stage alone
        # Arrays with a row for each member, which follow the members when any stage reorders or resizes them.
        self.per_member: dict[str, NDArray[Any]] = {}
        self.children: list[Child] = []  # one for each strategy among the operator's options
        self._asked: Any = None  # the child whose points are out
        self._offered: Proposal | None = None  # the operator's own proposal, before its layers
        self.recommended: Array | None = None  # under noise, where the stage believes the optimum to be
        self.waits = False  # a stage with children side by side has returned None only until more outcomes are in
        self.converged = False
        self.gave_up = False  # set with `converged` if the method does not suit the problem

    def now(self, option: Numeric) -> float:
        """The present value of an option that is a number or a schedule."""
        return option(self._scene.progress) if callable(option) else option
