"""What the searches from a single point have in common."""

import abc
import math

import attrs

from metaopt import Array, Operator, Point, Points, Proposal, Run, Trial, hookimpl
from metaopt_plugins.shared.probes import Probes


@attrs.frozen
class LocalSearch(Operator, abc.ABC):
    """A search from its part's best point, which begins again where another stage finds a better one.

    Alone it starts at the centre of the box in a run's first part, and at a random point in a restart.
    While it has seen no usable value, it draws random points.
    """

    needs_value = True

    def population_size(self, dim: int) -> int:
        return 1

    @abc.abstractmethod
    def begin(self, run: Run, point: Point) -> None:
        """Set up `run.state` to search from `point`."""

    @abc.abstractmethod
    def ask(self, run: Run) -> Proposal | Probes | None:
        """The next points, with `keep="never"`; None once the search has converged."""

    @abc.abstractmethod
    def tell(self, run: Run, trial: Trial) -> None:
        """Learn from the points that `ask` gave."""

    def tell_probes(self, run: Run, probes: Probes) -> None:
        """The same for a search whose `ask` may give `Probes`."""
        raise NotImplementedError

    def can_leave(self, run: Run) -> bool:
        """Whether this is a good moment to follow another stage: a search that always did would never take a step."""
        return True

    @hookimpl
    def populate(self, run: Run, size: int) -> Array | None:
        return run.box.centre[None] if size == 1 and run.record is None else None

    @hookimpl
    def start(self, run: Run) -> None:
        run.state.known = None  # the last best point that this stage found or began from
        run.state.probes = None

    @hookimpl
    def propose(self, run: Run) -> Proposal | None:
        state = run.state
        state.best_before = best = run.best
        if not _is_usable(best):
            state.known, run.converged = None, best.value < 0 and best.violation < math.inf
            return None if run.converged else Proposal(run.box.sample(run.rng, 1), tied=False)
        if state.probes is not None:
            return Proposal(state.probes.next_rows(), tied=False, keep="never")
        if best is not state.known and (state.known is None or run.converged or self.can_leave(run)):
            self.begin(run, best)
            state.known, run.converged = best, False
        if run.converged:
            return None
        proposal = self.ask(run)
        run.converged = proposal is None
        if isinstance(proposal, Probes):
            state.probes = proposal
            return Proposal(proposal.next_rows(), tied=False, keep="never")
        return proposal

    @hookimpl
    def update(self, run: Run, trial: Trial) -> None:
        if run.state.known is None:
            return
        if (probes := run.state.probes) is None:
            self.tell(run, trial)
        elif probes.take(trial):
            run.state.probes = None
            self.tell_probes(run, probes)
        best, population = run.best, run.population
        if best is not run.state.best_before:
            # Only the best member moves, or the population would fill with copies of one point.
            run.state.known = best
            member = population.order()[:1] if len(population) > 1 else None
            population.replace(member, Points.join([best]))

    @hookimpl
    def end_iteration(self, run: Run) -> None:
        if run.best is not run.state.known and _is_usable(run.best):
            run.converged = False


def _is_usable(point: Point) -> bool:
    return math.isfinite(point.value) and point.violation < math.inf
