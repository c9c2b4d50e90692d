import attrs

from metaopt import Array, Operator, Run, UsageError, hookimpl


@attrs.frozen
class Sobol(Operator):
    """Start from the first points of a scrambled Sobol sequence, which cover the box evenly.

    Sobol (1967), by SciPy. Any population will do, and a power of two is the most even. Write it as `sobol + de`.
    """

    is_memoryless = True

    @hookimpl
    def populate(self, run: Run, size: int) -> Array:
        from scipy.stats import qmc  # slow to import

        box = run.box
        if box.dim > qmc.Sobol.MAXDIM:
            raise UsageError(f"sobol takes at most {qmc.Sobol.MAXDIM:,} variables, got {box.dim:,}; use lhs instead")
        sequence = qmc.Sobol(box.dim, seed=int(run.rng.integers(2**63)))
        # SciPy warns of any count but a power of two, so draw the next one.
        points: Array = box.low + box.width * sequence.random_base2((size - 1).bit_length())[:size]
        return points
