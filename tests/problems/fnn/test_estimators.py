import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_classification, make_moons, make_regression
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from metaopt import UsageError
from metaopt_problems.fnn import FNNClassifier, FNNRegressor, linear
from metaopt_problems.fnn.copies import number_copies
from metaopt_problems.fnn.network import Network

QUICK = {"hidden_layer_sizes": 8, "max_evals": 120, "random_state": 0}
X, Y = load_iris(return_X_y=True)


@parametrize_with_checks([FNNClassifier(8, max_evals=80), FNNRegressor(8, max_evals=80)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_loading_the_package_leaves_the_heavy_imports_for_later():
    code = "import sys, metaopt_problems.fnn.catalog; sys.exit('sklearn' in sys.modules or 'scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_defaults_choose_little_decay_for_a_curve_and_much_for_noise():
    points, sides = make_moons(1200, noise=0.1, random_state=0)
    curved = FNNClassifier(random_state=0).fit(points[:200], sides[:200])
    assert curved.score(points[200:], sides[200:]) > 0.98
    rows, amounts = make_regression(1200, 10, n_informative=3, noise=100, random_state=0)
    noisy, ridge = (model.fit(rows[:200], amounts[:200]) for model in (FNNRegressor(random_state=0), Ridge()))
    assert noisy.score(rows[200:], amounts[200:]) > ridge.score(rows[200:], amounts[200:]) - 0.06
    assert curved.alpha_ <= 1 < noisy.alpha_


def test_without_hidden_layers_it_is_ridge_regression():
    rows, amounts = make_regression(40, 3, n_targets=2, noise=20, bias=1e6, random_state=0)
    ours = FNNRegressor((), alpha=20.0, random_state=0).fit(rows * 1e-6, amounts)
    ridge = make_pipeline(StandardScaler(), Ridge(alpha=10.0)).fit(rows, amounts)
    assert ours.predict(rows * 1e-6) == pytest.approx(ridge.predict(rows), abs=0.3)


def test_the_loss_curve_ends_at_the_stated_loss_of_the_stated_weights():
    model = FNNClassifier(alpha=2.0, **QUICK).fit(X, Y)
    decay = 2.0 * sum((weights**2).sum() for weights in model.coefs_) / (2 * len(X))
    assert model.loss_curve_[-1] == model.loss_ == pytest.approx(log_loss(Y, model.predict_proba(X)) + decay, rel=1e-5)
    assert (np.diff(model.loss_curve_) < 0).all()
    assert (np.diff(model.loss_curve_evals_) > 0).all()
    hidden = np.maximum(StandardScaler().fit_transform(X) @ model.coefs_[0] + model.intercepts_[0], 0)
    assert ((hidden @ model.coefs_[1] + model.intercepts_[1]).argmax(axis=1) == model.predict(X)).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"activation": "logistic", "loss": "sse", "alpha": 0.01},
        {"activation": "tanh", "hidden_layer_sizes": (6, 5)},
        {"activation": "step"},
        {"activation": "step", "hidden_layer_sizes": (8, 8)},
        {"activation": "step", "strategy": "psocs", "max_evals": 5000},
        {"strategy": "psocs >> lbfgs"},
        {"loss": lambda truth, predicted: np.mean(truth != predicted)},
        {"loss": lambda truth, chances: -chances[np.arange(150), truth].mean(), "response_method": "predict_proba"},
    ],
)
def test_every_kind_of_network_learns_iris(settings):
    model = FNNClassifier(**QUICK | {"max_evals": 600} | settings).fit(X, Y)
    assert model.score(X, Y) > 0.92
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_a_loss_of_the_users_is_what_gets_minimised():
    def pinball(truth, predicted):
        return np.maximum(0.9 * (truth - predicted), 0.1 * (predicted - truth)).mean()

    rng = np.random.default_rng(0)
    rows = rng.uniform(size=(400, 1))
    amounts = 1000 + 50 * rows[:, 0] + 10 * rng.normal(size=400)
    model = FNNRegressor(4, loss=pinball, max_evals=800, random_state=0).fit(rows, amounts)
    assert model.loss_ == pytest.approx(pinball(amounts, model.predict(rows)))
    assert np.mean(amounts < model.predict(rows)) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("max_evals", [1, 2, 7, 45, 1800])
