"""`Fidelity`, and its use in `SearchCV`."""

import contextlib
import json

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

import metaopt
from metaopt import Fidelity, Integer, Real, UsageError
from metaopt.sklearn import SearchCV

MESH = Fidelity([16, 32, 128], costs=[1, 4, 64])
SPACE = {"a": (-2, 2), "b": (-2, 2), "c": (-2, 2), "mesh": MESH}


def true(a, b, c):
    return (a - 1) ** 2 + 4 * (b - a * a / 2) ** 2 + np.cosh(c + 0.7) - 1


def flattering(a, b, c, mesh):
    return true(a, b, c) - (8 / mesh - 8 / 128) * (2 + 0.3 * a)


@pytest.mark.parametrize("strategy", ["auto", "halving(de)", "halving(bayes)", "halving(cmaes) >> nelder_mead", "de"])
@pytest.mark.parametrize("sign", [1, -1])
def test_only_the_true_level_is_the_answer_and_the_cost_adds_up(strategy, sign):
    levels = []

    def counted(mesh, **point):
        levels.append(mesh)
        return sign * flattering(mesh=mesh, **point)

    result = (metaopt.minimize if sign > 0 else metaopt.maximize)(counted, SPACE, strategy, max_cost=12, seed=0)
    assert 11 < result.cost == pytest.approx(sum({16: 1, 32: 4, 128: 64}[level] for level in levels) / 64)
    assert result.cost <= 12
    assert (result.x.pop("mesh"), result.fun) == (128, sign * true(**result.x))
    assert result.evaluations.mesh.tolist() == levels
    assert (len(levels) == 12) == (strategy == "de")


def test_an_informative_level_pays_and_a_misleading_one_is_left():
    plain = metaopt.minimize(flattering, SPACE | {"mesh": Fidelity([128])}, max_evals=24, seed=0).fun
    assert metaopt.minimize(flattering, SPACE, max_cost=12, seed=0).fun < plain
    misled = metaopt.minimize(lambda mesh, **x: true(**x) * (1 if mesh == 128 else -1), SPACE, max_cost=45, seed=0)
    assert misled.evaluations.query("mesh < 128").cost.sum() < 3
    assert misled.fun < plain


@pytest.mark.parametrize("limit", [{"stall": 2}, {"max_iters": 1}, {"max_time": 1e-6}, {"callback": lambda _: True}])
def test_a_run_that_ends_early_has_a_true_answer(limit):
    result = metaopt.minimize(flattering, SPACE, max_cost=10, seed=0, **limit)
    assert (result.x.pop("mesh"), result.fun) == (128, true(**result.x))


def test_without_a_budget_auto_still_stops_by_itself():
    assert metaopt.minimize(lambda **x: 5 + flattering(**x), SPACE, seed=0).stop == "settled"


def test_limits_are_corrected_too():
    def outputs(a, b, c, mesh):
        return {"f": flattering(a, b, c, mesh), "g": a + 4 / mesh - 4 / 128}

    result = metaopt.minimize(outputs, SPACE, objectives="f", limits={"g": (1.5, None)}, max_cost=20, seed=0)
    assert 1.5 <= result.x["a"] < 1.52
    assert result.fun < 0.3


def test_a_coarse_level_that_always_fails_is_left():
    result = metaopt.minimize(
        lambda mesh, **x: float(true(**x)) / (mesh > 16), SPACE, max_cost=15, seed=0, on_error="skip"
    )
    assert result.fun < 0.01


def test_x0_resuming_and_warm_starts(tmp_path, cli):
    start = {"a": 0.5, "b": 0.0, "c": 0.0}
    options = {"max_cost": 9, "seed": 1, "x0": start}
    whole = metaopt.minimize(flattering, SPACE, **options)
    assert whole.evaluations.iloc[0][list(SPACE)].to_dict() == start | {"mesh": 128}
    calls = iter(range(10**6))

    def breaking(**point):
        if next(calls) % 40 == 39:
            raise KeyboardInterrupt
        return flattering(**point)

    result = None
    while result is None:
        with contextlib.suppress(KeyboardInterrupt):
            result = metaopt.minimize(breaking, SPACE, checkpoint=tmp_path / "run.db", **options)
    assert result.evaluations.equals(whole.evaluations)
    assert json.loads(cli("show", tmp_path / "run.db", "--json").out)["fun"] == whole.fun
    for source in (tmp_path / "run.db", whole.evaluations):
        warm = metaopt.minimize(flattering, SPACE, warm_start=source, max_cost=3, seed=0)
        assert 0 <= warm.fun <= whole.fun


