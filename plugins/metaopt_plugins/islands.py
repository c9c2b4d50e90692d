from typing import ClassVar

import attrs

from metaopt import Operator, Points, Proposal, Run, Strategy, hookimpl, option, several

_USUAL_SIZE = 50


@several
@attrs.frozen
class Islands(Operator):
    """Runs strategies side by side, each with its own population and its own batch out for evaluation.

    In an iteration each island proposes one batch. After every `migrate` iterations of its own (None: never), an
    island takes in the best `migrants` points of the one before it in a ring, which compete with its worst members.
    A stated population is each island's. One that has converged starts again when a better point reaches it.
    """

    side_by_side: ClassVar[bool] = True
    strategies: tuple[Strategy, ...]
    migrate: int | None = option(20, at_least=1, integer=True, optional=True, schedule=False, search=(2, 100))
    migrants: int = option(1, at_least=1, integer=True, schedule=False, search=(1, 5))

    def population_size(self, dim: int) -> int:
        return sum(strategy.population_size(dim) or _USUAL_SIZE for strategy in self.strategies)

    @hookimpl
    def start(self, run: Run) -> None:
        run.state.next = 0
        run.state.turns = [0] * len(self.strategies)

    @hookimpl
    def propose(self, run: Run) -> Proposal | None:
        state, islands = run.state, run.children
        while state.next < len(islands):
            number = state.next
            island = islands[number]
            if island.is_out:
                run.waits = True
                return None
            state.next += 1
            if (proposal := island.propose() or self._next_turn(run, number)) is not None:
                return proposal
        state.next = 0
        run.converged = all(island.converged for island in islands) and not self._has_news(run)
        return None

    def _next_turn(self, run: Run, number: int) -> Proposal | None:
        island, turns = run.children[number], run.state.turns[number]
        if self.migrate and turns and turns % self.migrate == 0:
            if migrants := run.children[number - 1].leaders(self.migrants):
                island.welcome(migrants)
            if not number and all(self._is_behind(run, other) for other in range(len(run.children))):
                island.welcome(Points.join([run.best]))  # another stage has found it
        run.state.turns[number] += 1
        island.begin()
        return island.propose()

    def _has_news(self, run: Run) -> bool:
        """Whether a better point is still to reach some island."""
        return bool(self.migrate) and any(self._is_behind(run, number) for number in range(len(run.children)))

    def _is_behind(self, run: Run, number: int) -> bool:
        leader = run.children[number].leaders(1)
        return run.ranking.score(run.best) < run.ranking.score(leader.point(0) if leader else None)