@pytest.mark.parametrize("settings", [{}, {"activation": "step"}, {"strategy": "pso"}])
def test_the_whole_fit_keeps_its_budget(monkeypatch, max_evals, settings):
    passes = []
    for name in ("forward", "backward"):
        method = getattr(Network, name)

        def counted(self, x, *rest, method=method):
            passes.append(len(x) * (len(rest) == 2))  # `predict` brings no scratch, and is no evaluation
            return method(self, x, *rest)

        monkeypatch.setattr(Network, name, counted)
    model = FNNClassifier(**QUICK | {"max_evals": max_evals} | settings).fit(X, Y)
    assert sum(passes) == model.n_evals_ <= max_evals


def test_frames_text_labels_and_several_outputs():
    frame = pd.DataFrame(X, columns=list("abcd"))
    labels = pd.DataFrame({"species": np.array(["se", "ve", "vi"])[Y], "size": np.where(X[:, 2] > 3, "big", "small")})
    model = FNNClassifier(**QUICK).fit(frame, labels)
    assert model.predict(frame.iloc[[0, 100]]).tolist() == [["se", "small"], ["vi", "big"]]
    assert [chances.shape for chances in model.predict_proba(frame)] == [(150, 3), (150, 2)]
    assert model.score(frame, labels) > 0.9


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), FNNClassifier(**QUICK))
    search = GridSearchCV(pipeline, {"fnnclassifier__alpha": [1e6, 0.1]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"fnnclassifier__alpha": 0.1}


def test_memory_is_a_few_copies_of_the_data():
    rows, classes = make_classification(30_000, 30, random_state=0)
    tracemalloc.start()
    FNNClassifier(128, max_evals=24, random_state=0).fit(rows, classes).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3.5 * rows.nbytes  # one candidate's hidden layer alone is 4.3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"activation": "rellu"}, "did you mean 'relu'"),
        ({"hidden_layer_sizes": (4, 0)}, "each of hidden_layer_sizes must be a whole number, at least 1, got 0"),
        ({"loss": "f1"}, "choose from cross_entropy, sse, or give a function"),
        ({"loss": lambda truth, predicted: truth != predicted}, r"one number, got bool of shape \(150,\)"),
        ({"loss": lambda truth, predicted: np.nan}, "NaN or infinite for every network"),
        ({"alpha": -1}, "alpha must be at least 0"),
        ({"alpha": "best"}, "alpha must be 'auto' or a number"),
        ({"strategy": "psocz"}, "did you mean 'psocs'"),
        ({"max_evals": 0}, "max_evals must be"),
        ({"max_weight": 0}, "max_weight must be"),
        ({"response_method": "proba"}, "choose from predict, predict_proba"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(UsageError, match=message):
        FNNClassifier(**QUICK | settings).fit(X, Y)


def test_target_columns_of_text_and_of_numbers_go_together():
    y = pd.DataFrame({"name": np.array(["a", "b", "c"])[Y], "first": (Y == 0).astype(int)})
    model = FNNClassifier(**QUICK).fit(X, y)
    assert model.predict(X[:1]).tolist() == [["a", 1]]
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize(("rows", "inputs", "noise"), [(300, 30, 3), (15, 5, 1)])
def test_defaults_keep_up_with_ridge_on_noisy_and_small_data(rows, inputs, noise):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2000, inputs))
    sums = points[:, :3].sum(axis=1) + noise * rng.normal(size=2000)
    models = FNNRegressor(random_state=0), RidgeCV(np.logspace(-3, 4, 15))
    ours, ridge = (model.fit(points[:rows], sums[:rows]).score(points[rows:], sums[rows:]) for model in models)
    assert ours > ridge - 0.04


@settings(max_examples=30)
@given(st.lists(st.integers(4, 7), min_size=1, max_size=3), st.integers(1, 2), st.floats(0, 1))
def test_a_blend_is_the_weighted_mean_of_its_two_models(hidden, outputs, share):
    rng, whole = np.random.default_rng(0), Network([3, *hidden, outputs], "relu")
    parts, rows = [Network([3, outputs], "identity"), linear.other_units(whole)], rng.normal(size=(5, 3))
    weights = [rng.normal(size=part.n_parameters) for part in parts]
    plain, rest = (part.predict(own, rows) for part, own in zip(parts, weights, strict=True))
    blended = whole.predict(linear.blend(whole, *weights, share), rows)
    assert blended == pytest.approx(share * plain + (1 - share) * rest, abs=1e-9)


