"""The variable whose value is an order of some items."""

import functools
from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from metaopt.errors import UsageError, shorten
from metaopt.problem.choices import check_options
from metaopt.problem.variables import Variable, When, when_field
from metaopt.toolkit.arrays import Array

MAX_ITEMS = 10_000


def _is_ordered(items: Any) -> bool:
    # A set's order differs between processes, which would break the seed's promise.
    is_scalar = isinstance(items, str | bytes) or getattr(items, "ndim", 1) == 0
    return isinstance(items, Iterable) and not is_scalar and not isinstance(items, set | frozenset | Mapping)


def _items(items: Iterable[Any]) -> tuple[Any, ...]:
    listed = tuple(islice(items, MAX_ITEMS + 1)) if _is_ordered(items) else ()
    if len(listed) > MAX_ITEMS:
        raise UsageError(f"Permutation may have at most {MAX_ITEMS:,} items")
    if not listed:
        raise UsageError(f"Permutation needs a list of at least one item, such as range(5), got {shorten(items)}")
    check_options(listed)
    return tuple(item.item() if isinstance(item, np.number | np.str_) else item for item in listed)


def _key(item: Any) -> Any:
    """What tells an item from the others. One without a hash goes by its content, so that a copy matches it."""
    if isinstance(item, np.ndarray | list | tuple):
        return tuple, *map(_key, item.ravel().tolist() if isinstance(item, np.ndarray) else item)
    if isinstance(item, Mapping):
        return dict, frozenset((name, _key(value)) for name, value in item.items())
    if isinstance(item, set):
        return frozenset(item)
    return item if isinstance(item, Hashable) else (type(item), repr(item))


@attrs.frozen(slots=False)
class Permutation(Variable):
    """All of `items` in some order, as a list. They may be any objects, but no two equal.

    A row holds the order itself: for each place, the position of its item in `items`. Operators search a sort key for
    each item, and the item with the least key comes first.
    """

    items: tuple[Any, ...] = attrs.field(converter=_items)
    when: When = when_field()
    low, whole, keyed = 0, True, True
    high = property(lambda self: len(self.items) - 1)
    size = property(lambda self: np.arange(len(self.items), 0, -1))  # the items that are left for each place

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "shape", (len(self.items),))
        positions = self._positions()
        for position, item in enumerate(self.items):
            if positions[_key(item)] != position:
                raise UsageError(
                    f"Permutation has the item {shorten(item)} twice; number the copies to tell them apart"
                )

    def _positions(self) -> dict[Hashable, int]:
        return {_key(item): position for position, item in enumerate(self.items)}

    @functools.cached_property
    def _array(self) -> NDArray[Any]:
        """Of a plain type where there is one, so that an order of integers can serve as an index."""
        kinds = set(map(type, self.items))
        is_plain = kinds in ({int}, {float}, {str})
        return np.array(self.items) if is_plain else np.fromiter(self.items, object, len(self.items))

    def value(self, number: Array) -> list[Any]:
        return [self.items[position] for position in number.astype(int).tolist()]

    def column(self, numbers: Array) -> NDArray[Any]:
        return self._array.take(numbers.astype(int))

    def number(self, value: Any) -> Array:
        positions, given = self._positions(), list(islice(value, MAX_ITEMS + 1)) if _is_ordered(value) else None
        order = [positions.pop(_key(item), None) for item in given or ()]
        if given is not None and None in order:
            fault = f"{shorten(given[order.index(None)])} is not one of them, or comes twice"
        elif given is not None and positions:
            fault = f"{shorten(self.items[min(positions.values())])} is missing"
        elif given is None:
            fault = f"got {shorten(value)}"
        else:
            return np.array(order, float)
        raise UsageError(f"must list each of {shorten(list(self.items))} once; {fault}")

    def is_one_order(self, value: Any) -> bool:
        """Whether this is meant as an order, and not as a list of them; the items may be lists themselves."""
        first = next(iter(value), None) if _is_ordered(value) else None
        return not _is_ordered(first) or _key(first) in self._positions()

    def encode(self, numbers: Array) -> Array:
        return numbers.argsort(axis=-1, kind="stable").astype(float)

    def encode_ends(self, ends: Array) -> Array:
        return ends

    def decode(self, x: Array) -> Array:
        return self.encode(x)  # sorting inverts an order, and so undoes itself
