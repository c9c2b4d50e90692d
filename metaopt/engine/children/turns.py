"""What both kinds of child share: turns that are measured in iterations or evaluations."""

import abc
import math
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from metaopt.engine.cycle import Cycle
from metaopt.engine.layers import as_offered, untraceable
from metaopt.errors import UsageError, shorten
from metaopt.problem.points import Points
from metaopt.strategy.algebra import Strategy
from metaopt.strategy.child import Child
from metaopt.strategy.proposal import Proposal, Trial
from metaopt.strategy.run import Run
from metaopt.toolkit import check_integer
from metaopt.toolkit.arrays import Array, Indices


class Turns(Child):
    """A proposal that is too long for a turn waits for the next, so that the strategy always gets a whole trial.

    What it notes about members stands in the host stage's `per_member`, and so follows them.
    """

    def __init__(self, host: Cycle, run: Run, strategy: Strategy) -> None:
        self.host, self.run, self.strategy = host, run, strategy
        self.key = f"child {len(run.children)}: "
        self.apart = self.is_settled = False  # the second says that its last iteration ended with convergence
        self.iterations = 0
        self._needs_members = False
        self._open: Proposal | None = None  # in the host's coordinates and rows
        self._pieces: list[Points] = []  # its evaluated start
        self._out: Proposal | None = None  # the piece that the operator has been given
        self._changes = -1  # of the host's best point, when its last turn ended
        self._limit: float | None = None  # of `spent`, in a turn that is measured in evaluations
        self._first_iteration = self._last_active = self._first_spent = 0

    @property
    @abc.abstractmethod
    def recommended(self) -> list[Array]: ...

    def populate(self, size: int) -> Array | None:
        return None

    def start(self) -> None:
        """The host's population has been evaluated."""

    @abc.abstractmethod
    def take_members(self) -> None:
        """Catch up with the members of this turn."""

    @abc.abstractmethod
    def step(self) -> Proposal | None:
        """Ask the next stage."""

    @abc.abstractmethod
    def learn(self, trial: Trial, place: bool) -> None:
        """Take the outcome of all of that proposal."""

    @property
    @abc.abstractmethod
    def asker(self) -> str:
        """The stage whose proposal is open."""

    def room(self) -> float:
        """How much more the open proposal may spend, apart from the turn's limit."""
        return math.inf

    def end_turn(self) -> None:
        self.busy, self._changes = False, self.host.best.changes

    @property
    def converged(self) -> bool:
        return self.is_settled and self._changes == self.host.best.changes

    @property
    def is_out(self) -> bool:
        return self._out is not None

    @property
    def members(self) -> Indices:
        return np.flatnonzero(self.run.per_member[self.key + "chosen"])

    def offered(self) -> Points:
        """The members of this turn. The host's best point, which need not be a member, goes with the best of them."""
        host, rows = self.host, self.members
        assert host.best.point is not None
        members = host.population[rows]
        first = host.population.order()[0]
        is_missing = first in rows and host.ranking.better(host.best.point, host.population.point(first))
        return Points.join([host.best.point, members]) if is_missing else members

    def twin(self) -> Self:
        twin = cast(Self, self.host.world.add_child(self.host, self.run, self.strategy))
        twin.start()
        return twin

    def begin(self, members: ArrayLike | None = None, *, evals: int | None = None, apart: bool = False) -> None:
        if self.busy:
            raise UsageError(f"a turn of '{self.strategy}' is under way; begin one only if the child is not busy")
        chosen = np.zeros(len(self.host.population), bool)
        try:
            chosen[slice(None) if members is None else np.asarray(members)] = True
        except IndexError:
            chosen[:] = False
        if not chosen.any():
            raise UsageError(
                f"a turn of '{self.strategy}' needs members from 0 to {len(chosen) - 1}, got {shorten(members)}"
            )
        self.run.per_member[self.key + "chosen"] = chosen
        self._limit = None if evals is None else self.spent + check_integer("evals", evals, at_least=1)
        self._first_iteration = self._last_active = self.iterations
        self.busy, self.apart, self._needs_members, self._first_spent = True, apart, True, self.spent

    def propose(self) -> Proposal | None:
        while self.busy and not self._is_over():
            if self._open is None:
                if self._needs_members:
                    self._needs_members = False
                    self.take_members()
                self._open = self.step()
            elif (room := self.room()) > 0 and self._open is not None:
                self._out, self.run._asked = self._next_piece(self._open, room), self
                self.host.asker = self.asker
                return self._out
        if self.busy:
            self.end_turn()
        return None

    def abandon(self) -> None:
        """The stage's turn has ended. Points that were offered and not evaluated are offered again if a part was."""
        if self._out is not None and not self._pieces:
            self._open = None
        self._out = self.run._asked = None
        if self.busy:
            self.end_turn()

    def accept(self, trial: Trial, place: bool) -> None:
        """`place` is false if a hook of the host stage has placed the points."""
        assert self._out is not None
        assert self._open is not None
        whole, out, self._out, self.run._asked = self._open, self._out, None, None
        self.spent += len(trial) * (1 + out.gradients)
        trial, self._last_active = as_offered(out, trial, self.host.population), self.iterations
        if len(trial) != len(out.x):
            raise untraceable(self.strategy.spec, out, trial)
        if out is not whole:
            self._pieces.append(trial)
            if sum(map(len, self._pieces)) < len(whole.x):
                return
            trial = Trial(Points.join(self._pieces), whole, self.host.ranking)
        self._open = None
        self.learn(trial, place)
        self._pieces = []

    def _is_over(self) -> bool:
        has_iterated = self.iterations > self._first_iteration
        if self._limit is None or not len(self.members):
            return has_iterated or not len(self.members)
        cost = 2 if self._open is not None and self._open.gradients and self.spent > self._first_spent else 1
        is_idle = self.iterations > self._last_active + (self.spent > self._first_spent)
        return self.spent + cost > self._limit or is_idle or (has_iterated and self.is_settled)

    def _next_piece(self, whole: Proposal, room: float) -> Proposal:
        room = min(room, math.inf if self._limit is None else self._limit - self.spent) / (1 + whole.gradients)
        done = sum(map(len, self._pieces))
        if not done and room >= len(whole.x):
            return whole
        x = whole.x[done : done + max(int(min(room, len(whole.x))), 1)]
        return Proposal(x, tied=False, keep="never", gradients=whole.gradients)
