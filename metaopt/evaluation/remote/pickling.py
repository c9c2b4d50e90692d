"""cloudpickle, taught the things in ordinary modules that it refuses or would change the meaning of."""

import functools
import hashlib
import importlib
import mmap
import random
import struct
import sys
import threading
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np

from metaopt.evaluation.remote.caches import CACHED_FUNCTION
from metaopt.toolkit.annotations import forward_text, with_readable_annotations

LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_LARGEST_BASE = 2**28  # bytes; a view of a larger array goes as a copy
# The generators behind `np.random.normal` and `random.gauss` are the worker's, so that seeding there reaches them.
_GLOBAL_GENERATORS = {
    id(np.random.mtrand._rand): ("numpy.random.mtrand", "_rand"),
    id(random._inst): ("random", "_inst"),
}


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """The pickler of all that goes to a worker. Without a file, it only computes a digest."""

    def __init__(self, file: Any = None) -> None:
        self._hash = hashlib.sha256()
        super().__init__(file or self)

    def write(self, data: Any) -> None:
        """Add pickled bytes to the digest. Without a file, the pickler is its own."""
        self._hash.update(data.raw() if hasattr(data, "raw") else data)

    def digest(self, value: Any) -> bytes:
        """Return the SHA-256 of the pickle of `value`."""
        self.dump(value)
        return self._hash.digest()

    def reducer_override(self, value: Any) -> Any:
        """Return how to rebuild a value that needs care, and leave the others to cloudpickle."""
        kind = type(value)
        if id(value) in _GLOBAL_GENERATORS:
            return global_of, _GLOBAL_GENERATORS[id(value)]
        if kind in LOCKS:  # each process has its own, as if it had imported the module
            return LOCKS[kind], ()
        if issubclass(kind, threading.local):
            return _uninitialised, (kind,), vars(value)
        if kind is struct.Struct:
            return kind, (value.format,)
        if kind is CACHED_FUNCTION and self.copies_cache(value):  # pickle would import it by name
            return _with_cache, (value.__wrapped__, value.cache_parameters())
        if kind is np.memmap and isinstance(value.base, mmap.mmap) and value.mode != "c":
            mode = "r" if value.mode == "r" else "r+"
            order = "C" if value.flags.c_contiguous else "F"
            return kind, (value.filename, value.dtype, mode, value.offset, value.shape, order)
        if kind in (np.ndarray, np.memmap) and _is_view(value):  # it must go on following its base
            offset = value.ctypes.data - value.base.ctypes.data
            return _make_view, (value.base, value.shape, value.dtype, offset, value.strides)
        if (text := forward_text(value)) is not None:  # it holds all globals of its module
            return str, (text,)
        if kind is FunctionType:
            return self._reduce_function(value)
        return super().reducer_override(value)

    def _reduce_function(self, function: FunctionType) -> Any:
        """Return cloudpickle's reduction of a function. To send one by value, it evaluates the annotations."""
        try:
            return super().reducer_override(function)
        except Exception:
            return super().reducer_override(with_readable_annotations(function))

    def copies_cache(self, cached: Any) -> bool:
        """Whether a function under `functools.cache` must go by value, as it cannot be imported by name."""
        return getattr(sys.modules.get(cached.__module__), getattr(cached, "__name__", ""), None) is not cached


def is_global_generator(value: Any) -> bool:
    """Whether this is the generator behind the functions of `np.random` or of `random`."""
    return id(value) in _GLOBAL_GENERATORS


def global_of(module: str, name: str) -> Any:
    """Return a global of a module, which is imported if need be."""
    return getattr(importlib.import_module(module), name)


def _uninitialised(kind: Any) -> Any:
    return kind.__new__(kind)


def _with_cache(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _is_view(array: Any) -> bool:
    """Whether an array is a view that can be sent as one, together with its base."""
    base = array.base
    if type(base) not in (np.ndarray, np.memmap) or not array.size:
        return False
    is_contiguous = base.flags.c_contiguous or base.flags.f_contiguous
    if base.dtype.hasobject or not is_contiguous:
        return False
    return bool(base.nbytes <= _LARGEST_BASE or type(base) is np.memmap)


def _make_view(base: Any, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    """Return a view of `base` that begins `offset` bytes into it."""
    buffer = base if base.flags.c_contiguous else base.T
    return np.ndarray(shape, dtype, buffer=buffer, offset=offset, strides=strides)