def test_a_space_may_have_levels_and_curves():
    def steps(**point):
        yield from (flattering(**point) + 1 / step - 1 / 8 for step in range(1, 9))

    result = metaopt.minimize(steps, SPACE, max_cost=25, seed=0)
    assert (result.x["mesh"], result.cost <= 25, 0 <= result.fun < 0.01) == (128, True, True)
    assert result.evaluations.query("mesh == 16").cost.eq(1 / 64).all()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Fidelity(["low", "high"]), "needs costs="),
        (lambda: Fidelity([1, 2], costs=[2, 1]), "rising"),
        (lambda: Fidelity([1, 2], costs=[1]), "each of its 2 levels"),
        (lambda: metaopt.Optimizer(SPACE | {"other": MESH}), "one Fidelity"),
        (lambda: metaopt.Optimizer([(0, 1), MESH]), "needs variables with names"),
        (lambda: metaopt.Optimizer(SPACE | {"d": Real(0, 1, when={"mesh": 16})}), "is a Fidelity"),
        (lambda: metaopt.Optimizer(SPACE, x0={"a": 0, "b": 0, "c": 0, "mesh": 16}), "the true level, 128"),
    ],
)
def test_misuse_is_refused(make, words):
    with pytest.raises(UsageError, match=words):
        make()


def test_levels_on_the_command_line(cli, tmp_path):
    (tmp_path / "model.py").write_text("def cost(a, mesh):\n    return (a - 0.3) ** 2 - (mesh == 'rough')")
    problem = "-p", f"{tmp_path / 'model.py'}:cost", "--var", "a=0:1", "--var", "mesh=fidelity:rough@1,fine@20"
    result = json.loads(cli("solve", *problem, "--max-cost", 5, "--json").out)
    assert (result["x"]["mesh"], 0 <= result["fun"] < 1e-6, result["nfev"] > 5) == ("fine", True, True)


def test_a_search_tries_settings_on_fewer_rows_first():
    sizes = []

    class Counting(SVC):
        def fit(self, X, y):
            sizes.append(len(X))
            return super().fit(X, y)

    x, y = np.random.default_rng(0).normal(size=(405, 2)), np.arange(405) % 2
    search = SearchCV(
        Counting(), {"C": Real(0.01, 100, log=True)}, n_iter=6, cv=3, resource="n_samples", random_state=0
    )
    results = search.fit(x + y[:, None], y).cv_results_
    assert results["n_resources"].repeat(3) == pytest.approx(sizes[:-1], abs=1)
    assert (min(results["n_resources"]), results["n_resources"][search.best_index_]) == (30, 270)
    assert 5 < results["n_resources"].sum() / 270 <= 6


def test_a_search_tries_settings_with_less_of_a_parameter_first():
    forest = RandomForestClassifier(9, random_state=0)
    search = SearchCV(forest, {"max_depth": Integer(1, 30)}, n_iter=4, cv=2, resource="n_estimators", random_state=0)
    results = search.fit(*load_iris(return_X_y=True)).cv_results_
    assert results["param_n_estimators"].tolist() == results["n_resources"].tolist()
    assert (min(results["n_resources"]), search.best_params_["n_estimators"]) == (1, 9)
    with pytest.raises(UsageError, match="unknown resource 'trees'"):
        search.set_params(resource="trees").fit(*load_iris(return_X_y=True))


def test_a_search_takes_optunas_distributions():
    kinds = pytest.importorskip("optuna.distributions")
    space = {
        "C": kinds.FloatDistribution(0.1, 10, log=True),
        "degree": kinds.IntDistribution(1, 5, step=2),
        "kernel": kinds.CategoricalDistribution(["rbf", "poly"]),
    }
    results = SearchCV(SVC(), space, n_iter=12, cv=2, random_state=0).fit(*load_iris(return_X_y=True)).cv_results_
    assert (set(results["param_degree"]), set(results["param_kernel"])) == ({1, 3, 5}, {"rbf", "poly"})
    assert 0.1 <= min(results["param_C"]) < max(results["param_C"]) <= 10
