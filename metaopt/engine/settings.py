"""What defines a run, apart from its budget and the values it is told."""

from typing import NamedTuple

import numpy as np

from metaopt.engine.budget import Budget
from metaopt.errors import UsageError
from metaopt.problem.batch import Batch
from metaopt.problem.constraints import Constraints
from metaopt.problem.goals import Goals
from metaopt.problem.space import Space
from metaopt.strategy.algebra import Brief, Part, Strategy


class Settings(NamedTuple):
    space: Space
    constraints: Constraints
    strategy: Strategy  # as the user gave it
    has_gradient: bool = False
    population: int | None = None
    seed: int = 0
    maximize: bool = False
    boundary: str = "clip"
    has_residuals: bool = False
    noisy: bool | None = None
    weighs_constraints: bool = True  # a run of journal format 1 did not
    goals: Goals = Goals()
    parallel: int = 1
    earlier: Batch | None = None  # the points of a warm start

    def resolve(self, budget: Budget) -> Strategy:
        """The strategy to run."""
        space, box = self.space, self.space.box
        if self.has_gradient and space.permutations:
            raise UsageError("a Permutation has no gradient; leave out jac= and has_gradient=")
        brief = Brief(
            dim=max(box.dim, 1),
            integers=int(box.integer.sum()),
            max_evals=budget.max_evals,
            max_iters=budget.max_iters,
            constrained=bool(self.constraints),
            has_gradient=self.has_gradient,
            wide=int(np.isfinite(space.sizes).sum()),
            has_residuals=self.has_residuals,
            has_linear=self.constraints.linear is not None,
            unordered=int((box.unordered | (box.integer & (box.width == 2))).sum()),
            size=space.size,
            noisy=False if self.goals.several else self.noisy,
            objectives=len(self.goals.maximize),
            parallel=self.parallel,
            keys=int(box.keys.sum()),
            conditional=len(space.conditions.rules) if space.conditions else 0,
        )
        chosen = self.strategy.resolve(brief)
        return chosen if self.population is None else Part(chosen, population=self.population)
