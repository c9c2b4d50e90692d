"""A run with one objective: its convergence, and the value against each variable."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from metaopt.plots.picture import BLUE, GREY, ORANGE, Picture
from metaopt.table import Ledger, Legend
from metaopt.toolkit.arrays import Array

_MAX_PANELS, _COLUMNS, _MAX_LABELS, _LABEL_WIDTH = 12, 4, 12, 14


def draw_run(
    title: str,
    ledger: Ledger,
    x: Any,
    fun: float,
    fun_stderr: float | None,
    history: Sequence[tuple[int, float]],
    nfev: int,
    njev: int,
) -> Figure:
    table, legend, spent, mean = ledger.frame(), ledger.legend, nfev + njev, None if fun_stderr is None else fun
    orders, active = {number: items for number, _, items in legend.blocks}, legend.active(ledger.joined()[1])
    x = [x] if legend.orders and not legend.names and x else x
    legend = legend.without_orders()
    best = None if x is None else [*(map(x.get, legend.names or ()) if isinstance(x, Mapping) else x), fun]
    title = f"{title + ': ' if title else ''}best {fun:.6g} in {nfev:,} evaluations"
    title += f", of which the dots show the first {len(table):,}" * (len(table) < nfev)
    count = min(len(legend.whole), _MAX_PANELS)
    columns = min(max(count, 1), 3 if count in (5, 6, 9) else _COLUMNS)
    rows = math.ceil(count / columns)
    figure = Picture(figsize=(9, 3.4 + 2.2 * rows), dpi=150, layout="constrained")
    grid = figure.add_gridspec(1 + rows, columns, height_ratios=[1.4] + [1] * rows)
    _convergence(figure.add_subplot(grid[0, :]), history, spent, mean)
    usable = (table["value"].abs() < 1e300).to_numpy()
    table, active, first = table[usable], active[usable], None
    for column in range(count):
        axes = figure.add_subplot(grid[1 + column // columns, column % columns], sharey=first)
        first = first or axes
        is_in_answer = not (legend.names and isinstance(x, Mapping)) or legend.names[column] in x
        rows_used, answer = table[active[:, column]], best if is_in_answer else None
        if column in orders:
            _against_order(axes, rows_used, column, answer)
        else:
            _against(axes, rows_used, column, legend, answer)
        axes.tick_params(labelleft=column % columns == 0)
        axes.set_ylabel("" if column % columns else "value")
    if first is not None:
        _scale(first, table["value"].to_numpy())
        if first.get_legend_handles_labels()[0]:
            figure.legend(*first.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    shown = f" (the first {count} of {len(legend.whole):,} variables)" * (count < len(legend.whole))
    figure.suptitle(title + shown, parse_math=False, wrap=True)
    return figure


def _convergence(axes: Any, history: Sequence[tuple[int, float]], spent: int, mean: float | None) -> None:
    if history:
        at, best = np.array([*history, (spent, history[-1][1])]).T
        axes.step(at, best, where="post", color=BLUE)
        _scale(axes, best)
    else:
        axes.text(0.5, 0.5, "no usable, feasible point", ha="center", transform=axes.transAxes)
    if mean is not None:
        axes.axhline(mean, color=ORANGE, linestyle="--", label="the answer's mean; the curve is the luckiest")
        axes.legend()
    axes.set(xlabel="evaluations", ylabel="best value so far", xlim=(-0.01 * spent, 1.01 * max(spent, 1)))
    axes.grid(alpha=0.3)


def _against(axes: Any, table: Any, column: int, legend: Legend, best: Any) -> None:
    x, at = table.iloc[:, column].tolist(), None if best is None else best[column]
    if options := legend.names and legend.options.get(legend.names[column]):
        places = {label: place for place, label in enumerate(dict.fromkeys(map(_label, options)))}
        x, at = [places.get(_label(one), math.nan) for one in x], places.get(_label(at))
        labels = [text if len(text) <= _LABEL_WIDTH else text[: _LABEL_WIDTH - 1] + "…" for text in places]
        step = math.ceil(len(labels) / _MAX_LABELS)
        turn = {"rotation": 40, "ha": "right"} if sum(map(len, labels)) > 20 else {}
        axes.set_xticks(range(0, len(labels), step), labels[::step], parse_math=False, **turn)
        axes.set_xlim(-0.5, len(labels) - 0.5)
    elif legend.log[column]:
        axes.set_xscale("log")
    elif legend.whole[column]:
        axes.xaxis.get_major_locator().set_params(integer=True)
    x, values, feasible = np.array(x, float), table["value"].to_numpy(), table["feasible"].to_numpy()
    for rows, colour, label in (
        (~feasible, GREY, "infeasible"),
        (feasible, BLUE, "evaluated" if feasible.all() else "feasible"),
    ):
        if rows.any():
            axes.plot(x[rows], values[rows], ".", color=colour, ms=4, alpha=0.5, mew=0, label=label, rasterized=True)
    if best is not None and at is not None and math.isfinite(best[-1]):
        axes.plot(at, best[-1], "*", color=ORANGE, ms=11, label="the answer")
    axes.set_xlabel(table.columns[column], parse_math=False)
    axes.grid(alpha=0.3)


def _against_order(axes: Any, table: Any, column: int, best: Any) -> None:
    """An order has no axis, so it is shown by how far it is from the answer's."""
    orders, heading = table.iloc[:, column], f"{table.columns[column]}: items placed unlike the answer's"
    answer = [] if best is None else best[column]
    counts = [
        sum(a is not b and not _is_same_label(a, b) for a, b in zip(order, answer, strict=False)) for order in orders
    ]
    shown = table[["value", "feasible"]].copy()
    shown.insert(0, heading, counts)
    _against(axes, shown, 0, Legend(None, np.ones(1, bool), np.zeros(1, bool), {}), best and [0, best[-1]])


def _is_same_label(a: Any, b: Any) -> bool:
    return isinstance(a, str | int | float) and isinstance(b, str | int | float) and a == b


def _label(option: Any) -> str:
    if isinstance(option, float | None):  # a table turns 1 beside 0.5 into a float, and None into NaN
        return "None" if option is None or math.isnan(option) else f"{option:g}"
    return str(option)


def _scale(axes: Any, values: Array) -> None:
    """Logarithmic where a linear scale would show only the worst values."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not len(sizes) or sizes.max() <= 20 * sizes.min():
        return
    if values.min() > 0:
        axes.set_yscale("log")
    elif values.min() == 0:
        axes.set_yscale("symlog", linthresh=max(sizes.min(), 1e-100 * sizes.max()))
    elif sizes.max() > 100 * (near := min(-values.min(), abs(values.max())) or sizes.min()):
        axes.set_yscale("symlog", linthresh=near)
