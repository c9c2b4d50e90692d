"""`metaopt tell`."""

from pathlib import Path

import click

from metaopt.errors import shorten
from metaopt.result import summary
from metaopt.toolkit.text import aligned

_ANSWER = ("best value", "front", "balanced", "nearest", "at", "outputs")  # rows of a result's summary


@click.command("tell")
@click.argument("journal", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("sheet", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--encoding", default="utf-8-sig", metavar="NAME", help="Such as cp1252. Default: UTF-8.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the cells leave it open.")
def command(journal: Path, sheet: Path, encoding: str, decimal: str | None) -> None:
    """Record the values in a SHEET from `metaopt ask`.

    An empty value is still pending, and `failed` is a failure. An edited variable is what was really run, and a row
    without an id is an extra experiment. If one row is bad, nothing is recorded.
    """
    from metaopt.by_hand.sheet import tell_sheet
    from metaopt.cli.experiments import opened

    with opened(journal, {}) as (runner, experiments):
        receipt = tell_sheet(experiments, runner.problem, sheet, encoding, decimal)
        result = runner.result
        rows = {
            "told": _ids(receipt.told),
            "corrected": _ids(receipt.corrected),
            "added": _ids(receipt.added),
            "unchanged": _rows(receipt.unchanged),
            "left empty": _rows(receipt.waiting),
            "experiments": f"{result.nfev:,} done, and {experiments.table.waiting:,} pending",
            "stopped": runner.stop and runner.stop.message,
        }
    if result.x is not None:
        rows |= {name: text for name, text in summary(result).items() if name in _ANSWER}
        rows["but"] = None if result.feasible else "no experiment so far has a value and meets the limits"
    click.echo(aligned({name: text for name, text in rows.items() if text}))


def _ids(ids: list[int]) -> str:
    return f"{'id' if len(ids) == 1 else 'ids'} {shorten(ids).strip('[]')}" if ids else ""


def _rows(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}" if count else ""
