import math

import attrs
import numpy as np

from metaopt import Brief, Operator, Proposal, Run, Strategy, Trial, hookimpl, option
from metaopt_plugins.shared.workers import with_a_member_for_each_worker


@attrs.frozen
class UMDA(Operator):
    """Draws each variable by itself from the better half of recent points, which suits choices under noise.

    It is a univariate marginal distribution algorithm, with the better halves of the last `memory`
    generations as the distribution. One variable in every two points is drawn anew, so that no value is lost for good,
    and an ordered one is blurred by a share of its scatter. No point is kept for a lucky value.
    """

    is_memoryless = True
    memory: int = option(3, at_least=1, integer=True, schedule=False, search=(1, 10))

    def population_size(self, dim: int) -> int:
        return 8 + int(4 * math.sqrt(dim))

    def widened(self, brief: Brief) -> Strategy:
        return with_a_member_for_each_worker(self, brief)

    @hookimpl
    def start(self, run: Run) -> None:
        run.state.pool = run.population.x[run.population.order()[: len(run.population) // 2 + 1]]

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        box, rng, pool, size = run.box, run.rng, run.state.pool, max(len(run.population), 4)
        x = np.take_along_axis(pool, rng.integers(len(pool), size=(size, box.dim)), axis=0)
        is_ordered = ~box.unordered & ~(box.integer & (box.width == 2))
        x += is_ordered * 0.4 * pool.std(axis=0) * rng.standard_normal(x.shape)
        return Proposal(np.where(rng.random(x.shape) < 0.5 / box.dim, box.sample(rng, size), x), tied=False)

    @hookimpl
    def update(self, run: Run, trial: Trial) -> None:
        better = trial.x[trial.order[: len(trial) // 2 + 1]]
        run.state.pool = pool = np.vstack([run.state.pool, better])[-self.memory * len(better) :]
        run.recommended = np.median(pool, axis=0)
        for column in np.flatnonzero(run.box.unordered):
            levels, counts = np.unique(np.rint(pool[:, column]), return_counts=True)
            run.recommended[column] = levels[counts.argmax()]
