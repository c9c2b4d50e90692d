"""`when=`: which variables of a row are active."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import attrs
import numpy as np

from metaopt.errors import UsageError, shorten, unknown
from metaopt.problem.choices import MAX_OPTIONS, Choice
from metaopt.problem.variables import Variable
from metaopt.toolkit.arrays import Array, Indices, Mask


class IncompleteError(UsageError):
    """A point lacks a variable that is active in it."""


class Rule(NamedTuple):
    """A variable's columns are active where each parent is, and holds one of its numbers."""

    columns: Sequence[int]
    needs: Mapping[int, frozenset[float]]  # by the parent's column


class Conditions:
    """A parent's own rule comes before those that need it."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self._needs = [(rule.columns, at, np.array(sorted(v))) for rule in rules for at, v in rule.needs.items()]

    @property
    def facts(self) -> list[Any]:
        """Plain data that tells these conditions from others."""
        return [[list(columns), [[at, sorted(needs[at])] for at in sorted(needs)]] for columns, needs in self.rules]

    @staticmethod
    def from_facts(facts: list[Any] | None) -> "Conditions | None":
        rules = [Rule(columns, {at: frozenset(numbers) for at, numbers in needs}) for columns, needs in facts or ()]
        return Conditions(rules) if rules else None

    def active(self, rows: Array) -> Mask:
        """For each number of a row, or of several."""
        active = np.ones(rows.shape, bool)
        for columns, parent, numbers in self._needs:
            holds = rows[..., parent] == numbers[0] if len(numbers) == 1 else np.isin(rows[..., parent], numbers)
            active[..., columns] &= (holds & active[..., parent])[..., None]
        return active

    def unfold(self, row: Array) -> Iterator[int]:
        """The active columns, parents first. A column is read only after it was given, so the caller can fill it in."""
        waiting = {column for rule in self.rules for column in rule.columns}
        yield from (column for column in range(len(row)) if column not in waiting)
        for columns, needs in self.rules:
            if all(parent not in waiting and row[parent] in numbers for parent, numbers in needs.items()):
                waiting.difference_update(columns)
                yield from columns

    def cases(self) -> dict[int, dict[float, int]]:
        """For each parent, labels from 1 for the numbers that rules name: the same where the same rules do."""
        named: dict[int, dict[float, list[int]]] = {}
        for at, rule in enumerate(self.rules):
            for parent, numbers in rule.needs.items():
                for number in sorted(numbers):
                    named.setdefault(parent, {}).setdefault(number, []).append(at)
        labels: dict[tuple[int, ...], int] = {}
        return {
            parent: {number: labels.setdefault(tuple(rules), len(labels) + 1) for number, rules in numbers.items()}
            for parent, numbers in named.items()
        }

    def groups(self, rows: Array) -> list[Indices]:
        """The rows that have the same variables active."""
        groups: dict[bytes, list[int]] = {}
        for at, active in enumerate(self.active(rows)):
            groups.setdefault(active.tobytes(), []).append(at)
        return [np.array(group) for group in groups.values()]


def read_conditions(variables: Mapping[str, Variable], places: Sequence[int | slice]) -> Conditions | None:
    """`places` has each variable's columns."""
    if not any(variable.when for variable in variables.values()):
        return None
    columns = {
        name: list(range(at.start, at.stop)) if isinstance(at, slice) else [at]
        for name, at in zip(variables, places, strict=True)
    }
    needs: dict[str, dict[int, frozenset[float]]] = {name: {} for name in variables}
    for name, variable in variables.items():
        for parent, wanted in (variable.when or {}).items():
            try:
                if parent not in variables:
                    raise unknown("variable", parent, variables)
                needs[name][columns[parent][0]] = _numbers(parent, variables[parent], wanted)
            except UsageError as error:
                raise UsageError(f"the condition of {name!r}: {error}") from None
    order = parents_first({name: list(variable.when or ()) for name, variable in variables.items()})
    if len(order) < len(variables):
        raise UsageError(f"conditions cannot be circular, but {_circle(variables, set(order))}")
    return Conditions([Rule(columns[name], needs[name]) for name in order if needs[name]])


def unconditional(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {name: attrs.evolve(v, when=None) if getattr(v, "when", None) else v for name, v in variables.items()}


def parents_first(parents: Mapping[Any, Iterable[Any]]) -> list[Any]:
    """The keys, each as soon after its parents as can be, and otherwise in order. Those behind a circle are missing."""
    children: dict[Any, list[Any]] = {key: [] for key in parents}
    missing = dict.fromkeys(parents, 0)
    for key, its_parents in parents.items():
        for parent in its_parents:
            children[parent].append(key)
            missing[key] += 1
    order, ready = [], [key for key in parents if not missing[key]][::-1]
    while ready:
        order.append(ready.pop())
        for child in reversed(children[order[-1]]):
            missing[child] -= 1
            if not missing[child]:
                ready.append(child)
    return order


def _circle(variables: Mapping[str, Variable], sound: set[str]) -> str:
    name, path = next(name for name in variables if name not in sound), []
    while name not in path:
        path.append(name)
        name = next(parent for parent in variables[name].when or () if parent not in sound)
    return f"{name!r} depends on " + ", which depends on ".join(map(repr, [*path[path.index(name) + 1 :], name]))


def _numbers(name: str, parent: Variable, wanted: Any) -> frozenset[float]:
    if parent.shape or not parent.integer:
        raise UsageError(f"{name!r} must be a Choice, an Integer or a Real with a step, got {shorten(parent)}")
    is_option = isinstance(parent, Choice) and isinstance(wanted, tuple | np.ndarray) and parent.positions(wanted)
    is_several = isinstance(wanted, list | tuple | set | frozenset | range) or getattr(wanted, "ndim", 0) > 0
    values = list(islice(wanted, MAX_OPTIONS + 1)) if is_several and not is_option else [wanted]
    if not 0 < len(values) <= MAX_OPTIONS:
        raise UsageError(f"it must list from 1 to {MAX_OPTIONS:,} values of {name!r}, got {shorten(wanted)}")
    numbers: list[float] = []
    for value in values:
        try:
            number = parent.number(value)
            if not parent.low <= number <= parent.high:
                raise UsageError(f"its value must be from {parent.low} to {parent.high}")
        except UsageError as error:
            raise UsageError(f"{name!r} is never {shorten(value)}: {error}") from None
        numbers += parent.positions(parent.value(number)) if isinstance(parent, Choice) else [number]
    return frozenset(map(float, numbers))
