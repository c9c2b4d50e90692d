"""The 24 noiseless BBOB functions, as the `ioh` package computes them."""

from collections.abc import Callable

from metaopt import Problem
from metaopt.toolkit import check_integer
from metaopt_problems.from_ioh import ioh_problem

# ioh builds its rotations in cubic time, so larger sizes would seem to hang.
MAX_DIM = 1000
MAX_INSTANCE = 2**31 - 1

_TITLES = (
    "Sphere",
    "Separable ellipsoid",
    "Separable Rastrigin",
    "Bueche-Rastrigin",
    "Linear slope",
    "Attractive sector",
    "Step ellipsoid",
    "Rosenbrock",
    "Rotated Rosenbrock",
    "Rotated ellipsoid",
    "Discus",
    "Bent cigar",
    "Sharp ridge",
    "Different powers",
    "Rotated Rastrigin",
    "Weierstrass",
    "Schaffer's F7, condition 10",
    "Schaffer's F7, condition 1000",
    "Griewank-Rosenbrock",
    "Schwefel",
    "Gallagher's 101 peaks",
    "Gallagher's 21 peaks",
    "Katsuura",
    "Lunacek bi-Rastrigin",
)


def _bbob(number: int, title: str) -> Callable[..., Problem]:
    def build(dim: int = 10, instance: int = 1) -> Problem:
        dim = check_integer("dim", dim, at_least=2, at_most=MAX_DIM)
        return ioh_problem("BBOB", number, check_integer("instance", instance, at_least=0, at_most=MAX_INSTANCE), dim)

    build.__doc__ = f"{title}: BBOB function {number}, from the package ioh.\n\nBox [-5, 5]. Every instance is moved."
    return build


BBOB = {f"bbob-f{number}": _bbob(number, title) for number, title in enumerate(_TITLES, 1)}
