"""A sample's results as cells: the digits that they need, and the marks that show what the tests found."""

import math
from collections.abc import Sequence

from metaopt.study.analysis.sample import SOLVED, Sample
from metaopt.study.analysis.standings import Standing
from metaopt.study.report.cells import digits_to_distinguish, format_number, marked
from metaopt.study.report.findings import METHOD
from metaopt.study.running.plan import ProblemInfo

_UNBEATEN = "(=)"
_AGAINST_CONTROL = {"better": "(+)", "worse": "(-)", "not shown": "(=)"}
_LONE_VALUE_DIGITS = 6
_RANGE_DIGITS = 4


def loss_digits(info: ProblemInfo, losses: Sequence[float]) -> int:
    """Return the digits that tell all these apart. Values may share their first ones, and get four more."""
    finite = [loss for loss in losses if math.isfinite(loss)]
    if info.has_optimum:
        return digits_to_distinguish(finite)
    if len(set(finite)) < 2:
        return _LONE_VALUE_DIGITS
    shared_digits = math.log10(max(map(abs, finite))) - math.log10(max(finite) - min(finite))
    return digits_to_distinguish(finite, fewest=_RANGE_DIGITS + math.floor(max(shared_digits, 0)))


def median_digits(samples: Sequence[Sample]) -> int:
    """Return the digits that tell the medians of these samples on one problem apart."""
    return loss_digits(samples[0].info, [sample.median.loss for sample in samples])


def loss_cell(sample: Sample, loss: float, digits: int) -> str:
    """Return one of a sample's losses as the user knows it, or a dash if it is infinitely bad or missing."""
    if loss == math.inf or math.isnan(loss):
        return "-"
    if sample.info.has_optimum and loss <= SOLVED:
        return "<1e-08"
    return format_number(float(sample.shown(loss)), digits)


def median_cell(sample: Sample, digits: int) -> str:
    """Return a sample's median, or the word for why it has none."""
    if sample.median.loss == math.inf:
        return "failed" if sample.median.violation == math.inf else "infeasible"
    return loss_cell(sample, sample.median.loss, digits)


def marked_median_cell(sample: Sample, digits: int, name: str, standing: Standing) -> str:
    """Return the median of this strategy's sample, with the marks of its standing."""
    return with_marks(median_cell(sample, digits), name, standing, may_be_best=sample.median.loss < math.inf)


def metric_cell(sample: Sample, metric: str, rivals: Sequence[Sample]) -> str:
    """Return the median of a metric, with the digits that tell it from the rivals'; empty if the sample lacks it."""
    if metric not in sample.metrics:
        return ""
    values = [rival.metrics[metric] for rival in rivals if metric in rival.metrics]
    return format_number(sample.metrics[metric], digits_to_distinguish(values, fewest=4))


def with_marks(text: str, name: str, standing: Standing, may_be_best: bool = True) -> str:
    """Return a strategy's cell with the sign of what its tests found, standing out if it has the best rank."""
    is_best = may_be_best and name in standing.best
    sign = ""
    if standing.control is not None:
        for test in standing.tests:
            if test.other == name:
                sign = _AGAINST_CONTROL.get(test.finding, "")
    elif not is_best and name in standing.unbeaten:
        sign = _UNBEATEN
    return marked(f"{text} {sign}".strip(), is_best and standing.decidable)


def marks_note(control: str | None, rows: list[list[str]], labels: int) -> str:
    """Return the note that explains the signs of `with_marks`, if any cell after the first `labels` columns has one."""
    has_signs = any(cell.endswith(")") for row in rows for cell in row[labels:])
    if not has_signs:
        return ""
    if control is None:
        return f"{_UNBEATEN}: not shown to be worse than any other, by {METHOD}."
    return f"(+): {control} is better; (-): it is worse; (=): no difference is shown, by {METHOD}."
