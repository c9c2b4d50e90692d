import attrs

from metaopt import Numeric, Operator, Proposal, Run, hookimpl, option


@attrs.frozen
class Abandon(Operator):
    """Replace the worst members with uniform random ones; never the best.

    `pa` is their share of the population, rounded to the nearest member. An abandoned member keeps its
    personal best and its velocity. Chen, Do and Hsieh (2015).
    """

    pa: Numeric = option(0.1, at_least=0, at_most=1, search=(0.01, 0.6))

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        size = len(run.population)
        count = min(round(run.now(self.pa) * size), size - 1)
        worst = run.population.order()[size - count :]
        return Proposal(run.box.sample(run.rng, count), members=worst, keep="always")
