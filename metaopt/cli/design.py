"""`metaopt design`."""

import shlex
from collections.abc import Iterable, Iterator
from typing import Any

import click

from metaopt.cli import chosen_workers, userfile
from metaopt.cli.studies import problem_flags, read_problems, work_options, working
from metaopt.registry import registry
from metaopt.strategy.component import name_of
from metaopt.toolkit import replacing


@click.command("design")
@problem_flags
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
@click.option("--details", is_flag=True, help="Print all findings of the held-out study.")
@work_options
def command(
    problems: tuple[str, ...],
    dim: tuple[int, ...],
    bounds: userfile.Pairs,
    vectorized: bool,
    maximize: bool,
    operators: tuple[str, ...],
    tune: str | None,
    details: bool,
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
    from metaopt.study.design.folder import LOG, SPEC, VERDICT
    from metaopt.study.design.operators import operator_classes

    lent = chosen_workers(workers, cluster)
    named = read_problems(problems, dim, bounds, vectorized, maximize)
    chosen = list(_operators(operators))
    options["operators"] = [item for _, item in chosen] if operators else None
    options["tune"] = None if tune is None else userfile.load_strategy(tune)
    with working(lent, options["out"]) as pool:
        found = design(named, dim=dim, workers=pool, isolate=True, **options)
    click.echo(found.text(details))
    own = [kind for kind in operator_classes(found.strategy) if not registry().has("strategy", name_of(kind))]
    files = filter(None, [*(prefix for prefix, _ in chosen), userfile.split_strategy(tune or "")[0]])
    prefix = next((file for file in files if own and userfile.holds(file, own)), "")
    if prefix:
        click.echo(f"It has operators of your file, so give it as: -s {shlex.quote(prefix + found.spec)}")
    elif own:
        click.echo("It has operators of several files. Import them into one, and put its FILE.py: before the spec.")
    if (out := options["out"]) is not None:
        if prefix:  # the search knows no files, and has written the bare spec
            with replacing(out / SPEC) as temporary:
                temporary.write_text(f"{prefix}{found.spec}\n", encoding="utf-8")
        click.echo(f"\nCandidates: {out / LOG}" + f"\nReport: {out / VERDICT / 'report.html'}" * options["report"])


def _operators(arguments: Iterable[str]) -> Iterator[tuple[str, Any]]:
    """Each with the prefix of its file. A bare name after `file.py:name` may be another of that file's."""
    from metaopt.study.design.operators import ALL, split_names

    for argument in arguments:
        file = ""
        for item in split_names(argument):
            prefix, name = userfile.split_strategy(item)
            is_installed = name == ALL or registry().has("strategy", name)
            file = prefix or file
            yield (file, userfile.load_operator(file + name)) if prefix or not is_installed else ("", name)
