"""`metaopt list`."""

import inspect
import shutil
import textwrap

import click

from metaopt.errors import UsageError
from metaopt.registry import Entry, registry
from metaopt.specs import strategy_fields
from metaopt.strategy.algebra import Operator, Part
from metaopt.strategy.composite import Composite
from metaopt.strategy.options import Schedule

_CLASS_ROLES = {Operator: "operator", Composite: "wrapper", Part: "wrapper", Schedule: "schedule"}
HEADINGS = {
    "strategy": "Strategies",
    "operator": "Operators",
    "combinator": "Combinators",
    "wrapper": "Wrappers",
    "schedule": "Schedules",
    "problem": "Problems",
    "suite": "Suites",
}


def catalog() -> list[tuple[str, Entry]]:
    """Every usable name, with its role: a key of `HEADINGS`."""
    found = []
    for entry in registry().entries("strategy"):
        try:
            found.append((_role(entry), entry))
        except UsageError as error:
            click.echo(f"metaopt: {error}", err=True)
    return found + [(kind, entry) for kind in ("problem", "suite") for entry in registry().entries(kind)]


def documentation(entry: Entry) -> str:
    """Return an entry's docstring, or the members of a suite that is a plain list."""
    if not callable(entry.value):
        return ", ".join(entry.value)
    return inspect.cleandoc(entry.value.__doc__ or "")


def _role(entry: Entry) -> str:
    """Return the key of `HEADINGS` for a registered strategy."""
    bases = getattr(entry.value, "__mro__", ())
    if Operator in bases and strategy_fields(entry.value):
        return "combinator"
    return next((role for base, role in _CLASS_ROLES.items() if base in bases), "strategy")


def _summary(entry: Entry, width: int) -> str:
    """Return the first paragraph of an entry's documentation, on one line of at most `width`."""
    return textwrap.shorten(documentation(entry).partition("\n\n")[0], width, placeholder="...")


@click.command("list")
def command() -> None:
    """List strategies, operators and problems, and where each came from."""
    found = catalog()
    name_width = max(len(entry.name) for _, entry in found)
    package_width = max(len(entry.package) for _, entry in found)
    room = max(shutil.get_terminal_size((160, 24)).columns - name_width - package_width - 6, 30)
    sections = []
    for role, heading in HEADINGS.items():
        entries = [entry for entry_role, entry in found if entry_role == role]
        lines = [
            f"  {entry.name:<{name_width}}  {entry.package:<{package_width}}  {_summary(entry, room)}"
            for entry in entries
        ]
        if lines:
            sections.append("\n".join([click.style(heading, bold=True), *lines]))
    click.echo("\n\n".join(sections))
