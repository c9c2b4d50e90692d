"""The network's estimators beside scikit-learn's MLP and linear models. Exits 1 if a target is missed.

    python tests/benchmarks/networks.py [defaults] [linear] [step] [f1] [scale]

Times are CPU seconds on one thread. No default was tuned on these data sets.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import multiprocessing
import resource
import sys
import time
import warnings

import numpy as np
from sklearn import datasets
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, TunedThresholdClassifierCV, train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from metaopt_problems.fnn import FNNClassifier, FNNRegressor

HIDDEN = FNNClassifier().hidden_layer_sizes
SMALL = (8,)


def load(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def mlp(solver, hidden=HIDDEN, regression=False, **settings):
    kind = MLPRegressor if regression else MLPClassifier
    model = make_pipeline(StandardScaler(), kind(hidden_layer_sizes=hidden, solver=solver, random_state=0, **settings))
    return TransformedTargetRegressor(model, transformer=StandardScaler()) if regression else model


def cross_validate(model, X, y, score=lambda model, X, y: model.score(X, y), regression=False):
    """The mean score and fit time over five folds, which are the same for every model."""
    results = []
    for train, test in (KFold if regression else StratifiedKFold)(5, shuffle=True, random_state=0).split(X, y):
        started = time.process_time()
        fitted = clone(model).fit(X[train], y[train])
        seconds = time.process_time() - started
        results.append((score(fitted, X[test], y[test]), seconds))
    return np.mean(results, axis=0)


def show(name, results):
    print(f"{name:<16}" + "".join(f"  {score:6.3f} in {seconds:5.2f} s" for score, seconds in results), flush=True)


def defaults():
    """5-fold accuracy or R2: default estimator, MLP with lbfgs, MLP with adam"""
    leads = []
    for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        regression = name == "diabetes"
        ours = (FNNRegressor if regression else FNNClassifier)(random_state=0)
        models = [ours, mlp("lbfgs", regression=regression), mlp("adam", regression=regression)]
        results = [cross_validate(model, *load(name), regression=regression) for model in models]
        show(name, results)
        leads.append(results[0][0] - max(results[1][0], results[2][0]))
        yield f"{name} leads the better MLP by {leads[-1]:+.4f} (at least -0.01)", leads[-1] >= -0.01
        if name == "digits":
            ratio = results[0][1] / results[2][1]
            yield f"digits takes {ratio:.1f} times as long as adam (at most 5)", ratio <= 5
    yield f"the mean lead is {np.mean(leads):+.4f} (at least 0)", np.mean(leads) >= 0


def noisy_sum(seed, inputs, noise):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4000, inputs))
    return X, X[:, :3].sum(axis=1) + noise * rng.normal(size=len(X))


def noisy_sign(seed):
    X, y = noisy_sum(seed, 40, 2)
    return X, (y > 0).astype(int)


def linear():
    """Accuracy or R2 on the other rows, over ten draws: default estimator; linear model tuned, and at its default"""
    tasks = {
        "sum, 1,000 x 30": (1000, lambda seed: noisy_sum(seed, 30, 3)),
        "sum, 15 x 5": (15, lambda seed: noisy_sum(seed, 5, 1)),
        "diabetes, 50": (50, lambda seed: load("diabetes")),
        "sign, 300 x 40": (300, noisy_sign),
        "cancer, 30": (30, lambda seed: load("breast_cancer")),
        "wine, 15": (15, lambda seed: load("wine")),
    }
    for name, (rows, draw) in tasks.items():
        results = []
        for seed in range(10):
            X, y = draw(seed)
            regression = y.dtype.kind == "f"
            split = train_test_split(X, y, train_size=rows, stratify=None if regression else y, random_state=seed)
            if regression:
                ours, rivals = FNNRegressor(random_state=seed), [RidgeCV(np.logspace(-3, 4, 15)), Ridge()]
            else:
                ours, plain = FNNClassifier(random_state=seed), LogisticRegression(max_iter=1000)
                rivals = [GridSearchCV(plain, {"C": np.logspace(-4, 3, 8)}, scoring="neg_log_loss", cv=3), plain]
            for model in [ours, *(make_pipeline(StandardScaler(), rival) for rival in rivals)]:
                started = time.process_time()
                model.fit(split[0], split[2])
                seconds = time.process_time() - started
                results.append(
                    ((r2_score if regression else accuracy_score)(split[3], model.predict(split[1])), seconds)
                )
        means = np.reshape(results, (10, 3, 2)).mean(axis=0)
        show(name, means)
        lead = means[0, 0] - means[1:, 0].max()
        yield f"{name} leads the better linear model by {lead:+.4f} (at least -0.02)", lead >= -0.02


def accuracy_as_steps(pipeline, X, y):
    """The accuracy of a logistic MLP whose hidden units are made steps after training."""
    (hidden, last), (hidden_bias, last_bias) = pipeline[-1].coefs_, pipeline[-1].intercepts_
    sums = (pipeline[0].transform(X) @ hidden + hidden_bias > 0) @ last + last_bias
    return np.mean((sums[:, 0] > 0 if sums.shape[1] == 1 else sums.argmax(axis=1)) == y)


def step():
    """5-fold accuracy of 8 step units: default, psocs alone; a logistic MLP (lbfgs) made steps, and as it is"""
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, y = load(name)
        ours = FNNClassifier(SMALL, "step", random_state=0)
        searched, rival = clone(ours).set_params(strategy="psocs"), mlp("lbfgs", SMALL, activation="logistic")
        results = [cross_validate(model, X, y) for model in (ours, searched)]
        show(name, [*results, cross_validate(rival, X, y, accuracy_as_steps), cross_validate(rival, X, y)])
    return []


def f1_loss(y_true, y_pred):
    return 1 - 2 * np.sum(y_true & y_pred) / (y_true.sum() + y_pred.sum())


def f1():
    """5-fold F1 of 8 units: F1 as the loss, cross-entropy; the MLP (lbfgs), and with its threshold tuned for F1"""
    overlapping = datasets.make_classification(3000, 10, n_informative=4, weights=[0.96], class_sep=0.7, random_state=7)
    (digits, digit), (patients, progress) = load("digits"), load("diabetes")
    tasks = {
        "synthetic, 4%": overlapping,
        "digit 8, 10%": (digits, (digit == 8).astype(int)),
        "diabetes, 10%": (patients, (progress > np.quantile(progress, 0.9)).astype(int)),
    }
    models = [
        FNNClassifier(SMALL, loss=f1_loss, random_state=0),
        FNNClassifier(SMALL, random_state=0),
        mlp("lbfgs", SMALL),
        TunedThresholdClassifierCV(mlp("lbfgs", SMALL), scoring="f1"),
    ]
    for name, data in tasks.items():
        show(name, [cross_validate(model, *data, lambda m, X, y: 1 - f1_loss(y, m.predict(X))) for model in models])
    return []


def fit_rows(rows):
    X, y = datasets.make_classification(rows + 5000, 30, n_informative=12, n_classes=3, random_state=0)
    started = time.process_time()
    model = FNNClassifier(random_state=0).fit(X[:rows], y[:rows])
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return seconds, peak, model.score(X[rows:], y[rows:])


def scale():
    """A default fit of 30 columns, each in a new process"""
    times = {}
    for rows in (10_000, 25_000, 100_000):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            times[rows], peak, accuracy = pool.apply(fit_rows, [rows])
        print(f"{rows:>7,} rows: {times[rows]:5.1f} s, peak {peak:.0f} MiB, test accuracy {accuracy:.3f}", flush=True)
    ratio = times[100_000] / times[10_000]
    yield f"100,000 rows take {peak:.0f} MiB (under 1,024)", peak < 1024
    yield f"ten times the rows take {ratio:.1f} times as long (at most 12)", ratio <= 12


def main(names):
    parts = {part.__name__: part for part in (defaults, linear, step, f1, scale)}
    if not parts.keys() >= set(names):
        sys.exit(__doc__)
    warnings.simplefilter("ignore", ConvergenceWarning)
    targets = []
    for name in names or parts:
        print(f"\n{parts[name].__doc__}")
        targets += parts[name]()
    print("", *(f"{'met   ' if met else 'MISSED'} {target}" for target, met in targets), sep="\n")
    return 0 if all(met for _, met in targets) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
