"""A watcher's view of the run."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from metaopt.problem.box import Box
from metaopt.problem.points import Point, Points
from metaopt.toolkit.arrays import Array


class StageState(NamedTuple):
    """What one stage keeps: the attributes of its `run.state`, and its `run.per_member`."""

    spec: str
    state: Mapping[str, Any]
    per_member: Mapping[str, Array]


class Iteration(NamedTuple):
    """The part at work, at the end of an iteration. It is for reading only; its points are in the coordinates of `box`.

    `population` and `best` are copies, which may be kept. What is in `stages` goes on changing.
    """

    iteration: int  # how many this part has finished
    progress: float  # the share of this part's budget that is spent
    box: Box
    population: Points
    best: Point | None
    stages: tuple[StageState, ...]
    decode: Callable[[Array], Array]  # from rows of these coordinates to rows in the user's units
