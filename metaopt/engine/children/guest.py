"""A child whose stages work on some of the host's members."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.engine.children.turns import Turns
from metaopt.engine.cycle import Cycle
from metaopt.engine.layers import rivals_of
from metaopt.errors import UsageError
from metaopt.strategy.algebra import Strategy
from metaopt.strategy.proposal import Proposal, Trial
from metaopt.strategy.ranking import Best
from metaopt.strategy.run import Run
from metaopt.toolkit.arrays import Array, Indices


class Visit(Cycle):
    """All but the population, the best point and the count of iterations is the host's."""

    def __init__(self, guest: "Guest") -> None:
        self._guest = guest
        super().__init__(guest.strategy)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._guest.host, name)

    def _end_iteration(self, converged: bool) -> None:
        self._guest.iterations, self._guest.is_settled = self.iterations, converged


class Guest(Turns):
    """Its stages see copies of the members and of their per-member state, and each change is written back.

    A copy and its member have the same seat number, by which they find each other after either side has reordered.
    """

    def __init__(self, host: Cycle, run: Run, strategy: Strategy) -> None:
        super().__init__(host, run, strategy)
        self._visit, self._own_best = Visit(self), Best()
        self._notes: dict[str, NDArray[Any]] = {}  # of each copy: its seat, and where it was when last written back
        self._seats = np.arange(1)  # as they were handed out; no number is used twice
        self._rows = np.arange(0)  # the members that were copied
        self._asked: Proposal | None = None  # in the copies' rows

    @property
    def recommended(self) -> list[Array]:
        return self._visit.recommended

    @property
    def asker(self) -> str:
        return self._visit.asker

    def survival_rule(self) -> Any:
        return self._visit.survival_rule()

    def populate(self, size: int) -> Array | None:
        return self._visit.first_points(size)

    def start(self) -> None:
        self._load(np.arange(len(self.host.population)))
        self._visit.start_stages()
        self._store()

    def take_members(self) -> None:
        self._load(self.members)
        self._visit.best = self._best_of_members() if self.apart else self.host.best

    def step(self) -> Proposal | None:
        self._asked = asked = self._visit.next_proposal()
        self._store()
        if asked is None:
            return None
        if self.apart:
            return Proposal(asked.x, tied=False, keep="never", gradients=asked.gradients)
        members = self._rows if asked.members is None else self._rows[asked.members]
        is_everyone = asked.members is None and len(members) == len(self.host.population)
        return asked._replace(members=members if asked.tied and not is_everyone else None, scratch=False)

    def learn(self, trial: Trial, place: bool) -> None:
        assert self._asked is not None
        visit, ranking, is_late = self._visit, self.host.ranking, bool(self._pieces)
        visit.population.ranking = ranking
        if visit.best is not self.host.best:
            visit.best.offer(trial, ranking)
        asked = self._asked if self.apart or is_late else self._in_copies(trial.proposal)
        visit.learn(Trial(trial, asked, ranking))
        self._store(place, self.apart or is_late)
        self._needs_members |= not self.apart

    def _in_copies(self, proposal: Proposal) -> Proposal:
        """A layer of the host may have named other rivals."""
        assert self._asked is not None
        members = rivals_of(proposal)
        if not proposal.tied or (np.array_equal(members, self._rows) and self._asked.members is None):
            return proposal._replace(members=None)
        if not np.isin(members, self._rows).all():
            raise UsageError(f"a layer named rivals that are not among the members of '{self.strategy}'")
        return proposal._replace(members=np.searchsorted(self._rows, members))

    def _best_of_members(self) -> Best:
        """It stays the same object while it is the same point, so that a search from it goes on."""
        host, best, known = self.host, Best(), self._own_best.point
        best.offer(self.offered(), host.ranking)
        assert best.point is not None
        if known is None or not np.array_equal(known.x, best.point.x):
            self._own_best = best
        return self._own_best

    def _load(self, rows: Indices) -> None:
        visit, table = self._visit, self.run.per_member
        for number, (_, run) in enumerate(visit.stages):
            prefix = f"{self.key}{number} "
            run.per_member.clear()
            run.per_member.update({n.removeprefix(prefix): a[rows] for n, a in table.items() if n.startswith(prefix)})
        visit.population = self.host.population.copy(rows, [self._notes, *(run.per_member for _, run in visit.stages)])
        self._notes.update(x=visit.population.x.copy(), values=visit.population.values.copy())
        self._seat(rows)

    def _seat(self, rows: Indices) -> None:
        self._rows, self._seats = rows, self._seats[-1] + 1 + np.arange(len(rows))
        seats = self.run.per_member[self.key + "seat"] = np.zeros(len(self.host.population), int)
        seats[rows] = self._notes["seat"] = self._seats

    def _pairs(self) -> tuple[Indices, Indices]:
        """The members that still have a copy, and their copies."""
        seats, first = self.run.per_member[self.key + "seat"], self._seats[0]
        copy_at = np.full(len(self._seats), -1)
        copy_at[self._notes["seat"] - first] = np.arange(len(self._notes["seat"]))
        rows = np.flatnonzero(seats >= first)
        copies = copy_at[seats[rows] - first]
        return rows[copies >= 0], copies[copies >= 0]

    def _store(self, place: bool = True, only_better: bool = False) -> None:
        members, copies, notes, only_better = (
            self.host.population,
            self._visit.population,
            self._notes,
            only_better or self.apart,
        )
        if notes["seat"] is not self._seats and not only_better:
            self._select()
        rows, own = self._pairs()
        moved = ((copies.x != notes["x"]).any(axis=1) | (copies.values != notes["values"]))[own]
        if place and moved.any():
            points = copies[own]
            members.replace(rows, points, moved & members.better(points, members[rows]) if only_better else moved)
        notes.update(x=copies.x.copy(), values=copies.values.copy())
        for number, (_, run) in enumerate(self._visit.stages):
            for name, array in run.per_member.items():
                _write(self.run.per_member, f"{self.key}{number} {name}", len(members), rows, array[own])

    def _select(self) -> None:
        """Do to the members what a stage has done to the order and number of their copies."""
        seats = self.run.per_member[self.key + "seat"]
        row_at = {seat: row for row, seat in enumerate(seats.tolist())}
        others, kept = np.flatnonzero(seats < self._seats[0]), self._notes["seat"].tolist()
        if all(seat in row_at for seat in kept):
            self.host.population.select([*others, *(row_at[seat] for seat in kept)])
            self._seat(len(others) + np.arange(len(kept)))


def _write(table: dict[str, NDArray[Any]], name: str, size: int, rows: Indices, values: NDArray[Any]) -> None:
    """Members that a stage has not yet met hold zeros."""
    held = table.get(name)
    if held is None or held.shape[1:] != values.shape[1:]:
        held = np.zeros((size, *values.shape[1:]), values.dtype)
    table[name] = held = held.astype(np.result_type(held, values), copy=False)
    held[rows] = values
