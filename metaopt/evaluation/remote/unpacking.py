"""Unpacking a function in a worker, with the user's modules around it. `workers.shipping` packs it."""

import contextvars
import importlib
import importlib.machinery
import importlib.util
import io
import os
import pickle
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from metaopt.evaluation.failures import ShippingError
from metaopt.evaluation.origin import own_modules
from metaopt.evaluation.remote import caches, patches, streams

_being_unpacked: contextvars.ContextVar["UnpackedWork"] = contextvars.ContextVar("being_unpacked")
_known_modules: set[str] = set()  # the user's modules as of the last unpacking


class Payload(NamedTuple):
    """What is pickled and sent to a worker."""

    locations: dict[str, dict[str, Any]]  # for each of the user's modules: `__file__`, `__package__` and `__path__`
    folders: list[str]  # the user's entries of `sys.path`
    random_states: bytes  # from `streams.global_states`
    imported: set[str]  # the modules that the worker imports; the others come by value
    patches: dict[str, list[patches.Patch]]  # by module
    # Pickled apart, since it can be loaded only once the modules are ready. After it come the caches of the imported
    # modules, whose keys may be objects that it holds, and then None.
    function: bytes


class UnpackedWork:
    """A function as a worker holds it, with the modules, random generators and caches that came with it."""

    def __init__(self, packed: bytes, is_first: bool = True) -> None:
        """`is_first` says that no other thread has a copy, which would be using the caches of the imported modules."""
        self.modules: dict[str, ModuleType] = {}  # the loose files
        self.streams: list[streams.Stream] = []
        self.caches: dict[int, caches.SentCache] = {}  # by the id of the function
        payload: Payload = pickle.loads(packed)
        self._random_states = payload.random_states
        _prepare_imports(payload)
        _being_unpacked.set(self)
        try:
            self.work = _load(payload)
            for cache in self.caches.values():
                cache.fill(drop_others=is_first)
        except patches.UnsentUse as use:
            raise ShippingError(*use.args) from None
        _known_modules.update(own_modules())

    def call(self, position: tuple[int, ...], arguments: tuple[Any, ...]) -> Any:
        """Do the job at this `position` in the run, with random numbers that depend on nothing else."""
        sys.modules.update(self.modules)
        for stream in self.streams:
            stream.start(position)
        if threading.current_thread() is threading.main_thread():  # other threads share the global generators
            streams.start_global(self._random_states, position)
        try:
            return self.work(*arguments)
        except patches.UnsentUse as use:
            raise ShippingError(*use.args) from None
        finally:
            for cache in self.caches.values():
                cache.check()


def _prepare_imports(payload: Payload) -> None:
    """Make the sender's modules importable here, and forget those that only an earlier objective needed."""
    _SenderPathFinder.folders = payload.folders
    for name, location in payload.locations.items():
        if "__file__" in location:
            _SenderPathFinder.files[name] = location["__file__"] or ""
    if _SenderPathFinder not in sys.meta_path:
        sys.meta_path.append(_SenderPathFinder)
    else:  # what an earlier objective imported as it ran is tied to that one's modules
        for name in own_modules().keys() - _known_modules - payload.locations.keys():
            del sys.modules[name]


def _load(payload: Payload) -> Callable[..., Any]:
    """Return the function, and give the user's modules the state that they have at the sender."""
    settled: set[int] = set()
    pending = dict(payload.patches)
    imported = [importlib.import_module(name) for name in pending if name in payload.imported]
    for module in imported:
        patches.apply(module, pending.pop(module.__name__), settled)
    unpickler = pickle.Unpickler(io.BytesIO(payload.function))
    function: Callable[..., Any] = unpickler.load()
    for name, path, entries in iter(unpickler.load, None):
        note_cache(patches.value_at(sys.modules[name], path), entries)
    # What is left are the globals of loose files that no code names, but that some may yet look up.
    for name, module_patches in pending.items():
        module = loose_module(name, payload.locations[name])
        lacking = [patch for patch in module_patches if patch.path[0] not in vars(module)]
        patches.apply(module, lacking, settled)
    return function


# A pickle calls the next five as it is loaded.


def loose_module(name: str, location: dict[str, Any]) -> ModuleType:
    """Return the module that stands for a loose file, which is empty at first."""
    modules = _being_unpacked.get().modules
    if name not in modules:
        modules[name] = ModuleType(name)
        set_globals(modules[name], location)
    return modules[name]


def loose_globals(name: str, location: dict[str, Any]) -> dict[str, Any]:
    """Return the globals that all functions of a loose file share."""
    return vars(loose_module(name, location))


def set_globals(module: ModuleType, values: dict[str, Any]) -> None:
    vars(module).update(values)


def note_cache(cached: Any, entries: list[caches.Entry]) -> None:
    """Note what a cached function is to hold. It is filled last, when its keys are whole enough to be hashed."""
    if type(cached) is caches.CACHED_FUNCTION:
        _being_unpacked.get().caches[id(cached)] = caches.SentCache(cached, entries)


def stream_generator(original: bytes) -> Any:
    """Return a random generator like the pickled one, which is seeded anew for each job."""
    known = _being_unpacked.get().streams
    stream = streams.Stream(original, number=len(known))
    known.append(stream)
    return stream.generator


class _SenderPathFinder:
    """The last import finder. It looks where the sender has the modules that this process cannot import."""

    files: dict[str, str] = {}  # noqa: RUF012
    folders: list[str] = []  # noqa: RUF012

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if os.path.isfile(cls.files.get(name, "")):
            return importlib.util.spec_from_file_location(name, cls.files[name])
        is_submodule = bool(path)
        return None if is_submodule else importlib.machinery.PathFinder.find_spec(name, cls.folders)
