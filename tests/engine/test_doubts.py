import numpy as np
import pytest

from metaopt import Integer, Real, minimize

BOX = [(-5, 5)] * 2


@pytest.mark.parametrize(
    ("fun", "x0", "doubt"),
    [
        (lambda x: x @ x, [1, 2], None),
        (lambda x: x[0] ** 2 + x[1], None, "the answer lies on a bound of x[1]"),
        (lambda x: np.abs(x - [1, 2]).sum(), [1, 2], "the search never improved on x0"),
        (lambda x: 7.0, None, "every value was the same"),
    ],
)
def test_a_doubtful_answer_says_why(fun, x0, doubt):
    result = minimize(fun, BOX, x0=x0, max_evals=300, seed=0)
    assert result.doubt == doubt
    assert result.message.endswith(doubt or "(max_evals)")


def test_only_a_free_real_variable_counts_as_on_its_bound():
    space = {"rate": Real(1e-9, 1, log=True), "near": Real(1e-9, 1, log=True), "fixed": (2, 2), "count": Integer(1, 3)}
    result = minimize(lambda rate, near, fixed, count: np.log(rate) + np.log(near / 2e-9) ** 2 + count, space, seed=0)
    assert result.doubt == "the answer lies on a bound of rate"


def test_the_answer_is_shown_first_and_the_spec_last():
    result = minimize(np.sum, BOX, max_evals=50, seed=0)
    assert repr(result).startswith("Result(x=array([-5., -5.]), fun=-10.0,")
    assert repr(result).endswith(f"strategy={result.strategy!r})")


@pytest.mark.parametrize("strategy", ["auto", "cmaes", "nelder_mead", "lbfgs"])
@pytest.mark.parametrize(
    ("fun", "is_endless"),
    [
        (lambda x: (x[1] - x[0] ** 2) ** 2 - x[0], True),
        (lambda x: 1000 + (x[0] * x[1] - 1) ** 2 + x[1] ** 2, True),
        (lambda x: ((x - 1e4) ** 2).sum() - 2e8, False),
        (lambda x: np.abs(x - [500, 300]).sum(), False),
    ],
)
def test_a_descent_along_an_endless_valley_is_doubted_and_a_far_minimum_is_not(fun, is_endless, strategy):
    doubt = minimize(fun, x0=[1.0, 1], strategy=strategy, max_evals=1200, seed=1).doubt
    assert ("may fall without limit" in (doubt or "")) == is_endless


def test_a_slope_that_a_constraint_ends_is_no_doubt():
    result = minimize(lambda x: -x.sum(), x0=[1.0, 1], constraints=lambda x: x @ x - 1e4, max_evals=300, seed=1)
    assert (result.fun, result.doubt) == (pytest.approx(-100 * 2**0.5), None)