def test_weighted_rows_give_weighted_ridge_regression():
    rows, amounts = make_regression(40, 3, noise=50, random_state=0)
    weights = np.random.default_rng(0).exponential(size=40)
    scaled = StandardScaler().fit(rows, sample_weight=weights).transform(rows)
    ours = FNNRegressor((), alpha=20.0, random_state=0).fit(rows, amounts, weights)
    assert ours.predict(rows) == pytest.approx(Ridge(10.0).fit(scaled, amounts, weights).predict(scaled), abs=0.3)


def test_the_scale_of_the_weights_does_not_change_a_default_fit():
    fits = [FNNClassifier(**QUICK | {"max_evals": 1500}).fit(X, Y, np.full(150, scale)) for scale in (1, 2.0**20)]
    assert fits[0].predict_proba(X) == pytest.approx(fits[1].predict_proba(X), abs=1e-6)


@pytest.mark.parametrize(("class_weight", "share"), [(None, 0.1), ("balanced", 0.5), ({"rare": 3}, 0.25)])
def test_class_weights_move_the_probabilities(class_weight, share):
    model = FNNClassifier(class_weight=class_weight, **QUICK).fit(np.ones((50, 1)), ["common"] * 45 + ["rare"] * 5)
    assert model.predict_proba([[1]])[0, 1] == pytest.approx(share, abs=0.005)


def test_a_loss_of_the_users_gets_the_rows_in_order_and_their_weights():
    rows, weights = np.vstack([X, X]), np.arange(300.0)

    def missed(truth, predicted, sample_weight):
        assert (truth == np.tile(Y, 2)[1:]).all()
        return np.average(truth != predicted, weights=sample_weight)

    model = FNNClassifier(loss=missed, **QUICK).fit(rows, np.tile(Y, 2), weights)
    assert model.loss_ == pytest.approx(1 - model.score(rows, np.tile(Y, 2), weights))


@pytest.mark.parametrize("weights", [-np.ones(150), np.zeros(150), np.ones(3), np.full(150, np.nan)])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="weight"):
        FNNClassifier(**QUICK).fit(X, Y, weights)


def test_a_pipeline_with_sparse_categories_and_a_column_of_years():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": rng.integers(30, size=600), "year": rng.integers(2000, 2020, size=600)})
    sales = rng.normal(size=30)[frame.shop] + (frame.year - 2010) / 5
    encoder = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, FNNRegressor(alpha=0.1, **QUICK)).fit(frame[:400], sales[:400])
    assert sparse.issparse(encoder.transform(frame))
    assert pipeline.score(frame[400:], sales[400:]) > 0.98
    assert pipeline.predict(frame) == pytest.approx(pipeline[-1].predict(encoder.transform(frame).toarray()))


def test_sparse_rows_stay_sparse():
    rows = sparse.csr_array((np.ones(20_000), np.arange(20_000) % 2000, np.arange(20_001)))
    tracemalloc.start()
    FNNClassifier(4, max_evals=24, random_state=0).fit(rows, np.arange(20_000) % 2).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 2000 * 8 / 20


@settings(max_examples=30)
@given(st.lists(st.integers(0, 19), min_size=1, max_size=30), st.sampled_from([np.asarray, sparse.csr_array]))
def test_copies_share_a_number(picks, form):
    rows = np.random.default_rng(0).normal(size=(20, 30)).clip(0)
    picks = np.array([*range(20), *picks])
    numbers = number_copies(form(rows[picks]), picks[:, None] % 2)
    assert ((numbers[:, None] == numbers) == (picks[:, None] == picks)).all()


def test_equal_rows_with_other_targets_are_not_copies():
    rng = np.random.default_rng(0)
    assert number_copies(np.tile(rng.normal(size=(20, 5)), (4, 1)), rng.normal(size=(80, 1))) is None
