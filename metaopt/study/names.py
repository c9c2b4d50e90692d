"""The names by which a study knows its strategies and problems."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from metaopt.errors import UsageError, shorten

T = TypeVar("T")

_MAX_NAMED = 4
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


def with_dim(name: str, dim: int) -> str:
    """What a problem is called in a study of several dimensions."""
    return f"{name[:-1]}, dim={dim})" if name.endswith(")") else f"{name}(dim={dim})"


def function_name(function: Any) -> str:
    """Of a function, of the one inside a partial, or of a callable object's class."""
    function = function.func if isinstance(function, functools.partial) else function
    return str(getattr(function, "__name__", type(function).__name__))


def call_text(name: str, options: Mapping[str, Any]) -> str:
    """A call that reads the same in every process: a value that is not plain data goes by its name or its kind."""
    return f"{name}({', '.join(f'{key}={_text(value)}' for key, value in options.items())})" if options else name


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_text(key)}: {_text(item)}' for key, item in value.items())}}}"
    return repr(value) if isinstance(value, _PLAIN) else function_name(value)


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
