import itertools
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

import metaopt
from metaopt import Choice, Integer, Permutation, Real
from metaopt.testing import check_promises

BOX = [(-5, 5)] * 3


def bowl(x):
    return float(((x - 1.3) ** 2).sum())


def asked(fun, bounds, strategy="bayes", seed=0, **options):
    points = []
    result = metaopt.minimize(lambda x: points.append(tuple(x)) or fun(x), bounds, strategy, seed=seed, **options)
    return points, result


def test_keeps_the_engines_promises():
    check_promises("bayes(batch=200, memory=10)")  # the defaults take several times as long


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_the_objectives_scale_changes_nothing(scale):
    assert asked(lambda x: scale * bowl(x), BOX, max_evals=30)[0] == asked(bowl, BOX, max_evals=30)[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("elsewhere", [None, 1e300, math.nan, 60.0])
def test_solves_a_bowl_beside_outliers_failures_and_plateaus(elsewhere):
    def fun(x):
        return bowl(x) if elsewhere is None or x[0] > -1 else elsewhere

    assert asked(fun, BOX, max_evals=70)[1].fun < 0.02  # random search gets about 2


def test_finds_the_corner_of_two_constraints():
    result = asked(bowl, BOX, max_evals=40, constraints=[lambda x: x[0], lambda x: x[1] ** 3 - 1])[1]
    assert result.feasible
    assert result.fun == pytest.approx(1.3**2 + 0.3**2, abs=0.01)


def test_learns_a_small_feasible_region_from_the_signed_limits():
    result = asked(bowl, BOX, max_evals=30, constraints=lambda x: (x + 3) @ (x + 3) - 0.25)[1]  # 0.05% of the box
    assert result.feasible


def test_models_the_worst_of_very_many_limits():
    normals = np.random.default_rng(0).normal(size=(60, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    result = asked(bowl, BOX, max_evals=40, constraints=lambda x: normals @ x - 1)[1]
    exact = asked(bowl, BOX, "sqp", constraints=LinearConstraint(normals, -np.inf, 1))[1]
    assert result.feasible
    assert result.fun == pytest.approx(exact.fun, rel=0.02)


def test_all_points_meet_linear_constraints():
    limits = [LinearConstraint([1, 1, 1], 1, 1), LinearConstraint([1, -1, 0], 1, np.inf)]
    result = asked(bowl, BOX, max_evals=30, constraints=limits)[1]
    assert result.evaluations["feasible"].all()
    assert result.x == pytest.approx([5 / 6, -1 / 6, 1 / 3], abs=0.05)


def test_keeps_away_from_where_evaluations_fail():
    points, result = asked(lambda x: math.nan if x[0] > 0 else bowl(x), BOX, max_evals=60)
    assert result.fun < 1.3**2 + 0.5
    assert np.mean(np.array(points)[10:, 0] > 0.5) < 0.25


@pytest.mark.parametrize("count", [2, 3, 5])
def test_spreads_along_a_front(count):
    angles = 2 * np.pi * np.arange(count) / count
    centres = np.column_stack([np.cos(angles), np.sin(angles), np.ones(count)])
    front = asked(lambda x: ((x - centres) ** 2).sum(axis=1), BOX, objectives=count, max_evals=45)[1].front
    assert len(front) > 15
    assert np.median(np.abs(front["x[2]"] - 1)) < 0.15
    assert front[[f"f[{i}]" for i in range(count)]].min().max() < 0.4


def test_under_noise_the_models_average():
    def error(seed):
        rng = np.random.default_rng(seed)
        return bowl(asked(lambda x: bowl(x) + rng.normal(0, 2), BOX, seed=seed, noisy=True, max_evals=60)[1].x)

    assert np.median([error(seed) for seed in range(5)]) < 0.3  # far less than the noise


def test_it_converges_when_it_expects_less_than_tol():
    result = asked(bowl, BOX, "bayes(tol=0.001)", max_evals=100)[1]
    assert result.stop == "converged"
    assert result.fun < 0.1


def test_it_can_leave_permutations_as_they_are():
    space = {"order": Permutation(range(6)), "x": (-5, 5)}
    result = metaopt.minimize(lambda order, x: order[0] + x * x, space, "bayes(orders=False)", max_evals=30, seed=0)
    assert result.evaluations["order"].astype(str).nunique() == 1
    assert abs(result.x["x"]) < 0.05


@pytest.mark.parametrize("workers", [3, 16, 100])
def test_each_round_fills_the_workers_with_new_points(workers):
    search = metaopt.Optimizer(BOX, "bayes", parallel=workers, max_evals=9 * workers, seed=0)
    for _ in range(3):
        points = search.ask()
        assert len(np.unique(points, axis=0)) == len(points)
        assert len(points) % workers == 0
        search.tell([bowl(x) for x in points])


def test_two_searches_side_by_side_do_not_take_the_same_place():
    search = metaopt.Optimizer([(0, 30)], "islands(bayes, bayes)", integrality=True, max_evals=28, seed=0)
    search.tell([bowl(x) for x in search.ask()])
    first, second = search.ask()
    assert first != second


@pytest.mark.parametrize("seed", range(3))
def test_solves_a_mixed_problem_whose_choices_have_no_order(seed):
    costs = {"a": 0.5, "b": 2, "c": 1, "d": 3, "e": 0, "f": 2.5}
    space = {"kind": Choice(costs), "rate": Real(1e-6, 1, log=True), "depth": Integer(1, 30)}

    def cost(kind, rate, depth):
        return costs[kind] + (math.log10(rate) + 4) ** 2 + (depth - 11) ** 2 / 20

    best = metaopt.minimize(cost, space, "bayes", max_evals=60, seed=seed).x
    assert best == {"kind": "e", "rate": pytest.approx(1e-4, rel=0.3), "depth": 11}


@settings(max_examples=15)
@given(st.lists(st.integers(3, 4), min_size=2, max_size=3), st.integers(1, 7), st.integers(0, 99), st.booleans())
def test_tries_each_point_of_a_discrete_space_once(sizes, batch, seed, flat):
    bounds, spec = [(-1, size - 2) for size in sizes], f"bayes(batch={batch}, memory=10)"
    points, result = asked((lambda x: 0) if flat else bowl, bounds, spec, seed, integrality=True, max_evals=500)
    assert sorted(points) == list(itertools.product(*(range(low, high + 1) for low, high in bounds)))
    assert result.stop == "converged"


@pytest.mark.parametrize("integrality", [True, False])
def test_repeats_no_point_in_the_corner_of_a_large_space(integrality):
    points, result = asked(np.sum, [(0, 50)] * 5, "bayes(memory=20)", integrality=integrality, max_evals=150)
    assert result.fun == 0
    assert len(set(points)) == 150


def test_batches_have_the_stated_size():
    search, sizes = metaopt.Optimizer(BOX, "bayes(batch=4)", max_evals=23, seed=0), []
    while not search.done:
        sizes.append(len(search.ask()))
        search.tell([bowl(x) for x in search.ask()])
    assert sizes == [8, 4, 4, 4, 3]


@pytest.mark.parametrize("spec", ["part(uniform + bayes, population=3)", "uniform >> bayes", "bayes >> uniform"])
def test_works_with_other_strategies(spec):
    assert asked(bowl, BOX, spec, max_evals=100)[1].fun < 0.1


def test_memory_is_modest_in_many_dimensions():
    tracemalloc.start()
    try:
        result = metaopt.minimize(bowl, [(-5, 5)] * 50_000, "bayes", max_evals=26, seed=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.nfev == 26
    assert peak < 150e6


def test_with_tol_it_leaves_a_slanted_valley_to_a_descent():
    def valley(x):
        across = abs(x.sum() - 1)
        return 1e6 * across**2 * (1 + 0.3 * np.sin(10 * np.log(across + 1e-9))) + bowl(x)

    assert np.median([asked(valley, BOX, "bayes(tol=0.003)", seed, max_evals=80)[1].nfev for seed in range(7)]) < 45
