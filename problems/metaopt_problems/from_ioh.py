"""A function of the `ioh` package as a problem."""

import numpy as np

from metaopt import Problem, UsageError


class _Function:
    """An `ioh` problem that reaches another process as the arguments that build it."""

    def __init__(self, suite: str, number: int, instance: int, dim: int) -> None:
        try:
            import ioh
        except ImportError:
            raise UsageError(
                f'the {suite} functions need the package ioh: pip install ".[bbob]" in the clone'
            ) from None
        self._arguments = (suite, number, instance, dim)
        self.inner = ioh.get_problem(number, instance, dim, getattr(ioh.ProblemClass, suite))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.inner(x))

    def __reduce__(self) -> tuple[type, tuple[str, int, int, int]]:
        return _Function, self._arguments


def ioh_problem(suite: str, number: int, instance: int, dim: int) -> Problem:
    fun = _Function(suite, number, instance, dim)
    box, optimum = fun.inner.bounds, fun.inner.optimum
    bounds = np.column_stack([box.lb, box.ub])
    return Problem(fun, bounds, vectorized=True, optimum=optimum.y, optimum_x=np.array(optimum.x))
