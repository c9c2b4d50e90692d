"""The tables of a study's tests."""

from collections.abc import Sequence

from metaopt.study.analysis.standings import Analysis, Standing
from metaopt.study.analysis.statistics import ALPHA, PairTest
from metaopt.study.report.cells import figure, marked, telling_digits
from metaopt.study.report.table import Table

METHOD = "Wilcoxon signed-rank tests at 5% with Holm's correction"
SHOWN = "significant"
TEST_HEADER = ("won", "tied", "lost", "effect", "p", "p (Holm)", "finding")


def tests(analysis: Analysis, problems: Sequence[str]) -> Table:
    rows = [[problem, *row] for problem in problems for row in _test_rows(analysis.by_problem[problem])]
    header = ["problem", "strategy", "against", *TEST_HEADER]
    return Table("Pairs of strategies, run by run", header, rows, 3, test_note(rows), SHOWN)


def across(analysis: Analysis) -> Table:
    header = ["strategy", "against", *TEST_HEADER]
    rows = _test_rows(analysis.across)
    note = f"{test_note(rows)} A problem is won by winning more of its runs."
    return Table("Pairs of strategies, problem by problem", header, rows, 2, note, SHOWN)


def wins(analysis: Analysis) -> Table:
    """The control against each rival: on all problems, in each dimension if there are several, and overall."""
    plan = analysis.plan
    groups = {f"{dim}-D": [p for p, terms in plan.info.items() if terms.dim == dim] for dim in plan.dims}
    by_dim = {name: analysis.wins(problems) for name, problems in groups.items() if len(groups) > 1}
    totals, rows = analysis.wins(plan.problems), []
    for test in analysis.overall.tests:
        parts = ["/".join(map(str, counts[test.other])) for counts in by_dim.values()]
        rows.append([test.other, *map(str, totals[test.other]), *parts, *test_cells(test)[-2:]])
    note = f"Problems on which {plan.control} is better, not shown to differ and worse, by {METHOD}."
    if not analysis.by_problem[plan.problems[0]].decidable:
        note += " The runs are too few for any but ties."
    note += " Under each dimension stand its wins/ties/losses." * bool(by_dim)
    note += " The last two columns are the test across the problems." * (len(plan.problems) > 1)
    note += _too_few(rows)
    header = ["against", "wins", "ties", "losses", *by_dim, *TEST_HEADER[-2:]]
    return Table(f"Wins, ties and losses of {plan.control}", header, rows, 1, note, SHOWN)


def test_note(rows: list[list[str]]) -> str:
    return f"{METHOD}. The effect is the share won, a tie counting half.{_too_few(rows)}"


def _too_few(rows: list[list[str]]) -> str:
    is_found = any(row[-1] == "too few" for row in rows)
    return " Too few: with so few runs or problems, even winning all would not be significant." * is_found


def test_cells(test: PairTest) -> list[str]:
    # A p just under the level must not read as the level itself.
    p_values = [figure(p, telling_digits([p, ALPHA], 2)) for p in (test.p, test.p_holm)]
    figures = [*map(str, (test.won, test.tied, test.lost)), f"{test.effect:.2f}", *p_values]
    return [*figures, marked(test.finding, test.finding in ("better", "worse"))]


def _test_rows(standing: Standing) -> list[list[str]]:
    return [[test.strategy, test.other, *test_cells(test)] for test in standing.tests]
