import attrs

from metaopt import Numeric, Operator, Proposal, Run, hookimpl, option
from metaopt_plugins.shared.differential import crossover, has_collapsed, partners


@attrs.frozen
class DE(Operator):
    """Differential evolution, rand/1/bin or best/1/bin; kept where not worse.

    v = base + f * (x[r1] - x[r2]), where `base` is a third random member or the best point. Each coordinate
    comes from v with probability `cr`, and one for sure. Storn and Price (1997). `dither` adds U[0, dither] to `f`,
    drawn once an iteration. Unless `boundary=` is given, a coordinate that would leave the box goes halfway to
    the bound.
    """

    is_memoryless = True
    base: str = option("rand", choices=("rand", "best"))
    f: Numeric = option(0.5, above=0, at_most=2, search=(0.1, 1.2))
    cr: Numeric = option(0.9, at_least=0, at_most=1)
    dither: Numeric = option(0.3, at_least=0, at_most=2, search=(0, 1))

    @hookimpl
    def propose(self, run: Run) -> Proposal | None:
        run.converged = has_collapsed(run)
        if run.converged:
            return None
        x, rng = run.population.x, run.rng
        first, second, third = partners(rng, len(x), [len(x)] * 3)
        f = run.now(self.f) + run.now(self.dither) * rng.random()
        mutants = (run.best.x if self.base == "best" else x[third]) + f * (x[first] - x[second])
        trials = crossover(rng, run.box, x, mutants, run.now(self.cr), bounded=run.boundary is None)
        return Proposal(trials, keep="not_worse")
