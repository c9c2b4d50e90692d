"""One search after another: the legs of a composite, of `>>` or of `part`."""

import math
from typing import Any

import numpy as np

from metaopt.engine.context import Context
from metaopt.engine.search import EXHAUSTED, FINISHED, Report, Request, Search
from metaopt.problem.points import Point, Points
from metaopt.strategy.algebra import Part, Strategy, share_of
from metaopt.strategy.composite import Course, Leg, LegReport, Sequential, leg_of_part, next_leg
from metaopt.strategy.ranking import Best
from metaopt.strategy.status import Stop

_MAX_IDLE_LEGS = 100


class SequenceSearch(Search):
    """A composite at work. It starts each leg with the members that the earlier ones left."""

    def __init__(self, composite: Sequential, context: Context) -> None:
        self._composite = composite
        self._context = context
        self._course = _first_course(context)
        self._members = context.members
        self._best = Best()  # of its own legs
        self._leg: Search | None = None
        self._leg_first = 0  # the evaluations that were spent when it began
        self._leg_stop: Stop | None = None  # set while it has ended and its requests are still out
        self._last_members: Points | None = None  # of the last leg, until the next begins
        self._last_stop = FINISHED
        self._idle_legs = 0

    def ask(self) -> Request | Stop | None:
        if self._leg is None:
            return self._start_leg()
        step = self._leg_stop or self._leg.ask()
        if type(step) is not Stop:
            return step
        self._leg_stop = step
        if not self._context.usage.out:
            self._close_leg()
        return None

    @property
    def part(self) -> Any:
        return None if self._leg is None else self._leg.part

    def findings(self) -> Points | None:
        members = self._last_members if self._leg is None else self._leg.findings()
        return self._context.selection.ranked([self._best.point, members])

    def welcome(self, points: Points) -> None:
        if self._leg is not None:
            self._leg.welcome(points)

    def close(self) -> Report:
        self._close_leg()
        last, best = self._course.last, self._best.point
        return Report(
            members=self._members,
            found=None if best is None else Points.join([best]),
            population=0 if last is None else last.population,
            gave_up=last is not None and last.gave_up,
        )

    def _start_leg(self) -> Stop | None:
        """Start the leg that the composite picks, or return why the last one ended if there is none."""
        context, course = self._context, self._course
        course.remaining = context.allowance.measure()
        if not course.remaining or self._idle_legs >= _MAX_IDLE_LEGS or self._last_stop is EXHAUSTED:
            return self._last_stop
        front = context.status.front
        course.progress = context.allowance.progress
        course.ranking = context.selection.ranking
        course.record = self.record()
        course.front = None if front is None else front.objectives
        course.noisy = context.status.noisy
        leg = next_leg(self._composite, course)
        context.status.verdict = course.verdict or context.status.verdict
        if leg is None:
            return self._last_stop
        self._leg_first = context.usage.spent
        self._last_members = None
        members = self._inheritance() if leg.inherit else None
        inner = _within(context, leg, self._composite)._replace(members=members, record=course.record)
        self._leg = context.builder.search(leg, inner)
        return None

    def _close_leg(self) -> None:
        if self._leg is None:
            return
        report = self._leg.close()
        self._last_stop = self._leg_stop or FINISHED
        self._leg = self._leg_stop = None
        evaluations = self._context.usage.spent - self._leg_first
        self._idle_legs = 0 if evaluations else self._idle_legs + 1
        self._course.legs += 1
        self._course.last = LegReport(evaluations, report.population, report.best, report.gave_up)
        selection = self._context.selection
        if report.found is not None:
            self._best.offer(selection.valued(report.found), selection.ranking)
        self._last_members = report.members
        if report.members is not None:
            earlier = self._members
            self._members = report.members if earlier is None else selection.ranked([earlier[:1], report.members])

    def record(self) -> Point | None:
        """Return the best point so far, of the searches before this one and of its own legs."""
        record, own = self._context.record, self._best.point
        if record is None or own is None:
            return own or record
        return self._context.selection.ranking.challenger(Points.join([own]), record) or record

    def _inheritance(self) -> Points | None:
        """Return the members so far, with the archive's front, of which they hold only a little."""
        context, front = self._context, self._context.status.front
        if front is None:
            return self._members
        return context.selection.ranked([self._members, context.seen(front.bare())])


def start_alone(strategy: Strategy, context: Context) -> SequenceSearch:
    """Return the search of a strategy that is no leg of another, and starts from the context's members."""
    selection = context.selection
    members = selection.ranked([context.members])
    record = context.record
    if members is not None:
        record = selection.ranking.challenger(members, record) or record
    return SequenceSearch(Part(strategy), context._replace(members=members, record=record))


def start_run(strategy: Strategy, context: Context) -> Search:
    """Return the search of a run's strategy. With nothing to hand on, the `part`s around it need none of their own."""
    if context.members is not None:
        return start_alone(strategy, context)
    leg = Leg(Part(strategy))
    while isinstance(part := leg.strategy, Part):
        leg = leg_of_part(part)
        context = _within(context, leg, part)
    return context.builder.search(leg, context)


def _within(outer: Context, leg: Leg, composite: Sequential) -> Context:
    """Return a composite's context with the limits and settings of its next leg folded in."""
    until, share = leg.until, share_of(leg.strategy)
    if until is None and share is not None:
        until = outer.allowance.progress + share
    patience = leg.patience or outer.patience
    if outer.patience and patience and not isinstance(composite, Part):
        patience = min(patience, outer.patience)  # a composite's own may be a mere default
    return outer._replace(
        allowance=outer.allowance.next_stretch(until, leg.evals),
        population=outer.population or leg.population,
        growth=outer.growth * leg.growth,
        spread=outer.spread * leg.spread,
        patience=patience,
    )


def _first_course(context: Context) -> Course:
    space, coordinates = context.problem.space, context.coordinates
    return Course(
        rng=context.rng,
        box=context.box,
        sizes=space.sizes if coordinates.is_linear else np.full(space.box.dim, math.inf),
        start=None if space.x0 is None else coordinates.from_rows(space.x0),
        has_linear=context.linear is not None,
        size=space.size,
        yields=context.problem.yields,
        has_levels=space.coarse_levels > 0,
        ranking=context.selection.ranking,
    )
