"""Conditional variables with each of the run's other abilities."""

import csv
import io
import json
import shlex
import sys

import attrs
import numpy as np
import pytest

import metaopt
from metaopt import Choice, Integer, Optimizer, Real, UsageError

SPACE = {
    "model": Choice(["svm", "tree"]),
    "c": Real(1e-2, 100, log=True, when={"model": "svm"}),
    "kernel": Choice([None, "poly"], when={"model": "svm"}),
    "degree": Integer(2, 5, when={"kernel": "poly"}),
    "depth": Integer(1, 9, when={"model": "tree"}),
}
FORMS = [{"model", "depth"}, {"model", "c", "kernel"}, {"model", "c", "kernel", "degree"}]
BEST = {"model": "svm", "c": pytest.approx(10, rel=0.05), "kernel": "poly", "degree": 3}


def loss(**point):
    assert set(point) == FORMS[0 if point["model"] == "tree" else 2 if point["kernel"] else 1]
    if "depth" in point:
        return 0.5 + abs(point["depth"] - 4)
    return (np.log10(point["c"]) - 1) ** 2 + abs(point.get("degree", 2.7) - 3)


@pytest.mark.parametrize(("max_evals", "options"), [(60, {}), (400, {}), (100, {"workers": 2})])
def test_auto_finds_the_best_branch_and_pays_once_for_a_point(max_evals, options):
    result = metaopt.minimize(loss, SPACE, max_evals=max_evals, seed=1, noisy=False, **options)
    assert result.x == BEST
    assert not result.evaluations.duplicated().any()
    assert result.doubt is None


@pytest.mark.parametrize(
    "strategy", ["psocs", "cmaes", "ga", "umda", "lbfgs", "sqp", "flips", "trust_region", "anneal"]
)
def test_any_operator_calls_with_the_active_variables(strategy):
    assert set(metaopt.minimize(loss, SPACE, strategy, max_evals=80, seed=2).x) in FORMS


def test_bayes_tunes_a_branch_that_looks_poor_at_first():
    space = {"model": Choice(["easy", "hard"]), "e": Real(0, 1, when={"model": "easy"})}
    space |= {name: Real(0, 1, when={"model": "hard"}) for name in "uvw"}

    def deceptive(model, e=None, **own):
        return 0.15 + (e - 0.3) ** 2 if model == "easy" else 3 * np.linalg.norm(np.array([*own.values()]) - 0.7)

    found = [metaopt.minimize(deceptive, space, "bayes", max_evals=100, seed=seed).x["model"] for seed in range(4)]
    assert found.count("hard") >= 3


def test_constraints_get_the_active_variables_and_failures_are_skipped():
    def fragile(**point):
        return loss(**point) / (point.get("degree") != 5 or int("no"))

    def limit(**point):
        assert set(point) in FORMS
        return point.get("c", 0) - 5

    result = metaopt.minimize(fragile, SPACE, constraints=limit, on_error="skip", max_evals=150, seed=0)
    assert result.x == BEST | {"c": pytest.approx(5, rel=0.01)}
    assert result.nfailed


def test_noise_leaves_the_answer_in_one_branch():
    rng = np.random.default_rng(0)
    result = metaopt.minimize(lambda **p: loss(**p) + 0.01 * rng.normal(), SPACE, max_evals=100, seed=0)
    assert result.x == BEST | {"c": pytest.approx(10, rel=1)}


