"""Whether an operator's code reads the values of points."""

import dis
import functools
import inspect
import os
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

_NAMES = {"value", "values"}


@functools.cache
def reads_values(operator: type) -> bool:
    """Return whether its methods do, or the functions and classes of its own package or folder that they name."""
    bases = [base for base in operator.__mro__ if _package(base) not in ("builtins", "abc", "metaopt")]
    homes = {home for base in bases for home in _homes(base)}
    methods = [method for base in bases for method in _methods(base)]
    waiting: list[Any] = list(methods)
    seen = set()
    while waiting:
        item = waiting.pop()
        if item in seen or homes.isdisjoint(_homes(item)):
            continue
        seen.add(item)
        if inspect.isclass(item):
            waiting += _methods(item)
            continue
        for code in _with_inner(item.__code__):
            if _NAMES.intersection(code.co_names) and _loads_value(code, is_operators=item in methods):
                return True
            waiting += _named_in(code, item)
    return False


def _package(item: Any) -> str:
    return str(item.__module__).partition(".")[0]


def _homes(item: Any) -> set[str]:
    """Return the package of a class or function, and the folder of its module."""
    file = getattr(sys.modules.get(item.__module__), "__file__", None)
    return {_package(item), os.path.dirname(file)} if file else {_package(item)}


def _methods(kind: type) -> list[FunctionType]:
    functions = (getattr(one, "__func__", one) for one in vars(kind).values())
    return list(filter(inspect.isfunction, (inspect.unwrap(one) for one in functions if inspect.isfunction(one))))


def _named_in(code: CodeType, function: FunctionType) -> list[Any]:
    """Return the functions and classes that it names, as globals or as attributes of modules."""
    named = list(map(function.__globals__.get, code.co_names))
    named += [vars(module).get(name) for module in filter(inspect.ismodule, named) for name in code.co_names]
    return [one for one in named if inspect.isfunction(one) or inspect.isclass(one)]


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _loads_value(code: CodeType, is_operators: bool) -> bool:
    """Return whether it reads such an attribute, other than of a global or an option, or to call it as a dict's is."""
    may_be_points = True
    for instruction in dis.get_instructions(code):
        if instruction.opname != "LOAD_ATTR":
            is_option = is_operators and instruction.argval == "self"
            may_be_points = instruction.opname != "LOAD_GLOBAL" and not is_option
            continue
        is_method = sys.version_info >= (3, 12) and bool((instruction.arg or 0) & 1)
        if may_be_points and instruction.argval in _NAMES and not is_method:
            return True
    return False
