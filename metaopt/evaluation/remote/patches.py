"""Giving a module that a worker has imported the state that it has at the sender.

Only what differs is touched, and in place where that can be done, so all that refers to it sees the change.
"""

import contextlib
import enum
import functools
import pickle
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from metaopt.evaluation.failures import ShippingError, describe
from metaopt.evaluation.origin import class_contents, is_own_module
from metaopt.evaluation.remote.caches import CACHED_FUNCTION
from metaopt.evaluation.remote.pickling import Pickler

Path = tuple[str | int, ...]  # names of attributes from the module down; a number is a cell of a closure


class Patch(NamedTuple):
    """A value to put at a path in a module, unless the worker already has an equal one there."""

    path: Path
    digest: bytes  # of the sender's value; empty if the worker's own will never do
    pickled: bytes


class UnsentUse(BaseException):
    """Raised when an `Unsent` is used. No `except Exception` in the objective may turn it into a value."""


class Unsent:
    """A stand-in for a global that could not be sent. Any use of it ends the run."""

    def __init__(self, label: str, reason: str) -> None:
        self.cause = label, reason


def _refuse(self: Unsent, *_: Any, **__: Any) -> NoReturn:
    """Raise `UnsentUse`. This is every special method of `Unsent`."""
    raise UnsentUse(*object.__getattribute__(self, "cause"))


_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"]
_OTHER_METHODS = (
    "getattribute call bool len iter next contains getitem setitem enter exit str float index neg abs eq lt le gt ge"
)
for _method in [*_OTHER_METHODS.split(), *_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC)]:
    setattr(Unsent, f"__{_method}__", _refuse)


def patchable_values(module: ModuleType, deep: bool) -> Iterator[tuple[Path, Any]]:
    """Yield the path and value of a module's globals, and if `deep` then of what its own classes and functions hold."""
    found = [((name,), value) for name, value in vars(module).items() if not name.startswith(("__", "@"))]
    yield from found
    if deep:
        for path, value in found:
            yield from _inside(path, value, module, seen=set())


def cached_functions(module: ModuleType) -> dict[Path, Any]:
    """Return the functions under `functools.cache` that lie at or on the way to a patchable value, by their paths."""
    found = {}
    for path, _ in patchable_values(module, deep=True):
        value: Any = module
        for length, step in enumerate(path, 1):
            value = _get(value, step)
            if type(value) is CACHED_FUNCTION:
                found[path[:length]] = value
    return found


def value_at(module: ModuleType, path: Path) -> Any:
    """Return the value at a path in a module."""
    return functools.reduce(_get, path, module)


def _inside(path: Path, value: Any, module: ModuleType, seen: set[int]) -> Iterator[tuple[Path, Any]]:
    """Yield the path and value of what one of the module's own functions or classes holds, at any depth."""
    if id(value) in seen:
        return
    seen.add(id(value))
    nested: dict[Path, Any] = {}
    if type(value) is FunctionType and value.__globals__ is vars(module):
        state = _function_state(value)
        yield from ((path + step, item) for step, item in state.items() if step != ("__wrapped__",))
        nested = {step: item for step, item in state.items() if type(item) is FunctionType}
    elif isinstance(value, type) and value.__module__ == module.__name__ and not issubclass(value, enum.Enum):
        nested = {(name,): item for name, item in class_contents(value).items()}
        for step, item in nested.items():
            if not _is_method_of(value, item) and step != ("_abc_impl",):
                yield path + step, item
    elif not isinstance(value, type | ModuleType):
        nested = _wrapped_functions(value)
    for step, item in nested.items():
        yield from _inside(path + step, item, module, seen)


def _function_state(function: FunctionType) -> dict[Path, Any]:
    """Return a function's code, defaults, attributes and closure, by their paths from it."""
    names = ("__code__", "__defaults__", "__kwdefaults__", *vars(function))
    state: dict[Path, Any] = {(name,): getattr(function, name) for name in names}
    for number, cell in enumerate(function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # not assigned yet
            state[number, "cell_contents"] = cell.cell_contents
    return state


def _is_method_of(cls: type, item: Any) -> bool:
    """Whether this is a method or another descriptor that the class's own body defines."""
    is_descriptor = hasattr(type(item), "__get__")
    return is_descriptor and getattr(item, "__qualname__", cls.__qualname__).startswith(cls.__qualname__)


def _wrapped_functions(value: Any) -> dict[Path, Any]:
    """Return the function inside a property, a static or class method, or a decorator, by its path."""
    names = [name for name in ("fget", "__func__") if name in vars(type(value))]
    if "__wrapped__" in getattr(value, "__dict__", {}):
        names.append("__wrapped__")
    return {(name,): getattr(value, name) for name in names}


def apply(module: ModuleType, patches: list[Patch], settled: set[int]) -> None:
    """Apply patches to a module.

    `settled` gathers the ids of the objects that are as they should be, which no later patch may change.
    """
    for patch in patches:
        label = ".".join([module.__name__.removeprefix("_metaopt_user_"), *map(str, patch.path)])
        try:
            _apply_one(module, patch, label, settled)
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise ShippingError(label, f"the worker's file has other code; {describe(error)}") from None


def _apply_one(module: ModuleType, patch: Patch, label: str, settled: set[int]) -> None:
    """Put the patch's value at its path, unless an equal one is there. `label` names it in an error."""
    owner = value_at(module, patch.path[:-1])
    last = patch.path[-1]
    own = _get(owner, last)
    if not _has_digest(own, patch.digest):
        try:
            value = pickle.loads(patch.pickled)
        except Exception as error:
            value = Unsent(label, describe(error))
        if id(own) in settled or not _update(own, value):
            setattr(owner, str(last), value)
    settled.add(id(own))


def _has_digest(value: Any, digest: bytes) -> bool:
    """Whether `value` has this digest. Nothing has the empty one, and what cannot be pickled has none."""
    try:
        return bool(digest) and Pickler().digest(value) == digest
    except (Exception, UnsentUse):
        return False


def _get(owner: Any, step: str | int) -> Any:
    """Return what one step of a path leads to, or None if there is no such attribute."""
    if isinstance(step, int):
        return owner.__closure__[step]
    return vars(owner).get(step) if isinstance(owner, type | ModuleType) else getattr(owner, step, None)


def _update(own: Any, value: Any) -> bool:
    """Make `own` equal to `value` in place, and return whether that could be done."""
    kind = type(own)
    if kind is not type(value) or own is value:
        return False
    if kind is np.ndarray and own.flags.writeable and (own.shape, own.dtype) == (value.shape, value.dtype):
        own[...] = value
    elif kind is list:
        own[:] = value
    elif kind in (dict, set):
        own.clear()
        own.update(value)
    elif kind.__bases__ == (object,) and is_own_module(kind.__module__) and hasattr(own, "__dict__"):
        _update(vars(own), vars(value))
    else:
        return False
    return True
