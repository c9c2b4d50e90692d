import numpy as np
import pytest
from scipy.optimize import rosen

from metaopt import minimize
from metaopt.testing import check_promises
from metaopt_plugins.trust_region.model import Model

TURN = np.linalg.qr(np.random.default_rng(0).standard_normal((5, 5)))[0] * np.logspace(0, 2, 5)
OPTIMUM = np.array([1.3, -2.1, 0.4, 3.2, -0.7])


def valley(x):
    return (((x - OPTIMUM) @ TURN) ** 2).sum()


def test_keeps_the_promises():
    check_promises("trust_region")


def test_six_points_give_a_quadratic_in_two_variables():
    model, x = Model(2, radius=1.0), np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [0.7, 0.7]])
    model.add(x, x[:, 0] ** 2 + x[:, 0] * x[:, 1] + 2 * x[:, 1] ** 2 - 0.7 * x[:, 0])  # least at (0.4, -0.1)
    assert model.fit()
    move, promise, _ = model.descent(np.full(2, -9.0), np.full(2, 9.0))
    assert (*move, promise) == pytest.approx((0.4, -0.1, 0.14), abs=1e-3)
    assert model.descent(np.full(2, -9.0), np.array([0.2, 9.0]))[0][0] == 0.2


@pytest.mark.parametrize("strategy", ["trust_region", "auto"])
@pytest.mark.parametrize("scale", [1e-150, 1.0, 1e150])
def test_a_turned_valley_in_a_hundred_evaluations(strategy, scale):
    assert minimize(lambda x: scale * valley(x), [(-5, 5)] * 5, strategy, max_evals=100, seed=0).fun < 1e-8 * scale


def test_a_curved_valley_and_then_it_stops():
    result = minimize(rosen, [(-2, 2)] * 2, "trust_region", x0=[-1.2, 1], seed=0)
    assert (result.stop, result.fun < 1e-12, result.nfev < 300) == ("converged", True, True)


def test_an_optimum_on_the_bounds_beside_a_region_that_fails():
    result = minimize(
        lambda x: np.nan if x[1] < -1 else ((x - [7, 1]) ** 2).sum(), [(-5, 5)] * 2, "trust_region", seed=0
    )
    assert result.x == pytest.approx([5, 1], abs=1e-6)


@pytest.mark.parametrize("is_walled", [lambda x: x[0] > 2, lambda x: not x.any()])
def test_a_huge_penalty_counts_as_a_failure(is_walled):
    result = minimize(lambda x: 1e30 if is_walled(x) else ((x - 1.3) ** 2).sum(), [(-5, 5)] * 4, max_evals=100, seed=0)
    assert result.fun < 1e-9


def test_with_recall_its_first_step_goes_by_the_earlier_points():
    def bowl(x):
        return (x[0] - x[1]) ** 2 + ((x - 1.3) ** 2).sum()

    def after(recall):
        spec = f"part(random, share=0.9) >> trust_region(recall={recall})"
        return minimize(bowl, [(-5, 5)] * 3, spec, max_evals=44, seed=0).fun

    assert after(True) < 1e-6 < 0.1 < after(False)
