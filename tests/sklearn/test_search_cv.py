import math
import pickle
import warnings

import numpy as np
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from metaopt import Choice, Integer, Real, UsageError
from metaopt.sklearn import SearchCV

X, Y = load_iris(return_X_y=True)
TREE = DecisionTreeClassifier(random_state=0)
TREE_SPACE = {"max_depth": Integer(1, 6), "ccp_alpha": Real(1e-4, 0.5, log=True)}
FITS = []


class Probe(BaseEstimator):
    """Scores best at a = 3, fails above `limit`, and notes each fit."""

    def __init__(self, a=0, b=None, limit=math.inf):
        self.a, self.b, self.limit = a, b, limit

    def fit(self, x, y=None):
        FITS.append((self.a, repr(self.b), x.tobytes()))
        if self.a > self.limit:
            raise ArithmeticError("a is too large")
        return self

    def score(self, x, y=None):
        return -((self.a - 3) ** 2)


def probe(space, limit=math.inf, **options):
    FITS.clear()
    return SearchCV(Probe(limit=limit), space, **{"cv": 2, "refit": False, "random_state": 0, **options}).fit(X)


def tried(search, name="a"):
    return [setting[name] for setting in search.cv_results_["params"]]


def test_results_are_those_of_a_grid_search_of_the_same_settings():
    options = {"cv": 3, "scoring": ["f1_macro", "accuracy"], "refit": "accuracy", "return_train_score": True}
    ours = SearchCV(TREE, TREE_SPACE, n_iter=12, random_state=0, **options).fit(X, Y)
    grid = [{name: [value] for name, value in setting.items()} for setting in ours.cv_results_["params"]]
    theirs = GridSearchCV(TREE, grid, **options).fit(X, Y)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, column in theirs.cv_results_.items():
        assert len(ours.cv_results_[key]) == 12
        assert key.endswith("_time") or list(ours.cv_results_[key]) == list(column)
    assert (ours.best_params_, ours.best_score_, ours.n_splits_) == (theirs.best_params_, theirs.best_score_, 3)
    assert (ours.predict_proba(X) == theirs.predict_proba(X)).all()


def test_the_default_strategy_learns_from_the_scores():
    assert probe({"a": Real(-100, 100), "b": Real(0, 1)}, n_iter=30).best_params_["a"] == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize(("refit", "best"), [("far", 10), ("near", 3), (False, 3)])
def test_follows_the_refit_metric_or_else_the_first(refit, best):
    scoring = {"near": lambda model, x: model.score(x), "far": lambda model, x: -model.score(x)}
    search = probe({"a": Real(0, 10)}, n_iter=20, scoring=scoring, refit=refit)
    assert np.median(tried(search)[7:]) == pytest.approx(best, abs=1)


@settings(max_examples=25)
@given(
    strategy=st.sampled_from(["bayes", "psocs", "auto", "part(pso, population=2)", "part(random, evals=1)"]),
    top=st.integers(0, 9),
    n_iter=st.integers(1, 24),
    seed=st.integers(0, 99),
)
def test_n_iter_counts_distinct_settings(strategy, top, n_iter, seed):
    search = probe({"a": Integer(0, top), "b": ["x", "y", "x"]}, n_iter=n_iter, strategy=strategy, random_state=seed)
    count = min(n_iter, 2 * (top + 1))
    assert len(search.cv_results_["params"]) == count
    assert len(FITS) == len(set(FITS)) == 2 * count


@pytest.mark.parametrize(
    ("space", "count"),
    [
        ({}, 1),
        ({"a": Real(2, 2)}, 1),
        ({"a": Real(1, math.nextafter(1, 2))}, 2),
        ({"b": [1, 1.0, True, np.int64(1)]}, 3),
        ({"b": Choice([None, (4, 2), (4, 2), [4], {0: 1}, {0: 1}, {0: 2}, np.ones(2), np.ones(2), len])}, 7),
        ([{"a": [1, 2]}, {"a": Integer(2, 3)}, {"a": [1], "b": ("x", "y")}], 5),
        ({"a": stats.randint(2, 6), "b": stats.bernoulli(0.3)}, 8),
        ({"a": range(10**12)}, 15),
        ({"a": stats.norm(), "b": np.arange(3)}, 15),
    ],
)
def test_kinds_of_space(space, count):
    assert len(probe(space, n_iter=15).cv_results_["params"]) == count
    assert len(FITS) == len(set(FITS)) == 2 * count


