"""`metaopt compare`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from metaopt.cli import chosen_workers, userfile
from metaopt.errors import UsageError
from metaopt.evaluation.failures import EvaluationError
from metaopt.space.problem import Problem

_UNNAMED = "\n"  # a bare --ablate; no strategy can have this name


@click.command("compare")
@click.option(
    "-s",
    "--strategy",
    "strategies",
    multiple=True,
    required=True,
    metavar="[NAME=]SPEC",
    help='Such as psocs, "mine=velocity + levy", mine.py:Hybrid or theirs.py:optimiser. Repeat it for each.',
)
@click.option(
    "-p",
    "--problem",
    "problems",
    multiple=True,
    required=True,
    metavar="[NAME=]SPEC",
    help="A problem, a suite such as classic, bbob or cec2022, or file.py:name(option=value). Repeat it for each.",
)
@click.option("--dim", type=int, multiple=True, help="Variables, for the problems that take any number. Repeatable.")
@click.option("--bounds", type=(float, float), multiple=True, metavar="LOW HIGH", help="For file.py:function.")
@click.option("--vectorized", is_flag=True, help="The function takes many points at once, as rows.")
@click.option("--maximize", is_flag=True, help="Find the function's greatest value.")
@click.option("--runs", default=25, show_default=True, help="Runs of each strategy on each problem.")
@click.option("--seed", default=0, show_default=True, help="The first run's seed.")
@click.option("--max-evals", type=int, help="A run's evaluations. Default: the problem's, or 2,000 a variable.")
@click.option("--max-iters", type=int, help="A run's iterations, which cost some strategies more than others.")
@click.option("--target", type=float, help="The error at which a run is a success. Default: 1e-8.")
@click.option("--baseline/--no-baseline", default=True, help="Whether random search joins in. It does by default.")
@click.option("--against", metavar="NAME", help="Test only this strategy against each other, and count its wins.")
@click.option(
    "--ablate",
    is_flag=False,
    flag_value=_UNNAMED,
    multiple=True,
    metavar="[NAME]",
    help="Also run this hybrid with one stage left out at a time. Without a name: that of --against, or else each.",
)
@click.option("--details", is_flag=True, help="Print all findings and cautions, which the verdict sums up.")
@click.option("--workers", type=int, help="Processes to share the runs; -1 for one a core. Default: 1.")
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler whose workers do the runs.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="A folder for the runs and the report.")
@click.option("--report/--no-report", default=True, help="Whether --out gets tables, figures and report.html.")
@click.option("--retry-failed", is_flag=True, help="Repeat the runs that --out holds as failed.")
@click.option("--same-objective", is_flag=True, help="Keep the runs in --out without checking the problems.")
def command(
    strategies: tuple[str, ...],
    problems: tuple[str, ...],
    dim: tuple[int, ...],
    bounds: userfile.Pairs,
    vectorized: bool,
    maximize: bool,
    ablate: tuple[str, ...],
    details: bool,
    workers: int | None,
    cluster: str | None,
    **options: Any,
) -> None:
    """Compare strategies at equal cost, with tests of significance.

    With --out each run is saved as it ends, and the same command again does only what is missing.
    Exits 0 unless every run failed (1), the input was bad (2) or Ctrl-C was pressed (130).
    """
    from metaopt.study import compare

    if _UNNAMED in ablate and len(set(ablate)) > 1:
        raise UsageError("give --ablate alone or with names, not both")
    options["ablate"] = _UNNAMED in ablate or ablate
    lent = chosen_workers(workers, cluster)
    chosen = _strategies(strategies)
    named = _problems(problems, dim, bounds, vectorized, maximize)
    try:
        with lent as pool:
            study = compare(chosen, named, dim=dim, workers=pool, isolate=True, **options)
    except EvaluationError as error:
        raise click.ClickException(str(error)) from None
    except KeyboardInterrupt:
        if options["out"] is not None:
            click.echo(f"The finished runs are in {options['out']}; the same command goes on from there.", err=True)
        raise
    click.echo(study.text(details))
    if options["out"] is not None and options["report"]:
        click.echo(f"\nReport: {options['out'] / 'report.html'}")
    sys.exit(1 if study.all_failed else 0)


def _named(argument: str) -> tuple[str | None, str]:
    """A name and a spec. A spec has no `=` outside its brackets, so the last such one ends the name."""
    depth = 0
    for position in reversed(range(len(argument))):
        depth += (argument[position] == ")") - (argument[position] == "(")
        if argument[position] == "=" and depth == 0 and argument.count("(") == argument.count(")"):
            return argument[:position].strip(), argument[position + 1 :].strip()
    return None, argument


def _strategies(arguments: tuple[str, ...]) -> list[tuple[str | None, Any]]:
    """One from a file is known by what follows the file's name, unless two would then share a name."""
    pairs = [(None, one) if os.path.isfile(userfile.split_strategy(one)[0][:-1]) else _named(one) for one in arguments]
    short = {spec: " ".join(userfile.split_strategy(spec)[1].split()) for name, spec in pairs if name is None}
    taken = [*short.values(), *(name for name, _ in pairs), "random"]
    labels = {spec: label if taken.count(label) == 1 else " ".join(spec.split()) for spec, label in short.items()}
    return [(labels[spec] if name is None else name, userfile.load_entrant(spec)) for name, spec in pairs]


def _problems(
    arguments: tuple[str, ...],
    dim: int | Sequence[int] | None,
    bounds: userfile.Pairs,
    vectorized: bool,
    maximize: bool,
) -> Any:
    from metaopt.study.names import with_dim
    from metaopt.study.running.problems import is_factory, is_suite, read_dims

    problems: list[tuple[str | None, Any]] = []
    dims, described = read_dims(dim), False
    for argument in dict.fromkeys(arguments):
        # A path may hold an `=` of its own.
        name, spec = (None, argument) if os.path.isfile(userfile.file_of(argument)) else _named(argument)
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
