"""A part at work: one population, and stages that take turns on it."""

import numpy as np

from metaopt.engine.budget import Span
from metaopt.engine.cycle import Cycle, World
from metaopt.engine.stage import place
from metaopt.engine.tolerance import Tolerance
from metaopt.problem.points import Point, Points
from metaopt.strategy.algebra import population_of
from metaopt.strategy.composite import Leg
from metaopt.strategy.population import Population
from metaopt.strategy.proposal import Proposal, Trial
from metaopt.strategy.ranking import Best, Ranking
from metaopt.toolkit.arrays import Array, require_memory

_POPULATION_COPIES = 10
_MAX_IDLE, _MAX_IDLE_WITH_CHILDREN = 100, 2000  # iterations; a child may get its turn only now and then


class ActivePart(Cycle):
    _tolerance: Tolerance  # in use while the ranking's tolerance is above 0
    is_empty = False

    def __init__(
        self, world: World, leg: Leg, span: Span, handed: Points | None, x0: Array | None, record: Point | None
    ) -> None:
        settings, view = world.settings, leg.view
        self.rng, self.box = world.rng, settings.space.box if view is None else view.box
        self.has_gradient, self.has_residuals = settings.has_gradient, settings.has_residuals
        self.linear = settings.constraints.linear if view is None or view.is_linear else None
        self.equality_tolerance = settings.constraints.tolerance
        self.ranking, self.best, self.record, self.spread = (
            world.books.ranking_for(leg.goal),
            Best(),
            record,
            leg.spread,
        )
        self.noisy, self.noise = world.books.noisy, world.books.noise or 0.0
        self.world, self.leg, self.span = world, leg, span
        dim = self.box.dim
        self.size = max(1, round((leg.population or population_of(leg.strategy, dim)) * leg.growth))
        require_memory(_POPULATION_COPIES * self.size * dim, f"a population of {self.size:,} in {dim:,} dimensions")
        super().__init__(leg.strategy)
        if self.ranking.is_partial:
            from metaopt.strategy import dominance

            rule = self.survival_rule() or dominance.least_crowded
            self.ranking = ranking = dominance.Dominance(len(settings.goals.signs), 0.0, rule)
            self.best = dominance.Leaders(ranking, is_watched=leg.patience is not None)
        self.progress, self.remaining, self.started = 0.0, 0.0, False
        self.ended: str | None = None  # why, once it has
        self._handed = None if handed is None else self.ranking.starters(handed, self.size)
        self._x0 = x0
        self._max_idle = _MAX_IDLE_WITH_CHILDREN if any(stage.inner for stage, _ in self.stages) else _MAX_IDLE
        self._stalled = 0
        self.idle = 0  # iterations since a point of its own was evaluated

    @property
    def gave_up(self) -> bool:
        return all(run.gave_up for _, run in self._proposers)

    def propose(self) -> tuple[Proposal, Array] | None:
        """The next proposal with its repaired points, or None if this turn has none."""
        if not self.started:
            return self._populate()
        proposal = self.next_proposal()
        if proposal is None:
            return None
        return proposal, self.box.repair(proposal.x, self.world.settings.boundary, self.rng, proposal.scratch)

    def accept(self, points: Points, proposal: Proposal) -> None:
        """Take the outcome of the last proposal."""
        if self.world.books.ranking.constrained and not self.ranking.constrained:
            self._rank_by(self.world.books.ranking)
        if self.leg.goal is not None:
            points = self.world.books.valued(points, self.leg.goal)
            self.world.books.aimed_at = self.world.books.nit + 1
        if not self.started:
            self._start([points])
            return
        self._notice(points)
        self.learn(Trial(points, proposal, self.ranking))

    def welcome(self, points: Points) -> None:
        """Let points from elsewhere compete with the worst members."""
        self._notice(points := self.world.books.valued(points, self.leg.goal))
        place(self.population, Trial(points, Proposal(points.x, tied=False), self.ranking))

    def findings(self) -> list[Points | Point]:
        """The points that this part can hand on."""
        unforgiven = self._tolerance.front[:1] if self.ranking.tolerance else None
        members = self.population if self.started else self._handed
        inside = [
            child.leaders(self.size) for stage, run in self.stages if stage.side_by_side for child in run.children
        ]
        if self.is_empty:
            members = None
            if self.best.point is None or self.best.point.value == np.inf:
                return []
        return [found for found in (unforgiven, self.best.point, members, *inside) if found is not None]

    def _populate(self) -> tuple[Proposal, Array] | None:
        groups = [] if self._x0 is None else [self._x0[None]]
        missing = self.size - len(groups) - (0 if self._handed is None else len(self._handed))
        if self.is_lone and not groups and self._handed is None:
            # Its children bring their own members, so a failure stands in for its own, and is not handed on.
            self.is_empty = True
            failure = Points(self.box.centre[None], np.full(1, np.inf), np.full(1, np.inf))
            self._start([self.world.books.valued(failure, self.leg.goal)])
            return None
        if missing > 0 and not self.is_lone:
            x = self.first_points(missing)
            x = self.box.sample(self.rng, missing) if x is None else x
            groups.append(self.box.repair(x, self.world.settings.boundary, self.rng))
        if not groups:
            self._start([])
            return None
        x = np.vstack(groups) if self._x0 is not None else groups[0]
        return Proposal(x, tied=False), x

    def _start(self, fresh: list[Points]) -> None:
        members = Points.join(fresh if self._handed is None else [self._handed, *fresh])
        if len(members) > self.size + (self._x0 is not None and self._handed is not None):
            members = members[np.sort(self.ranking.survivors(members, self.size))]
        self.population = Population(members, self.ranking, [run.per_member for _, run in self.stages])
        self.started, self._handed = True, None
        if self.ranking.constrained:
            self._tolerance = Tolerance(members)
            self._rank_by(self.ranking.forgiving(self._tolerance.level))
        self._notice(members)
        self._stalled = 0
        self.start_stages()
        if not self._proposers:
            self.ended = "idle"

    def _rank_by(self, ranking: Ranking) -> None:
        self.ranking = ranking
        if self.started:
            self.population.ranking = ranking

    def _notice(self, points: Points) -> None:
        if self.ranking.tolerance:
            self._tolerance.notice(points)
        if self.best.offer(points, self.ranking):
            self._stalled = -1

    def _end_iteration(self, converged: bool) -> None:
        self.idle += 1
        self._stalled += 1
        self.best.draw(self.rng)
        if self.ranking.tolerance:
            converged = self._tighten(converged)
        if self.idle > self._max_idle:
            self.ended = "idle"
        elif converged or (self.leg.patience is not None and self._stalled >= self.leg.patience):
            self.ended = "converged"

    def _tighten(self, converged: bool) -> bool:
        """Lower the tolerance. Returns whether the part has converged all the same."""
        tolerance = self._tolerance
        tolerance.tighten(self.progress, self.population.violations)
        if converged and self.best.point is not None and self.best.point.violation:
            # The stages have solved the relaxed problem only, so they get a turn at the real one.
            tolerance.level, converged = 0.0, False
        self._rank_by(self.ranking.forgiving(tolerance.level))
        # The best point may have owed its place to the old tolerance.
        self._notice(Points.join([tolerance.front, self.population]))
        return converged
