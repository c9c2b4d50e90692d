"""What can be told of an objective without calling it: its name, its code, its limits and its options."""

import dis
import platform
import re
from collections.abc import Iterator, Mapping
from types import CodeType, EllipsisType, FunctionType, NoneType
from typing import Any

from metaopt.errors import shorten
from metaopt.evaluation.origin import is_own_module
from metaopt.journal.fingerprint import digest, fingerprint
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
    """Facts for a journal. `objective` is a `Problem`, or what an `Optimizer` was given."""
    is_problem = isinstance(objective, Problem)
    functions = [objective.fun, objective.value_and_gradient, objective.jac] if is_problem else [objective]
    variables = constraints.space.variables or {}
    return {
        "problem": objective.name if is_problem else "",
        "version": None if is_problem or callable(objective) else steady(repr(objective)),
        "limits": digest(constraints.signature),
        # What to call each option of a `Choice`, which a point holds by position.
        "options": {name: list(map(label_of, v.options)) for name, v in variables.items() if isinstance(v, Choice)},
        "orders": {name: list(map(item_label, v.items)) for name, v in constraints.space.permutations.items()},
        "code": fingerprint(*functions, *(item.fun for item in constraints.items if item.fun)),
        "python": ".".join(platform.python_version_tuple()[:2]),
    }


def differences(then: Mapping[str, Any], now: Mapping[str, Any], objective: Any) -> list[str]:
    """The names of what has changed."""
    changed = [label for name, label in _LABELS.items() if then.get(name, now[name]) != now[name]]
    changed += [
        f"the options of {name}" for name, labels in now["options"].items() if then["options"].get(name) != labels
    ]
    earlier, orders = then.get("orders", {}), now["orders"]
    changed += [f"the items of {name}" for name in earlier | orders if earlier.get(name) != orders.get(name)]
    if "code" not in then:
        return changed + ["objective="] * _differs_from_format_1(then, now, objective)
    # An edit takes one digest away and brings another. Code that is only now in reach may have been made on first use.
    gone, new = (one["code"].keys() - other["code"].keys() for one, other in ((then, now), (now, then)))
    if then["python"] == now["python"] and gone and new:
        changed += [f"the code of {name}" for name in sorted({then["code"][key] for key in gone})]
    return changed


def _differs_from_format_1(then: Mapping[str, Any], now: Mapping[str, Any], objective: Any) -> bool:
    """For what an `Optimizer` was given. Format 1 has the digest of a name, or of a function's own instructions."""
    if isinstance(objective, FunctionType) and is_own_module(objective.__module__) and then["python"] == now["python"]:
        objective = list(_format_1_instructions(objective.__code__))
    elif objective is not None and not isinstance(objective, str):
        return False
    return bool(then["identity"]["objective"] != digest((objective,)))


def _format_1_instructions(code: CodeType) -> Iterator[tuple[str, str]]:
    def text(value: Any) -> str:
        items = [text(item) for item in value] if type(value) in (tuple, frozenset) else None
        if items is None and not isinstance(value, int | float | complex | str | bytes | NoneType | EllipsisType):
            return ascii((getattr(value, "__qualname__", ""), []))
        return ascii(value if items is None else items if type(value) is tuple else sorted(items))

    yield "parameters", ascii(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    for step in dis.get_instructions(code):
        argument = code.co_consts[step.arg or 0] if step.opname == "KW_NAMES" else step.argval
        if isinstance(argument, CodeType):
            yield from _format_1_instructions(argument)
        else:
            yield step.opname, argument if step.opcode in dis.hasname else text(argument)


def steady(text: str) -> str:
    """Text without the addresses of objects."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def item_label(item: Any) -> Any:
    """What a journal calls an item of a permutation. Plain numbers stay numbers."""
    return item if type(item) in (int, float) and abs(item) < 1e300 else label_of(item)


def label_of(option: Any) -> str:
    return option if isinstance(option, str) else steady(shorten(option, 200))
