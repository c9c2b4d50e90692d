"""What is optimised: one value, a named output, or several of either."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from metaopt.errors import UsageError, shorten, unknown
from metaopt.problem.numbers import ReturnError, as_array, as_value
from metaopt.problem.outputs import Outputs, read_outputs, value_of
from metaopt.toolkit import check_integer
from metaopt.toolkit.arrays import Array

MAX_OBJECTIVES = 30


class Goals(NamedTuple):
    names: tuple[str, ...] = ()  # empty if the objective returns bare numbers
    maximize: tuple[bool, ...] = (False,)

    @staticmethod
    def read(objectives: Any, maximize: bool = False) -> "Goals":
        """From `objectives=`. `maximize` is the direction of those that state none."""
        if objectives is None or (isinstance(objectives, numbers.Integral) and not isinstance(objectives, bool)):
            count = check_integer(
                "objectives", 1 if objectives is None else objectives, at_least=1, at_most=MAX_OBJECTIVES
            )
            return Goals((), (maximize,) * count)
        listed = [objectives] if isinstance(objectives, str) else objectives
        is_names = isinstance(listed, Mapping | list | tuple) and all(isinstance(one, str) and one for one in listed)
        if not is_names or not 0 < len(listed) <= MAX_OBJECTIVES or len({*listed}) < len(listed):
            raise UsageError(
                f"objectives must be a count, or up to {MAX_OBJECTIVES} different names of outputs, as a list or as "
                f"{{name: 'min' or 'max'}}; got {shorten(objectives)}"
            )
        directions = listed if isinstance(listed, Mapping) else dict.fromkeys(listed)
        for name, direction in directions.items():
            if direction not in (None, "min", "max"):
                raise unknown(f"direction of {name}", direction, ("min", "max"))
        return Goals(tuple(directions), tuple(maximize if one is None else one == "max" for one in directions.values()))

    @property
    def several(self) -> bool:
        return len(self.maximize) > 1

    @property
    def signs(self) -> Array:
        return np.where(self.maximize, -1.0, 1.0)

    @property
    def headings(self) -> list[str]:
        """Of several."""
        return list(self.names) or [f"f[{i}]" for i in range(len(self.maximize))]

    @property
    def fact(self) -> Any:
        """As a journal stores them, for `read`. It has the direction of a single one apart."""
        if not self.several:
            return self.names[0] if self.names else None
        return {"names": list(self.names), "maximize": list(self.maximize)}

    @staticmethod
    def of_fact(fact: Any) -> "Goals":
        return Goals(tuple(fact["names"]), tuple(fact["maximize"])) if isinstance(fact, dict) else Goals.read(fact)

    def figures(self, returned: Any, bare_too: bool = False) -> tuple[list[float], Outputs | None]:
        """One point's objectives, and its named outputs if it has any. Several names may also label bare numbers."""
        if self.names and (isinstance(returned, Mapping) or not (bare_too or self.several)):
            outputs = read_outputs(returned, self.names[0])
            return self.among(outputs), outputs
        if not self.several:
            return [as_value(returned)], None
        if isinstance(returned, Mapping):
            raise ReturnError(f"the objective gave the outputs {shorten(list(returned))}; name them in objectives=")
        array = as_array(returned)
        if array.size == 1 and array.dtype.kind == "f" and not np.isfinite(array):  # one NaN fails the point
            return [np.nan] * len(self.maximize), None
        if array.size != len(self.maximize):
            raise ReturnError(f"the objective must return {len(self.maximize)} numbers, got {shorten(returned)}")
        return [np.nan if one is None else as_value(one) for one in array.ravel().tolist()], None

    def among(self, outputs: Outputs) -> list[float]:
        """Once one is NaN, the point need not have the others."""
        is_lost = any(name in outputs and np.any(outputs[name] != outputs[name]) for name in self.names)
        return [np.nan if is_lost and name not in outputs else value_of(outputs, name) for name in self.names]

    def table(self, returned: Any, count: int) -> Array:
        """From a vectorized call without names: rows, or a tuple of columns."""
        array = as_array(returned)
        table: Array = array.T if isinstance(returned, tuple) else array
        if table.shape != (count, len(self.maximize)) or table.dtype.kind not in "fiub":
            raise ReturnError(
                f"a vectorized objective must return shape {(count, len(self.maximize))}, or a tuple with an array "
                f"for each objective; got {shorten(returned)}"
            )
        return table.astype(float)
