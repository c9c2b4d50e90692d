"""Carrying over to a worker what a function under `functools.cache` or `lru_cache` holds.

`functools` has no way to list a cache or to add to it. The garbage collector lists it, and calls fill it.
"""

import contextlib
import functools
import gc
import threading
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from metaopt.evaluation.failures import ShippingError

CACHED_FUNCTION = type(functools.cache(len))
_MAX_DEPTH = 5  # of the containers that are searched for numbers


class Entry(NamedTuple):
    """One call that a cache remembers."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any


class Rebuilt(NamedTuple):
    """What stands for a result that the worker has to build itself: the numbers in it, which must come out the same."""

    numbers: list[Any]


def entries_of(cached: Any) -> list[Entry]:
    """Return what a cache holds, the least recently used first."""
    if not cached.cache_info().currsize:
        return []
    # After its type come a key, a result and a link's type for each entry of a bounded cache; then its table, its
    # function, and the mark that comes before the keywords in a key.
    parts = gc.get_referents(cached)[1:]
    end = 0
    while end + 2 < len(parts) and _is_link_type(parts[end + 2]):
        end += 3
    table, _, mark = parts[end : end + 3]
    if type(table) is not dict or type(mark) is not object:
        raise ShippingError(f"what {_name(cached)} has cached cannot be read in this Python; call its cache_clear()")
    pairs = zip(parts[0:end:3], parts[1:end:3], strict=True) if end else list(table.items())
    is_typed = cached.cache_parameters()["typed"]
    return [Entry(*_arguments_in(key, mark, is_typed), result) for key, result in pairs]


def numbers_in(value: Any, depth: int = 0) -> list[Any]:
    """Return the floats and the arrays of numbers in a value, looking into tuples, lists and dicts.

    Whole numbers and the attributes of objects are left out: they are often handles, ports or counters.
    """
    if isinstance(value, float | np.floating) or (type(value) is np.ndarray and value.dtype.kind in "biufc"):
        return [value]
    if depth == _MAX_DEPTH or not isinstance(value, tuple | list | dict):
        return []
    items = value.values() if isinstance(value, dict) else value
    return [number for item in items for number in numbers_in(item, depth + 1)]


class SentCache:
    """A worker's cached function, and the entries that it has at the sender."""

    def __init__(self, cached: Any, entries: list[Entry]) -> None:
        self.cached = cached
        self._entries = entries
        self._unchecked: dict[Any, Rebuilt] = {}  # by call
        self._misses = -1  # as of the last check

    def fill(self, drop_others: bool) -> None:
        """Put the sender's results into the cache. Of those that could not be sent, the worker's own stay."""
        function = _function_behind(self.cached)
        own = {_call_of(entry): entry for entry in entries_of(self.cached)}
        known = []
        for entry in self._entries:
            call = _call_of(entry)
            if function is not None and not isinstance(entry.result, Rebuilt):
                known.append(entry)
                continue
            rebuilt = entry.result if isinstance(entry.result, Rebuilt) else Rebuilt(numbers_in(entry.result))
            if rebuilt.numbers:
                self._unchecked[call] = rebuilt
            if call in own:
                known.append(own[call])
        if drop_others:
            self.cached.cache_clear()
        if function is not None and known:
            self._add(function, known)

    def check(self) -> None:
        """Refuse a result that the worker has built since the last check, if it differs from the sender's."""
        misses = self.cached.cache_info().misses
        if not self._unchecked or misses == self._misses:
            return
        for entry in entries_of(self.cached):
            call = _call_of(entry)
            rebuilt = self._unchecked.get(call)
            if rebuilt is not None and not _are_close(numbers_in(entry.result), rebuilt.numbers):
                raise ShippingError(
                    f"what {_name(self.cached)} has cached cannot be sent to another process, and comes out "
                    "differently there; cache the numbers apart, or give workers=ThreadPoolExecutor(N)"
                )
            self._unchecked.pop(call, None)
        self._misses = misses

    def _add(self, function: FunctionType, entries: list[Entry]) -> None:
        """Call the cached function for each entry, while the function behind it only gives the entry's result."""
        results: list[Any] = []
        with _diverted(function, results.pop):
            for entry in entries:
                results[:] = [entry.result]
                self.cached(*entry.args, **entry.kwargs)


@contextlib.contextmanager
def _diverted(function: FunctionType, answer: Callable[[], Any]) -> Iterator[None]:
    """Have a function return `answer()` in this thread, within the `with` block.

    Its code is exchanged, since a cache cannot be given another function, and much may refer to the cache.
    """
    code = function.__code__
    keyword_defaults = function.__kwdefaults__
    original = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    original.__kwdefaults__ = keyword_defaults
    thread = threading.get_ident()

    def divert(*args: Any, **kwargs: Any) -> Any:
        return answer() if threading.get_ident() == thread else original(*args, **kwargs)

    function.__kwdefaults__ = {**(keyword_defaults or {}), "_metaopt_divert": divert}
    function.__code__ = _forward.__code__.replace(co_freevars=code.co_freevars)
    try:
        yield
    finally:
        function.__code__ = code
        function.__kwdefaults__ = keyword_defaults


def _forward(*_metaopt_args: Any, _metaopt_divert: Any, **_metaopt_kwargs: Any) -> Any:
    """The code of a diverted function, whose own variables must have other names."""
    return _metaopt_divert(*_metaopt_args, **_metaopt_kwargs)


def _function_behind(cached: Any) -> FunctionType | None:
    """Return the Python function whose results a cache holds, or None if it wraps another kind of callable."""
    function = cached.__wrapped__
    while isinstance(function, functools.partial):
        function = function.func
    function = getattr(function, "__func__", function)
    return function if isinstance(function, FunctionType) else None


def _is_link_type(part: Any) -> bool:
    return isinstance(part, type) and part.__name__ == "_lru_list_elem"


def _arguments_in(key: Any, mark: object, is_typed: bool) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the arguments in a key: those by position, the mark, names and values by turns, and the types of all."""
    if type(key) is not tuple:  # a single whole number or text is its own key
        return (key,), {}
    count = next((place for place, item in enumerate(key) if item is mark), None)
    if count is None:
        return (key[: len(key) // 2] if is_typed else key), {}
    keywords = key[count + 1 :]
    if is_typed:
        named = (len(keywords) - count) // 3
        keywords = keywords[: 2 * named]
    return key[:count], dict(zip(keywords[::2], keywords[1::2], strict=True))


def _call_of(entry: Entry) -> tuple[Any, ...]:
    """Return an entry's arguments as the key of a dict."""
    return entry.args, tuple(entry.kwargs.items())


def _are_close(these: list[Any], those: list[Any]) -> bool:
    """Whether two lists of numbers and arrays are equal apart from rounding, as from another number of threads."""
    if list(map(np.shape, these)) != list(map(np.shape, those)):
        return False
    return all(np.allclose(this, that, equal_nan=True) for this, that in zip(these, those, strict=True))


def _name(cached: Any) -> str:
    return f"{getattr(cached, '__qualname__', 'a function')}()"
