"""A run as a picture."""

from typing import Any

from matplotlib.figure import Figure

from metaopt.plots.front import draw_front
from metaopt.plots.run import draw_run
from metaopt.table import Ledger


def draw(title: str, ledger: Ledger, x: Any, fun: Any, fun_stderr: Any, history: Any, nfev: int, njev: int) -> Figure:
    """The last arguments are a result's."""
    if ledger.legend.goals.several:
        return draw_front(title, ledger, fun, nfev)
    return draw_run(title, ledger, x, fun, fun_stderr, history, nfev, njev)
