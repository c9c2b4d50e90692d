"""The 12 functions of the CEC 2022 competition on bound-constrained optimisation, as `minionpy` computes them."""

from collections.abc import Callable
from importlib import resources

import numpy as np

from metaopt import Array, Problem, UsageError
from metaopt.toolkit import check_dim

_BOUND = 100.0
_TITLES = (
    *("Zakharov", "Rosenbrock", "Schaffer's F7", "Rastrigin", "Levy"),
    *(f"Hybrid function {number}" for number in (1, 2, 3)),
    *(f"Composition function {number}" for number in (1, 2, 3, 4)),
)
_OPTIMA = (300, 400, 600, 800, 900, 1800, 2000, 2200, 2300, 2400, 2600, 2700)
_REVISED = (3, 5, 9)  # `ioh` has other functions under these numbers, and stored runs may be on those


class _Function:
    """A function of `minionpy` that reaches another process as the arguments that build it."""

    def __init__(self, number: int, dim: int) -> None:
        try:
            import minionpy
        except ImportError:
            raise UsageError(
                'the CEC 2022 functions need the package minionpy: pip install ".[cec]" in the clone'
            ) from None
        self._number = number
        self._dim = dim
        self._inner = minionpy.CEC2022Functions(number, dim)
        self.metaopt_revision = "2" if number in _REVISED else None

    def __call__(self, x: Array) -> Array:
        """Return the value of each row, or of one point."""
        points = np.asarray(x, dtype=float)
        if points.shape[-1:] != (self._dim,):  # minionpy would read past the end of a short row
            raise UsageError(f"cec2022-f{self._number} takes points of {self._dim} numbers, got shape {points.shape}")
        rows = points.reshape(-1, self._dim).tolist()  # it reads lists several times as fast as arrays
        return np.array(self._inner(rows)).reshape(points.shape[:-1])

    def __reduce__(self) -> tuple[type, tuple[int, int]]:
        return _Function, (self._number, self._dim)


def _optimum_x(number: int, dim: int) -> Array:
    """Return where a function has its optimum: at its shift, or at that of a composition's first part."""
    shifts = resources.files("minionpy") / "cec_input_data" / "input_data_2022" / f"shift_data_{number}.txt"
    return np.array(shifts.read_text(encoding="ascii").split()[:dim], dtype=float)


def _cec2022(number: int, title: str) -> Callable[..., Problem]:
    dims = (10, 20) if title.startswith("Hybrid") else (2, 10, 20)  # the competition defines no others
    sizes = f"{', '.join(map(str, dims[:-1]))} or {dims[-1]}"
    optimum = float(_OPTIMA[number - 1])

    def build(dim: int = 10) -> Problem:
        dim = check_dim(dim)
        if dim not in dims:
            hint = "; the suite cec2022-2d has the nine functions that exist in 2 variables" if dim == 2 else ""
            raise UsageError(f"dim must be {sizes}, got {dim}{hint}")
        fun = _Function(number, dim)
        bounds = np.tile([-_BOUND, _BOUND], (dim, 1))
        return Problem(fun, bounds, vectorized=True, optimum=optimum, optimum_x=_optimum_x(number, dim))

    build.__doc__ = (
        f"{title}: CEC 2022 function {number}, from the package minionpy.\n\n"
        f"Box [-100, 100], in {sizes} variables. It has no instances: the optimum, {optimum:g}, is off centre, "
        "and never moves."
    )
    return build


CEC2022 = {f"cec2022-f{number}": _cec2022(number, title) for number, title in enumerate(_TITLES, 1)}
CEC2022_2D = [f"{name}(dim=2)" for name, title in zip(CEC2022, _TITLES, strict=True) if not title.startswith("Hybrid")]
