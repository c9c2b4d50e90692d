"""What `compare` and `design` share: the options for problems, workers and the folder."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from metaopt.cli import userfile
from metaopt.errors import UsageError
from metaopt.evaluation.failures import EvaluationError
from metaopt.problem.factories import is_factory
from metaopt.problem.statement import Problem


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


problem_flags = _together(
    click.option(
        "-p",
        "--problem",
        "problems",
        multiple=True,
        required=True,
        metavar="[NAME=]SPEC",
        help="A problem, a suite such as classic, bbob or cec2022, or file.py:name(option=value). Repeat it for each.",
    ),
    click.option(
        "--dim", type=int, multiple=True, help="Variables, for the problems that take any number. Repeatable."
    ),
    click.option("--bounds", type=(float, float), multiple=True, metavar="LOW HIGH", help="For file.py:function."),
    click.option("--vectorized", is_flag=True, help="The function takes many points at once, as rows."),
    click.option("--maximize", is_flag=True, help="Find the function's greatest value."),
)
work_options = _together(
    click.option("--workers", type=int, help="Processes to share the runs; -1 for one a core. Default: 1."),
    click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler whose workers do the runs."),
    click.option(
        "--out", type=click.Path(file_okay=False, path_type=Path), help="A folder for the runs and the report."
    ),
    click.option("--report/--no-report", default=True, help="Whether --out gets tables, figures and report.html."),
    click.option("--same-objective", is_flag=True, help="Keep the runs in --out without checking the problems."),
)


@contextlib.contextmanager
def working(lent: contextlib.AbstractContextManager[Any], out: Path | None) -> Iterator[Any]:
    """Gives the argument `workers=`, and says on Ctrl-C what is kept."""
    try:
        with lent as pool:
            yield pool
    except EvaluationError as error:
        raise click.ClickException(str(error)) from None
    except KeyboardInterrupt:
        if out is not None:
            click.echo(f"The finished runs are in {out}; the same command goes on from there.", err=True)
        raise


def split_name(argument: str) -> tuple[str | None, str]:
    """A name and a spec. A spec has no `=` outside its brackets, so the last such one ends the name."""
    depth = 0
    for position in reversed(range(len(argument))):
        depth += (argument[position] == ")") - (argument[position] == "(")
        if argument[position] == "=" and depth == 0 and argument.count("(") == argument.count(")"):
            return argument[:position].strip(), argument[position + 1 :].strip()
    return None, argument


def read_problems(
    arguments: tuple[str, ...],
    dim: int | Sequence[int] | None,
    bounds: userfile.Pairs,
    vectorized: bool,
    maximize: bool,
) -> Any:
    from metaopt.study.names import with_dim
    from metaopt.study.running.problems import is_suite, read_dims

    problems: list[tuple[str | None, Any]] = []
    dims, described = read_dims(dim), False
    for argument in dict.fromkeys(arguments):
        # A path may hold an `=` of its own.
        name, spec = (None, argument) if os.path.isfile(userfile.file_of(argument)) else split_name(argument)
        if not userfile.names_a_file(spec):
            problems.append((name, spec))
            continue
        found = userfile.load_function(spec)
        if is_suite(found) or isinstance(found, str):
            problems.append((name, found))
        elif isinstance(found, Problem) or is_factory(found):
            problems.append((name or spec, found))
        elif not bounds:
            raise UsageError(
                f"{spec} needs --dim N with --bounds LOW HIGH, or --bounds once for each variable; "
                "or if it builds a problem, a value for each of its options, as in file.py:make(size=3)"
            )
        else:
            described = True
            for one in dims or (None,):
                label = with_dim(name or spec, one) if one and len(dims) > 1 else name or spec
                problems.append((label, userfile.file_problem(spec, one, bounds, vectorized, maximize)))
    if (bounds or vectorized or maximize) and not described:
        raise UsageError("--bounds, --vectorized and --maximize go with an objective given as file.py:function")
    return problems
