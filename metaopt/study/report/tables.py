"""The tables of a study: which there are, and those of its results."""

import math
from collections.abc import Iterable, Sequence

import attrs

from metaopt.study.analysis.sample import SOLVED, Sample
from metaopt.study.analysis.standings import Analysis, Standing
from metaopt.study.report import findings
from metaopt.study.report.cells import figure, marked, telling_digits
from metaopt.study.report.table import Table
from metaopt.study.wording import counted, problem_listing

_DETAILED_PROBLEMS = 4  # with more, the terminal shows medians alone
_UNBEATEN = "(=)"
_AGAINST_CONTROL = {"better": "(+)", "worse": "(-)", "not shown": "(=)"}


def main_tables(analysis: Analysis) -> list[Table]:
    """What the terminal shows."""
    problems = analysis.plan.problems
    results = summary(analysis, problems) if len(problems) <= _DETAILED_PROBLEMS else medians(analysis)
    return [results, findings.wins(analysis)] if analysis.plan.control and analysis.across.tests else [results]


def all_tables(analysis: Analysis) -> dict[str, Table]:
    problems = analysis.plan.problems
    tables = {
        "medians": medians(analysis),
        "summary": summary(analysis, problems),
        "statistics": statistics(analysis, problems),
        "tests": findings.tests(analysis, problems),
        "settings": settings(analysis),
    }
    if (reached := success(analysis, problems)).rows:
        tables["success"] = reached
    if analysis.plan.control and analysis.across.tests:
        tables["wins"] = findings.wins(analysis)
    if len(problems) > 1:
        tables["across"] = findings.across(analysis)
    if analysis.stages:
        tables["ablation"] = ablation(analysis)
    return {name: attrs.evolve(table, name=name) for name, table in tables.items()}


def medians(analysis: Analysis) -> Table:
    """A row for each problem and a column for each strategy, the control first."""
    plan, rows = analysis.plan, []
    names = sorted(analysis.across.ranks, key=lambda name: name != plan.control)
    for problem, standing in analysis.by_problem.items():
        samples = [analysis.samples[name, problem] for name in names]
        digits = _digits(samples)
        cells = [_median(s, digits, name, standing) for name, s in zip(names, samples, strict=True)]
        rows.append([_titled(analysis, problem, plan.problems), *cells])
        rows += [[f"  {metric}", *(_metric(s, metric, samples) for s in samples)] for metric in _metrics(samples)]
        if plan.max_iters:
            rows.append(["  evaluations", *(f"{sample.spent:,}" for sample in samples)])
    ranks, digits = analysis.across.ranks, telling_digits(analysis.across.ranks.values(), 2, "f")
    rows.append(["mean rank", *(_placed(f"{ranks[name]:.{digits}f}", name, analysis.overall) for name in names)])
    title = f"Median {_measure(analysis, plan.problems)} of {_runs(analysis)}"
    return Table(title, ["problem", *names], rows, 1, _marks(analysis, rows, 1), "the best")


def summary(analysis: Analysis, problems: Sequence[str]) -> Table:
    """A row for each strategy on each problem, best first."""
    samples = _samples(analysis, problems)
    metrics, mishaps = _metrics(samples.values()), _mishaps(samples.values())
    rows = []
    for (name, problem), sample in samples.items():
        rivals = [samples[other, problem] for other in analysis.plan.strategies]
        digits = max(_enough(sample, column) for column in zip(*(one.quartiles for one in rivals), strict=True))
        first, third = (_loss(sample, loss, digits) for loss in sample.quartiles[[0, 2]])
        if sample.info.maximize and not sample.info.has_optimum:
            first, third = third, first
        rows.append(
            [
                _titled(analysis, problem, problems),
                name,
                _median(sample, digits, name, analysis.by_problem[problem]),
                first,
                third,
                f"{sample.spent:,}",
                *(_metric(sample, metric, rivals) for metric in metrics),
                *(str(getattr(sample, kind)) for kind in mishaps),
            ]
        )
    header = ["problem", "strategy", "median", "q1", "q3", "evaluations", *metrics, *mishaps]
    title = f"Median and quartiles of the {_measure(analysis, problems)}"
    return Table(title, header, rows, 2, _marks(analysis, rows, 2), "the best")


