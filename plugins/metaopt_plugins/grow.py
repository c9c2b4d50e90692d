import attrs
import numpy as np

from metaopt import Operator, Run, hookimpl, option


@attrs.frozen
class Grow(Operator):
    """Copy the best members, so that the population rises to `final` as the budget is spent.

    size = round(first * (final / first) ^ progress). A small population closes in on a front fast, and a large one
    covers it.
    """

    final: int = option(200, at_least=1, at_most=100_000, integer=True, schedule=False, search=(20, 400))

    @hookimpl
    def end_iteration(self, run: Run) -> None:
        first, size = vars(run.state).setdefault("first", len(run.population)), len(run.population)
        if (missing := round(first * (self.final / first) ** run.progress) - size) > 0:
            run.population.select(np.append(np.arange(size), np.resize(run.population.order(), missing)))
