import attrs

from metaopt import Array, Operator, Run, hookimpl
from metaopt_plugins.shared.designs import latin_hypercube


@attrs.frozen
class LHS(Operator):
    """Start from a Latin hypercube: one member in each equal slice of every variable's range.

    x[i, j] = low[j] + width[j] * (p_j(i) + U[0, 1)) / size, with a random permutation p_j for each variable.
    McKay, Beckman and Conover (1979). Write it as `lhs + de`.
    """

    is_memoryless = True

    @hookimpl
    def populate(self, run: Run, size: int) -> Array:
        return latin_hypercube(run.rng, run.box, size)
