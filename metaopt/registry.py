"""The names that installed packages register through the entry-point group `metaopt`."""

import contextlib
import functools
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import metadata
from typing import Any, NamedTuple, TypeVar

from metaopt.dispatch import manager
from metaopt.errors import UsageError, shorten, unknown
from metaopt.hookspecs import RegistryHooks
from metaopt.strategy.algebra import Part
from metaopt.strategy.component import name_of
from metaopt.strategy.options import require_frozen
from metaopt.strategy.schedules import Geometric, Linear

DISTRIBUTION = "metaopt-engine"
_OWN = "this program"

Factory = TypeVar("Factory", bound=Callable[..., Any])


class Entry(NamedTuple):
    name: str
    given: Any
    package: str

    @property
    def value(self) -> Any:
        """What was registered. A path is imported now."""
        if not isinstance(self.given, str):
            return self.given
        try:
            return pkgutil.resolve_name(self.given)
        except Exception as error:
            raise UsageError(
                f"{self.name} of {self.package} failed to load: {type(error).__name__}: {error}"
            ) from error


class Registry:
    """Entries by kind ("strategy", "problem", "suite" or "command") and name."""

    def __init__(self, entry_points: Iterable[metadata.EntryPoint]) -> None:
        self.faults: list[str] = []
        self._claims: dict[str, dict[str, list[Entry]]] = defaultdict(dict)
        for builtin in (Linear, Geometric, Part):
            self._claim("strategy", Entry(name_of(builtin), builtin, DISTRIBUTION))
        packages: dict[metadata.Distribution | None, str] = {None: "an unknown package"}
        for point in entry_points:
            if point.dist is not None and point.dist not in packages:
                packages[point.dist] = point.dist.name
            package = packages[point.dist]
            try:
                offered = _offers(point.load())
            except (Exception, SystemExit) as error:
                self.faults.append(
                    f"plugin {point.name!r} of {package} failed to load: {type(error).__name__}: {error}"
                )
                continue
            for kind, name, value in offered:
                self._claim(kind, Entry(name, value, package))
        for kind, names in self._claims.items():
            self.faults += [_clash(kind, claims) for claims in names.values() if len(claims) > 1]

    def entries(self, kind: str) -> list[Entry]:
        """The usable entries of a kind, sorted by name."""
        owners = (_owner(claims) for _, claims in sorted(self._claims[kind].items()))
        return [entry for entry in owners if entry is not None]

    def has(self, kind: str, name: str) -> bool:
        return name in self._claims[kind]

    def get(self, kind: str, name: str) -> Entry:
        if not self.has(kind, name):
            raise unknown(kind, name, self._claims[kind])
        claims = self._claims[kind][name]
        owner = _owner(claims)
        if owner is None:
            raise UsageError(_clash(kind, claims))
        return owner

    def add(self, factory: Callable[..., Any]) -> None:
        """A program's own strategy. It may take the place of an earlier one of its own, as in a notebook."""
        name = name_of(factory)
        for claim in self._claims["strategy"].get(name, ()):
            if claim.package != _OWN and claim.value is not factory:
                raise UsageError(f"{name!r} is already a strategy of {claim.package}; rename {factory.__name__}")
        self._claims["strategy"][name] = [Entry(name, factory, _OWN)]

    @contextlib.contextmanager
    def including(self, factories: Mapping[str, Callable[..., Any]], package: str) -> Iterator[None]:
        """For a while, these strategies go by their names, whoever else has one."""
        before = self._claims["strategy"]
        self._claims["strategy"] = before | {name: [Entry(name, one, package)] for name, one in factories.items()}
        try:
            yield
        finally:
            self._claims["strategy"] = before

    def _claim(self, kind: str, entry: Entry) -> None:
        claims = self._claims[kind].setdefault(entry.name, [])
        if all(claim.given is not entry.given for claim in claims):
            claims.append(entry)


@functools.cache
def registry() -> Registry:
    """The installed plugins, loaded on first use. Faults are logged as warnings, once."""
    loaded = Registry(metadata.entry_points(group="metaopt"))
    for fault in loaded.faults:
        import logging

        logging.getLogger("metaopt").warning("metaopt: %s", fault)
    return loaded


def register(factory: Factory) -> Factory:
    """Let specs in this process name an operator, composite, schedule or recipe of your own. It is a decorator too."""
    if not callable(factory) or not getattr(factory, "__name__", "").isidentifier():
        raise UsageError(f"register takes a class, or a named function that returns a strategy, got {shorten(factory)}")
    require_frozen(factory)
    registry().add(factory)
    return factory


def _offers(plugin: object) -> list[tuple[str, str, Any]]:
    hook = manager(RegistryHooks, [plugin]).hook
    offers = [("strategy", name_of(item), item) for items in hook.register_strategies() for item in items]
    offers += [("problem", name, item) for named in hook.register_problems() for name, item in named.items()]
    offers += [("command", item.name, item) for items in hook.register_commands() for item in items]
    for kind, name, value in offers:
        if not isinstance(name, str) or not (callable(value) or (kind == "strategy" and ":" in str(value))):
            raise UsageError(f"a {kind} must be a class or function with a name, got {name!r}: {shorten(value)}")
    return offers + [("suite", name, item) for named in hook.register_suites() for name, item in named.items()]


def _owner(claims: list[Entry]) -> Entry | None:
    """Who gets a name. The documented names keep their meaning, whatever else is installed."""
    if len(claims) == 1:
        return claims[0]
    return next((claim for claim in claims if claim.package == DISTRIBUTION), None)


def _clash(kind: str, claims: list[Entry]) -> str:
    packages = " and ".join(sorted(claim.package for claim in claims))
    outcome = f"that of {DISTRIBUTION} is used" if _owner(claims) else "uninstall one to use the name"
    return f"the {kind} {claims[0].name!r} is registered by {packages}; {outcome}"
