"""`metaopt describe`."""

import inspect
import textwrap
from collections.abc import Iterator

import attrs
import click

from metaopt.cli.listing import catalog, documentation
from metaopt.cli.userfile import load_strategy
from metaopt.errors import unknown
from metaopt.registry import Entry, registry
from metaopt.specs import parse_problem, parse_strategy
from metaopt.strategy.algebra import Operator, Strategy
from metaopt.strategy.component import Component, name_of, write_value


@click.command("describe")
@click.argument("spec")
def command(spec: str) -> None:
    """Show the stages, options and source of a name or a spec."""
    found = catalog()
    name = spec.partition("(")[0].strip()
    # A name may have two roles: `levy` is an operator and a problem.
    sections = [describe_entry(role, entry) for role, entry in found if entry.name == spec.strip()]
    if not sections and registry().has("problem", name) and not registry().has("strategy", name):
        sections = [describe_entry("problem", registry().get("problem", parse_problem(spec)[0]))]
    if not sections and spec.replace("-", "_").isidentifier() and not registry().has("strategy", spec):
        raise unknown("name", spec, {entry.name for _, entry in found})
    click.echo("\n\n".join(sections) or "\n".join(_composition(parse_strategy(load_strategy(spec)))))


def describe_entry(role: str, entry: Entry, stages: bool = True) -> str:
    lines = [f"{entry.name}: {role} from {entry.package}", textwrap.indent(documentation(entry), "  ")]
    factory = entry.value
    if role == "suite":
        return "\n".join(lines)
    if isinstance(factory, type):
        lines += _options(factory, None)
    else:
        parameters = inspect.signature(factory).parameters.values()
        lines += [f"  {p.name}" + ("" if p.default is p.empty else f" = {write_value(p.default)}") for p in parameters]
        if role == "strategy" and all(p.default is not p.empty for p in parameters):
            lines += ["", *(_composition(factory()) if stages else [f"spec: {factory()}"])]
    return "\n".join([*lines, "", f"source: {getattr(factory, '__module__', entry.package)}"])


def _composition(strategy: Strategy) -> Iterator[str]:
    yield f"spec: {strategy}"
    operators = [inner for inner in strategy.walk() if isinstance(inner, Operator)]
    for number, operator in enumerate(operators, 1):
        kind = type(operator)
        yield f"\nstage {number}: {name_of(kind)} ({kind.__module__})"
        yield textwrap.indent(inspect.cleandoc(kind.__doc__ or ""), "  ")
        yield from _options(kind, operator)


def _options(kind: type, built: Component | None) -> Iterator[str]:
    for field in attrs.fields(kind):
        if field.default is attrs.NOTHING:
            yield f"    {field.name}"
            continue
        value = field.default if built is None else getattr(built, field.name)
        domain = field.metadata.get("domain")
        notes = [str(domain or "")]
        if domain and isinstance(domain.search, tuple):
            notes.append("design tries {:g} to {:g}".format(*domain.search))
        if value != field.default:
            notes.append(f"default {write_value(field.default)}")
        yield f"    {field.name + ' = ' + write_value(value):<30} {'; '.join(filter(None, notes))}".rstrip()
