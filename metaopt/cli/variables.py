"""Variables, starting points and outputs as the command line names them."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from metaopt.errors import UsageError
from metaopt.problem.choices import Choice
from metaopt.problem.looks import Fidelity
from metaopt.problem.permutations import Permutation
from metaopt.problem.variables import Integer, Real, Variable

FORMS = (
    "NAME=LOW:HIGH[:STEP], NAME=log:LOW:HIGH, NAME=int:LOW:HIGH[:STEP], NAME=logint:LOW:HIGH, NAME=choice:A,B,..., "
    "NAME=perm:A,B,... or NAME=fidelity:A@COST,B@COST,..."
)
CONDITION = "'... when NAME=A,B and NAME=C or NAME=D'"
_MIRRORED = {"<": ">", ">": "<", "=": "="}

Objectives = dict[str, str | None] | int  # directions by name, or a count
Limits = dict[str, tuple[float, float]]


def parse_variables(texts: Sequence[str], verbatim: bool) -> dict[str, Variable]:
    """Return the variables of the `--var` options. Unless `verbatim`, a choice that reads as a number is one."""
    variables: dict[str, Variable] = {}
    conditions: dict[str, str] = {}
    for text in texts:
        name, _, description = (piece.strip() for piece in text.partition("="))
        description, *condition = re.split(r"\s+when\s+(?=\S+\s*=)", description, maxsplit=1)
        if condition:
            conditions[name] = condition[0]
        if name in variables:
            raise UsageError(f"--var {name} is given twice")
        try:
            if not name.isidentifier():
                raise ValueError
            variables[name] = _variable(description, verbatim)
        except UsageError as error:
            raise UsageError(f"--var {text}: {error}") from None
        except ValueError:
            tries_condition = " when" in text or " if " in text
            hint = f"; a condition reads {CONDITION}" if tries_condition else ""
            raise UsageError(f"--var must be {FORMS}, with a name like `wall_2`, got {text!r}{hint}") from None
    for name, text in conditions.items():
        when = [_condition(name, one, variables) for one in re.split(r"\s+or\s+(?=\S+\s*=)", text)]
        variables[name] = attrs.evolve(variables[name], when=when)  # type: ignore[misc]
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
    """Return the point for named variables with permutations among them, which take a word for each item."""
    counts = {name: len(one.items) if isinstance(one, Permutation) else 1 for name, one in bounds.items()}
    if len(words) != sum(counts.values()):
        wanted = ", ".join(f"{count} for {name}" for name, count in counts.items())
        raise UsageError(f"--x0 needs {sum(counts.values())} values, {wanted}, got {','.join(words)!r}")
    start: dict[str, Any] = {}
    remaining = iter(words)
    for name, variable in bounds.items():
        own = [next(remaining) for _ in range(counts[name])]
        if isinstance(variable, Permutation):
            start[name] = _order(own, variable)
        else:
            start |= parse_start(own[0], {name: variable})
    return start


def _order(words: list[str], variable: Permutation) -> list[Any]:
    """Return the items of a permutation that these words name."""
    texts = {item for item in variable.items if isinstance(item, str)}
    return [word if word in texts else _number(word) for word in words]


def parse_warm_start(file: str | None, was: Sequence[str], variables: Mapping[str, Variable]) -> Any:
    """Return `warm_start=` for `--warm-start FILE` and each `--was NAME=VALUE`."""
    if not was:
        return file
    if file is None:
        raise UsageError("--was goes with --warm-start")
    values = {}
    for text in was:
        name, _, word = map(str.strip, text.partition("="))
        values[name] = _value(word, variables.get(name))
    return file, values


def parse_objectives(texts: Sequence[str]) -> Objectives | None:
    """Return `objectives=` for the options `--objective NAME[=max]`, or for one that gives their count."""
    if len(texts) == 1 and texts[0].isdecimal():
        return int(texts[0])
    directions: dict[str, str | None] = {}
    for text in texts:
        name, _, direction = text.partition("=")
        directions[name.strip()] = direction.strip().lower() or None
    return directions or None


def parse_limits(texts: Sequence[str]) -> Limits | None:
    """Return `limits=` for options such as `--limit "NAME<=HIGH"`. Several on one name all hold."""
    limits: Limits = {}
    for text in texts:
        name, comparisons = _comparisons(text)
        low, high = limits.get(name, (-math.inf, math.inf))
        for sign, number in comparisons:
            if sign in ("<", "="):
                high = min(number, high)
            if sign in (">", "="):
                low = max(number, low)
        limits[name] = low, high
    return limits or None


def _comparisons(text: str) -> tuple[str, list[tuple[str, float]]]:
    """Return the name in a `--limit`, and each sign ("<", ">" or "=") and number as if the name stood first."""
    pieces = re.split(r"([<>=])=?", text)
    operands = [_number(piece.strip()) for piece in pieces[::2]]
    signs = pieces[1::2]
    match operands:
        case [str(name), int() | float() as right] if name:
            return name, [(signs[0], right)]
        case [int() | float() as left, str(name)] if name:
            return name, [(_MIRRORED[signs[0]], left)]
        case [int() | float() as left, str(name), int() | float() as right] if name:
            return name, [(_MIRRORED[signs[0]], left), (signs[1], right)]
    raise UsageError(f"--limit must be NAME<=HIGH, NAME>=LOW, NAME==VALUE or LOW<=NAME<=HIGH, got {text!r}")


def _variable(description: str, verbatim: bool) -> Variable:
    """Return the variable for what follows `NAME=`. A bare `ValueError` says that it has none of the `FORMS`."""
    kind, _, rest = description.partition(":")
    kind = kind.lower()
    if kind == "perm":
        items = _listed_words(rest)
        return Permutation(items if verbatim else map(_number, items))
    if kind == "fidelity":
        levels, _, costs = zip(*(word.partition("@") for word in _listed_words(rest)), strict=True)
        numbers = list(map(_number, levels))
        return Fidelity(levels if verbatim else numbers, list(map(_number, costs)) if any(costs) else numbers)
    if kind == "choice":
        options = _listed_words(rest)
        parsed = Choice(tuple(map(_number, options)))
        return Choice(options, ordered=not parsed.unordered) if verbatim else parsed
    if kind in ("int", "logint"):
        low, high, step = _range(rest)
        return Integer(low, high, log=kind == "logint", step=step)
    if kind == "log":
        low, high = map(_number, rest.split(":"))
        return Real(low, high, log=True)
    low, high, step = _range(description)
    return Real(low, high, step=step)


def _range(text: str) -> tuple[Any, Any, Any]:
    """Return the parts of `LOW:HIGH[:STEP]`, or raise a `ValueError`."""
    low, high, *steps = map(_number, text.split(":"))
    if len(steps) > 1:
        raise ValueError
    return low, high, steps[0] if steps else None


def _listed_words(text: str) -> list[str]:
    """Return the words between commas, or raise a `ValueError` if one is empty."""
    words = [word.strip() for word in text.split(",")]
    if not all(words):
        raise ValueError
    return words


def _condition(name: str, text: str, variables: Mapping[str, Variable]) -> dict[str, list[Any]]:
    """Return one condition of the variable `name`, from the text between `when` and any `or`."""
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
    """Return a word as a value of this variable: one of its options as it is, or else a number if it reads as one."""
    return word if isinstance(variable, Choice) and word in variable.options else _number(word)


def _number(word: str) -> Any:
    """The word as an int or a float if it is one."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(word)
    return word