class Draws:
    def __init__(self, draw):
        self.draw = draw

    def rvs(self, random_state):
        return self.draw(random_state)


class Dimension:
    """As scikit-optimize's, which draw a list."""

    def rvs(self, n_samples=1, random_state=None):
        return list(10 ** random_state.uniform(-8, 0, n_samples))


@pytest.mark.parametrize(
    "entry",
    [
        stats.loguniform(1e-8, 1),
        (1e-8, 1.0, "log-uniform"),
        (1e-8, 1.0, "loguniform"),
        Draws(lambda rng: 10 ** rng.uniform(-8, 0)),
        Dimension(),
    ],
)
def test_a_distribution_keeps_its_scale(entry):
    values = tried(probe({"a": entry}, n_iter=40, strategy="random"))
    assert len(set(values)) == 40
    assert 1e-6 < np.median(values) < 1e-2


def test_whole_ends_with_a_prior_are_a_range_of_integers():
    assert sorted(tried(probe({"a": (1, 5, "uniform")}))) == [1, 2, 3, 4, 5]


def test_draws_are_searched_by_size_or_as_options():
    layers = Draws(lambda rng: tuple(rng.randint(1, 99, size=2)))
    search = probe({"a": Draws(lambda rng: rng.uniform(-100, 100))}, n_iter=20)
    assert search.best_params_["a"] == pytest.approx(3, abs=1)
    assert {len(sizes) for sizes in tried(probe({"b": layers}, n_iter=12), "b")} == {2}


@pytest.mark.filterwarnings("ignore")
def test_results_with_failed_batches_are_those_of_a_grid_search():
    space = [{"a": Integer(0, 7)}, {"a": [9], "b": [(1, 2)]}]
    ours = probe(space, 3, strategy="part(random, population=1)", return_train_score=True)
    grid = [{name: [value] for name, value in setting.items()} for setting in ours.cv_results_["params"]]
    theirs = GridSearchCV(Probe(limit=3), grid, cv=2, refit=False, return_train_score=True).fit(X)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, column in theirs.cv_results_.items():
        if not key.endswith("_time"):
            np.testing.assert_equal(*(getattr(own, "tolist", own.copy)() for own in (ours.cv_results_[key], column)))


def test_an_estimators_own_warnings_reach_the_user():
    with pytest.warns(ConvergenceWarning):
        SearchCV(LogisticRegression(max_iter=1), {"tol": [1e-4, 1e-5]}, cv=2, refit=False).fit(X, Y)


@pytest.mark.parametrize("make_cv", [lambda: KFold(2, shuffle=True), lambda: KFold(2, shuffle=True).split(X)])
def test_all_settings_see_the_same_folds(make_cv):
    probe({"a": Real(0, 9)}, n_iter=14, cv=make_cv())
    assert len({rows for *_, rows in FITS}) == 2


@pytest.mark.parametrize("error_score", [math.nan, -99.0])
@pytest.mark.parametrize("scoring", [None, lambda model, x: {"near": model.score(x)}])
def test_failed_batches_are_recorded_and_reported_once(error_score, scoring):
    one_by_one = "part(random, population=1)"
    with warnings.catch_warnings(record=True, action="always") as caught:
        search = probe(
            {"a": Integer(0, 19)}, 1, strategy=one_by_one, error_score=error_score, scoring=scoring, refit="near"
        )
    assert tried(search)[0] > 1 < tried(search)[-1]  # the first and the last setting fail
    expected = [error_score if a > 1 else -((a - 3) ** 2) for a in tried(search)]
    np.testing.assert_array_equal(search.cv_results_["mean_test_near" if scoring else "mean_test_score"], expected)
    assert search.best_params_ == {"a": 1}
    [message] = [str(warning.message) for warning in caught if warning.category is FitFailedWarning]
    assert "36 fits failed out of a total of 40" in message
    assert "a is too large" in message


