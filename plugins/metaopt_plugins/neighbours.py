import attrs
import numpy as np

from metaopt import Numeric, Operator, Proposal, Run, hookimpl, option
from metaopt.toolkit import scaled


@attrs.frozen
class Neighbours(Operator):
    """Steps by the difference of two members whose objectives are near, and so moves along a front.

    x' = x + U[-f, f] * (x[a] - x[b]), where a is one of the `k` members nearest to x in their objectives, and b is
    another of those or, half the time, x itself. The best of the old and the new points stay.
    """

    k: int = option(5, at_least=1, integer=True, schedule=False, search=(2, 20))
    f: Numeric = option(1.0, above=0, search=(0.2, 1.5))

    @hookimpl
    def propose(self, run: Run) -> Proposal | None:
        x, rng, size = run.population.x, run.rng, len(run.population)
        run.converged = size < 2
        if run.converged:
            return None
        objectives = run.population.objectives
        z = scaled(np.where(np.isfinite(objectives), objectives, 0))
        distances = (z**2).sum(axis=1) - 2 * z @ z.T
        np.fill_diagonal(distances, np.inf)
        count, rows = min(self.k, size - 1), np.arange(size)
        nearest = distances.argpartition(count - 1, axis=1)[:, :count]
        a, b = nearest[rows, rng.integers(count, size=(2, size))]
        b = np.where((rng.random(size) < 0.5) | (a == b), rows, b)
        return Proposal(x + run.now(self.f) * rng.uniform(-1, 1, (size, 1)) * (x[a] - x[b]), tied=False)
