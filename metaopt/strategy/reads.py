"""Whether an operator's code reads the values of points."""

import dis
import functools
import inspect
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

_NAMES = {"value", "values"}


@functools.cache
def reads_values(operator: type) -> bool:
    """Return whether its methods, or the functions and classes of its own package that they name, do."""
    packages = {_package(base) for base in operator.__mro__} - {"builtins", "abc", "metaopt"}
    waiting: list[Any] = list(operator.__mro__)
    seen = set()
    while waiting:
        item = waiting.pop()
        if id(item) in seen or _package(item) not in packages:
            continue
        seen.add(id(item))
        if inspect.isclass(item):
            waiting += filter(inspect.isfunction, (getattr(one, "__func__", one) for one in vars(item).values()))
            continue
        waiting += filter(inspect.isfunction, [getattr(item, "__wrapped__", None)])
        for code in _with_inner(item.__code__):
            if _NAMES.intersection(code.co_names) and any(map(_loads_value, dis.get_instructions(code))):
                return True
            named = map(item.__globals__.get, code.co_names)
            waiting += (one for one in named if inspect.isfunction(one) or inspect.isclass(one))
    return False


def _package(item: Any) -> str:
    return str(item.__module__).partition(".")[0]


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _loads_value(instruction: dis.Instruction) -> bool:
    """Return whether it reads such an attribute, other than to call it as a dict's `values` is."""
    is_method = sys.version_info >= (3, 12) and bool((instruction.arg or 0) & 1)
    return instruction.opname == "LOAD_ATTR" and instruction.argval in _NAMES and not is_method