def test_errors_that_end_the_search():
    with pytest.raises(ValueError, match=r"(?s)All the 24 fits failed.*a is too large"):
        probe({"a": Real(0, 1)}, -1, n_iter=12)
    with pytest.raises(ArithmeticError, match="a is too large"):
        probe({"a": Real(0, 1)}, 0.5, error_score="raise")
    with pytest.raises(ValueError, match="Invalid parameter 'c'"):
        probe({"c": Real(0, 1)})
    with pytest.raises(ValueError, match="n_iter"):
        probe({"a": [1]}, n_iter=0)
    with pytest.raises(ValueError, match="refit must be False, a function or one of the metrics"):
        probe({"a": Real(0, 1)}, scoring=lambda model, x: {"near": 1}, refit="far")


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({"a": (0.1, 10)}, {}, r"a: \(0.1, 10\) may be a range or two options"),
        ({"a": "relu"}, {}, "a must be a Real, Integer, Choice.*got 'relu'"),
        ({"a": []}, {}, "a must be a Real"),
        ({"a": {1, 2}}, {}, "a must be a Real"),
        ({"a": (np.float64(0.1), np.int64(10))}, {}, "may be a range or two options"),
        ({"a": (0.0, 1.0, "log-uniform")}, {}, "log scale needs low above 0"),
        ([], {}, "a dict or a list of dicts"),
        ({"a": [1]}, {"strategy": "bays"}, "did you mean 'bayes'"),
    ],
)
def test_bad_input_is_refused_before_any_fit(space, options, message):
    with pytest.raises(UsageError, match=message):
        probe(space, **options)
    assert not FITS


def test_the_seed_alone_decides_the_search():
    def search(**options):
        return SearchCV(TREE, TREE_SPACE, n_iter=12, cv=2, **options).fit(X, Y)

    first = search()
    assert search(random_state=first.seed_, n_jobs=2).cv_results_["params"] == first.cv_results_["params"]
    assert search(random_state=first.seed_ ^ 1).cv_results_["params"] != first.cv_results_["params"]
    assert search(random_state=np.random.RandomState(1)).seed_ == search(random_state=np.random.RandomState(1)).seed_


@pytest.mark.parametrize("routing", [False, True])
def test_groups_and_fit_parameters_arrive(routing):
    weights, groups = np.where(Y == 2, 0.0, 1.0), np.arange(len(Y)) % 4
    with sklearn.config_context(enable_metadata_routing=routing):
        tree = (
            clone(TREE).set_fit_request(sample_weight=True).set_score_request(sample_weight=True) if routing else TREE
        )
        search = SearchCV(tree, TREE_SPACE, n_iter=10, cv=GroupKFold(2), random_state=0)
        search.fit(X, Y, groups=groups, sample_weight=weights)
    assert set(search.predict(X)) == {0, 1}


def test_pipelines_nesting_cloning_and_pickling():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression(max_iter=500))])
    scalers = [StandardScaler(), MinMaxScaler(), None]
    search = SearchCV(
        pipeline, {"scale": scalers, "model__tol": Real(1e-5, 1e-3, log=True)}, n_iter=9, cv=2, random_state=0
    )
    assert cross_val_score(search, X, Y, cv=2, error_score="raise").min() > 0.9
    copy = pickle.loads(pickle.dumps(search.fit(X, Y)))
    assert (copy.predict(X) == search.predict(X)).all()
    assert not hasattr(scalers[0], "mean_")
    assert tried(clone(search).fit(X, Y), "model__tol") == tried(search, "model__tol")


def test_refit_may_be_a_function():
    search = SearchCV(Ridge(), {"alpha": Real(0.1, 9)}, n_iter=9, cv=2, refit=lambda results: 8).fit(X, Y)
    assert search.best_estimator_.alpha == tried(search, "alpha")[8]


def test_callbacks_hear_of_each_fit():
    ended = []

    class Listener(pytest.importorskip("sklearn.callback").FitCallback):
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context):
            ended.append(context.task_name)

    SearchCV(Probe(), {"a": Real(0, 9)}, n_iter=10, cv=2).set_callbacks(Listener()).fit(X)
    assert ended.count("candidate-split-evaluation") == 20


def test_a_condition_of_the_users_is_refused_rather_than_dropped():
    from sklearn.svm import SVC

    search = SearchCV(SVC(), {"kernel": ["rbf", "poly"], "degree": Integer(2, 3, when={"kernel": "poly"})}, cv=2)
    with pytest.raises(ValueError, match="degree has when="):
        search.fit([[0], [1], [2], [3]], [0, 1, 0, 1])
