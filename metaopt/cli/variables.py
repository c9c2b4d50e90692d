"""Variables, starting points and outputs as the command line names them."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from metaopt.errors import UsageError
from metaopt.problem.choices import Choice
from metaopt.problem.permutations import Permutation
from metaopt.problem.variables import Integer, Real, Variable

FORMS = (
    "NAME=LOW:HIGH[:STEP], NAME=log:LOW:HIGH, NAME=int:LOW:HIGH, NAME=logint:LOW:HIGH, NAME=choice:A,B,... "
    "or NAME=perm:A,B,..."
)
CONDITION = "'... when NAME=A,B and NAME=C'"


def parse_variables(texts: Sequence[str], verbatim: bool) -> dict[str, Variable]:
    """Unless `verbatim`, a choice that reads as a number is one."""
    variables: dict[str, Variable] = {}
    conditions: dict[str, str] = {}
    for text in texts:
        name, _, description = (piece.strip() for piece in text.partition("="))
        description, *condition = re.split(r"\s+when\s+(?=\S+\s*=)", description, maxsplit=1)
        conditions.update((name, one) for one in condition)
        if name in variables:
            raise UsageError(f"--var {name} is given twice")
        try:
            if not name.isidentifier():
                raise ValueError
            variables[name] = _variable(description, verbatim)
        except UsageError as error:
            raise UsageError(f"--var {text}: {error}") from None
        except ValueError:
            hint = f"; a condition reads {CONDITION}" * (" when" in text or " if " in text)
            raise UsageError(f"--var must be {FORMS}, with a name like `wall_2`, got {text!r}{hint}") from None
    for name, text in conditions.items():
        variables[name] = attrs.evolve(variables[name], when=_condition(name, text, variables))  # type: ignore[misc]
    return variables


def parse_start(text: str, bounds: Any) -> Any:
    """`--x0 A,B,...` as a point within these bounds. An inactive variable's place may be empty."""
    words = [word.strip() for word in text.split(",")]
    if isinstance(bounds, Permutation):
        return _order(words, bounds)
    if isinstance(bounds, Mapping) and any(isinstance(variable, Permutation) for variable in bounds.values()):
        return _start_with_orders(words, bounds)
    if not isinstance(bounds, Mapping):
        return [_number(word) for word in words]
    if len(words) != len(bounds):
        raise UsageError(f"--x0 needs {len(bounds)} values, for {', '.join(bounds)}, got {text!r}")
    return {
        name: _value(word, variable)
        for (name, variable), word in zip(bounds.items(), words, strict=True)
        if word or not getattr(variable, "when", None)
    }


def _start_with_orders(words: list[str], bounds: Mapping[str, Any]) -> dict[str, Any]:
    """A permutation takes a word for each of its items."""
    counts = {name: len(v.items) if isinstance(v, Permutation) else 1 for name, v in bounds.items()}
    if len(words) != sum(counts.values()):
        wanted = ", ".join(f"{count} for {name}" for name, count in counts.items())
        raise UsageError(f"--x0 needs {sum(counts.values())} values, {wanted}, got {','.join(words)!r}")
    start: dict[str, Any] = {}
    for name, variable in bounds.items():
        own, words = words[: counts[name]], words[counts[name] :]
        is_order = isinstance(variable, Permutation)
        start |= {name: _order(own, variable)} if is_order else parse_start(own[0], {name: variable})
    return start


def _order(words: list[str], variable: Permutation) -> list[Any]:
    texts = {item for item in variable.items if isinstance(item, str)}
    return [word if word in texts else _number(word) for word in words]


def parse_objectives(texts: Sequence[str]) -> dict[str, str | None] | int | None:
    """`--objective NAME[=max]`, or their count."""
    if len(texts) == 1 and texts[0].isdecimal():
        return int(texts[0])
    pairs = (text.partition("=") for text in texts)
    return {name.strip(): direction.strip().lower() or None for name, _, direction in pairs} or None


def parse_limits(texts: Sequence[str]) -> dict[str, tuple[float, float]] | None:
    """`--limit "NAME<=HIGH"` and its kin. Several on one name all hold."""
    limits: dict[str, tuple[float, float]] = {}
    for text in texts:
        pieces = [_number(piece.strip()) for piece in re.split(r"([<>=]=?)", text)]
        names = [piece for piece in pieces[::2] if isinstance(piece, str)]
        if len(names) != 1 or not names[0] or len(pieces) not in (3, 5) or (len(pieces) == 5 and pieces[2] != names[0]):
            raise UsageError(f"--limit must be NAME<=HIGH, NAME>=LOW, NAME==VALUE or LOW<=NAME<=HIGH, got {text!r}")
        low, high = limits.get(names[0], (-math.inf, math.inf))
        for left, sign, right in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
            is_first = left == names[0]
            number = right if is_first else left
            if sign[0] == "=" or (sign[0] == "<") == is_first:
                high = min(number, high)
            if sign[0] == "=" or (sign[0] == "<") != is_first:
                low = max(number, low)
        limits[names[0]] = low, high
    return limits or None


def _variable(description: str, verbatim: bool) -> Variable:
    kind, _, rest = description.partition(":")
    if kind.lower() == "perm":
        items = [item.strip() for item in rest.split(",")]
        if not all(items):
            raise ValueError
        return Permutation(items if verbatim else map(_number, items))
    if kind.lower() == "choice":
        options = [option.strip() for option in rest.split(",")]
        if not all(options):
            raise ValueError
        read = Choice(tuple(map(_number, options)))
        return Choice(options, ordered=not read.unordered) if verbatim else read
    kind = kind.lower() if kind.lower() in ("int", "log", "logint") else ""
    low, high, *steps = map(_number, (rest if kind else description).split(":"))
    if len(steps) > (not kind):
        raise ValueError
    if kind.endswith("int"):
        return Integer(low, high, log=kind == "logint")
    return Real(low, high, log=kind == "log", step=steps[0] if steps else None)


def _condition(name: str, text: str, variables: Mapping[str, Variable]) -> dict[str, list[Any]]:
    when: dict[str, list[Any]] = {}
    for clause in re.split(r"\s+and\s+(?=\S+\s*=)", text):
        parent, _, values = (piece.strip() for piece in clause.partition("="))
        if parent in when:
            raise UsageError(
                f"--var {name} names {parent} twice in its condition; for any of several write {parent}=A,B"
            )
        when[parent] = [_value(word.strip(), variables.get(parent)) for word in values.split(",")]
    return when


def _value(word: str, variable: Any) -> Any:
    return word if isinstance(variable, Choice) and word in variable.options else _number(word)


def _number(word: str) -> Any:
    """The word as an int or a float if it is one."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(word)
    return word