def statistics(analysis: Analysis, problems: Sequence[str]) -> Table:
    samples = _samples(analysis, problems)
    spreads, mishaps, rows = {key: s.spread for key, s in samples.items()}, _mishaps(samples.values()), []
    for (name, problem), sample in samples.items():
        own, rivals = spreads[name, problem], [spreads[other, problem] for other in analysis.plan.strategies]
        means, stds, bests, worsts = zip(*rivals, strict=True)
        digits = max(_enough(sample, column) for column in (means, bests, worsts))
        mean, best, worst = (_loss(sample, loss, digits) for loss in (own.mean, own.best, own.worst))
        is_least = own.mean == min((one for one in means if not math.isnan(one)), default=math.nan)
        cells = [
            marked(mean, is_least and len(rivals) > 1),
            "-" if math.isnan(own.std) else figure(own.std, telling_digits(stds)),
            best,
            worst,
        ]
        rows.append([_titled(analysis, problem, problems), name, *cells, *(str(getattr(sample, k)) for k in mishaps)])
    title = f"Mean, standard deviation, best and worst of the {_measure(analysis, problems)} in {_runs(analysis)}"
    note = "The mean and the deviation leave out infeasible and failed runs; a dash stands for such a run."
    header = ["problem", "strategy", "mean", "std", "best", "worst", *mishaps]
    return Table(title, header, rows, 2, note * bool(mishaps), "the best mean")


def success(analysis: Analysis, problems: Sequence[str]) -> Table:
    rows, runs = [], len(analysis.plan.seeds)
    for (name, problem), sample in _samples(analysis, problems).items():
        if (found := sample.success(analysis.plan.target_on(problem))) is not None:
            figures = [f"{found.runs}/{runs}", f"{found.rate:.{telling_digits([0, 1 / runs], 2, 'f')}f}"]
            cells = [f"{found.target:.12g}", *figures, f"{found.expected_evaluations:,.0f}"]
            rows.append([_titled(analysis, problem, problems), name, *cells])
    note = (
        "The expected evaluations are those that all runs spent until they reached the target or ended, "
        "divided by the successes."
    )
    header = ["problem", "strategy", "target", "successes", "rate", "expected evaluations"]
    return Table(f"Runs that reached the target {_measure(analysis, problems)}", header, rows, 2, note)


def ablation(analysis: Analysis) -> Table:
    rows = []
    for stage in analysis.stages:
        if len(stage.by_problem) > 1:
            rows.append([stage.hybrid, stage.stage, "(all)", "", "", *findings.test_cells(stage.across)])
        for problem, test in stage.by_problem.items():
            pair = [analysis.samples[name, problem] for name in (test.strategy, test.other)]
            both = [_median(sample, _digits(pair)) for sample in pair]
            rows.append([stage.hybrid, stage.stage, problem, *both, *findings.test_cells(test)])
    header = ["hybrid", "stage", "problem", "median with", "median without", *findings.TEST_HEADER]
    note = f"Better means better with the stage. {findings.test_note(rows)}"
    return Table("Each hybrid against itself without one stage", header, rows, 3, note, findings.SHOWN)


def settings(analysis: Analysis) -> Table:
    """A row for each form that a strategy took."""
    plan, rows = analysis.plan, []
    for name in plan.strategies:
        forms: dict[str, list[str]] = {}
        for problem in plan.problems:
            forms.setdefault(plan.entries[name, problem].full_spec, []).append(problem)
        for spec, problems in forms.items():
            dim = plan.info[problems[0]].dim
            is_a_dim = problems == [problem for problem, terms in plan.info.items() if terms.dim == dim]
            where = "all" if len(forms) == 1 else f"all in {dim}-D" if is_a_dim else problem_listing(problems)
            rows.append([name, where, ", ".join(map(str, plan.entries[name, problems[0]].populations)), spec])
    note = (
        "The population is the one that each part starts with. "
        "An option that is None is either switched off or set by the operator itself."
    )
    return Table("Settings of the strategies", ["strategy", "problems", "population", "in full"], rows, 4, note)


