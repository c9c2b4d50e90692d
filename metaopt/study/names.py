"""The names by which a study knows its strategies and problems."""

import functools
import hashlib
import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from metaopt.errors import UsageError, shorten
from metaopt.specs import parse_call

T = TypeVar("T")

_MAX_NAMED = 4
_MAX_ELEMENTS, _MAX_DEPTH = 12, 6  # of an option that is written out
_PLAIN = (bool, int, float, str, type(None))


def named_items(kind: str, given: Any) -> list[tuple[str | None, Any]]:
    """One item, a list or a dict by name as (name, item) pairs. A list may hold such pairs too."""
    if isinstance(given, Mapping):
        given = given.items()
    elif isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    items = [item if isinstance(item, tuple) and len(item) == 2 else (None, item) for item in given]
    if not items:
        raise UsageError(f"a study needs at least one {kind}")
    return items


def unique(kind: str, items: Iterable[tuple[str, T]]) -> dict[str, T]:
    """Items by name. One that is named twice counts once; two that differ may not share a name."""
    result: dict[str, T] = {}
    for name, item in items:
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise UsageError(f"the name of a {kind} must be one line of text, got {shorten(name)}")
        if result.setdefault(name, item) != item:
            raise UsageError(f"{shorten(name)} names more than one {kind}; give each its own name")
    return result


def options_of(spec: str) -> str:
    """What stands between the brackets of `name(option=value, ...)`, as it is written."""
    parse_call(spec)
    return spec.strip().partition("(")[2][:-1]


def with_options(spec: str, options: str) -> str:
    """`name(a=1)` and `b=2` give `name(a=1, b=2)`."""
    start = f"{spec[:-1]}, " if spec.endswith(")") and not spec.endswith("()") else f"{spec.removesuffix('()')}("
    return f"{start}{options})" if options.strip() else spec


def with_dim(name: str, dim: int) -> str:
    """What a problem is called in a study of several dimensions."""
    return with_options(name, f"dim={dim}")


def function_name(function: Any) -> str:
    """Of a function, of the one inside a partial, or of a callable object's class."""
    function = function.func if isinstance(function, functools.partial) else function
    return str(getattr(function, "__name__", type(function).__name__))


def callable_text(function: Any, defaults: Mapping[str, Any] | None = None, depth: int = 0) -> str:
    """Its name, with what its object was made with and what a partial fixes. It reads the same in every process."""
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    inner = function.func if isinstance(function, functools.partial) else function
    options = {**_made_with(getattr(inner, "__self__", inner)), **(defaults or {}), **fixed}
    stated = ", ".join(f"{key}={_text(value, depth + 1)}" for key, value in options.items())
    return with_options(function_name(function), stated)


def _made_with(instance: Any) -> dict[str, Any]:
    """The attributes that are named as its constructor's parameters. Others may be state, which changes as it runs."""
    constructor = type(instance).__init__
    names = list(inspect.signature(constructor).parameters)[1:] if inspect.isfunction(constructor) else []
    return {name: getattr(instance, name) for name in names if hasattr(instance, name)}


def _text(value: Any, depth: int) -> str:
    """A value that is neither plain data nor callable goes by its kind."""
    if isinstance(value, np.ndarray) and value.size > _MAX_ELEMENTS:
        return f"array {hashlib.sha256(_text(value.tolist(), depth).encode()).hexdigest()[:8]}"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, _PLAIN):
        return repr(value)
    if depth > _MAX_DEPTH:  # it may hold itself
        return function_name(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(_text(item, depth + 1) for item in value)}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_text(key, depth)}: {_text(item, depth + 1)}' for key, item in value.items())}}}"
    return callable_text(value, depth=depth) if callable(value) else function_name(value)


def listing(names: Sequence[str], last: str = "and") -> str:
    """Names as a sentence lists them."""
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def some(names: Sequence[str], plural: str, last: str = "and") -> str:
    """A few by name, or many by their number."""
    return listing(names, last) if len(names) <= _MAX_NAMED else f"{len(names)} {plural}"


def some_problems(names: Sequence[str]) -> str:
    return some(names, "problems")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
