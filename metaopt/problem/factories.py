"""Telling a function that builds a problem from an objective."""

from collections.abc import Callable
from typing import Any

from metaopt.toolkit.annotations import signature_of

FACTORY_OPTIONS = ("dim", "seed", "instance")


def is_factory(value: Any) -> bool:
    """Whether this is a function that builds a problem, rather than an objective: it needs no point."""
    try:
        return callable(value) and required_parameters(value) <= set(FACTORY_OPTIONS)
    except ValueError:  # a built-in without a signature
        return False


def required_parameters(function: Callable[..., Any]) -> set[str]:
    """Return the names of the parameters that have no default, apart from `**kwargs`."""
    parameters = signature_of(function).parameters.values()
    return {one.name for one in parameters if one.default is one.empty and one.kind != one.VAR_KEYWORD}
