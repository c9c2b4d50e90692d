"""A run as a picture. Once this package is imported, no `MPLBACKEND` keeps matplotlib from being imported."""

import contextlib
import os
import sys
from typing import TYPE_CHECKING, Any

from metaopt.table import EvaluationTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def import_matplotlib() -> None:
    """Import matplotlib, and give it the backend of `MPLBACKEND` only if it accepts that.

    A notebook passes its own backend on to the commands that it starts. Where that is not installed, a plain import
    raises, although a figure that is saved to a file needs no backend.
    """
    if "matplotlib" in sys.modules or not os.environ.get("MPLBACKEND"):
        return
    backend = os.environ.pop("MPLBACKEND")
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = backend
    with contextlib.suppress(ValueError):
        matplotlib.rcParams["backend"] = backend


def draw(
    title: str, evaluations: EvaluationTable, x: Any, fun: Any, fun_stderr: Any, history: Any, nfev: int, njev: int
) -> "Figure":
    """Return the figure of a run or of its front. The arguments after `evaluations` are a result's."""
    from metaopt.plots.front import draw_front
    from metaopt.plots.run import draw_run

    if evaluations.legend.goals.several:
        return draw_front(title, evaluations, fun, nfev)
    return draw_run(title, evaluations, x, fun, fun_stderr, history, nfev, njev)


import_matplotlib()  # before any module of this package does
