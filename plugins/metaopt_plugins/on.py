import math

import attrs

from metaopt import Indices, Numeric, Operator, Proposal, Run, Strategy, UsageError, hookimpl, option, parse_strategy


@attrs.frozen
class On(Operator):
    """Runs a strategy on a share of the members: the `best`, the `worst`, or some drawn at `random`.

    They are picked anew at each turn, at least one, and what the strategy knows of a member follows it. So a member
    that an earlier stage has just made worse may get the stage for the worst too. `run.best` stays the best of all.
    """

    strategy: Strategy = attrs.field(converter=parse_strategy)
    best: Numeric | None = option(None, above=0, at_most=1, search=(0.1, 0.9))
    worst: Numeric | None = option(None, above=0, at_most=1, search=(0.1, 0.9))
    random: Numeric | None = option(None, above=0, at_most=1, search=(0.1, 0.9))

    def __attrs_post_init__(self) -> None:
        if (self.best, self.worst, self.random).count(None) != 2:
            raise UsageError(
                "give the share of the members as one of best=, worst= and random=, as in on(de, best=0.5)"
            )

    @property
    def _share(self) -> Numeric:
        return self.best or self.worst or self.random or 1.0

    def population_size(self, dim: int) -> int | None:
        wish, share = self.strategy.population_size(dim), self._share
        most = max(share(0), share(1)) if callable(share) else share
        return wish if wish in (None, 1) else math.ceil(round((wish or 0) / most, 9))

    @hookimpl
    def propose(self, run: Run) -> Proposal | None:
        (child,) = run.children
        if not child.busy:
            child.begin(self._members(run))
        proposal = child.propose()
        run.converged = child.converged
        return proposal

    def _members(self, run: Run) -> Indices:
        size = len(run.population)
        exact = round(run.now(self._share) * size, 9)
        # A half goes to the best.
        count = max(math.ceil(exact - 0.5) if self.worst else math.floor(exact + 0.5), 1)
        if self.random:
            return run.rng.permutation(size)[:count]
        return run.population.order()[:count] if self.best else run.population.order()[size - count :]
