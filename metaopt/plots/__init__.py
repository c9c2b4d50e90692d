"""A run as a picture."""

from typing import Any

from matplotlib.figure import Figure

from metaopt.plots.front import draw_front
from metaopt.plots.run import draw_run
from metaopt.table import EvaluationTable


def draw(
    title: str, evaluations: EvaluationTable, x: Any, fun: Any, fun_stderr: Any, history: Any, nfev: int, njev: int
) -> Figure:
    """Return the figure of a run or of its front. The arguments after `evaluations` are a result's."""
    if evaluations.legend.goals.several:
        return draw_front(title, evaluations, fun, nfev)
    return draw_run(title, evaluations, x, fun, fun_stderr, history, nfev, njev)
