"""The figures of a study. A strategy has one colour, marker and dash in all of them."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from metaopt.plots.picture import Picture
from metaopt.study.analysis.sample import SOLVED, Sample
from metaopt.study.analysis.standings import Analysis, Standing
from metaopt.study.analysis.statistics import quartiles
from metaopt.study.running.strategies import BASELINE
from metaopt.toolkit.arrays import Array

# As in COCO: 51 errors, evenly spaced in the logarithm.
TARGETS = np.append(np.logspace(2, -7.8, 50), SOLVED)

# Okabe and Ito's palette, which stays distinct under colour blindness, with a yellow dark enough for a line.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9", "#8F8500")
_MARKERS = "osD^vP*Xph<"
_DASHES = ("-", "--", "-.")
_GRID_POINTS = 200
_MARKS_A_LINE = 5
_LABEL_WIDTH = 28

Style = dict[str, Any]


def styles(names: Sequence[str]) -> dict[str, Style]:
    result: dict[str, Style] = {}
    for i, name in enumerate(name for name in names if name != BASELINE):
        result[name] = {"color": _COLOURS[i % 8], "marker": _MARKERS[i % 11], "linestyle": _DASHES[i % 3]}
    return result | {BASELINE: {"color": "#777777", "marker": "x", "linestyle": ":"}}


def problem_figure(analysis: Analysis, problem: str) -> Figure:
    """Convergence with quartile bands, and box plots of where the runs ended."""
    samples = {name: analysis.samples[name, problem] for name in analysis.by_problem[problem].ranks}
    style, terms = styles(analysis.plan.strategies), analysis.plan.info[problem]
    figure = Picture(figsize=(10.5, max(3.9, 1.2 + _height(list(samples)))), layout="constrained")
    curves, boxes = figure.subplots(1, 2, width_ratios=(1.9, 1))
    figure.suptitle(_text(problem, 100), fontweight="bold")
    measure = terms.measure
    _convergence(curves, samples, style)
    curves.set(xlabel="evaluations", ylabel=f"best {measure} so far: median and quartiles")
    _boxes(boxes, samples, style)
    boxes.set_xlabel(f"final {measure}" + " (higher is better)" * (terms.maximize and not terms.has_optimum))
    return figure


def targets_reached(analysis: Analysis, name: str, problems: Sequence[str], per_dim: Array) -> Array:
    """The share of all (problem, run, target) triples that are reached within so many evaluations a variable."""
    shares = []
    for problem in problems:
        sample = analysis.samples[name, problem]
        errors = sample.curves(per_dim * sample.info.dim + 1e-6)  # or the last evaluation could be rounded away
        shares.append((len(TARGETS) - np.searchsorted(TARGETS[::-1], errors)).mean(axis=0) / len(TARGETS))
    return np.array(np.mean(shares, axis=0))


def targets_figure(analysis: Analysis, problems: Sequence[str]) -> Figure:
    names, style = analysis.plan.strategies, styles(analysis.plan.strategies)
    samples = [analysis.samples[name, problem] for name in names for problem in problems]
    most = max(2, *(record.spent / sample.info.dim for sample in samples for record in sample.records))
    grid = np.geomspace(1, most, _GRID_POINTS)
    shares = {name: targets_reached(analysis, name, problems, grid) for name in names}
    figure = Picture(figsize=(9, max(4.8, 1 + _height(names))), layout="constrained")
    axes = figure.subplots()
    order, lines = sorted(names, key=lambda name: -shares[name][-1]), []
    for position, name in enumerate(order):
        line = {"markevery": _marks(position, len(names)), "drawstyle": "steps-post", **style[name]}
        lines += axes.plot(grid, shares[name], **line)
    # No line leads from a curve to its name, as it would pass for more of the curve. The order ties them.
    labels = [f"{_text(name)}  {shares[name][-1]:.2f}" for name in order]
    placing: Style = {"loc": "upper left", "bbox_to_anchor": (1.04, 1), "borderaxespad": 0, "alignment": "left"}
    legend = axes.legend(
        lines,
        ["name"] * len(lines),
        title="share at the end",
        edgecolor="black",
        fancybox=False,
        handlelength=3,
        **placing,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # `legend` may drop one that starts with an underscore
    axes.set(xscale="log", xlim=(1, most), ylim=(0, 1), xlabel="evaluations / variables")
    axes.set_ylabel("share of (problem, run, target) reached")
    axes.grid(alpha=0.25)
    return figure


def ranks_figure(analysis: Analysis) -> Figure:
    """Mean ranks, and beside them a column for each group with no difference shown, or the control's findings."""
    standing, style = analysis.overall, styles(analysis.plan.strategies)
    names, groups = list(standing.ranks), [] if standing.control else [g for g in standing.groups if len(g) > 1]
    figure = Picture(figsize=(9, 1.1 + _height(names)), layout="constrained")
    ranks, joins = figure.subplots(1, 2, sharey=True, width_ratios=(3, max(1, 0.15 * len(groups))))
    for row, (name, rank) in enumerate(standing.ranks.items()):
        ranks.plot([rank], [row], markersize=9, **style[name])
        ranks.annotate(f"{rank:.2f}", (rank, row), xytext=(9, 0), textcoords="offset points", va="center")
    ranks.set_yticks(range(len(names)), [_text(name) for name in names])
    ranks.set_xticks(range(1, len(names) + 1, math.ceil(len(names) / 12)))
    ranks.set(xlim=(0.7, len(names) * 1.06 + 0.3), ylim=(len(names) - 0.5, -0.5), xlabel="mean rank (1 is best)")
    if standing.decidable and standing.control:
        _against_control(joins, standing)
    elif standing.decidable and groups:
        for column, group in enumerate(groups):
            joins.plot([column] * len(group), [names.index(name) for name in group], "o-", color="#333333", linewidth=2)
    else:
        words = "every pair differs" if standing.decidable else "too few runs or\nproblems to test"
        joins.text(0.5, 0.5, words, transform=joins.transAxes, ha="center", va="center", backgroundcolor="white")
    label = f"compared with\n{_text(standing.control, 20)}" if standing.control else "joined: no\ndifference shown"
    joins.set(xticks=[], xlim=(-1, max(len(groups), 1)), xlabel=label)
    joins.tick_params(left=False)
    for axes in (ranks, joins):
        axes.grid(axis="y", alpha=0.25)
    return figure


