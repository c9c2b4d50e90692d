"""`{name}` and `{name:spec}` in a command or a template."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

from metaopt.errors import UsageError
from metaopt.problem.choices import Choice
from metaopt.problem.permutations import Permutation
from metaopt.problem.variables import Variable

_NUMBER_TYPES = tuple("bdeEfFgGnoxX%")


class Placeholders:
    """Only the variables' names count, and `{{name}}` stands for the text `{name}`. All other braces stay."""

    def __init__(self, variables: Mapping[str, Variable], in_file: bool = False) -> None:
        """In a file, `${name}` is a script's own variable, and `{name: 1}` its own data."""
        self.variables = variables
        dollar, data = (r"(?<!\$)", r"(?! [\d.]*\})") if in_file else ("", "")
        inside = rf"(?:{'|'.join(map(re.escape, variables))})(?::{data}[^{{}}\r\n]{{0,40}})?"
        self._pattern = re.compile(rf"\{{(\{{{inside}\}})\}}|{dollar}\{{({inside})\}}")

    def find(self, text: str, where: str) -> list[str] | None:
        """The variables that a text uses, whose formats must suit them; None if there is nothing to fill in."""
        found = list(dict.fromkeys(self._pattern.findall(text)))
        for field in filter(None, (field for _, field in found)):
            variable = self.variables[name := field.partition(":")[0]]
            try:
                for value in _samples(variable):
                    _formatted(value, field.partition(":")[2])
            except (ValueError, MemoryError) as error:
                raise UsageError(
                    f"{{{field}}} in {where} cannot show {name}: {error}; write {{{{{field}}}}} for plain braces"
                ) from None
        return [field.partition(":")[0] for _, field in found if field] if found else None

    def fill(self, text: str, values: Mapping[str, Any]) -> str:
        """A float without a format reads back as the same float. Without a value, a conditional variable is empty."""

        def replace(match: re.Match[str]) -> str:
            name, _, spec = (match[2] or "").partition(":")
            if match[1] or name in values:
                return match[1] or _formatted(values[name], spec)
            return "" if self.variables[name].when else match[0]

        return self._pattern.sub(replace, text)


def _samples(variable: Variable) -> Sequence[Any]:
    """Values that a format must suit."""
    if isinstance(variable, Permutation):
        return [list(variable.items)]
    return variable.options if isinstance(variable, Choice) else [variable.value(variable.low)]


def _formatted(value: Any, spec: str) -> str:
    if isinstance(value, list):  # an order, whose format is what stands between the items
        if any(map(str.isalnum, between := spec.replace("\\n", "\n").replace("\\t", "\t"))):
            raise ValueError("the format of an order is its separator, such as a space, ; or \\n")
        return (between or ",").join(map(str, value))
    if isinstance(value, str) and spec.endswith(_NUMBER_TYPES):  # a choice is text as it was typed
        with contextlib.suppress(ValueError):
            value = int(value) if value.lstrip("+-").isdecimal() else float(value)
    return format(value, spec)
