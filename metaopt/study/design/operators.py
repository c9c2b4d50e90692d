"""What a search may build from: the installed operators, each known by its fields and hooks alone."""

import enum
import inspect
from collections.abc import Iterable
from typing import Any

import attrs

from metaopt.errors import UsageError, shorten
from metaopt.evaluation.failures import describe
from metaopt.hookspecs import StageHooks
from metaopt.registry import DISTRIBUTION, registry
from metaopt.specs import parse_strategy, strategy_fields
from metaopt.strategy.algebra import Chain, Layered, Operator, Part, Stages, Strategy
from metaopt.strategy.component import Component, name_of
from metaopt.strategy.composite import Composite
from metaopt.strategy.options import Schedule, require_frozen
from metaopt.study.design.values import tunable_options

ALL = "all"


class Role(enum.Enum):
    MOVER = enum.auto()  # proposes points
    HELPER = enum.auto()  # a stage that only starts or reshapes the population
    LAYER = enum.auto()  # wraps or adds to another stage's hooks
    COMBINATOR = enum.auto()  # a stage that runs strategies
    WRAPPER = enum.auto()  # runs strategies one after another
    WHOLE = enum.auto()  # a search of its own that cannot be a stage, as `auto`


def role_of(kind: type) -> Role:
    if not issubclass(kind, Operator):
        return Role.WRAPPER if strategy_fields(kind) else Role.WHOLE
    if strategy_fields(kind):
        return Role.COMBINATOR
    marks = {name: getattr(getattr(kind, name, None), "metaopt_impl", None) for name in vars(StageHooks)}
    wraps = {name: mark["wrapper"] or mark["hookwrapper"] for name, mark in marks.items() if mark}
    if wraps.get("propose") is False:
        return Role.MOVER
    return Role.LAYER if any(wraps.values()) or "update" in wraps else Role.HELPER


def operator_classes(strategy: Strategy) -> list[type]:
    """The classes that it is made of, without the algebra's own."""
    return [type(inner) for inner in strategy.walk() if not isinstance(inner, Stages | Layered | Chain | Part)]


def component_classes(component: Component) -> list[type]:
    """All that its spec names, schedules too."""
    values = [getattr(component, field.name) for field in attrs.fields(type(component))]
    inner = [item for value in values for item in (value if isinstance(value, tuple) else [value])]
    return [
        type(component),
        *(kind for item in inner if isinstance(item, Component) for kind in component_classes(item)),
    ]


def picks_its_form(strategy: Strategy) -> bool:
    return (
        bool(operator_classes(strategy)) and not isinstance(strategy, Operator | Composite) and not strategy.children()
    )


class OperatorSet:
    def __init__(self, operators: Any = None) -> None:
        self.recipes: dict[str, Strategy] = {}
        self.unusable: dict[str, str] = {}  # by name, with the reason
        self.built_in: set[type] = set()
        installed = self._read_registry()
        chosen = installed if operators is None else list(_chosen(operators, installed))
        refuse_namesakes(chosen)
        self.roles = {kind: role_of(kind) for kind in chosen if self._can_build(kind)}
        if not self.of(Role.MOVER, Role.WHOLE):
            reasons = "".join(f"; {name} {why}" for name, why in self.unusable.items())
            raise UsageError(f"none of the operators to search over proposes points{reasons}")

    def of(self, *roles: Role) -> list[type]:
        return [kind for kind, role in self.roles.items() if role in roles]

    def allows(self, strategy: Strategy) -> bool:
        return all(kind in self.roles for kind in operator_classes(strategy))

    def _read_registry(self) -> list[type]:
        kinds = []
        for entry in registry().entries("strategy"):
            try:
                factory = entry.value
                if isinstance(factory, type):
                    kinds += [factory] if issubclass(factory, Strategy) and factory is not Part else []
                    self.built_in.update([factory] if entry.package == DISTRIBUTION else [])
                elif all(one.default is not one.empty for one in inspect.signature(factory).parameters.values()):
                    self.recipes |= {entry.name: built} if isinstance(built := factory(), Strategy) else {}
            except Exception as error:
                self.unusable[entry.name] = f"cannot be built ({describe(error)})"
        return kinds

    def _can_build(self, kind: type) -> bool:
        known = {field.name for field in strategy_fields(kind)} | {knob.name for knob in tunable_options(kind)}
        for field in attrs.fields(kind):
            if field.init and field.default is attrs.NOTHING and field.name not in known:
                self.unusable[name_of(kind)] = f"has no default and no search range for {field.name}"
                return False
        return True


def _chosen(operators: Any, installed: list[type]) -> Iterable[type]:
    """Names, classes, and specs or strategies that stand for all that they hold."""
    if isinstance(operators, str | type | Strategy) or not isinstance(operators, Iterable):
        operators = [operators]
    for item in (piece for given in operators for piece in (split_names(given) if isinstance(given, str) else [given])):
        if isinstance(item, str) and item.isidentifier() and item != ALL:
            factory = registry().get("strategy", item).value
            item = factory if isinstance(factory, type) else item
        if item == ALL:
            yield from installed
        elif isinstance(item, type) and issubclass(item, Schedule):
            raise UsageError(f"{name_of(item)} is a schedule, not an operator; linear and geometric are always tried")
        elif isinstance(item, type) and issubclass(item, Strategy):
            require_frozen(item)
            yield from [] if item is Part else [item]
        elif isinstance(item, str | Strategy):
            yield from operator_classes(parse_strategy(item))
        else:
            raise UsageError(f"operators must hold names, specs or classes of operators, got {shorten(item)}")


def split_names(text: str) -> list[str]:
    """A list with commas, apart from those inside a spec's brackets."""
    names = [""]
    for piece in text.split(","):
        names[-1] += piece
        if names[-1].count("(") > names[-1].count(")"):
            names[-1] += ","
        else:
            names.append("")
    return [name.strip() for name in names if name.strip()]


def refuse_namesakes(kinds: Iterable[type]) -> None:
    """A search knows its candidates by their specs, so a name must mean one class."""
    seen: dict[str, type] = {}
    for kind in kinds:
        name = name_of(kind)
        installed = registry().get("strategy", name).value if registry().has("strategy", name) else kind
        if installed is not kind or seen.setdefault(name, kind) is not kind:
            raise UsageError(f"{name!r} is the name of two operators; rename your {kind.__name__}")
