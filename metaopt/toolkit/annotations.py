"""Reading functions whose annotations cannot be evaluated.

From Python 3.14 an annotation is evaluated when it is read, and may name what only a type checker imports.
"""

import inspect
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format, ForwardRef, get_annotations

    _SIGNATURE_OPTIONS: dict[str, Any] = {"annotation_format": Format.FORWARDREF}
    _ANNOTATION_OPTIONS: dict[str, Any] = {"format": Format.STRING}
else:
    from inspect import get_annotations
    from typing import ForwardRef

    _SIGNATURE_OPTIONS: dict[str, Any] = {}
    _ANNOTATION_OPTIONS: dict[str, Any] = {}


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of a callable, in which an annotation that cannot be evaluated is a forward reference."""
    return inspect.signature(function, **_SIGNATURE_OPTIONS)


def with_readable_annotations(function: FunctionType) -> FunctionType:
    """Return a copy of a function whose annotations need no evaluation: from Python 3.14, they are text."""
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__"):
        setattr(copy, name, getattr(function, name))
    copy.__annotations__ = get_annotations(function, **_ANNOTATION_OPTIONS)
    return copy


def forward_text(value: Any) -> str | None:
    """Return the text of a forward reference, or None for any other value."""
    return value.__forward_arg__ if type(value) is ForwardRef else None
