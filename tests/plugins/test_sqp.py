from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, NonlinearConstraint, linprog, rosen

import metaopt
from metaopt import minimize
from metaopt.testing import check_promises

HS71 = 17.0140173  # Hock and Schittkowski (1981), problem 71


def equal(fun):
    return {"type": "eq", "fun": fun}


def hs71(strategy="sqp", units=1.0, **options):
    limits = [lambda x: units * (25 - x.prod()), equal(lambda x: x @ x - 40)]
    return minimize(lambda x: x[0] * x[3] * x[:3].sum() + x[2], [(1, 5)] * 4, strategy, constraints=limits, **options)


def tried(fun, *arguments, **options):
    seen = []
    result = minimize(lambda x: seen.append(x) or fun(x), *arguments, **options)
    return result, np.array(seen)


@pytest.mark.parametrize("strategy", ["sqp", "de @ project"])
def test_keeps_the_promises(strategy):
    check_promises(strategy)


def test_reaches_a_published_optimum_and_stops():
    result = hs71(x0=[1, 5, 5, 1], seed=0)
    assert (result.stop, result.feasible) == ("converged", True)
    assert result.nfev < 100
    assert result.fun == pytest.approx(HS71, abs=1e-4)
    assert result.x == pytest.approx([1, 4.7429994, 3.8211503, 1.3794082], abs=1e-3)


def test_differences_go_out_as_one_batch():
    search = metaopt.Optimizer([(0, 1)] * 7, "sqp", constraints=lambda x: x @ x - 1, max_evals=99, seed=0)
    search.tell([1.0])
    assert len(search.ask()) == 7 + 2


@pytest.mark.parametrize(
    ("strategy", "budget"), [("sqp", 300), ("auto", 600), ("cmaes", 300), ("de", 300), ("bayes", 25)]
)
def test_the_units_of_a_constraint_change_no_point(strategy, budget):
    def points(units):
        limits = [lambda x: units * (x @ x - 1), lambda x: 0.5 - x[0] * x[1] - x[0]]
        return tried(rosen, [(-2, 2)] * 2, strategy, constraints=limits, max_evals=budget, seed=1)[1]

    assert points(2.0**30) == pytest.approx(points(1.0))  # a power of two, so that nothing is rounded
    assert points(2.0**-30) == pytest.approx(points(1.0))


def test_an_equality_in_large_units_keeps_its_absolute_tolerance():
    result = minimize(rosen, [(-2, 2)] * 2, constraints=equal(lambda x: 1e10 * (x @ x - 1)), max_evals=1000, seed=0)
    assert abs(1e10 * (result.x @ result.x - 1)) <= 1e-4
    assert result.fun == pytest.approx(0.0456748, rel=1e-4)


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), dim=st.integers(2, 12))
def test_linear_programmes_agree_with_linprog(seed, dim):
    rng = np.random.default_rng(seed)
    rows, costs = rng.uniform(0, 1, (dim, dim)), -rng.uniform(1, 5, dim)
    limits = LinearConstraint(rows, -np.inf, 3)
    result = minimize(lambda x: costs @ x, [(0, 10)] * dim, "sqp", constraints=limits, seed=0)
    assert result.feasible
    assert result.fun == pytest.approx(linprog(costs, rows, np.full(dim, 3), bounds=(0, 10)).fun, rel=1e-6)


@pytest.mark.parametrize("strategy", ["auto", "sqp", "de @ project"])
def test_no_evaluation_is_spent_to_learn_that_weights_sum_to_one(strategy):
    blend, whole = np.array([0.4, 0.3, 0.15, 0.1, 0.05]), LinearConstraint(np.ones(5), 1, 1)
    options = {"constraints": whole, "max_evals": 600, "seed": 0}
    result, points = tried(lambda w: ((w - blend) ** 2).sum(), [(0, 1)] * 5, strategy, **options)
    assert points[0].sum() == pytest.approx(1)
    assert np.mean(np.abs(points.sum(axis=1) - 1) <= 1e-4) > 0.9
    assert result.fun < 0.01


def test_exact_gradients_and_linear_limits_need_no_differences():
    centre, limit = np.arange(40.0), LinearConstraint(np.ones(40), -np.inf, 740)
    both = lambda x: (((x - centre) ** 2).sum(), 2 * (x - centre))  # noqa: E731
    result = minimize(both, [(-99, 99)] * 40, "sqp", jac=True, constraints=limit, seed=0)
    assert result.x == pytest.approx(centre - 1, abs=1e-6)
    assert result.nfev < 40


@pytest.mark.parametrize("seed", range(3))
def test_auto_with_an_integer_in_150_evaluations(seed):
    result = hs71("auto", integrality=[1, 0, 0, 0], max_evals=150, seed=seed)
    assert result.feasible
    assert result.fun == pytest.approx(HS71, rel=1e-3)


