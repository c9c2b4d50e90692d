"""`Surrogate`, as a stranger's operator uses it."""

import math

import attrs
import numpy as np
import pytest

import metaopt
from metaopt import Operator, Surrogate, hookimpl

BOX = [(1, 5)] * 3
AT = np.random.default_rng(0).uniform(1.3, 4.7, (40, 3))


def fitted(fun, **options):
    """Return models of 50 random points, and whether they found anything to go by."""
    found = []

    @attrs.frozen
    class Look(Operator):
        needs_value = False

        @hookimpl
        def propose(self, run):
            surrogate = Surrogate(run)
            found.extend([surrogate, surrogate.fit(run.history)])
            run.converged = True

    metaopt.minimize(fun, BOX, metaopt.Part(Look(), population=50), max_evals=51, seed=1, **options)
    return found[:2]


@pytest.mark.parametrize(
    "fun",
    [
        lambda x: (x[0] - x[1]) ** 2 + 3 * (x[2] - 2) ** 2,
        lambda x: np.sin(2 * x).sum(),
        lambda x: x[0] ** 3 / x[1] ** 4 * x[2],
    ],
    ids=["quadratic", "a sum over the variables", "power law"],
)
def test_it_predicts_new_points(fun):
    truth = np.array([fun(x) for x in AT])
    errors = fitted(fun)[0].expected(AT).values - truth
    assert np.median(np.abs(errors)) < 0.02 * np.median(np.abs(truth - np.median(truth)))


def test_it_learns_each_limit_and_where_evaluations_fail():
    limits = [lambda x: x[1] - 4, lambda x: 1e6 * (4 - x[1] * x[2])]
    surrogate, _ = fitted(lambda x: math.nan if x[0] > 4 else x.sum(), constraints=limits)
    x = np.array([[2, 3, 3], [2, 4.3, 3], [2, 1.5, 2], [4.7, 3, 3]])
    assert (surrogate.expected(x).violations == 0).tolist() == [True, False, False, False]


def test_it_models_each_objective():
    surrogate, _ = fitted(lambda x: [x[0] ** 2, x[1] - x[0]], objectives=2)
    truth = np.column_stack([AT[:, 0] ** 2, AT[:, 1] - AT[:, 0]])
    assert surrogate.expected(AT).objectives == pytest.approx(truth, abs=0.05)


def test_a_pending_point_loses_its_promise():
    surrogate, _ = fitted(lambda x: np.sin(x[0] * x[1] / 3) + np.cos(x[1] * x[2] / 3))
    best = AT[[surrogate.promise(AT).argmax()]]
    before = surrogate.promise(best)
    surrogate.believe(best)
    assert surrogate.promise(best) < before - math.log(3)


@pytest.mark.parametrize("value", [1.0, math.nan])
def test_a_plateau_gives_nothing_to_go_by(value):
    assert fitted(lambda x: value if x[0] > 1.2 or value == 1 else 1.0)[1] is False


def test_no_pending_points_change_nothing():
    surrogate, _ = fitted(np.sum)
    before = surrogate.promise(AT)
    surrogate.believe(AT[:0])
    assert np.array_equal(surrogate.promise(AT), before)


def test_it_refuses_to_predict_without_a_fit():
    with pytest.raises(metaopt.UsageError, match="needs a fit"):
        fitted(lambda x: math.nan)[0].promise(AT)
