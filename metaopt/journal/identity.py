"""What can be told of an objective without calling it: its name, its code, its limits and its options."""

import dis
import platform
import re
from collections.abc import Iterator, Mapping
from types import CodeType, EllipsisType, FunctionType, NoneType
from typing import Any

from metaopt.errors import shorten
from metaopt.evaluation.origin import is_own_module
from metaopt.journal.fingerprint import argument_of, digest, fingerprint
from metaopt.problem.choices import Choice
from metaopt.problem.constraints import Constraints
from metaopt.problem.statement import Problem

_LABELS = {
    "problem": "the problem or command",
    "version": "objective=",
    "objectives": "objectives=",
    "limits": "the limits of the constraints",
}


def identify(objective: Any, constraints: Constraints) -> dict[str, Any]:
    """Return the facts by which a journal knows an objective: a `Problem`, or what an `Optimizer` was given."""
    is_problem = isinstance(objective, Problem)
    functions = [objective.fun, objective.value_and_gradient, objective.jac] if is_problem else [objective]
    functions += [item.fun for item in constraints.items if item.fun]
    space = constraints.space
    choices = {name: variable for name, variable in (space.variables or {}).items() if isinstance(variable, Choice)}
    return {
        "problem": objective.name if is_problem else "",
        "version": None if is_problem or callable(objective) else steady(repr(objective)),
        "revision": revision_of(objective) if is_problem else None,
        "limits": digest(constraints.signature),
        # What to call each option of a `Choice`, which a point holds by position.
        "options": {name: list(map(label_of, choice.options)) for name, choice in choices.items()},
        "orders": {name: list(map(item_label, order.items)) for name, order in space.permutations.items()},
        "code": fingerprint(*functions),
        "python": ".".join(platform.python_version_tuple()[:2]),
    }


def revision_of(problem: Problem) -> str | None:
    """Return the revision that an objective states, as one does whose values have been corrected under its old name."""
    revision = getattr(problem.fun, "metaopt_revision", None)
    return revision if isinstance(revision, str) else None


def differences(then: Mapping[str, Any], now: Mapping[str, Any], objective: Any) -> list[str]:
    """Return the names of what differs between a journal's facts and those from `identify`."""
    changed = [label for name, label in _LABELS.items() if name in then and then[name] != now[name]]
    for name, labels in now["options"].items():
        if then["options"].get(name) != labels:
            changed.append(f"the options of {name}")
    old_orders = then.get("orders", {})
    for name in old_orders | now["orders"]:
        if old_orders.get(name) != now["orders"].get(name):
            changed.append(f"the items of {name}")
    if "code" in then:
        changed += [f"the code of {name}" for name in _edited_functions(then, now)]
    elif _differs_from_format_1(then, now, objective):
        changed.append("objective=")
    return changed


def _edited_functions(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Return the names of the functions whose code has changed; none under another minor version of Python."""
    gone = then["code"].keys() - now["code"].keys()
    new = now["code"].keys() - then["code"].keys()
    # An edit takes one digest away and brings another. Code that only came or only went may be made on first use.
    if then["python"] == now["python"] and gone and new:
        return sorted({then["code"][key] for key in gone})
    return []


def _differs_from_format_1(then: Mapping[str, Any], now: Mapping[str, Any], objective: Any) -> bool:
    """Whether what an `Optimizer` was given differs from what a journal of format 1 recorded.

    That format has the digest of a name, or of a function's own instructions.
    """
    if isinstance(objective, FunctionType) and is_own_module(objective.__module__) and then["python"] == now["python"]:
        objective = list(_format_1_instructions(objective.__code__))
    elif objective is not None and not isinstance(objective, str):
        return False
    return bool(then["identity"]["objective"] != digest((objective,)))


def _format_1_instructions(code: CodeType) -> Iterator[tuple[str, str]]:
    """Yield a function's parameters and instructions as format 1 digested them."""
    yield "parameters", ascii(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    for step in dis.get_instructions(code):
        argument = argument_of(step, code)
        if isinstance(argument, CodeType):
            yield from _format_1_instructions(argument)
        else:
            yield step.opname, argument if step.opcode in dis.hasname else _format_1_text(argument)


def _format_1_text(value: Any) -> str:
    """Return an instruction's argument as format 1 wrote it."""
    if type(value) is tuple:
        return ascii([_format_1_text(item) for item in value])
    if type(value) is frozenset:
        return ascii(sorted(_format_1_text(item) for item in value))
    if isinstance(value, int | float | complex | str | bytes | NoneType | EllipsisType):
        return ascii(value)
    return ascii((getattr(value, "__qualname__", ""), []))


def steady(text: str) -> str:
    """Return the text without the addresses of objects, which differ from one process to the next."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def item_label(item: Any) -> Any:
    """What a journal calls an item of a permutation. Plain numbers stay numbers."""
    return item if type(item) in (int, float) and abs(item) < 1e300 else label_of(item)


def label_of(option: Any) -> str:
    """Return what a journal calls an option of a `Choice`."""
    return option if isinstance(option, str) else steady(shorten(option, 200))
