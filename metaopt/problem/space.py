"""The user's variables, and their translation to the box that operators search.

A point has three forms: search coordinates (free variables only), a *row* of numbers in the user's units
(a choice as its position, an order as its items'), and what the objective gets (the row itself, a list or a dict).
In a row, an inactive variable has its *resting* number, so points that differ only there are one row.
"""

import copy
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from metaopt.errors import UsageError, shorten, unknown
from metaopt.problem import scale
from metaopt.problem.bounds import read_bounds
from metaopt.problem.box import Box
from metaopt.problem.branches import Branches
from metaopt.problem.combinations import Combinations
from metaopt.problem.conditions import IncompleteError, read_conditions, unconditional
from metaopt.problem.permutations import Permutation
from metaopt.problem.variables import MAX_BOUND, Variable
from metaopt.toolkit.arrays import Array, Mask

_MAX_NAMED = 3
_NARROWEST = 1e-300  # a step within a narrower range would be lost to underflow


class Space:
    def __init__(self, bounds: Any, integrality: Any = None, x0: Any = None, region: Any = None) -> None:
        starts = _starts(x0, bounds)
        read = read_bounds(bounds, integrality, starts[0] if starts else None)
        self.variables = read if isinstance(read, dict) else None  # None unless the user named them
        self._placed: list[tuple[Variable, int | slice]] = []  # each with its columns of a row
        self.dim = 0
        for variable in read.values() if isinstance(read, dict) else [read]:
            first, self.dim = self.dim, self.dim + math.prod(variable.shape)
            self._placed.append((variable, slice(first, self.dim) if variable.shape else first))
        self._coded = [(variable, at) for variable, at in self._placed if np.any(variable.log | variable.integer)]
        self._keyed = [(variable, at) for variable, at in self._placed if isinstance(variable, Permutation)]
        self._coded += self._keyed
        # By name. One that is all of the bounds goes by "x".
        named = read if isinstance(read, dict) else {"x": read}
        self.permutations = {name: v for name, v in named.items() if isinstance(v, Permutation)}
        self.is_array = self.variables is None and not self._keyed  # the objective gets the row itself
        self.keyed = self._gathered("keyed", bool)
        self.low, self.high = self._gathered("low", float), self._gathered("high", float)
        self.integer, self.log = self._gathered("integer", bool), self._gathered("log", bool)
        self.whole = self._gathered("whole", bool)
        self.steps = [variable.steps for variable, _ in self._placed if variable.steps]
        self.conditions = read_conditions(self.variables or {}, [at for _, at in self._placed])
        if len(starts) == self.dim > 1 and self.is_array and np.size(starts[0]) == 1:
            starts = [x0]  # one point, as a column
        labels = ["x0"] if len(starts) == 1 else [f"x0[{at}]" for at in range(len(starts))]
        self.starts = np.reshape(list(map(self.row_within, starts, labels)), (-1, self.dim))
        self.x0 = self.starts[0] if starts else None  # which gives open ranges their scale
        self.start_sizes = scale.sizes_of(self.low, self.high, self.x0)
        self.is_open = np.isinf(self.low) | np.isinf(self.high)
        ends = self._encoded(scale.closed(self.low, self.high, self.x0), "encode_ends")
        self._lowest, (low, high) = ends[0], ends + np.outer([-0.5, 0.5], self.integer | self.keyed)
        self.free = (self.low < self.high) & (ends[0] < ends[1])
        # How many points there are.
        self.size: float = math.prod(self._gathered("size", float)[self.free].tolist())
        for i in np.flatnonzero(self.free & (high - low < _NARROWEST)):
            raise UsageError(f"bounds[{self.key(i)!r}] must span at least {_NARROWEST}, or have equal ends")
        self.region = None if region is None else self._check_region(region)
        self.box, self.sizes = self._start_box(low, high)
        self._plain = bool(self.free.all() and not self._coded)
        if self.conditions is not None:
            for column in self.combinations.never_active:
                raise UsageError(f"{self.key(column)!r} can never be active, as its conditions contradict each other")
            self.size = self.combinations.size
            self.box.branches = self.box.limits.branches = Branches(
                self.conditions,
                self.combinations,
                self.resting,
                self.free,
                self.integer | self.keyed,
                self.encode,
                self.decode,
            )

    @functools.cached_property
    def resting(self) -> Array:
        """The middle of each range, or the place nearest 0 of an open one."""
        ends = np.array([self.low, self.high])
        ends = np.where(np.isinf(ends).any(axis=0), np.clip(0.0, self.low, self.high), ends)
        row = self._encoded(self._encoded(ends, "encode_ends").mean(axis=0, keepdims=True), "decode")[0]
        resting: Array = np.clip(row, self.low, self.high)
        return resting

    @functools.cached_property
    def combinations(self) -> Combinations:
        owners = [variable for variable, _ in self._placed for _ in range(math.prod(variable.shape))]
        sizes = np.where(self.free, self._gathered("size", float), 1.0)
        return Combinations(
            self.conditions.rules if self.conditions else [], owners, sizes, (self.integer | self.keyed) & self.free
        )

    def active(self, rows: Array) -> Mask:
        """For each number of a row, or of several, whether its variable is active."""
        return np.ones(rows.shape, bool) if self.conditions is None else self.conditions.active(rows)

    def only_active(self, named: dict[str, Any], row: Array) -> dict[str, Any]:
        """Of a dict with an entry for each variable in order, those that are active in this row."""
        if self.conditions is None:
            return named
        active = self.conditions.active(row)
        return {name: one for (name, one), (_, at) in zip(named.items(), self._placed, strict=True) if active[at].all()}

    def without_region(self) -> "Space":
        space = copy.copy(self)
        space.region, space.box = None, self.box.limits
        return space

    def encode(self, rows: Array) -> Array:
        """Rows as search coordinates."""
        return self._encoded(rows)[..., self.free]

    def decode(self, x: Array) -> Array:
        """Search coordinates as rows within the bounds. The result may be `x` itself."""
        if self._plain:
            return x
        whole = np.tile(self._lowest, (len(x), 1))
        whole[:, self.free] = x
        rows = whole.copy()
        for variable, at in self._coded:
            rows[:, at] = variable.decode(whole[:, at])
        if self.x0 is not None:  # it must come out exactly, whatever the rounding of its code
            np.copyto(rows, self.x0, where=(whole == self._encoded(self.x0)) & ~self.keyed)
        np.clip(rows, self.low, self.high, out=rows)
        return rows if self.conditions is None else np.where(self.conditions.active(rows), rows, self.resting)

    def slopes(self, rows: Array) -> Array:
        """The derivative of each free variable by its search coordinate."""
        slopes = np.ones(rows.shape)
        for variable, at in self._coded:
            slopes[:, at] = variable.slopes(rows[:, at])
        if self.conditions is not None:
            slopes *= self.conditions.active(rows)
        return slopes[:, self.free]

    def growth(self, row: Array) -> Array:
        """How many times the size of the start each open variable is; 0 for the others."""
        growth: Array = np.abs(row) / self.start_sizes.clip(1) * self.is_open
        return growth

    def present(self, row: Array) -> Any:
        """A row as the user knows it: a new array or list, or a dict of the variables' values."""
        if self.variables is None:
            return self._placed[0][0].value(row)
        point = {name: v.value(row[at]) for name, (v, at) in zip(self.variables, self._placed, strict=True)}
        return point if self.conditions is None else self.only_active(point, row)

    def columns(self, rows: Array) -> dict[str, Any]:
        """Named variables for a vectorized objective: an array each, of objects for a Choice."""
        named = zip(self.variables or (), self._placed, strict=True)
        return {name: v.column(rows[:, at]) for name, (v, at) in named}

    def row(self, point: Any, label: str) -> Array:
        """The inverse of `present`. Errors call the point `label`."""
        if self.conditions is not None:
            return self._conditional_row(point, label)
        if self.variables is not None and (not isinstance(point, Mapping) or set(point) != set(self.variables)):
            raise UsageError(f"{label} must be a dict of {', '.join(self.variables)}, got {shorten(point)}")
        row = np.empty(self.dim)
        for name, (variable, at) in zip(self.variables or [None], self._placed, strict=True):
            try:
                row[at] = variable.number(point if name is None else point[name])
            except UsageError as error:
                raise UsageError(f"{label} {error}" if name is None else f"{label}[{name!r}]: {error}") from None
        return row

    def _conditional_row(self, point: Any, label: str) -> Array:
        """What the point says of an inactive variable is not read: a table has an empty cell there."""
        assert self.conditions is not None
        names = self.variables or {}
        if not isinstance(point, Mapping) or not set(point) <= set(names):
            raise UsageError(f"{label} must be a dict of those of {', '.join(names)} that apply, got {shorten(point)}")
        row, placed = self.resting.copy(), zip(names, self._placed, strict=True)
        by_column = {getattr(at, "start", at): (name, variable, at) for name, (variable, at) in placed}
        for name, variable, at in filter(None, map(by_column.get, self.conditions.unfold(row))):
            if name not in point:
                raise IncompleteError(f"{label} needs a value for {name!r}, which is active in {shorten(point)}")
            try:
                row[at] = variable.number(point[name])
            except UsageError as error:
                raise UsageError(f"{label}[{name!r}]: {error}") from None
        return row

    def row_within(self, point: Any, label: str) -> Array:
        """The same for a point that must lie within the bounds."""
        row = self.row(point, label)
        inside = (row >= np.maximum(self.low, -MAX_BOUND)) & (row <= np.minimum(self.high, MAX_BOUND))
        for i in np.flatnonzero(~inside | (self.whole & (row != np.rint(row)))):
            kind, ends = "a whole number " if self.whole[i] else "", f"[{self.low[i]}, {self.high[i]}]"
            raise UsageError(f"{label}[{self.key(i)!r}] must be {kind}in its bounds {ends}, got {row[i]}")
        return row

    def key(self, column: Any) -> int | str:
        if self.variables is None:
            return int(column)
        return self._owners[int(column)]

    @functools.cached_property
    def _owners(self) -> list[str]:
        """The name of each column's variable."""
        return [name for name, v in (self.variables or {}).items() for _ in range(math.prod(v.shape))]

    def names(self, marked: Mask) -> str:
        """The first few of the marked variables, for a message."""
        columns = np.flatnonzero(marked)
        listed = [str(self.key(i)) if self.variables else f"x[{i}]" for i in columns[:_MAX_NAMED]]
        return ", ".join(listed) + (f" and {len(columns) - _MAX_NAMED:,} more" if len(columns) > _MAX_NAMED else "")

    def _gathered(self, field: str, dtype: type) -> Any:
        return np.hstack([np.broadcast_to(getattr(v, field), v.shape) for v, _ in self._placed]).astype(dtype)

    def _encoded(self, rows: Array, method: str = "encode") -> Array:
        x = rows.copy()
        for variable, at in self._coded:
            x[..., at] = getattr(variable, method)(rows[..., at])
        return x

    def _start_box(self, low: Array, high: Array) -> tuple[Box, Array]:
        """The box within these limits, and each coordinate's size at the start; infinity where the box shows that."""
        free, x0 = self.free, self.x0
        before = np.append(0, free.cumsum())  # how many free columns precede each
        blocks = tuple(slice(*before[[at.start, at.stop]].tolist()) for v, at in self._keyed if v.high)  # type: ignore[union-attr]
        box = Box(low[free], high[free], self.integer[free], None, self._gathered("unordered", bool)[free], blocks)
        discrete = self.integer | self.keyed
        sizes = np.where(self.log, 1.0, self.start_sizes)
        unstated = self.is_open | (scale.is_wide(self.low, self.high, sizes) & ~discrete & ~self.log)
        inner = np.array([low, high]) if self.region is None else self._encoded(self.region)
        if self.region is not None:
            unstated &= (self.region == [self.low, self.high]).all(axis=0) | np.isinf(self.region).any(axis=0)
        if self.region is not None or self.is_open.any():
            centre = np.clip(0.0, low, high) if x0 is None else self._encoded(x0)
            inner = np.where(unstated & self.is_open, scale.region_around(centre, sizes, low, high), inner)
            low, high = np.where(discrete, [low, high], inner)
            box = Box(low[free], high[free], box.integer, box)
        return box, np.where(unstated, sizes, np.inf)[free]

    def _check_region(self, region: Any) -> Array:
        """The lows and the highs. A dict may leave variables out."""
        if isinstance(region, Mapping) != (self.variables is not None):
            raise UsageError(f"region must have the form of the bounds, pairs or a dict, got {shorten(region)}")
        for name in region if self.variables is not None else ():
            if name not in (self.variables or ()):
                raise unknown("variable in region", name, self.variables or ())
        for name in self.permutations.keys() & (region if self.variables else {"x"}):
            raise UsageError(f"region cannot narrow the Permutation {name}; leave it out")
        try:
            stated = Space(region if self.variables is None else unconditional({**self.variables, **region}))
        except UsageError as error:
            raise UsageError(str(error).replace("bounds", "region", 1)) from None
        if stated.dim != self.dim:
            raise UsageError(f"region needs {self.dim} pairs, as the bounds have, got {stated.dim}")
        low, high = np.where(self.whole, [np.ceil(stated.low), np.floor(stated.high)], [stated.low, stated.high])
        for i in np.flatnonzero((low < self.low) | (high > self.high) | (self.free & ~stated.free)):
            raise UsageError(
                f"region[{self.key(i)!r}] must be a range within its bounds [{self.low[i]}, {self.high[i]}], "
                f"got ({low[i]}, {high[i]})"
            )
        for i in np.flatnonzero(self.integer & ((low > self.low) | (high < self.high))):
            raise UsageError(f"region[{self.key(i)!r}] cannot narrow an integer, a choice or steps; give it its bounds")
        return np.array([low, high])


def listed_points(points: Any, named: bool) -> list[Any]:
    """Those of a list, an array or a DataFrame."""
    if hasattr(points, "columns") and hasattr(points, "to_dict"):
        return list(points.to_dict("records") if named else points.to_numpy())
    return list(np.asarray(points) if hasattr(points, "ndim") else points)


def _starts(x0: Any, bounds: Any) -> list[Any]:
    """The points in an `x0`. Without bounds, a column is one point."""
    if x0 is None:
        return []
    if isinstance(bounds, Permutation):
        return [x0] if bounds.is_one_order(x0) else list(x0)
    listed = listed_points(x0, isinstance(bounds, Mapping)) if getattr(x0, "ndim", 0) == 2 else x0
    is_nested = isinstance(listed, list | tuple) and listed and (isinstance(listed[0], Mapping) or np.ndim(listed[0]))
    is_column = is_nested and bounds is None and not isinstance(listed[0], Mapping) and np.size(listed[0]) == 1
    return list(listed) if is_nested and not is_column else [x0]
