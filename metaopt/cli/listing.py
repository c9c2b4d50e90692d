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
    if not callable(entry.value):
        return ", ".join(entry.value)
    return inspect.cleandoc(entry.value.__doc__ or "")


def _role(entry: Entry) -> str:
    bases = getattr(entry.value, "__mro__", ())
    if Operator in bases and strategy_fields(entry.value):
        return "combinator"
    return next((role for base, role in _CLASS_ROLES.items() if base in bases), "strategy")


@click.command("list")
def command() -> None:
    """List strategies, operators and problems, and where each came from."""
    found = catalog()
    name_width = max(len(entry.name) for _, entry in found)
    package_width = max(len(entry.package) for _, entry in found)
    room = max(shutil.get_terminal_size((160, 24)).columns - name_width - package_width - 6, 30)
    sections = []
    for role, heading in HEADINGS.items():
        lines = [
            f"  {entry.name:<{name_width}}  {entry.package:<{package_width}}  "
            + textwrap.shorten(documentation(entry).partition("\n\n")[0], room, placeholder="...")
            for entry_role, entry in found
            if entry_role == role
        ]
        if lines:
            sections.append("\n".join([click.style(heading, bold=True), *lines]))
    click.echo("\n\n".join(sections))
