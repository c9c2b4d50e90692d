"""A study's findings as rows of plain data, for DataFrames and CSV files."""

import math
from collections.abc import Iterator

import numpy as np

from metaopt.study.analysis.standings import Analysis
from metaopt.study.running.rows import Row, with_metrics

CURVE_COLUMNS = ("strategy", "problem", "dim", "seed", "evaluations", "best")
WIN_COLUMNS = ("strategy", "other", "wins", "ties", "losses")
_COUNTS_PER_E_FOLD = 100


def summary_rows(analysis: Analysis) -> Iterator[Row]:
    for (name, problem), sample in analysis.samples.items():
        q1, median, q3 = np.sort(sample.shown(sample.quartiles)).tolist()
        spread, success = sample.spread, sample.success(analysis.plan.target_on(problem))
        row = {
            "problem": problem,
            "strategy": name,
            "measure": sample.info.measure,
            "median": median,
            "q1": q1,
            "q3": q3,
            "rank": analysis.by_problem[problem].ranks.get(name),
            "evaluations": sample.spent,
            "infeasible": sample.infeasible,
            "failed": sample.failed,
            "dim": sample.info.dim,
            "mean": sample.shown(spread.mean),
            "std": spread.std,
            "best": sample.shown(spread.best),
            "worst": sample.shown(spread.worst),
            "target": success.target if success else math.nan,
            "success_rate": success.rate if success else math.nan,
            "expected_evaluations": success.expected_evaluations if success else math.nan,
        }
        yield with_metrics(row, sample.metrics)


def win_rows(analysis: Analysis) -> Iterator[Row]:
    if (control := analysis.plan.control) is not None:
        for rival, counts in analysis.wins(analysis.plan.problems).items():
            yield dict(zip(WIN_COLUMNS, (control, rival, *counts), strict=True))


def setting_rows(analysis: Analysis) -> Iterator[Row]:
    for (name, problem), entry in analysis.plan.entries.items():
        population = entry.populations[0] if entry.populations else None
        yield {"strategy": name, "problem": problem, "population": population, "spec": entry.full_spec}


def test_rows(analysis: Analysis) -> Iterator[Row]:
    for problem, standing in analysis.by_problem.items():
        yield from ({"problem": problem, **test._asdict()} for test in standing.tests)


def ablation_rows(analysis: Analysis) -> Iterator[Row]:
    for stage in analysis.stages:
        for problem, test in [(None, stage.across), *stage.by_problem.items()]:
            yield {"stage": stage.stage, "problem": problem, **test._asdict()}


def curve_rows(analysis: Analysis) -> Iterator[Row]:
    """Best-so-far curves with less always better, and infinity before the first feasible point.

    IOHanalyzer needs the runs of a strategy on a problem to share their counts. Of counts within 1% the last stays,
    or the rows would grow with the square of the runs.
    """
    for (name, problem), sample in analysis.samples.items():
        counts = np.unique(np.concatenate([[*run.history[:, 0], max(run.spent, 1)] for run in sample.records]))
        counts = counts[np.diff(np.floor(np.log(counts) * _COUNTS_PER_E_FOLD), append=np.inf) > 0]
        for seed, run in zip(analysis.plan.seeds, sample.records, strict=True):
            at, values = run.history.T
            errors = (values - (run.optimum or 0.0)) * (-1 if sample.info.maximize else 1)
            curve = np.append(np.inf, errors)[np.searchsorted(at, counts, "right")]
            for spent, best in zip(counts.tolist(), curve.tolist(), strict=True):
                yield dict(zip(CURVE_COLUMNS, (name, problem, sample.info.dim, seed, int(spent), best), strict=True))
