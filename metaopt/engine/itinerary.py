"""The walk through a strategy's composites, which decides what part runs next and with what."""

import math

import attrs
import numpy as np

from metaopt.engine.budget import Budget, Span
from metaopt.engine.cycle import World
from metaopt.engine.part import ActivePart
from metaopt.problem.points import Point, Points, objectives_of
from metaopt.strategy.algebra import Part, Strategy, share_of
from metaopt.strategy.composite import Course, Leg, LegReport, Sequential, next_leg
from metaopt.strategy.ranking import Best
from metaopt.strategy.view import Nested, seen
from metaopt.toolkit.arrays import Array

_MAX_IDLE_LEGS = 100


class Frame:
    """A composite at work."""

    def __init__(self, world: World, composite: Sequential, leg: Leg, span: Span, handed: Points | None) -> None:
        self.composite, self.leg, self.span = composite, leg, span
        space, view = world.settings.space, leg.view
        start = None if space.x0 is None else space.encode(space.x0)
        is_linear = view is None or view.is_linear
        self.course = Course(
            world.rng,
            space.box if view is None else view.box,
            space.sizes if is_linear else np.full(space.box.dim, math.inf),
            start if start is None or view is None else view.inward(start),
            is_linear and world.settings.constraints.linear is not None,
            space.size,
            world.books.ranking,
        )
        self.members = handed  # what the next leg may inherit, best first
        self.best = Best()  # of its own legs
        self.idle_legs, self.is_over = 0, False


