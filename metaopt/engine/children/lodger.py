"""A child with parts and populations of its own."""

import numpy as np

from metaopt.engine.budget import Budget, Span
from metaopt.engine.children.turns import Turns
from metaopt.engine.cycle import Cycle
from metaopt.engine.itinerary import Itinerary
from metaopt.engine.part import ActivePart
from metaopt.engine.stage import place
from metaopt.errors import UsageError
from metaopt.problem.points import Point, Points
from metaopt.strategy.algebra import Strategy
from metaopt.strategy.composite import Leg
from metaopt.strategy.proposal import Proposal, Trial
from metaopt.strategy.ranking import Best, Ranking
from metaopt.strategy.run import Run
from metaopt.strategy.view import Between, View, seen, with_slopes
from metaopt.toolkit.arrays import Array, Mask

_UNLIMITED = Budget()


class Lodger(Turns):
    """It runs as it would alone, on the host's progress. Once it has ended, its next turn begins it again.

    One that ended by converging waits for a better point first.
    """

    def __init__(self, host: Cycle, run: Run, strategy: Strategy) -> None:
        super().__init__(host, run, strategy)
        self._itinerary: Itinerary | None = None
        self._part: ActivePart | None = None
        self._view: View | None = None  # from the host's coordinates to that part's, if they differ
        self._asked: tuple[Proposal, Array] | None = None  # in the part's coordinates
        self._known = Best()  # of all that it has found or been given
        self._has_ended, self._has_converged = True, False

    @property
    def recommended(self) -> list[Array]:
        return [] if self._part is None else [self._to_host(x[None])[0] for x in self._part.recommended]

    @property
    def ranking(self) -> Ranking:
        """The host's, with nothing forgiven."""
        return self.host.world.books.ranking_for(self.host.leg.goal)

    @property
    def asker(self) -> str:
        assert self._part is not None
        return self._part.asker

    def take_members(self) -> None:
        host, points, known, ranking = self.host, self.offered(), self._known.point, self.ranking
        part = self._part_at_work()
        if part is not None and not part.started:
            return
        news = points if known is None else points[ranking.better(points, known)]
        self._known.offer(points, ranking)
        if part is not None and news:
            part.welcome(seen(self._view, news))
        elif part is None and (news or not self.is_settled):
            self._set_out(points, Leg(self.strategy, view=host.leg.view, goal=host.leg.goal))

    def leaders(self, count: int) -> Points | None:
        found = self._itinerary and self._itinerary.findings(self._part, self._unfinished())
        usable = found and found[:count][found.values[:count] < np.inf]
        return seen(self.host.leg.view, usable) if usable else None

    def step(self) -> Proposal | None:
        if (part := self._part_at_work()) is None:
            self._limit, self.iterations = None, self.iterations + 1  # which ends the turn
            return None
        before, self._asked = part.iterations, part.propose()
        self.iterations += part.iterations - before
        if self._asked is None:
            return None
        proposal, x = self._asked
        return Proposal(self._to_host(x), tied=False, keep="never", gradients=proposal.gradients)

    def room(self) -> float:
        """A part with none is closed."""
        part, itinerary = self._part, self._itinerary
        assert part is not None
        assert itinerary is not None
        room = self._measure(part)
        if room and not part.ended:
            return room
        itinerary.close(part, self._unfinished(), self.spent)
        self.iterations += not part.iterations and self.spent > part.span.first  # or short restarts would fill a turn
        self._has_converged, self._part, self._open, self._pieces = bool(part.ended), None, None, []
        return 0

    def learn(self, trial: Trial, place: bool) -> None:
        assert self._part is not None
        assert self._asked is not None
        part, (proposal, u), before = self._part, self._asked, self._part.iterations
        self._known.offer(trial, self.ranking)
        points = Points(trial.x, trial.values, trial.violations, trial.details)
        if (view := self._view) is not None:
            points.x = np.where(trial.x == view.outward(u), u, seen(view, trial).x)
            points.details = with_slopes(trial.details, view.slopes(points.x))
        part.idle = 0
        self._measure(part)
        part.accept(points, proposal)
        self.iterations += part.iterations - before

    def end_turn(self) -> None:
        """Its best point competes with the best of the turn's members, its second with the second, and so on."""
        members, rows = self.host.population, self.members
        if self.spent > self._first_spent and not self.host.is_lone and (found := self.leaders(len(rows))):
            if not members.ranking.is_partial:
                rows = rows[members.order(members[rows])[: len(found)]]
                members.replace(rows, found, new_to(members, found) & members.better(found, members[rows]))
            elif new := found[new_to(members, found)]:  # a front has no order to pair by
                place(members, Trial(new, Proposal(new.x, tied=False), members.ranking))
        super().end_turn()

    def _set_out(self, members: Points | None, leg: Leg, record: Point | None = None) -> None:
        host, known = self.host, [group and Points.join([group]) for group in (members, record)]
        for points in filter(None, known):
            points.x = points.x if leg.view is None else leg.view.outward(points.x)
        span = Span(host.progress, 1.0, self.spent, self.spent + host.remaining)
        self._itinerary = Itinerary(host.world, self.strategy, span, None, known[0], leg, known[1])
        self._has_ended = self.is_settled = False

    def _part_at_work(self) -> ActivePart | None:
        while not self._has_ended and (self._part is None or not self.room()):
            assert self._itinerary is not None
            self._part = part = self._itinerary.next_part(_UNLIMITED, self.host.progress, self.spent)
            if part is None:
                self._has_ended, self.is_settled = True, self._has_converged
            elif part.leg.distinct or part.leg.until_noise:
                raise UsageError(f"'{self.strategy}' watches all evaluations of a run, so it cannot be inside a stage")
            else:
                own, outer = part.leg.view, self.host.leg.view
                self._view = None if own is None or own is outer else own if outer is None else Between(outer, own)
        return self._part

    def _measure(self, part: ActivePart) -> float:
        part.progress, room = part.span.measure(_UNLIMITED, self.host.progress, self.spent)
        part.remaining = min(room, self.host.remaining)
        return room

    def _unfinished(self) -> list[Points]:
        return [seen(self._view, piece) for piece in self._pieces]

    def _to_host(self, u: Array) -> Array:
        return u if self._view is None else self._view.outward(u)


def new_to(members: Points, points: Points) -> Mask:
    """By their outcomes, as the way through a view may have rounded their places."""
    present = set(zip(members.values.tolist(), members.violations.tolist(), strict=True))
    return np.array(
        [one not in present for one in zip(points.values.tolist(), points.violations.tolist(), strict=True)]
    )
