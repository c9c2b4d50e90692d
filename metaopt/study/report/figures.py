"""The figures of a study. A strategy has one colour, marker and dash in all of them."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from metaopt.plots.picture import Axes, Line2D, Picture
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
_MARKERS_A_LINE = 5
_LOG_RATIO = 20  # of the largest value to the smallest, above which an axis is logarithmic
_LABEL_WIDTH = 28

Style = dict[str, Any]


def styles(names: Sequence[str]) -> dict[str, Style]:
    """Return each strategy's colour, marker and dash. The baseline's are always the same, and grey."""
    result: dict[str, Style] = {}
    others = [name for name in names if name != BASELINE]
    for number, name in enumerate(others):
        result[name] = {
            "color": _COLOURS[number % len(_COLOURS)],
            "marker": _MARKERS[number % len(_MARKERS)],
            "linestyle": _DASHES[number % len(_DASHES)],
        }
    result[BASELINE] = {"color": "#777777", "marker": "x", "linestyle": ":"}
    return result


def problem_figure(analysis: Analysis, problem: str) -> Picture:
    """Return a problem's figure: convergence with quartile bands, and box plots of where the runs ended."""
    samples = {name: analysis.samples[name, problem] for name in analysis.by_problem[problem].ranks}
    style = styles(analysis.plan.strategies)
    info = analysis.plan.info[problem]
    figure = Picture(figsize=(10.5, max(3.9, 1.2 + _rows_height(list(samples)))), layout="constrained")
    curve_axes, box_axes = figure.subplots(1, 2, width_ratios=(1.9, 1))
    figure.suptitle(_label(problem, 100), fontweight="bold")
    _draw_convergence(curve_axes, samples, style)
    curve_axes.set(xlabel="evaluations", ylabel=f"best {info.measure} so far: median and quartiles")
    _draw_boxes(box_axes, samples, style)
    direction = " (higher is better)" if info.higher_is_better else ""
    box_axes.set_xlabel(f"final {info.measure}{direction}")
    return figure


def targets_reached(analysis: Analysis, name: str, problems: Sequence[str], per_dim: Array) -> Array:
    """Return the share of all (problem, run, target) triples that are reached within so many evaluations a variable."""
    shares = []
    for problem in problems:
        sample = analysis.samples[name, problem]
        errors = sample.curves(per_dim * sample.info.dim + 1e-6)  # or the last evaluation could be rounded away
        missed = np.searchsorted(TARGETS[::-1], errors)
        reached = len(TARGETS) - missed
        shares.append(reached.mean(axis=0) / len(TARGETS))
    return np.array(np.mean(shares, axis=0))


def targets_figure(analysis: Analysis, problems: Sequence[str]) -> Picture:
    """Return the figure of the share of targets that each strategy reaches, by evaluations a variable."""
    names = analysis.plan.strategies
    style = styles(names)
    samples = [analysis.samples[name, problem] for name in names for problem in problems]
    most = max(2, *(run.spent / sample.info.dim for sample in samples for run in sample.records))
    grid = np.geomspace(1, most, _GRID_POINTS)
    shares = {name: targets_reached(analysis, name, problems, grid) for name in names}
    figure = Picture(figsize=(9, max(4.8, 1 + _rows_height(names))), layout="constrained")
    axes = figure.subplots()
    best_first = sorted(names, key=lambda name: -shares[name][-1])
    lines = []
    for position, name in enumerate(best_first):
        markers = _marker_spacing(position, len(names))
        lines += axes.plot(grid, shares[name], markevery=markers, drawstyle="steps-post", **style[name])
    # No line leads from a curve to its name, as it would pass for more of the curve. The order ties them.
    _draw_targets_legend(axes, lines, [f"{_label(name)}  {shares[name][-1]:.2f}" for name in best_first])
    axes.set(xscale="log", xlim=(1, most), ylim=(0, 1), xlabel="evaluations / variables")
    axes.set_ylabel("share of (problem, run, target) reached")
    axes.grid(alpha=0.25)
    return figure


def ranks_figure(analysis: Analysis) -> Picture:
    """Return the figure of the mean ranks, with what the tests show beside them."""
    standing = analysis.overall
    groups = [] if standing.control else [group for group in standing.groups if len(group) > 1]
    figure = Picture(figsize=(9, 1.1 + _rows_height(list(standing.ranks))), layout="constrained")
    rank_axes, test_axes = figure.subplots(1, 2, sharey=True, width_ratios=(3, max(1, 0.15 * len(groups))))
    _draw_ranks(rank_axes, standing, styles(analysis.plan.strategies))
    _draw_tests(test_axes, standing, groups)
    for axes in (rank_axes, test_axes):
        axes.grid(axis="y", alpha=0.25)
    return figure