class Itinerary:
    def __init__(
        self,
        world: World,
        strategy: Strategy,
        span: Span,
        x0: Array | None,
        handed: Points | None,
        leg: Leg | None = None,
        record: Points | None = None,
    ) -> None:
        """All points are in the run's own coordinates, even if the outer `leg` has a view."""
        self.world = world
        self._x0 = x0
        self._last: Points | None = None  # the members of the last part that ended
        root = Part(strategy)
        self._leg = leg = (leg or Leg(root))._replace(strategy=root)
        members = None if handed is None else self._ranked([handed], leg)
        self._frames = [Frame(world, root, leg, span, members)]
        self._record = self._frames[0].best  # of all parts so far
        for known in filter(None, (record, members)):
            self._offer(self._frames[0], known)

    def next_part(self, budget: Budget, progress: float, spent: int) -> ActivePart | None:
        """The part to run now, or None when the strategy has no more."""
        while self._frames:
            frame = self._frames[-1]
            course = frame.course
            course.progress, course.remaining = frame.span.measure(budget, progress, spent)
            course.ranking, course.record = self.world.books.ranking_for(frame.leg.goal), self._record_in(frame.leg)
            course.front = None if (front := self.world.books.front) is None else front.objectives
            course.noisy = self.world.books.noisy
            is_cut = frame.is_over or (frame.leg.until_noise and self.world.books.noise is not None)
            alive = course.remaining > 0 and frame.idle_legs < _MAX_IDLE_LEGS and not is_cut
            leg = next_leg(frame.composite, course) if alive else None
            if leg is None:
                self._frames.pop()
                size, gave_up = (0, False) if course.last is None else (course.last.population, course.last.gave_up)
                self._report(LegReport(spent - frame.span.first, size, frame.best.point, gave_up), frame.members)
                continue
            span = _span(frame, leg, progress, spent)
            leg = _within(frame, leg)
            handed = self._inherited(frame, leg) if leg.inherit else None
            if isinstance(leg.strategy, Sequential):
                self._frames.append(Frame(self.world, leg.strategy, leg, span, handed))
            else:
                x0 = self._x0 if spent == 0 else None
                if leg.view is not None:
                    handed, x0 = handed and seen(leg.view, handed), None if x0 is None else leg.view.inward(x0)
                return ActivePart(self.world, leg, span, handed, x0, self._record_in(leg))
        return None

    def close(self, part: ActivePart, unfinished: list[Points], spent: int) -> None:
        """End a part. `unfinished` is what was evaluated of a proposal that its budget cut short."""
        self._last = members = self._members_of(part, unfinished)
        if members is not None:
            for frame in self._frames:
                self._offer(frame, members if "objectives" in members.details else members[:1])
        self._report(
            LegReport(spent - part.span.first, part.size, members.point(0) if members else None, part.gave_up), members
        )

    def findings(self, part: ActivePart | None, unfinished: list[Points]) -> Points | None:
        """The best point so far and the members of the part at work, or of the last one, best first."""
        members = self._last if part is None else self._members_of(part, unfinished)
        found: list[Points | Point] = [group for group in (self._record.point, members) if group is not None]
        return self._ranked(found, self._leg) if found else None

    def give_up_distinct(self) -> None:
        """End the composites inside a `distinct` leg, which finds no more new points."""
        for frame in self._frames:
            frame.is_over = frame.is_over or bool(frame.leg.distinct)

    def _members_of(self, part: ActivePart, unfinished: list[Points]) -> Points | None:
        found = [*part.findings(), *unfinished]
        members = self._ranked(found, part.leg) if found else None
        if members is not None and part.leg.view is not None:
            members.x = part.leg.view.outward(members.x)
        return members

    def _offer(self, frame: Frame, points: Points) -> None:
        books, goal = self.world.books, frame.leg.goal
        frame.best.offer(books.valued(points, goal), books.ranking_for(goal))

    def _inherited(self, frame: Frame, leg: Leg) -> Points | None:
        """With several objectives that includes the run's front, of which a part's members hold only a little."""
        if not self.world.books.ranking.is_partial:
            return frame.members
        groups: list[Points | Point] = [] if frame.members is None else [frame.members]
        if (front := self.world.books.front) is not None:
            x = self.world.settings.space.encode(front.x)
            groups.append(Points(x, front.values, front.violations, objectives_of(front)))
        return self._ranked(groups, leg) if groups else None

    def _record_in(self, leg: Leg) -> Point | None:
        """Under a goal of its own, only the legs with that goal count."""
        frames = (frame.best.point for frame in self._frames if frame.leg.goal is leg.goal)
        record, view = self._record.point if leg.goal is self._leg.goal else next(frames, None), leg.view
        return record if record is None or view is None else seen(view, record).point(0)

    def _report(self, report: LegReport, members: Points | None) -> None:
        if not self._frames:
            return
        frame = self._frames[-1]
        frame.course.legs += 1
        frame.course.last = report
        frame.idle_legs = 0 if report.evaluations else frame.idle_legs + 1
        if members is not None:
            frame.members = members if frame.members is None else self._ranked([frame.members[:1], members], frame.leg)

    def _ranked(self, groups: list[Points | Point], leg: Leg) -> Points:
        """The distinct points, best first."""
        points = self.world.books.valued(Points.join(groups), leg.goal)
        order = self.world.books.ranking_for(leg.goal).order(points).tolist()
        first_seen = {points.x[row].tobytes(): row for row in reversed(order)}
        distinct = set(first_seen.values())
        return points[np.array([row for row in order if row in distinct])]


def _span(frame: Frame, leg: Leg, progress: float, spent: int) -> Span:
    start, end, first, last = attrs.astuple(frame.span)
    until, share = leg.until, share_of(leg.strategy)
    if until is None and share is not None:
        until = frame.course.progress + share
    if until is not None and until < 1:
        end = start + until * (end - start)
        if last < math.inf:
            last = first + math.ceil(until * (last - first))
    return Span(progress, end, spent, last if leg.evals is None else min(last, spent + leg.evals))


def _within(frame: Frame, leg: Leg) -> Leg:
    """A leg with the settings of the one around it folded in."""
    outer, patience = frame.leg, leg.patience or frame.leg.patience
    if outer.patience and patience and not isinstance(frame.composite, Part):
        patience = min(patience, outer.patience)  # a composite's own may be a mere default
    return leg._replace(
        population=outer.population or leg.population,
        patience=patience,
        until_noise=outer.until_noise or leg.until_noise,
        distinct=leg.distinct or outer.distinct,
        goal=outer.goal or leg.goal,
        growth=outer.growth * leg.growth,
        spread=outer.spread * leg.spread,
        view=Nested(outer.view, leg.view) if outer.view and leg.view else outer.view or leg.view,
    )