def _samples(analysis: Analysis, problems: Sequence[str]) -> dict[tuple[str, str], Sample]:
    return {(n, p): analysis.samples[n, p] for p in problems for n in analysis.by_problem[p].ranks}


def _runs(analysis: Analysis) -> str:
    return counted(len(analysis.plan.seeds), "run")


def _measure(analysis: Analysis, problems: Sequence[str]) -> str:
    terms = [analysis.plan.info[problem] for problem in problems]
    if all(term.objectives > 1 for term in terms):
        return "hypervolume (higher is better)"
    if any(term.has_optimum for term in terms):
        return "error"
    return "best value (higher is better)" if all(term.maximize for term in terms) else "best value"


def _titled(analysis: Analysis, problem: str, problems: Sequence[str]) -> str:
    """A problem's name, with what its figures are if the table's title does not say."""
    measure = _measure(analysis, [problem])
    return problem if measure == _measure(analysis, problems) else f"{problem}, {measure}"


def _metrics(samples: Iterable[Sample]) -> list[str]:
    return list(dict.fromkeys(name for sample in samples for name in sample.metrics))


def _mishaps(samples: Iterable[Sample]) -> list[str]:
    counts = [(sample.infeasible, sample.failed) for sample in samples]
    return [kind for at, kind in enumerate(("infeasible", "failed")) if any(pair[at] for pair in counts)]


def _metric(sample: Sample, name: str, rivals: Sequence[Sample]) -> str:
    digits = telling_digits((one.metrics[name] for one in rivals if name in one.metrics), 4)
    return figure(sample.metrics[name], digits) if name in sample.metrics else ""


def _digits(samples: Sequence[Sample]) -> int:
    return _enough(samples[0], [sample.median[0] for sample in samples])


def _enough(sample: Sample, losses: Sequence[float]) -> int:
    """Digits that tell all these apart. Values may share their first ones, and get four that show their range."""
    finite = [loss for loss in losses if math.isfinite(loss)]
    if sample.info.has_optimum:
        return telling_digits(finite)
    if len(set(finite)) < 2:
        return 6
    shared = math.log10(max(map(abs, finite))) - math.log10(max(finite) - min(finite))
    return telling_digits(finite, 4 + math.floor(max(shared, 0)))


def _median(sample: Sample, digits: int, name: str = "", standing: Standing | None = None) -> str:
    loss, violation = sample.median
    mishap = "failed" if violation == math.inf else "infeasible"
    text = mishap if loss == math.inf else _loss(sample, loss, digits)
    return text if standing is None else _placed(text, name, standing, loss < math.inf)


def _loss(sample: Sample, loss: float, digits: int) -> str:
    if not loss < math.inf:
        return "-"
    if sample.info.has_optimum and loss <= SOLVED:
        return "<1e-08"
    return figure(float(sample.shown(loss)), digits)


def _placed(text: str, name: str, standing: Standing, is_a_figure: bool = True) -> str:
    is_best = is_a_figure and name in standing.best
    if standing.control is None:
        mark = _UNBEATEN if not is_best and name in standing.unbeaten else ""
    else:
        mark = next((_AGAINST_CONTROL.get(test.finding, "") for test in standing.tests if test.other == name), "")
    return marked(f"{text} {mark}".strip(), is_best and standing.decidable)


def _marks(analysis: Analysis, rows: list[list[str]], labels: int) -> str:
    if not any(cell.endswith(")") for row in rows for cell in row[labels:]):
        return ""
    if (control := analysis.plan.control) is None:
        return f"{_UNBEATEN}: not shown to be worse than any other, by {findings.METHOD}."
    return f"(+): {control} is better; (-): it is worse; (=): no difference is shown, by {findings.METHOD}."
