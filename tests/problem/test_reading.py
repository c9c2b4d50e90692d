"""Input that could be misread is read rightly, or refused."""

import math
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas
import pytest

import metaopt
from metaopt import Choice, Real, UsageError
from metaopt.problem.numbers import as_value
from metaopt.sklearn.parameters import ParameterSpace


class Tensor:
    """Like one that tracks gradients: NumPy may not read it."""

    shape = ()

    def __float__(self):
        return 2.5

    def __array__(self, *_, **__):
        raise RuntimeError("detach it first")


@pytest.mark.parametrize(
    "value",
    [pandas.Series([2.5], ["a"]), pandas.DataFrame([[2.5]]), Tensor(), [Tensor()], np.ma.array([2.5]), Decimal("2.5")],
    ids=lambda value: type(value).__name__,
)
def test_anything_that_is_one_number_is_a_value(value):
    assert as_value(value) == 2.5


@pytest.mark.parametrize("value", ["2.5", None, 1j, [1, [2, 3]], {}, pandas.Series([1, 2]), ["2.5"]], ids=repr)
def test_nothing_else_is(value):
    with pytest.raises(UsageError, match="must return one number"):
        as_value(value)


def test_masked_and_huge_values():
    assert all(math.isnan(as_value(value)) for value in (np.ma.masked, [np.ma.masked], np.ma.array([0], mask=True)))
    assert as_value(-(10**400)) == -math.inf


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_masked_value_or_constraint_never_wins(vectorized):
    options = {"vectorized": vectorized, "max_evals": 100, "seed": 1}
    assert metaopt.minimize(lambda x: np.ma.sqrt(0.5 - x[..., 0]) + 1, [(0, 1)], "pso", **options).fun >= 1
    limit = lambda x: -np.ma.sqrt(x - 0.5)  # noqa: E731
    assert metaopt.minimize(lambda x: x[..., 0], [(0, 1)], "pso", constraints=limit, **options).fun >= 0.5


@pytest.mark.parametrize(
    "bounds",
    [
        (np.array([0, 1]), np.array([5, 9])),
        [np.array([0, 1]), np.array([5, 9])],
        ([0, 1], [5, 9]),
        (np.array([-1, 2]), np.array([-1, 5])),
        np.array([[0, 0], [1, 1]]),
        [[-1, -2], [1, 2]],
        (np.zeros(3), np.ones(3)),
    ],
    ids=repr,
)
def test_lows_and_highs_are_refused(bounds):
    with pytest.raises(UsageError, match=r"zip\(lows, highs\)"):
        metaopt.Optimizer(bounds)


@pytest.mark.parametrize(
    "bounds",
    [
        [(0, 1), (5, 9)],
        ((0, 1), (5, 9)),
        [[0, 1], [5, 9]],
        np.array([[0, 1], [5, 9]]),
        zip([0, 5], [1, 9], strict=True),
    ],
    ids=lambda bounds: type(bounds).__name__,
)
def test_the_usual_pairs_are_pairs(bounds):
    assert metaopt.minimize(sum, bounds, max_evals=50).x.tolist() == [0, 5]


@pytest.mark.parametrize(
    "options",
    [[Real(0, 1)], [SimpleNamespace(g=Real(0, 1))], [1, {"g": Real(0, 1)}], [("a", {"g": [Choice([1])]})]],
    ids=repr,
)
def test_a_variable_among_options_is_refused(options):
    for build in (Choice, lambda listed: ParameterSpace({"p": listed}, budget=10)):
        with pytest.raises(UsageError, match="would not be searched"):
            build(options)


def test_a_range_too_narrow_for_floats_is_refused():
    with pytest.raises(UsageError, match=r"bounds\[1\] must span at least"):
        metaopt.Optimizer([(0, 1), (0, 5e-324)])


def test_a_failed_first_point_does_not_outrank_infeasible_ones():
    search = metaopt.Optimizer([(0, 10)] * 2, max_evals=600, seed=1)
    search.tell([None] * len(search.ask()))
    assert (search.result.feasible, search.result.violation) == (False, math.inf)
    while not search.done:
        points = search.ask()
        search.tell(points.sum(axis=1), constraints=9.9 - points)
    assert search.result.feasible


def test_an_optimizer_with_gradients_must_be_told_them():
    search = metaopt.Optimizer([(-5, 5)] * 2, "lbfgs", has_gradient=True, seed=1)
    while not search.done:
        x = search.ask()
        if search.needs_gradients:
            with pytest.raises(UsageError, match="need gradients="):
                search.tell(((x - 1) ** 2).sum(axis=1))
        search.tell(((x - 1) ** 2).sum(axis=1), gradients=2 * (x - 1))
    assert search.result.fun < 1e-15 < search.result.njev
