"""The variable of an objective that takes an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from metaopt.errors import UsageError, shorten
from metaopt.problem.variables import Variable
from metaopt.toolkit.arrays import Array, Mask


class Vector(Variable):
    """Bounds given as pairs: one variable, whose value is an array."""

    def __init__(self, low: Array, high: Array, integer: Mask) -> None:
        self.low = low
        self.high = high
        self.integer = integer
        self.shape = low.shape

    @property
    def size(self) -> Array:
        return np.where(self.integer, self.high - self.low + 1, np.inf)

    def value(self, number: Array) -> Array:
        return number.copy()

    def number(self, value: Any) -> Array:
        try:
            return np.array(value, dtype=float, ndmin=1).reshape(self.shape)
        except (TypeError, ValueError):
            raise UsageError(f"must be {len(self.low)} numbers, one a bound, got {shorten(value)}") from None


class VariableList(Vector):
    """Bounds given as a list of variables. The array holds their values, which are all numbers."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        super().__init__(
            low=np.array([variable.low for variable in variables], float),
            high=np.array([variable.high for variable in variables], float),
            integer=np.array([variable.integer for variable in variables], bool),
        )
        self.log = np.array([variable.log for variable in variables], bool)
        self.unordered = np.array([variable.unordered for variable in variables])
        self._whole = np.array([variable.whole for variable in variables], bool)
        self._size = np.array([variable.size for variable in variables], float)
        # Those whose coordinates need more than rounding. Equal variables are translated together.
        columns_of: dict[Variable, list[int]] = {}
        for column, variable in enumerate(variables):
            if variable.log or variable.steps:
                columns_of.setdefault(variable, []).append(column)
        self._transformed = [(np.array(columns), variable) for variable, columns in columns_of.items()]

    @property
    def whole(self) -> Mask:
        return self._whole

    @property
    def size(self) -> Array:
        return self._size

    @property
    def steps(self) -> list[Any]:
        return [[columns.tolist(), variable.steps] for columns, variable in self._transformed if variable.steps]

    def number(self, value: Any) -> Array:
        numbers = super().number(value)
        for columns, variable in self._transformed:
            for column in columns:
                try:
                    numbers[column] = variable.number(numbers.item(column))
                except UsageError as error:
                    raise UsageError(f"at position {column}: {error}") from None
        return numbers

    def encode(self, numbers: Array) -> Array:
        return self._transform("encode", numbers, out=numbers.copy())

    def encode_ends(self, ends: Array) -> Array:
        return self._transform("encode_ends", ends, out=ends.copy())

    def decode(self, x: Array) -> Array:
        return self._transform("decode", x, out=super().decode(x))

    def slopes(self, numbers: Array) -> Array:
        return self._transform("slopes", numbers, out=np.ones(numbers.shape))

    def _transform(self, method: str, given: Array, out: Array) -> Array:
        """Return `out`, after writing to it what the method of this name gives for each variable that needs it."""
        for columns, variable in self._transformed:
            out[..., columns] = getattr(variable, method)(given[..., columns])
        return out
