"""The protocol by which a strategy runs others one after another."""

import abc
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import attrs
import numpy as np

from metaopt.problem.box import Box
from metaopt.problem.points import Point
from metaopt.strategy.algebra import Brief, Chain, Part, Strategy, share_of
from metaopt.strategy.ranking import Ranking
from metaopt.strategy.view import View
from metaopt.toolkit.arrays import Array


class Leg(NamedTuple):
    """A composite's order to run one strategy."""

    strategy: Strategy
    inherit: bool = True  # start from the best members found so far, rather than from nothing
    until: float | None = None  # the composite's progress at which the leg ends
    evals: int | None = None  # the most evaluations that it may spend
    patience: int | None = None  # end a part after this many iterations without a better point
    population: int | None = None  # a population stated further out wins
    growth: float = 1.0  # a factor on the population
    spread: float = 1.0  # a factor on the first step size, which operators read as `run.spread`
    view: View | None = None  # another box to search
    until_noise: bool = False  # short for `around=UntilNoisy`
    distinct: float = 0  # above 0, short for `around=functools.partial(WithoutRepeats, known_for_new=distinct)`
    goal: Callable[[Array], Array] | None = None  # from a row of several objectives for each point to its single value
    around: Callable[[Any, Any], Any] | None = None  # a `Wrapper` class, whose search goes around the leg's


class LegReport(NamedTuple):
    """How a leg went."""

    evaluations: int
    population: int  # the size that its last part began with
    best: Point | None
    gave_up: bool = False  # the stages of its last part found that they do not suit the problem


class Verdict(NamedTuple):
    """A composite's finding that more search is unlikely to pay."""

    floor: float  # it holds unless the run has a value below this, with the minimising sign
    evidence: str  # for the result's message


@attrs.define
class Course:
    """What a composite sees when it picks its next leg."""

    rng: np.random.Generator
    box: Box
    # For each coordinate of the box whose bounds are open or very wide, its size at the start; else infinity.
    sizes: Array
    start: Array | None  # the user's x0
    has_linear: bool  # some constraints are linear in these coordinates
    size: float  # how many points the run's space has
    ranking: Ranking  # to compare the legs' best points by
    yields: bool = False  # the objective is known to be a generator
    has_levels: bool = False  # the space has a `Fidelity` with coarse levels
    progress: float = 0.0  # through the composite's own budget
    remaining: float = math.inf  # evaluations left in that budget
    noisy: bool = False  # the user has said so, or it has been found
    legs: int = 0  # how many have ended
    last: LegReport | None = None
    record: Point | None = None  # the best point of the run so far
    front: Array | None = None  # with several objectives, those of the run's front so far, with the minimising sign
    state: SimpleNamespace = attrs.Factory(SimpleNamespace)
    verdict: Verdict | None = None  # set it to end a run that has no stated budget

    @property
    def dim(self) -> int:
        return self.box.dim


@attrs.frozen
class Composite(Strategy, abc.ABC):
    """A strategy that runs others one after another, as `>>` and restarts do."""

    def resolve(self, brief: Brief) -> Strategy:
        return super().resolve(brief._replace(may_stop_early=False))  # a leg does not know what follows it

    @abc.abstractmethod
    def next_leg(self, course: Course) -> Leg | None:
        """Return the leg to run now, or None to end. Asked at the start, and whenever a leg ends with budget left."""


Sequential = Composite | Part | Chain


def next_leg(strategy: Sequential, course: Course) -> Leg | None:
    """Return what a composite answers, or the same for `part` and `>>`."""
    if isinstance(strategy, Composite):
        return strategy.next_leg(course)
    if isinstance(strategy, Part):
        return None if course.legs else leg_of_part(strategy)
    if course.legs == len(strategy.parts):
        return None
    return Leg(strategy.parts[course.legs], until=_end_of_part(strategy, course.legs))


def leg_of_part(part: Part) -> Leg:
    return Leg(part.strategy, evals=part.evals, patience=part.patience, population=part.population)


def _end_of_part(chain: Chain, number: int) -> float:
    """Return the chain's progress at which this part ends. Parts that state no share split what is left."""
    stated = [share_of(part) for part in chain.parts]
    equal = (1 - sum(share or 0 for share in stated)) / max(stated.count(None), 1)
    shares = [share or equal for share in stated]
    whole = sum(shares) if math.isclose(sum(shares), 1) else 1.0  # rounding must not leave a sliver unspent
    return sum(shares[: number + 1]) / whole
