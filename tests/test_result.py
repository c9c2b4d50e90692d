"""The table of evaluations, the plot, and how a result reads."""

import gc
import tracemalloc

import numpy as np
import pytest

import metaopt
from metaopt.engine import history

SPACE = {"value": (0, 1), "n": metaopt.Integer(1, 4), "kind": metaopt.Choice(["<b>", "$\\x$", None])}


def test_the_table_has_every_point_with_its_outcome():
    calls = []

    def simulate(**x):
        calls.append(x)
        if x["n"] == 4:
            raise ValueError("no mesh")
        return {"cost": x["value"] + x["n"], "n": -x["n"]}

    options = {"objectives": {"cost": "max"}, "limits": {"n": (-2, None)}, "on_error": "skip", "seed": 1}
    table = metaopt.minimize(simulate, SPACE, "de", max_evals=70, **options).evaluations
    assert list(table) == ["x[value]", "n", "kind", "value", "violation", "feasible", "error", "cost", "output[n]"]
    assert table.index.tolist() == list(range(1, 71))
    for x, (_, row) in zip(calls, table.iterrows(), strict=True):
        assert (row["x[value]"], row["n"], row["feasible"]) == (x["value"], x["n"], x["n"] <= 2)
        assert row["error"] == ("ValueError: no mesh" if x["n"] == 4 else None)
        assert x["n"] == 4 or (row["value"], row["violation"]) == (x["value"] + x["n"], max(x["n"] - 2, 0))


@pytest.mark.parametrize("strategy", ["auto", "psocs", "lshade", "islands(cmaes, nelder_mead, sqp)"])
def test_no_operator_changes_what_the_table_holds(strategy):
    seen = []
    result = metaopt.minimize(lambda x: seen.append([*x, x @ x]) or x @ x, [(-1, 2)] * 2, strategy, max_evals=400)
    assert result.evaluations.iloc[:, :3].to_numpy().tolist() == seen


def test_a_result_in_mid_run_keeps_its_own_table():
    search = metaopt.Optimizer([(0, 1)], "de", population=5)
    assert search.result.evaluations.empty
    search.tell([3.0], search.ask()[2:3])
    early = search.result
    search.tell([1.0] * 4)
    assert (early.evaluations["value"].to_dict(), len(search.result.evaluations)) == ({3: 3.0}, 5)


def test_beyond_the_cap_the_message_points_to_a_checkpoint_which_gives_all(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MAX_EVALUATIONS", 120)
    short = metaopt.solve("sphere", "pso", max_evals=300, seed=1)
    assert "first 120 evaluations, and checkpoint=" in short.message
    with pytest.warns(UserWarning, match="checkpoint="):
        first = short.evaluations
    whole = metaopt.solve("sphere", "pso", max_evals=300, seed=1, checkpoint=tmp_path / "a.db")
    assert (len(whole.evaluations), "checkpoint" in whole.message) == (300, False)
    assert whole.evaluations[:120].equals(first)
    assert metaopt.solve("sphere", "pso", max_evals=1, warm_start=short).fun <= short.fun


def test_memory_is_flat_beyond_the_cap():
    def held(evals):
        tracemalloc.start()
        result = metaopt.solve("sphere", "random", dim=200, max_evals=evals)
        gc.collect()
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert result.nfev == evals
        return size

    held(10)
    assert held(60_000) < held(15_000) + 100_000 < 17_000_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fun", [lambda value, n, kind: value - n, lambda **x: np.nan, lambda **x: 0])
def test_the_plot_shows_the_curve_and_each_variable(fun, tmp_path):
    result = metaopt.minimize(fun, SPACE, "de", max_evals=60, seed=1)
    figure = result.plot(tmp_path / "run.png")
    assert [axes.get_xlabel() for axes in figure.axes] == ["evaluations", "x[value]", "n", "kind"]
    assert (tmp_path / "run.png").read_bytes()[:4] == figure._repr_png_()[:4] == b"\x89PNG"
    if result.success:
        assert [len(axes.lines[0].get_xdata()) for axes in figure.axes[1:]] == [60] * 3
        assert np.isfinite(figure.axes[3].lines[0].get_xdata()).all()


def test_show_draws_a_journal(cli, tmp_path):
    metaopt.minimize(lambda value, n, kind: value, SPACE, max_evals=20, checkpoint=tmp_path / "a.db")
    assert cli("show", tmp_path / "a.db", "--plot", tmp_path / "a.svg").status == 0
    assert "in 20 evaluations" in (tmp_path / "a.svg").read_text()


def test_in_a_notebook_text_stays_text():
    page = metaopt.minimize(lambda value, n, kind: float(kind != "<b>"), SPACE, max_evals=30, seed=1)._repr_html_()
    assert ("kind=&lt;b&gt;" in page, "<b>" in page) == (True, False)
