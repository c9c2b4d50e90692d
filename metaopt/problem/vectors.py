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
        self.low, self.high, self.integer, self.shape = low, high, integer, low.shape

    def value(self, number: Array) -> Array:
        return number.copy()

    def number(self, value: Any) -> Array:
        try:
            return np.array(value, dtype=float, ndmin=1).reshape(self.shape)
        except (TypeError, ValueError):
            raise UsageError(f"must be {len(self.low)} numbers, one a bound, got {shorten(value)}") from None

    size = property(lambda self: np.where(self.integer, self.high - self.low + 1, np.inf))


class Listed(Vector):
    """A list of variables, whose numbers are their values."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        low, high, integer, self._whole, self.log, self._size = (
            np.array([getattr(variable, field) for variable in variables], dtype)
            for field, dtype in zip(_FIELDS, (float, float, bool, bool, bool, float), strict=True)
        )
        super().__init__(low, high, integer)
        columns: dict[Variable, list[int]] = {}  # equal variables are translated together
        for column, variable in enumerate(variables):
            if variable.log or variable.integer != variable.whole:
                columns.setdefault(variable, []).append(column)
        self._coded = [(np.array(same), variable) for variable, same in columns.items()]
        self.unordered = np.array([variable.unordered for variable in variables])

    whole = property(lambda self: self._whole)
    size = property(lambda self: self._size)
    steps = property(lambda self: [[same.tolist(), v.steps] for same, v in self._coded if v.steps])

    def number(self, value: Any) -> Array:
        numbers = super().number(value)
        for column, variable in ((column, variable) for same, variable in self._coded for column in same):
            try:
                numbers[column] = variable.number(numbers.item(column))
            except UsageError as error:
                raise UsageError(f"at position {column}: {error}") from None
        return numbers

    def encode(self, numbers: Array) -> Array:
        return self._each("encode", numbers, numbers.copy())

    def encode_ends(self, ends: Array) -> Array:
        return self._each("encode_ends", ends, ends.copy())

    def decode(self, x: Array) -> Array:
        return self._each("decode", x, super().decode(x))

    def slopes(self, numbers: Array) -> Array:
        return self._each("slopes", numbers, np.ones(numbers.shape))

    def _each(self, method: str, given: Array, found: Array) -> Array:
        for same, variable in self._coded:
            found[..., same] = getattr(variable, method)(given[..., same])
        return found


_FIELDS = ("low", "high", "integer", "whole", "log", "size")