def test_a_vectorized_objective_gets_a_call_for_each_set_of_active_variables():
    def many(**columns):
        return [loss(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]

    one, other = (metaopt.minimize(f, SPACE, "de", max_evals=90, seed=3, vectorized=f is many) for f in (loss, many))
    assert one.evaluations.equals(other.evaluations)


@pytest.mark.parametrize("form", [dict, lambda b: [0, b], lambda b: [0, np.nan, b]], ids=["dict", "active", "all"])
def test_gradients_need_only_the_active_variables(form):
    space = {"k": Integer(0, 1), "a": Real(-9, 9, when={"k": 0}), "b": Real(-9, 9, when={"k": 1})}
    result = metaopt.minimize(
        lambda k, b=None: ((b - 2) ** 2, form(b=2 * (b - 2))),
        space,
        "lbfgs",
        x0={"k": 1, "b": 7},
        jac=True,
        max_evals=40,
    )
    assert result.x == {"k": 1, "b": pytest.approx(2)}


def test_differences_skip_inactive_variables():
    space = {"k": Integer(0, 1), "b": Real(-9, 9, when={"k": 1})} | {n: Real(0, 1, when={"k": 0}) for n in "uvwxyz"}
    result = metaopt.minimize(lambda k, b=None: (b - 2) ** 2, space, "lbfgs", x0={"k": 1, "b": 7}, max_evals=10, seed=0)
    assert result.x["b"] == pytest.approx(2, abs=1e-4)


def test_a_fit_has_errors_for_the_active_variables():
    y = np.array([1.0, 2.0, 3.0, 6.0])
    space = {
        "law": Choice(["flat", "odd"]),
        "mean": Real(None, None, when={"law": "flat"}),
        "size": Real(-9, 9, when={"law": "odd"}),
    }

    def residuals(law, mean=None, size=None):
        return y - (mean if law == "flat" else size * np.array([1, -1, 1, -1]))

    fit = metaopt.least_squares(residuals, bounds=space, x0={"law": "odd", "size": 1}, max_evals=300, seed=0)
    assert fit.x == {"law": "flat", "mean": pytest.approx(3)}
    assert list(fit.x_stderr) == ["law", "mean"]
    assert fit.x_stderr["mean"] == pytest.approx((14 / 3 / 4) ** 0.5, rel=1e-4)
    assert fit.doubt is None


def test_ask_and_tell_name_points_by_their_active_variables():
    search = Optimizer(SPACE, "de", max_evals=40, seed=0, x0={"model": "tree", "depth": 4, "c": None})
    assert search.ask()[0] == {"model": "tree", "depth": 4}
    while points := search.ask()[::-1]:
        search.tell([loss(**point) for point in points], points)
    assert search.result.nfev == 40
    with pytest.raises(UsageError, match="x0 needs a value for 'degree'"):
        Optimizer(SPACE, max_evals=9, x0={"model": "svm", "c": 1, "kernel": "poly"})


def test_a_journal_resumes_shows_empty_cells_and_refuses_other_conditions(tmp_path, cli):
    path = tmp_path / "run.db"
    with Optimizer(SPACE, max_evals=40, seed=4, checkpoint=path) as search:
        for _ in range(9):
            search.tell([loss(**point) for point in search.ask()])
    with Optimizer(SPACE, max_evals=40, seed=4, checkpoint=path) as search:
        while points := search.ask():
            search.tell([loss(**point) for point in points])
    whole = metaopt.minimize(loss, SPACE, max_evals=40, seed=4)
    table = whole.evaluations
    assert search.result.evaluations.equals(table)
    assert (table["depth"].isna() == (table["model"] == "svm")).all()
    assert table["depth"].dtype == "Int64"
    rows = list(csv.DictReader(io.StringIO(cli("show", str(path), "--csv", "-").out)))
    assert [row["degree"] != "" for row in rows] == [row["kernel"] == "poly" for row in rows]
    assert (
        json.loads(cli("show", str(path), "--json", "--plot", str(tmp_path / "a.svg")).out)["x"].keys()
        == whole.x.keys()
    )
    for when in (None, {"model": "svm"}):
        with pytest.raises(UsageError, match="other conditions"):
            Optimizer(SPACE | {"depth": Integer(1, 9, when=when)}, max_evals=40, seed=4, checkpoint=path)


def test_a_warm_start_takes_a_result_a_journal_or_a_table(tmp_path):
    first = metaopt.minimize(loss, SPACE, "de", max_evals=30, seed=0, checkpoint=tmp_path / "old.db")
    table = first.evaluations
    for source in (first, tmp_path / "old.db", (table[list(SPACE)], table["value"])):
        result = metaopt.minimize(loss, SPACE, max_evals=5, seed=1, warm_start=source)
        assert "gave 30 points" in result.message
        assert "left out" not in result.message
    with pytest.raises(UsageError, match="needs a value for 'depth'"):
        metaopt.minimize(loss, SPACE, max_evals=5, warm_start=([{"model": "tree"}], [1.0]))


def test_a_panel_shows_only_the_points_where_its_variable_is_active():
    result = metaopt.minimize(loss, SPACE, max_evals=40, seed=1)
    panels = {axes.get_xlabel(): [len(line.get_xdata()) for line in axes.lines] for axes in result.plot().axes}
    trees = (result.evaluations["model"] == "tree").sum()
    assert (panels["model"], panels["kernel"], panels["depth"]) == ([40, 1], [40 - trees, 1], [trees])


def test_compare_runs_them_and_notices_other_conditions(tmp_path):
    from metaopt.problem.constraints import Constraints
    from metaopt.problem.space import Space
    from metaopt.study.running.digests import problem_digest
    from metaopt.study.running.problems import ProblemBuilder

    problem = metaopt.Problem(loss, SPACE)
    metaopt.compare(["auto", "de"], problem, runs=2, max_evals=15, seed=0, workers=1)
    other = attrs.evolve(problem, bounds=SPACE | {"degree": Integer(2, 5, when={"kernel": None})})
    digests = {problem_digest(ProblemBuilder("", p), p, Constraints((), Space(p.bounds))) for p in (problem, other)}
    assert len(digests) == 2


def test_a_program_gets_no_option_and_empty_text_for_an_inactive_variable(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "input.txt").write_text("<{n:03d}>")
    log = f"open({str(tmp_path / 'log')!r}, 'a')"
    (tmp_path / "program.py").write_text(
        f"import sys\nprint(sys.argv[1:], open('input.txt').read(), file={log})\nprint(1)"
    )
    command = f"{shlex.quote(sys.executable)} -S program.py {{k}} --n={{n}} {{n}} {{m}}"
    variables = ["--var", "n=int:4:4 when k=2,3 and m=a", "--var", "k=choice:1,2,3", "--var", "m=choice:a"]
    cli("solve", "--command", command, "--template", "input.txt", *variables, "--x0", ",1,a", "--max-evals", "9")
    first, *others = (tmp_path / "log").read_text().splitlines()
    assert first == "['1', '', 'a'] <>"
    assert sorted(others) == [f"['{k}', '--n=4', '4', 'a'] <004>" for k in (2, 3)]
