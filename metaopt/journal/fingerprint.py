"""Digests of the user's own code, equal across processes of one minor version of Python.

Code is read as instructions, so comments and layout do not count and no source file is needed.
"""

import dis
import functools
import hashlib
import itertools
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from metaopt.evaluation.origin import class_contents, codes_in, contents, is_own_module

_PADDING_INSTRUCTIONS = ("NOP", "NOT_TAKEN", "EXTENDED_ARG")
_WRAPPER_ATTRIBUTES = ("__wrapped__", "fget", "fset", "func", "pyfunc")
_CONSTANTS = (bool, int, float, str, tuple)


def digest(value: object) -> str:
    """Return 16 hexadecimal digits that stand for the repr of `value`."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def fingerprint(*roots: Any, constants: bool = False) -> dict[str, str]:
    """Return the names of the user's functions that `roots` lead to, by the digests of their code.

    With `constants`, it also has the numbers, texts and tuples that those functions and their classes name.
    """
    found: dict[str, str] = {}
    queue = list(roots)
    seen: set[int] = set()
    for value in queue:  # the queue grows as it is read
        if id(value) in seen:
            continue
        seen.add(id(value))
        named: dict[str, Any] = {}
        if isinstance(value, FunctionType) and is_own_module(value.__globals__.get("__name__")):
            named = _named_by(value)
            found[_code_digest(value.__code__)] = value.__qualname__
        elif isinstance(value, type) and is_own_module(value.__module__):
            named = class_contents(value)
            queue += value.__bases__
            queue += [item for item in named.values() if hasattr(item, "__get__")]
        else:
            queue += _wrapped_by(value)
        queue += [item for item in named.values() if callable(item)]
        if constants:
            for name, item in named.items():
                if isinstance(item, _CONSTANTS):
                    found[digest((name, _stable(item)))] = name
    return found


def _named_by(function: FunctionType) -> dict[str, Any]:
    """Return what a function names or holds, with the attributes of the user's modules that it may be reading."""
    named = contents(function)
    names = {name for code in codes_in(function.__code__) for name in code.co_names}
    modules = [item for item in named.values() if type(item) is ModuleType and is_own_module(item.__name__)]
    for module in modules:
        for name in names.intersection(vars(module)):
            named[f"{module.__name__}.{name}"] = vars(module)[name]
    return named


def _wrapped_by(value: Any) -> list[Any]:
    """Return what may be the user's code behind a value that is not: a wrapper's function, or an object's class."""
    if isinstance(value, FunctionType | MethodType | functools.partial):
        wrapped = [item for item in contents(value, with_globals=False).values() if callable(item)]
        if isinstance(value, MethodType):
            wrapped.append(type(value.__self__))
        return wrapped
    if isinstance(value, type):
        return []
    return [type(value), *(getattr(value, name) for name in _WRAPPER_ATTRIBUTES if name in dir(value))]


def _code_digest(code: CodeType) -> str:
    """Return the digest of a function's instructions, and of those of the functions defined inside it."""
    return digest([list(_instructions(inner)) for inner in codes_in(code)])


def _instructions(code: CodeType) -> Iterator[tuple[str, object]]:
    """Yield the name and argument of each instruction, without what depends on the layout of the source."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _PADDING_INSTRUCTIONS]
    for step, following in itertools.pairwise(steps + steps[-1:]):
        if following.argval == "__firstlineno__":  # a class notes the line that it begins on
            continue
        is_jump = step.opcode in dis.hasjrel
        yield step.opname, None if is_jump else _stable(argument_of(step, code))


def argument_of(step: dis.Instruction, code: CodeType) -> Any:
    """Return the argument of an instruction. `dis` does not look up that of `KW_NAMES`."""
    return code.co_consts[step.arg or 0] if step.opname == "KW_NAMES" else step.argval


def _stable(value: Any) -> object:
    """A constant in a form whose text has no address, and no order that depends on hashes."""
    if isinstance(value, tuple | frozenset):
        items = [ascii(_stable(item)) for item in value]
        return items if isinstance(value, tuple) else sorted(items)
    return value if isinstance(value, (*_CONSTANTS, complex, bytes, slice)) else type(value).__name__
