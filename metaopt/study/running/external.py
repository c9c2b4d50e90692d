"""Another library's optimiser as an entrant of a study: what it is, and which problems it can be given."""

import functools
import inspect
import sys
from collections.abc import Callable
from importlib import metadata
from types import FunctionType, ModuleType
from typing import Any

import attrs

from metaopt.engine.budget import Budget
from metaopt.errors import UsageError
from metaopt.evaluation.origin import codes_in, contents, our_packages
from metaopt.problem.constraints import Constraints
from metaopt.problem.statement import Problem
from metaopt.strategy.algebra import Strategy
from metaopt.strategy.component import Component
from metaopt.study.names import callable_text, function_name

_GIVEN = ("fun", "bounds", "max_evals", "seed")


@attrs.frozen
class ExternalOptimizer(Strategy):
    """A function `(fun, bounds, max_evals, seed)`. It has a loop of its own, so only a study can run it."""

    function: Callable[..., Any]

    def __attrs_post_init__(self) -> None:
        if not self._takes_names() and not self._takes_places():
            names = ", ".join(inspect.signature(self.function).parameters)
            raise UsageError(
                f"the outside optimiser {function_name(self.function)} takes ({names}); "
                "let it take (fun, bounds, max_evals, seed), the last two by these names"
            )

    def _takes_names(self) -> bool:
        signature = inspect.signature(self.function)
        return (
            _accepts(signature, None, None, max_evals=None, seed=None) and next(iter(signature.parameters)) != "bounds"
        )

    def _takes_places(self) -> bool:
        """Under other names, unless a seed might then be taken for a budget or an option, which nothing would show."""
        signature = inspect.signature(self.function)
        return _accepts(signature, *_GIVEN) and all(
            one.name == given
            or (one.default is one.empty and not any(known in one.name for known in {*_GIVEN[1:]} - {given}))
            for one, given in zip(signature.parameters.values(), _GIVEN, strict=False)
        )

    @property
    def spec(self) -> str:
        """The defaults of its further parameters, and what it was made with, are all that is known of its settings."""
        further = [one for one in inspect.signature(self.function).parameters.values() if one.name not in _GIVEN]
        options = {one.name: one.default for one in further if one.default is not one.empty}
        return f"outside: {callable_text(self.function, options)}"

    @property
    def takes_constraints(self) -> bool:
        return "constraints" in inspect.signature(self.function).parameters

    def call(self, fun: Any, bounds: Any, max_evals: int, seed: int, constraints: Any) -> None:
        further = {"constraints": constraints} if self.takes_constraints else {}
        if self._takes_names():
            self.function(fun, bounds, max_evals=max_evals, seed=seed, **further)
        else:
            self.function(fun, bounds, max_evals, seed, **further)

    def check(self, name: str, on: str, problem: Problem, constraints: Constraints, budget: Budget) -> None:
        """Refuse what it could not be compared on fairly."""
        obstacles = {
            "the study gives it max_evals and seed, so they cannot be fixed": (
                getattr(self.function, "keywords", {}).keys() & {*_GIVEN}
            ),
            "its iterations cannot be counted; give max_evals without max_iters": budget.max_iters,
            "it gets one value for a point, and there are several objectives": problem.goals.several,
            "under noise its best value is luck, where the others give an estimate": problem.noisy,
            "it needs finite bounds": constraints.space.is_open.any(),
            "it would not know the constraints; give its function a parameter `constraints`": (
                constraints and not self.takes_constraints
            ),
        }
        for reason in (reason for reason, applies in obstacles.items() if applies):
            raise UsageError(f"the outside optimiser {name!r} cannot run on {on}: {reason}")

    def libraries(self) -> set[str]:
        """The distributions that its function names, whose versions a study records."""
        function = getattr(self.function, "func", self.function)
        names = {
            item.__name__ if isinstance(item, ModuleType) else str(getattr(item, "__module__", ""))
            for item in (function, *contents(function).values())
        }
        if isinstance(function, FunctionType):  # it may import inside
            names.update(name for code in codes_in(function.__code__) for name in code.co_names)
        packages = {name.partition(".")[0] for name in names} - our_packages() - sys.stdlib_module_names
        return {library for package in packages for library in _distributions().get(package, ())}


def is_external_optimizer(value: Any) -> bool:
    """Whether this has the shape of such a function, and is not a class or a recipe that builds a strategy."""
    if (
        not callable(value)
        or isinstance(value, Component)
        or (isinstance(value, type) and issubclass(value, Component))
    ):
        return False
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        return False
    needs_first = any(one.default is one.empty for one in list(signature.parameters.values())[:1])
    return _accepts(signature, None, None, max_evals=None, seed=None) or (needs_first and _accepts(signature, *_GIVEN))


def _accepts(signature: inspect.Signature, *arguments: Any, **options: Any) -> bool:
    further = {"constraints": None} if "constraints" in signature.parameters else {}
    try:
        signature.bind(*arguments, **options, **further)
    except TypeError:
        return False
    return True


_distributions = functools.cache(metadata.packages_distributions)