@pytest.mark.parametrize(
    "report",
    [lambda g, rng: np.ceil(4 * g), lambda g, rng: float(g > 0), lambda g, rng: g * rng.lognormal(0, 0.5)],
    ids=["stepped", "pass or fail", "noisy"],
)
def test_auto_falls_back_on_ranks(report):
    rng = np.random.default_rng(0)
    result = minimize(np.sum, [(-1, 3)] * 3, constraints=lambda x: report(x @ x - 1, rng), max_evals=3000, seed=0)
    assert result.fun == pytest.approx(-np.sqrt(3), abs=2e-3)


def test_limits_that_contradict_each_other_end_at_the_least_violation():
    limits = [lambda x: x @ x - 1, NonlinearConstraint(lambda x: x[0], 2, 3)]
    result = minimize(np.sum, [(-5, 5)] * 2, constraints=limits, max_evals=500, seed=0)
    assert not result.success
    assert 1 <= result.violation <= 3.001


def test_constraints_that_are_told_are_modelled_too():
    search = metaopt.Optimizer([(-2, 3)] * 2, "sqp", max_evals=100, seed=0)
    while not search.done:
        points = search.ask()
        search.tell(points.sum(axis=1), constraints=(points**2).sum(axis=1) - 2)
    assert search.result.x == pytest.approx([-1, -1], abs=1e-4)


def test_a_resumed_run_has_each_constraint_s_value(tmp_path):
    whole = hs71("auto", max_evals=300, seed=1)
    hs71("auto", max_evals=300, seed=1, checkpoint=tmp_path / "run.db", callback=lambda result: result.nit == 9)
    again = hs71("auto", max_evals=300, seed=1, checkpoint=tmp_path / "run.db")
    assert again.resumed > 9
    assert again.history == whole.history


def test_linear_constraints_are_met_with_too_few_evaluations_for_two_gradients():
    result = minimize(lambda x: x @ x, [(0, 1)] * 300, constraints=LinearConstraint(np.ones(300), 1, 1), max_evals=20)
    assert result.feasible


COSTS = np.random.default_rng(1).uniform(1, 9, (3, 12))


def ends_of_front(constraints, **options):
    result = minimize(lambda x: COSTS @ x, [(-2, 2)] * 12, objectives=3, constraints=constraints, **options)
    return result.front.to_numpy()[:, 12:15].min(axis=0)


@pytest.mark.parametrize("high", [6, np.inf])
def test_a_front_under_a_linear_constraint_has_every_end(high):
    # The least cost has the 7 cheapest variables at 2, the next at 0, and the 4 dearest at -2.
    least = np.sort(COSTS) @ np.repeat([2, 0, -2], [7, 1, 4])
    assert ends_of_front(LinearConstraint(np.ones(12), 6, high), max_evals=2000, seed=0) == pytest.approx(
        least, abs=0.01
    )


@pytest.mark.parametrize("is_centred", [False, True])
def test_a_front_on_a_sphere_has_every_end(is_centred):
    constraints = [equal(lambda x: x @ x - 4)]
    costs = COSTS
    if is_centred:
        constraints.append(LinearConstraint(np.ones(12), 0, 0))
        costs = COSTS - COSTS.mean(axis=1, keepdims=True)
    least = -2 * np.linalg.norm(costs, axis=1)
    assert ends_of_front(constraints, max_evals=4000, seed=0) == pytest.approx(least, rel=0.01)


@pytest.mark.parametrize("jac", [None, np.ones_like])
@pytest.mark.parametrize(("radius", "least"), [(None, -3), (1, -np.sqrt(3))])
def test_a_descent_from_a_warm_start_measures_the_constraints_again(jac, radius, least):
    constraints = [LinearConstraint([1, -1, 0], 0, 0)]
    if radius:
        constraints.append(lambda x: x @ x - radius**2)
    options = {"jac": jac, "constraints": constraints, "max_evals": 150, "seed": 0}
    earlier = np.array([[0.3, 0.3, 0.1]]), [0.7]
    assert minimize(np.sum, [(-1, 1)] * 3, "sqp", warm_start=earlier, **options).fun == pytest.approx(least, abs=1e-3)


@pytest.mark.parametrize("max_evals", range(40, 100, 11))
def test_a_descent_that_its_budget_cuts_short_ends_on_the_constraints(max_evals):
    sphere = equal(lambda x: x @ x - 4)
    result = minimize(lambda x: COSTS[0] @ x, [(-2, 2)] * 12, "sqp", constraints=sphere, max_evals=max_evals, seed=0)
    assert result.feasible
    assert result.fun < -np.linalg.norm(COSTS[0])  # half of the least


def test_the_first_end_of_a_front_is_no_scale_for_the_second():
    weighted = metaopt.parse_strategy("weighted(sqp, goals=2)")
    course = SimpleNamespace(state=SimpleNamespace(), record=SimpleNamespace(value=0.0), progress=0.0, rng=None)
    course.front = np.array([[5.0, 5.0]])
    weighted.next_leg(course)
    course.front = np.array([[0, 10], [1e-8, 10 - 1e-3]])  # all that the first descent has left of it
    first_end, second_end = weighted.next_leg(course).goal(np.array([[0.0, 10], [10, 0]]))
    assert second_end < first_end
