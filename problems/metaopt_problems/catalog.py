"""The entry point that registers the benchmark functions and the engineering designs."""

from collections.abc import Callable

from metaopt import Problem, hookimpl
from metaopt_problems.bbob import BBOB
from metaopt_problems.cec2022 import CEC2022, CEC2022_2D
from metaopt_problems.classic import CLASSIC
from metaopt_problems.designs import DESIGNS
from metaopt_problems.flow_shop import flow_shop
from metaopt_problems.fronts import DTLZ, FRONTS, ZDT


@hookimpl
def register_problems() -> dict[str, Callable[..., Problem]]:
    return {**CLASSIC, **BBOB, **CEC2022, **DESIGNS, **FRONTS, "flow-shop": flow_shop}


@hookimpl
def register_suites() -> dict[str, list[str]]:
    return {
        "classic": list(CLASSIC),
        "bbob": list(BBOB),
        "cec2022": list(CEC2022),
        "cec2022-2d": CEC2022_2D,
        "designs": list(DESIGNS),
        "zdt": list(ZDT),
        "dtlz": list(DTLZ),
    }
