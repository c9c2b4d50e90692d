from collections.abc import Generator

import attrs

from metaopt import Array, Operator, Proposal, Run, hookimpl
from metaopt_plugins.shared.quadratic import nearest


@attrs.frozen
class Project(Operator):
    """A layer that moves each of a stage's points to the nearest one that meets the `LinearConstraint`s.

    Write it as `de @ project`. Other constraints are left to the ranking.
    """

    is_memoryless = True

    @hookimpl(wrapper=True)
    def populate(self, run: Run) -> Generator[None, Array, Array]:
        x = yield
        return x if run.linear is None else nearest(x, run.linear, run.box)

    @hookimpl(wrapper=True)
    def propose(self, run: Run) -> Generator[None, Proposal | None, Proposal | None]:
        proposal = yield
        if proposal is None or run.linear is None:
            return proposal
        return proposal._replace(x=nearest(proposal.x, run.linear, run.box))
