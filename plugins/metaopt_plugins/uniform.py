import attrs

from metaopt import Operator, Proposal, Run, hookimpl


@attrs.frozen
class Uniform(Operator):
    """A new point for each member, uniform in the box; kept where better."""

    is_memoryless = True

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        return Proposal(run.box.sample(run.rng, len(run.population)))
