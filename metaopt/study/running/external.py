"""Another library's optimiser as a strategy of a study: what it is, and which problems it can be given."""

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
from metaopt.toolkit.annotations import signature_of

_ARGUMENTS = ("fun", "bounds", "max_evals", "seed")

_distributions = functools.cache(metadata.packages_distributions)


@attrs.frozen
class ExternalOptimizer(Strategy):
    """A function `(fun, bounds, max_evals, seed)`. It has a loop of its own, so only a study can run it."""

    function: Callable[..., Any]

    def __attrs_post_init__(self) -> None:
        if not self._takes_keywords() and not self._takes_positions():
            names = ", ".join(signature_of(self.function).parameters)
            raise UsageError(
                f"the outside optimiser {function_name(self.function)} takes ({names}); "
                "let it take (fun, bounds, max_evals, seed), the last two by these names"
            )

    def _takes_keywords(self) -> bool:
        """Return whether it can be given `fun` and `bounds` in this order, and then `max_evals` and `seed` by name."""
        signature = signature_of(self.function)
        if not _accepts(signature, None, None, max_evals=None, seed=None):
            return False
        first = next(iter(signature.parameters))
        return first != "bounds"

    def _takes_positions(self) -> bool:
        """Return whether all four arguments can safely be given by position, to parameters of any names."""
        signature = signature_of(self.function)
        if not _accepts(signature, *_ARGUMENTS):
            return False
        pairs = zip(signature.parameters.values(), _ARGUMENTS, strict=False)
        return all(_may_receive(parameter, argument) for parameter, argument in pairs)

    @property
    def spec(self) -> str:
        """Its name with all that is known of its settings: its further defaults, and what it was made with."""
        defaults = {
            name: parameter.default
            for name, parameter in signature_of(self.function).parameters.items()
            if name not in _ARGUMENTS and parameter.default is not parameter.empty
        }
        return f"outside: {callable_text(self.function, defaults)}"

    @property
    def takes_constraints(self) -> bool:
        return "constraints" in signature_of(self.function).parameters

    def call(self, fun: Any, bounds: Any, max_evals: int, seed: int, constraints: Any) -> None:
        """Call the function in the way that its signature asks for."""
        further = {"constraints": constraints} if self.takes_constraints else {}
        if self._takes_keywords():
            self.function(fun, bounds, max_evals=max_evals, seed=seed, **further)
        else:
            self.function(fun, bounds, max_evals, seed, **further)

    def unfairness(self, problem: Problem, constraints: Constraints, budget: Budget) -> str | None:
        """Return the reason why it could not be compared fairly on this problem, or None if it can."""
        fixed = getattr(self.function, "keywords", {})
        if any(name in fixed for name in _ARGUMENTS):
            return "the study gives it max_evals and seed, so they cannot be fixed"
        if budget.max_iters:
            return "its iterations cannot be counted; give max_evals without max_iters"
        if problem.goals.several:
            return "it gets one value for a point, and there are several objectives"
        if problem.noisy:
            return "under noise its best value is luck, where the others give an estimate"
        if constraints.space.is_open.any():
            return "it needs finite bounds"
        if constraints and not self.takes_constraints:
            return "it would not know the constraints; give its function a parameter `constraints`"
        return None

    def libraries(self) -> set[str]:
        """Return the distributions that its function names, whose versions a study records."""
        function = getattr(self.function, "func", self.function)
        modules = {_module_name(item) for item in (function, *contents(function).values())}
        if isinstance(function, FunctionType):  # it may import inside
            modules.update(name for code in codes_in(function.__code__) for name in code.co_names)
        packages = {name.partition(".")[0] for name in modules} - our_packages() - sys.stdlib_module_names
        return {library for package in packages for library in _distributions().get(package, ())}


def is_external_optimizer(value: Any) -> bool:
    """Return whether this has the shape of such a function, and is not a class or a recipe that builds a strategy."""
    is_component = isinstance(value, Component) or (isinstance(value, type) and issubclass(value, Component))
    if is_component or not callable(value):
        return False
    try:
        signature = signature_of(value)
    except (TypeError, ValueError):
        return False
    if _accepts(signature, None, None, max_evals=None, seed=None):
        return True
    if not _accepts(signature, *_ARGUMENTS):
        return False
    first = next(iter(signature.parameters.values()))
    return first.default is first.empty  # a recipe may take four arguments too, but needs none


def _accepts(signature: inspect.Signature, *arguments: Any, **options: Any) -> bool:
    """Return whether a call with these arguments fits, with `constraints` too if there is such a parameter."""
    further = {"constraints": None} if "constraints" in signature.parameters else {}
    try:
        signature.bind(*arguments, **options, **further)
    except TypeError:
        return False
    return True


def _may_receive(parameter: inspect.Parameter, argument: str) -> bool:
    """Return whether the parameter may be meant for this argument.

    Nothing would show it if a seed were taken for a budget or an option. So a parameter of another name must have
    no default, and no other argument's name in its own.
    """
    if parameter.name == argument:
        return True
    others = {"bounds", "max_evals", "seed"} - {argument}
    suggests_another = any(other in parameter.name for other in others)
    return parameter.default is parameter.empty and not suggests_another


def _module_name(item: Any) -> str:
    """Return the name of a module, or of the module that an object comes from."""
    return item.__name__ if isinstance(item, ModuleType) else str(getattr(item, "__module__", ""))
