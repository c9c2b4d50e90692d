import attrs
import numpy as np

from metaopt import Operator, Proposal, Run, hookimpl, option


@attrs.frozen
class Axes(Operator):
    """Moves one variable of each member, by a step of any size; kept where not worse.

    x'[j] = x[j] + width[j] * N(0, 1) * s, where s is log-uniform from `least` to 1/2. An integer moves by 1 at least.
    """

    least: float = option(1e-3, above=0, at_most=0.5, schedule=False, search=(1e-6, 0.1))

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        x, rng, box = run.population.x.copy(), run.rng, run.box
        rows, axes = np.arange(len(x)), rng.integers(box.dim, size=len(x))
        steps = box.width[axes] * rng.standard_normal(len(x)) * 0.5 * (2 * self.least) ** rng.random(len(x))
        x[rows, axes] += np.copysign(np.maximum(np.abs(steps), box.integer[axes]), steps)
        return Proposal(x, keep="not_worse")