def _against_control(axes: Axes, standing: Standing) -> None:
    words = {"better": "worse", "worse": "better", "not shown": "no difference shown"}  # from the rival's side
    found = {test.other: words[test.finding] for test in standing.tests}
    for row, name in enumerate(standing.ranks):
        axes.text(0, row, found.get(name, "(the control)"), ha="center", va="center", backgroundcolor="white")


def _convergence(axes: Axes, samples: dict[str, Sample], style: dict[str, Style]) -> None:
    most = max(2, *(record.spent for sample in samples.values() for record in sample.records))
    grid = np.geomspace(10 if most > 1000 else 1, most, _GRID_POINTS)
    drawn = []
    for position, (name, sample) in enumerate(samples.items()):
        own = np.minimum(grid, max(1, *(record.spent for record in sample.records)))
        bands = sample.shown(quartiles(sample.curves(own)))
        bands[~np.isfinite(bands)] = np.nan
        first, median, third = bands
        axes.fill_between(own, first, third, color=style[name]["color"], alpha=0.13, linewidth=0, step="post")
        axes.step(
            own,
            median,
            where="post",
            markevery=_marks(position, len(samples)),
            linewidth=1.6,
            markersize=6,
            **style[name],
        )
        drawn.append(bands.ravel())
    axes.set(xscale="log", xlim=(grid[0], most * 1.1), yscale=_scale(np.concatenate(drawn)))
    axes.minorticks_off()  # On logarithmic axes they take most of the time to draw.
    axes.grid(alpha=0.25)


def _boxes(axes: Axes, samples: dict[str, Sample], style: dict[str, Style]) -> None:
    """The rows double as the legend: each starts with its strategy's line."""
    labels, drawn = [], []
    for row, (name, sample) in enumerate(samples.items()):
        values, colour = sample.shown(sample.losses[np.isfinite(sample.losses)]), style[name]["color"]
        if len(values):
            axes.boxplot(
                values,
                positions=[row],
                orientation="horizontal",
                widths=0.6,
                whis=(0, 100),
                manage_ticks=False,
                patch_artist=True,
                boxprops={"facecolor": (colour, 0.3), "edgecolor": colour},
                medianprops={"color": "black", "linewidth": 1.8},
                whiskerprops={"color": colour},
                capprops={"color": colour},
            )
        key = Line2D([-0.17, -0.1, -0.03], [row] * 3, markevery=[1], clip_on=False, **style[name])
        key.set_transform(axes.get_yaxis_transform())
        axes.add_artist(key)
        missing = [f"{count} {kind}" for kind in ("failed", "infeasible") if (count := getattr(sample, kind))]
        labels.append(_text(name) + (f"\n({', '.join(missing)})" if missing else ""))
        drawn.append(values)
    axes.set_yticks(range(len(samples)), labels)
    axes.tick_params(axis="y", length=0, pad=48)
    axes.set(ylim=(len(samples) - 0.5, -0.5), xscale=_scale(np.concatenate(drawn)))
    if axes.get_xscale() == "linear":
        axes.locator_params(axis="x", nbins=4)
    axes.minorticks_off()
    axes.grid(axis="x", alpha=0.25)


def _scale(values: Array) -> str:
    values = values[np.isfinite(values)]
    return "log" if len(values) and values.min() > 0 and values.max() > 20 * values.min() else "linear"


def _marks(position: int, lines: int) -> tuple[int, int]:
    """Markers at staggered places, so that lines on top of each other still show theirs."""
    gap = _GRID_POINTS // _MARKS_A_LINE
    return gap - 1 - position * gap // lines, gap


def _text(name: str, width: int = _LABEL_WIDTH) -> str:
    """A name in at most three lines, and never read as mathematics."""
    return textwrap.fill(name, width, max_lines=3, placeholder=" ...").replace("$", r"\$")


def _height(names: Sequence[str]) -> float:
    """The inches that a row for each name needs."""
    return len(names) * (0.22 + 0.12 * max(_text(name).count("\n") + 1 for name in names))
