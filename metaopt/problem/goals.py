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
_FLOATS = {float, np.float64}


class Goals(NamedTuple):
    """The objectives of a problem: their names, if they are outputs, and the direction of each."""

    names: tuple[str, ...] = ()  # empty if the objective returns bare numbers
    maximize: tuple[bool, ...] = (False,)

    @staticmethod
    def read(objectives: Any, maximize: bool = False) -> "Goals":
        """Return the goals that `objectives=` states. `maximize` is the direction of those that state none."""
        if objectives is None:
            return Goals((), (maximize,))
        if isinstance(objectives, numbers.Integral) and not isinstance(objectives, bool):
            count = check_integer("objectives", objectives, at_least=1, at_most=MAX_OBJECTIVES)
            return Goals((), (maximize,) * count)
        names = [objectives] if isinstance(objectives, str) else objectives
        if not _are_distinct_names(names):
            raise UsageError(
                f"objectives must be a count, or up to {MAX_OBJECTIVES} different names of outputs, as a list or as "
                f"{{name: 'min' or 'max'}}; got {shorten(objectives)}"
            )
        directions = names if isinstance(names, Mapping) else dict.fromkeys(names)
        for name, direction in directions.items():
            if direction not in (None, "min", "max"):
                raise unknown(f"direction of {name}", direction, ("min", "max"))
        maximized = [maximize if direction is None else direction == "max" for direction in directions.values()]
        return Goals(tuple(directions), tuple(maximized))

    @property
    def several(self) -> bool:
        return len(self.maximize) > 1

    @property
    def signs(self) -> Array:
        """The factors that turn each objective into one to minimise."""
        return np.where(self.maximize, -1.0, 1.0)

    @property
    def headings(self) -> list[str]:
        """The column headings for a run with several objectives."""
        return list(self.names) or [f"f[{i}]" for i in range(len(self.maximize))]

    @property
    def fact(self) -> Any:
        """The goals as a journal stores them, for `of_fact`. The direction of a single one is stored elsewhere."""
        if not self.several:
            return self.names[0] if self.names else None
        return {"names": list(self.names), "maximize": list(self.maximize)}

    @staticmethod
    def of_fact(fact: Any) -> "Goals":
        """Return the goals that a journal stored as `fact`."""
        return Goals(tuple(fact["names"]), tuple(fact["maximize"])) if isinstance(fact, dict) else Goals.read(fact)

    def figures(self, returned: Any, bare_too: bool = False) -> tuple[list[float], Outputs | None]:
        """Return one point's objective values, and its named outputs if it has any.

        Several names may also label bare numbers. A single name may do so only with `bare_too`.
        """
        count = len(self.maximize)
        if type(returned) in (tuple, list) and len(returned) == count > 1 and set(map(type, returned)) <= _FLOATS:
            return list(returned), None  # the usual case, at a tenth of the cost
        allows_bare = bare_too or self.several
        if self.names and (isinstance(returned, Mapping) or not allows_bare):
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
        """Return the objective values among a point's outputs. Once one is NaN, the others may be missing."""
        has_nan = any(name in outputs and np.any(outputs[name] != outputs[name]) for name in self.names)
        return [np.nan if has_nan and name not in outputs else value_of(outputs, name) for name in self.names]

    def table(self, returned: Any, count: int) -> Array:
        """Return a row of values for each of `count` points, from a vectorized call that gave rows or columns."""
        array = as_array(returned)
        table: Array = array.T if isinstance(returned, tuple) else array
        if table.shape != (count, len(self.maximize)) or table.dtype.kind not in "fiub":
            raise ReturnError(
                f"a vectorized objective must return shape {(count, len(self.maximize))}, or a tuple with an array "
                f"for each objective; got {shorten(returned)}"
            )
        return table.astype(float)


def _are_distinct_names(names: Any) -> bool:
    """Whether this is a list or dict of an allowed number of names, none of them empty or repeated."""
    if not isinstance(names, Mapping | list | tuple) or not all(isinstance(name, str) and name for name in names):
        return False
    return 0 < len(names) <= MAX_OBJECTIVES and len(set(names)) == len(names)
