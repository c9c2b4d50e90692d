import math

import attrs
import numpy as np

from metaopt import Array, Linear, Numeric, Operator, Proposal, Run, UsageError, hookimpl, option
from metaopt.toolkit import clamp
from metaopt_plugins.shared.draws import by_rows, stock, uniform

_INERTIA = Linear(0.9, 0.4)


@attrs.frozen
class Velocity(Operator):
    """Particle swarm move, toward the member's own best place and the swarm's; always taken.

    v = w * v + c1 * rand * (pbest - x) + c2 * rand * (gbest - x), then x = x + v.
    Chen, Do and Hsieh (2015), equations 1 and 2. `vmax` limits v to that share of each variable's
    range; None is the bare equation.

    `constriction` multiplies v by 2 / (phi - 2 + sqrt(phi^2 - 4 phi)), where phi = c1 + c2 must be above 4. Options
    at their defaults then become w = 1 and c1 = c2 = 2.05, for a factor of 0.7298. Clerc and Kennedy (2002), who
    need no `vmax`. In a ring `topology`, gbest is the best pbest of the member and the two beside it.
    """

    w: Numeric = option(_INERTIA, search=(0, 1))
    c1: Numeric = option(2.0, at_least=0, search=(0, 3))
    c2: Numeric = option(2.0, at_least=0, search=(0, 3))
    vmax: Numeric | None = option(0.1, above=0, optional=True, search=(0.01, 1))
    topology: str = option("global", choices=("global", "ring"))
    constriction: bool = option(False)

    def __attrs_post_init__(self) -> None:
        if self.constriction:
            _, *pulls = self._weights()
            phi = min(sum(c(tenth / 10) if callable(c) else c for c in pulls) for tenth in range(11))
            if phi <= 4:
                raise UsageError(f"constriction needs c1 + c2 above 4, got {phi:g}")

    def _weights(self) -> tuple[Numeric, ...]:
        if not self.constriction:
            return self.w, self.c1, self.c2
        return 1.0 if self.w == _INERTIA else self.w, *((2.05, 2.05) if self.c1 == self.c2 == 2 else (self.c1, self.c2))

    @hookimpl
    def start(self, run: Run) -> None:
        run.population.personal_best()
        run.per_member["v"] = run.rng.random(run.population.x.shape)
        run.state.weights = self._weights()
        run.state.rand1, run.state.rand2 = stock(run.rng, uniform), stock(run.rng, uniform)

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        w, c1, c2, vmax = run.now_all(*run.state.weights, self.vmax)
        if self.constriction:
            chi = constriction_factor(c1 + c2)
            w, c1, c2 = chi * w, chi * c1, chi * c2
        vmax = math.inf if vmax is None else vmax * run.box.scale
        rand1, rand2 = run.state.rand1, run.state.rand2  # rand(x, c) is U[0, c) for each coordinate

        def move(x: Array, v: Array, pbest: Array, gbest: Array = run.best.x) -> Array:
            v *= w
            v += rand1(x, c1) * (pbest - x)
            v += rand2(x, c2) * (gbest - x)
            return x + clamp(v, -vmax, vmax)

        rows = run.population.x, run.per_member["v"], run.population.personal_best().x
        moved = by_rows(move, *rows, _best_in_ring(run)) if self.topology == "ring" else by_rows(move, *rows)
        return Proposal(moved, keep="always", scratch=True)


def constriction_factor(phi: float) -> float:
    return 2 / (phi - 2 + math.sqrt(phi * (phi - 4))) if phi > 4 else 1.0


def _best_in_ring(run: Run) -> Array:
    """For each member, the best place that it or one of its two neighbours has been."""
    pbest = run.population.personal_best()
    order = run.population.order(pbest)
    ranks = np.argsort(order)
    places: Array = pbest.x[order[np.min([np.roll(ranks, 1), ranks, np.roll(ranks, -1)], axis=0)]]
    return places