def _draw_targets_legend(axes: Axes, lines: list[Line2D], labels: list[str]) -> None:
    """Draw a legend to the right of the axes."""
    legend = axes.legend(
        lines,
        ["name"] * len(lines),
        title="share at the end",
        edgecolor="black",
        fancybox=False,
        handlelength=3,
        loc="upper left",
        bbox_to_anchor=(1.04, 1),
        borderaxespad=0,
        alignment="left",
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # `legend` may drop one that starts with an underscore


def _draw_ranks(axes: Axes, standing: Standing, style: dict[str, Style]) -> None:
    """Draw a row for each strategy, best first, with its marker at its rank."""
    names = list(standing.ranks)
    for row, (name, rank) in enumerate(standing.ranks.items()):
        axes.plot([rank], [row], markersize=9, **style[name])
        axes.annotate(f"{rank:.2f}", (rank, row), xytext=(9, 0), textcoords="offset points", va="center")
    axes.set_yticks(range(len(names)), [_label(name) for name in names])
    axes.set_xticks(range(1, len(names) + 1, math.ceil(len(names) / 12)))
    axes.set(xlim=(0.7, len(names) * 1.06 + 0.3), ylim=(len(names) - 0.5, -0.5), xlabel="mean rank (1 is best)")


def _draw_tests(axes: Axes, standing: Standing, groups: list[list[str]]) -> None:
    """Draw each rival's finding against the control, or else a column for each group with no difference shown."""
    names = list(standing.ranks)
    if standing.decidable and standing.control:
        _draw_findings_against_control(axes, standing)
    elif standing.decidable and groups:
        for column, group in enumerate(groups):
            rows = [names.index(name) for name in group]
            axes.plot([column] * len(group), rows, "o-", color="#333333", linewidth=2)
    else:
        words = "every pair differs" if standing.decidable else "too few runs or\nproblems to test"
        axes.text(0.5, 0.5, words, transform=axes.transAxes, ha="center", va="center", backgroundcolor="white")
    label = f"compared with\n{_label(standing.control, 20)}" if standing.control else "joined: no\ndifference shown"
    axes.set(xticks=[], xlim=(-1, max(len(groups), 1)), xlabel=label)
    axes.tick_params(left=False)


def _draw_findings_against_control(axes: Axes, standing: Standing) -> None:
    """Write in each rival's row how it compares with the control."""
    words = {"better": "worse", "worse": "better", "not shown": "no difference shown"}  # from the rival's side
    found = {test.other: words[test.finding] for test in standing.tests}
    for row, name in enumerate(standing.ranks):
        axes.text(0, row, found.get(name, "(the control)"), ha="center", va="center", backgroundcolor="white")


def _draw_convergence(axes: Axes, samples: dict[str, Sample], style: dict[str, Style]) -> None:
    """Draw each strategy's median curve, in a band between the quartiles."""
    most = max(2, *(run.spent for sample in samples.values() for run in sample.records))
    grid = np.geomspace(10 if most > 1000 else 1, most, _GRID_POINTS)
    drawn = []
    for position, (name, sample) in enumerate(samples.items()):
        longest_run = max(1, *(run.spent for run in sample.records))
        own_grid = np.minimum(grid, longest_run)
        bands = sample.shown(quartiles(sample.curves(own_grid)))
        bands[~np.isfinite(bands)] = np.nan
        first, median, third = bands
        axes.fill_between(own_grid, first, third, color=style[name]["color"], alpha=0.13, linewidth=0, step="post")
        markers = _marker_spacing(position, len(samples))
        axes.step(own_grid, median, where="post", markevery=markers, linewidth=1.6, markersize=6, **style[name])
        drawn.append(bands.ravel())
    axes.set(xscale="log", xlim=(grid[0], most * 1.1), yscale=_scale(np.concatenate(drawn)))
    axes.minorticks_off()  # On logarithmic axes they take most of the time to draw.
    axes.grid(alpha=0.25)


def _draw_boxes(axes: Axes, samples: dict[str, Sample], style: dict[str, Style]) -> None:
    """Draw a box plot of each strategy's results. The rows double as the legend: each starts with its line."""
    drawn = []
    for row, (name, sample) in enumerate(samples.items()):
        values = sample.shown(sample.losses[np.isfinite(sample.losses)])
        if len(values):
            _draw_box(axes, row, values, style[name]["color"])
        legend_line = Line2D([-0.17, -0.1, -0.03], [row] * 3, markevery=[1], clip_on=False, **style[name])
        legend_line.set_transform(axes.get_yaxis_transform())
        axes.add_artist(legend_line)
        drawn.append(values)
    axes.set_yticks(range(len(samples)), [_box_label(name, sample) for name, sample in samples.items()])
    axes.tick_params(axis="y", length=0, pad=48)
    axes.set(ylim=(len(samples) - 0.5, -0.5), xscale=_scale(np.concatenate(drawn)))
    if axes.get_xscale() == "linear":
        axes.locator_params(axis="x", nbins=4)
    axes.minorticks_off()
    axes.grid(axis="x", alpha=0.25)


def _draw_box(axes: Axes, row: int, values: Array, colour: str) -> None:
    """Draw one box plot, with whiskers to the best and the worst value."""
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


def _box_label(name: str, sample: Sample) -> str:
    """Return a strategy's name, with the numbers of runs that its box leaves out."""
    left_out = []
    if sample.failed:
        left_out.append(f"{sample.failed} failed")
    if sample.infeasible:
        left_out.append(f"{sample.infeasible} infeasible")
    return f"{_label(name)}\n({', '.join(left_out)})" if left_out else _label(name)


def _scale(values: Array) -> str:
    """Return "log" for positive values of a wide range, and otherwise "linear"."""
    finite = values[np.isfinite(values)]
    if len(finite) and finite.min() > 0 and finite.max() > _LOG_RATIO * finite.min():
        return "log"
    return "linear"


def _marker_spacing(position: int, lines: int) -> tuple[int, int]:
    """Return a line's `markevery`. The markers are staggered, so that lines on top of each other still show theirs."""
    gap = _GRID_POINTS // _MARKERS_A_LINE
    first = gap - 1 - position * gap // lines
    return first, gap


def _label(name: str, width: int = _LABEL_WIDTH) -> str:
    """Return a name in at most three lines, escaped so that it is never read as mathematics."""
    return textwrap.fill(name, width, max_lines=3, placeholder=" ...").replace("$", r"\$")


def _rows_height(names: Sequence[str]) -> float:
    """Return the inches that a row for each name needs."""
    most_lines = max(_label(name).count("\n") + 1 for name in names)
    return len(names) * (0.22 + 0.12 * most_lines)
