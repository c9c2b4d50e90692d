"""The 12 functions of the CEC 2022 competition on bound-constrained optimisation, as `ioh` computes them."""

from collections.abc import Callable

from metaopt import Problem, UsageError
from metaopt.toolkit import check_dim
from metaopt_problems.from_ioh import ioh_problem

_FIRST_ID = 1000  # ioh numbers them from 1001
_TITLES = (
    *("Zakharov", "Rosenbrock", "Schaffer's F7", "Rastrigin", "Levy"),
    *(f"Hybrid function {number}" for number in (1, 2, 3)),
    *(f"Composition function {number}" for number in (1, 2, 3, 4)),
)


def _cec2022(number: int, title: str) -> Callable[..., Problem]:
    # Shifts and rotations exist for these sizes only. In 2-D, ioh gives a hybrid's optimum for every point.
    dims = (10, 20) if title.startswith("Hybrid") else (2, 10, 20)
    sizes = f"{', '.join(map(str, dims[:-1]))} or {dims[-1]}"

    def build(dim: int = 10) -> Problem:  # ioh takes an instance and ignores it
        if check_dim(dim) not in dims:
            hint = "; the suite cec2022-2d has the nine functions that exist in 2 variables" * (dim == 2)
            raise UsageError(f"dim must be {sizes}, got {dim}{hint}")
        return ioh_problem("CEC2022", _FIRST_ID + number, 1, int(dim))

    build.__doc__ = (
        f"{title}: CEC 2022 function {number}, from the package ioh.\n\n"
        f"Box [-100, 100], in {sizes} variables. It has no instances: the optimum is off centre, and never moves."
    )
    return build


CEC2022 = {f"cec2022-f{number}": _cec2022(number, title) for number, title in enumerate(_TITLES, 1)}
CEC2022_2D = [f"{name}(dim=2)" for name, title in zip(CEC2022, _TITLES, strict=True) if not title.startswith("Hybrid")]
