import attrs

from metaopt import Operator, Proposal, Run, Strategy, hookimpl, option, parse_strategy


@attrs.frozen
class Every(Operator):
    """Gives a strategy a turn in every k-th iteration, on copies of the `best` so many members (None: all).

    A turn is one iteration, or at most `evals` evaluations. Between turns the strategy stands still, and keeps its
    state. A member moves only where its copy has become better. A search from one point, such as `lbfgs`, starts once
    from each of the `best` (None: 1), and these share `evals` (None: as many as there are members).
    """

    k: int = option(at_least=1, integer=True, schedule=False, search=(2, 50))
    strategy: Strategy = attrs.field(converter=parse_strategy)  # type: ignore[misc]  # k has no default
    evals: int | None = option(None, at_least=1, integer=True, schedule=False, search=(10, 1000))
    best: int | None = option(None, at_least=1, integer=True, schedule=False, search=(1, 20))

    def population_size(self, dim: int) -> int | None:
        return None

    @hookimpl
    def propose(self, run: Run) -> Proposal | None:
        if (run.iteration + 1) % self.k == 0 and not any(child.busy for child in run.children):
            self._begin(run)
        for child in run.children:
            if (proposal := child.propose()) is not None:
                return proposal
        run.converged = all(child.converged for child in run.children[: len(run.population)])
        return None

    def _begin(self, run: Run) -> None:
        order, children = run.population.order(), run.children
        if self.strategy.population_size(run.box.dim) != 1:
            children[0].begin(order[: self.best], evals=self.evals, apart=True)
            return
        evals = self.evals or len(order)
        count = min(self.best or 1, len(order), evals)
        for rank in range(count):
            child = children[rank] if rank < len(children) else children[0].twin()
            child.begin(order[rank : rank + 1], evals=evals // count + (rank < evals % count), apart=True)
