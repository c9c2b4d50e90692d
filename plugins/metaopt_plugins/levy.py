import math

import attrs
import numpy as np

from metaopt import Array, Numeric, Operator, Proposal, Run, hookimpl, option
from metaopt_plugins.shared.draws import by_rows, normal, stock


def mantegna_sigma(beta: float) -> float:
    numerator = math.gamma(1 + beta) * math.sin(math.pi * beta / 2)
    denominator = math.gamma((1 + beta) / 2) * beta * 2 ** ((beta - 1) / 2)
    return float((numerator / denominator) ** (1 / beta))


def flights(rng: np.random.Generator, count: int, beta: float) -> Array:
    """S * r, where S = mu / |nu| ** (1 / beta) with mu ~ N(0, sigma ** 2), and nu, r ~ N(0, 1)."""
    mu, nu, r = normal(rng, count), normal(rng, count), normal(rng, count)
    steps: Array = (mantegna_sigma(beta) * mu * np.exp(np.log(np.abs(nu)) / -beta) * r).astype(float)
    return steps


@attrs.frozen
class Levy(Operator):
    """Lévy flight, scaled by the distance to the best point; kept where better.

    x' = x + alpha * S * (x - gbest) * r, with S from Mantegna's sampler and r ~ N(0, 1).
    Chen, Do and Hsieh (2015), equations 3 to 6.
    """

    is_memoryless = True
    alpha: Numeric = option(0.25, above=0, search=(0.002, 2))
    beta: Numeric = option(1.5, at_least=1, below=2, search=(1, 1.95))

    @hookimpl
    def start(self, run: Run) -> None:
        run.state.flights = stock(run.rng, flights)

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        alpha, beta, gbest, flight = run.now(self.alpha), run.now(self.beta), run.best.x, run.state.flights

        def move(x: Array) -> Array:
            moved: Array = x + alpha * flight(x, beta) * (x - gbest)
            return moved

        return Proposal(by_rows(move, run.population.x), scratch=True)
