"""The last line that a program prints: a number, `name=value` pairs, or a JSON object."""

import contextlib
import json
import re
from typing import Any

_FORTRAN_EXPONENT = re.compile(r"([\d.])[dD]|(\.\d*)(?=[+-]\d{3}$)")  # 1.5D+02, and with three digits 0.15-100
_PAIR = re.compile(r"""[\s,;]*([^\s,;=]+)\s*=\s*(\[[^\]]*\]|"[^"]*"|[^\s,;=]++(?!=))?(?=[\s,;]|$)""")


def read_line(line: str) -> float | dict[str, Any] | None:
    """Return the number or the named outputs in a line, or None if it has none of the three forms."""
    if line.startswith("{"):
        try:
            return dict(json.loads(line))
        except (ValueError, RecursionError):
            return None
    if "=" in line:
        return _pairs(line.rstrip(",; \t"))
    number = _value(line)
    return number if isinstance(number, float) else None


def _pairs(line: str) -> dict[str, Any] | None:
    """Return the `name=value` pairs, or None if the line holds anything else or a name comes twice."""
    outputs: dict[str, Any] = {}
    position = 0
    while position < len(line):
        pair = _PAIR.match(line, position)
        if pair is None:
            return None
        name, text = pair.groups(default="")
        if name in outputs:
            return None
        outputs[name] = _value(text)
        position = pair.end()
    return outputs


def _value(text: str) -> Any:
    """Return a value as a float or a list of floats if it reads as one, and otherwise as text."""
    if text.startswith("["):
        items = [_value(item) for item in re.findall(r"[^\s,;\[\]]+", text)]
        return items if all(isinstance(item, float) for item in items) else text
    with contextlib.suppress(ValueError):
        return float(_FORTRAN_EXPONENT.sub(r"\1\2e", text))
    return text.strip('"')
