"""`when=`: which variables of a row are active."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import attrs
import numpy as np

from metaopt.errors import UsageError, shorten, unknown
from metaopt.problem.choices import MAX_OPTIONS, Choice
from metaopt.problem.looks import Fidelity
from metaopt.problem.variables import Variable
from metaopt.toolkit.arrays import Array, Indices, Mask


class IncompleteError(UsageError):
    """A point lacks a variable that is active in it."""


class Rule(NamedTuple):
    """A condition of one variable: its columns are active where each parent is active and has a needed number.

    A variable may have several rules, which stand together. It is active where any of them holds.
    """

    columns: Sequence[int]
    needs: Mapping[int, frozenset[float]]  # by the parent's column


class Conditions:
    """The rules of all conditional variables. A parent's own rule comes before those that need it."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self.count = len({rule.columns[0] for rule in rules})  # of the variables
        self._columns = sorted({column for rule in rules for column in rule.columns})
        self._needs = [
            (rule.columns, [(parent, np.array(sorted(numbers))) for parent, numbers in rule.needs.items()])
            for rule in rules
        ]

    @property
    def facts(self) -> list[Any]:
        """Plain data that tells these conditions from others."""
        return [[list(columns), [[at, sorted(needs[at])] for at in sorted(needs)]] for columns, needs in self.rules]

    @staticmethod
    def from_facts(facts: list[Any] | None) -> "Conditions | None":
        """Return the conditions that `facts` describes, or None if there are none."""
        rules = [Rule(columns, {at: frozenset(numbers) for at, numbers in needs}) for columns, needs in facts or ()]
        return Conditions(rules) if rules else None

    def active(self, rows: Array) -> Mask:
        """Return for each number of a row, or of several, whether its variable is active."""
        active = np.ones(rows.shape, bool)
        active[..., self._columns] = False
        for columns, needs in self._needs:
            holds: Any = True
            for parent, numbers in needs:
                is_met = rows[..., parent] == numbers[0] if len(numbers) == 1 else np.isin(rows[..., parent], numbers)
                holds = holds & is_met & active[..., parent]
            active[..., columns] |= holds[..., None]
        return active

    def active_columns(self, row: Array) -> Iterator[int]:
        """Yield the active columns of a row, parents first.

        A column is read only after it was yielded, so the caller can fill the row in as it goes.
        """
        inactive = set(self._columns)  # until a rule of theirs is found to hold
        yield from (column for column in range(len(row)) if column not in inactive)
        for columns, needs in self.rules:
            holds = all(parent not in inactive and row[parent] in numbers for parent, numbers in needs.items())
            if holds and columns[0] in inactive:
                inactive.difference_update(columns)
                yield from columns

    def cases(self) -> dict[int, dict[float, int]]:
        """Return for each parent a label, from 1, for each number that rules name. The same rules give the same one."""
        naming: dict[int, dict[float, list[int]]] = {}  # by parent and number, the rules that name it
        for index, rule in enumerate(self.rules):
            for parent, numbers in rule.needs.items():
                for number in sorted(numbers):
                    naming.setdefault(parent, {}).setdefault(number, []).append(index)
        labels: dict[tuple[int, ...], int] = {}
        cases: dict[int, dict[float, int]] = {parent: {} for parent in naming}
        for parent, rules_by_number in naming.items():
            for number, indices in rules_by_number.items():
                cases[parent][number] = labels.setdefault(tuple(indices), len(labels) + 1)
        return cases

    def groups(self, rows: Array) -> list[Indices]:
        """Return the indices of the rows, grouped by which variables are active."""
        groups: dict[bytes, list[int]] = {}
        for at, active in enumerate(self.active(rows)):
            groups.setdefault(active.tobytes(), []).append(at)
        return [np.array(group) for group in groups.values()]


def read_conditions(variables: Mapping[str, Variable], places: Sequence[int | slice]) -> Conditions | None:
    """Return the conditions in the variables' `when=`, or None. `places` has each variable's columns."""
    if not any(variable.when for variable in variables.values()):
        return None
    columns = {
        name: list(range(at.start, at.stop)) if isinstance(at, slice) else [at]
        for name, at in zip(variables, places, strict=True)
    }

    def rule(name: str, condition: Mapping[str, Any]) -> Rule:
        needs = {}
        for parent, wanted in condition.items():
            try:
                if parent not in variables:
                    raise unknown("variable", parent, variables)
                needs[columns[parent][0]] = _wanted_numbers(parent, variables[parent], wanted)
            except UsageError as error:
                raise UsageError(f"the condition of {name!r}: {error}") from None
        return Rule(columns[name], needs)

    rules = {name: [rule(name, one) for one in variable.alternatives] for name, variable in variables.items()}
    order = parents_first({name: _parents_of(variable) for name, variable in variables.items()})
    if len(order) < len(variables):
        raise UsageError(f"conditions cannot be circular, but {_describe_cycle(variables, set(order))}")
    return Conditions([one for name in order for one in rules[name]])


def _parents_of(variable: Variable) -> list[str]:
    return list(dict.fromkeys(parent for condition in variable.alternatives for parent in condition))


def unconditional(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return the variables without their `when=`. Pairs among them stay as they are."""
    return {
        name: attrs.evolve(variable, when=None) if getattr(variable, "when", None) else variable
        for name, variable in variables.items()
    }


def parents_first(parents: Mapping[Any, Iterable[Any]]) -> list[Any]:
    """Return the keys in topological order: each as soon after its parents as can be, and otherwise as given.

    Keys in a cycle, or that depend on one, are left out.
    """
    children: dict[Any, list[Any]] = {key: [] for key in parents}
    parents_left = dict.fromkeys(parents, 0)
    for key, its_parents in parents.items():
        for parent in its_parents:
            children[parent].append(key)
            parents_left[key] += 1
    order = []
    stack = [key for key in parents if not parents_left[key]][::-1]
    while stack:
        key = stack.pop()
        order.append(key)
        for child in reversed(children[key]):
            parents_left[child] -= 1
            if not parents_left[child]:
                stack.append(child)
    return order


def _describe_cycle(variables: Mapping[str, Variable], acyclic: set[str]) -> str:
    """Return the words for one cycle of conditions among the variables that are not in `acyclic`."""
    name = next(name for name in variables if name not in acyclic)
    path = []
    while name not in path:
        path.append(name)
        name = next(parent for parent in _parents_of(variables[name]) if parent not in acyclic)
    cycle = [*path[path.index(name) + 1 :], name]
    return f"{name!r} depends on " + ", which depends on ".join(map(repr, cycle))


def _wanted_numbers(name: str, parent: Variable, wanted: Any) -> frozenset[float]:
    """Return the numbers of the parent `name` that meet a condition, which gives one value or several."""
    if isinstance(parent, Fidelity):
        raise UsageError(f"{name!r} is a Fidelity, and a point must be the same at all its levels")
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
