"""`metaopt design`."""

import shlex
from typing import Any

import click

from metaopt.cli import chosen_workers, userfile
from metaopt.cli.studies import problem_flags as problem_options
from metaopt.cli.studies import read_problems, work_options, working


@click.command("design")
@problem_options
@click.option("--max-evals", type=int, help="A run's evaluations. Default: the problem's, or 2,000 a variable.")
@click.option("--runs", default=3000, show_default=True, help="The search's whole budget; the verdict's come on top.")
@click.option("--seed", default=0, show_default=True, help="Of the search, and of which instances are held out.")
@click.option(
    "--operators",
    multiple=True,
    metavar="NAMES",
    help='Use only these, such as "de,cmaes,restart" or mine.py:Jitter. Repeatable; "all" is every installed one.',
)
@click.option("--tune", metavar="SPEC", help="Keep this strategy's structure, and search its options.")
@click.option("--test-runs", type=int, help="Held-out runs of each strategy on each problem. Default: 10 to 60.")
@click.option("--timeout", type=float, help="A candidate whose runs take more seconds loses. Default: 10 times auto's.")
@work_options
def command(
    problems: tuple[str, ...],
    dim: tuple[int, ...],
    bounds: userfile.Pairs,
    vectorized: bool,
    maximize: bool,
    operators: tuple[str, ...],
    tune: str | None,
    workers: int | None,
    cluster: str | None,
    **options: Any,
) -> None:
    """Search for the hybrid that suits your problems, and test it on runs that the search never saw.

    With --out each run is saved as it ends, and the same command again goes on from there.
    Exits 0 whether or not auto was beaten, unless no candidate could run (1), the input was bad (2) or Ctrl-C was
    pressed (130).
    """
    from metaopt.study.design import design
    from metaopt.study.design.folder import LOG, VERDICT

    lent = chosen_workers(workers, cluster)
    named = read_problems(problems, dim, bounds, vectorized, maximize)
    options["operators"] = [item for argument in operators for item in _operators(argument)] if operators else None
    options["tune"] = None if tune is None else userfile.load_strategy(tune)
    with working(lent, options["out"]) as pool:
        found = design(named, dim=dim, workers=pool, isolate=True, **options)
    click.echo(found)
    for prefix in sorted({userfile.split_strategy(argument)[0] for argument in (*operators, tune or "")} - {""}):
        click.echo(f"With the operators of a file, give it as: -s {shlex.quote(prefix + found.spec)}")
    if (out := options["out"]) is not None:
        click.echo(f"\nCandidates: {out / LOG}" + f"\nReport: {out / VERDICT / 'report.html'}" * options["report"])


def _operators(argument: str) -> list[Any]:
    from metaopt.study.design.palette import split_names

    prefix, names = userfile.split_strategy(argument)
    return [userfile.load_operator(prefix + name) for name in split_names(names)]
