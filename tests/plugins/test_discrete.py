"""`distinct`, `sweep`, `flips` and `umda`, and `auto` on discrete variables."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, linear_sum_assignment

from metaopt import Choice, Integer, Real, minimize
from metaopt.features import cache
from metaopt.testing import check_promises

KINDS = [
    (Integer(-3, 4), 8),
    (Integer(1, 12, log=True), 12),
    (Real(0, 1, step=0.1), 11),
    (Choice([8, 0.5, 2]), 3),
    (Choice(["x", "y", "z", "w"]), 4),
    (Choice([True, False]), 2),
    (Real(2, 2), 1),
]


def tried(fun, space, *arguments, **options):
    seen = []
    result = minimize(lambda **v: seen.append(tuple(v.values())) or fun(seen[-1]), space, *arguments, **options)
    return result, seen


def rugged(point):
    return math.sin(sum((i + 1) * sum(map(ord, str(value))) for i, value in enumerate(point)))


@pytest.mark.parametrize("strategy", ["flips", "flips(heat=0.5)", "sweep", "umda", "distinct(de)"])
def test_keeps_the_promises(strategy):
    check_promises(strategy)


@settings(max_examples=40)
@given(
    kinds=st.lists(st.sampled_from(KINDS), min_size=1, max_size=3),
    budget=st.sampled_from([5, 60, 201, 5000]),
    strategy=st.sampled_from(["auto", "auto", "distinct(pso)", "distinct(nelder_mead)"]),
    is_limited=st.booleans(),
)
def test_no_point_is_paid_for_twice_and_the_run_stops_when_none_is_left(kinds, budget, strategy, is_limited):
    space, size = {f"v{i}": variable for i, (variable, _) in enumerate(kinds)}, math.prod(size for _, size in kinds)
    limit = (lambda **v: rugged([*v.values(), 0])) if is_limited else ()
    result, seen = tried(rugged, space, strategy, max_evals=budget, constraints=limit, noisy=False, seed=0)
    assert len(set(seen)) == len(seen) == result.nfev == min(budget, size)
    assert result.stop == ("max_evals" if size >= budget else "fixed" if size == 1 else "exhausted")


def test_only_the_look_for_noise_repeats_a_point():
    result, seen = tried(rugged, dict.fromkeys("ab", Integer(0, 7)), seed=0)
    assert (len(set(seen)), result.nfev, result.stop) == (64, 65, "exhausted")


def test_no_point_is_paid_for_twice_beside_real_variables():
    space = {"n": Integer(0, 5), "x": Real(0, 1)}
    _, seen = tried(lambda point: abs(point[0] - 2) + point[1], space, max_evals=1000, noisy=False, seed=0)
    assert len(set(seen)) == 1000


def test_a_full_cache_forgets_and_goes_on(monkeypatch):
    monkeypatch.setattr(cache, "MAX_POINTS", 50)
    result, seen = tried(rugged, dict.fromkeys("ab", Integer(0, 19)), max_evals=390, noisy=False, seed=0)
    assert len(set(seen)) < result.nfev == 390


def test_a_resumed_run_remembers(tmp_path):
    space, options = (
        dict.fromkeys("abc", Integer(0, 7)),
        {"checkpoint": tmp_path / "run.db", "same_objective": True, "seed": 0},
    )
    seen = [
        point for budget in (250, 999) for point in tried(rugged, space, max_evals=budget, noisy=False, **options)[1]
    ]
    assert len(set(seen)) == len(seen) == 512


def test_sweep_tries_every_combination():
    result, seen = tried(rugged, {"a": Integer(1, 6), "b": Integer(-2, 7)}, "sweep", seed=0)
    assert set(seen) == set(itertools.product(range(1, 7), range(-2, 8)))
    assert (result.stop, result.nfev) == ("converged", 1 + 60)  # after its one member


def test_flips_needs_one_turn_through_independent_bits():
    goal = np.random.default_rng(0).integers(2, size=200)
    result = minimize(lambda x: np.abs(x - goal).sum(), [(0, 1)] * 200, "flips", integrality=True, target=0, seed=0)
    assert (result.fun, result.nfev <= 201) == (0, True)


def test_heat_lets_flips_leave_a_local_minimum():
    def ring(x):
        return (x != np.roll(x, 1)).sum() + 0.1 * x.sum()

    def found(strategy, seed):
        options = {"integrality": True, "x0": np.ones(12), "max_evals": 300, "seed": seed}
        return minimize(ring, [(0, 1)] * 12, strategy, **options).fun == 0

    assert not any(found("flips", seed) for seed in range(10))
    assert sum(found("flips(heat=1)", seed) for seed in range(10)) >= 7


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("budget", [150, 400])
def test_the_order_of_a_choice_s_words_does_not_matter(seed, budget):
    costs = np.random.default_rng(seed).permuted(np.tile(np.arange(9), (5, 1)), axis=1)
    space = {f"v{i}": Choice(list("abcdefghi")) for i in range(5)}
    result, _ = tried(
        lambda point: costs[range(5), [ord(c) - 97 for c in point]].sum(), space, max_evals=budget, seed=seed
    )
    assert result.fun == 0


@pytest.mark.parametrize("strategy", ["flips(patience=none)", "auto"])
def test_a_feasible_assignment_is_improved(strategy):
    cost = np.random.default_rng(5).integers(1, 100, (6, 6))
    one_each = {"type": "eq", "fun": lambda x: np.r_[x.reshape(6, 6).sum(0), x.reshape(6, 6).sum(1)] - 1}
    options = {"constraints": one_each, "integrality": True, "x0": np.eye(6).ravel(), "max_evals": 1000, "seed": 0}
    result = minimize(lambda x: cost.ravel() @ x, [(0, 1)] * 36, strategy, **options)
    assert (result.feasible, result.fun) == (True, cost[linear_sum_assignment(cost)].sum())


def test_exchanges_keep_all_values_different():
    goal = np.random.default_rng(0).permutation(10)
    options = {"constraints": lambda x: 10 - len(set(x)), "integrality": True, "x0": np.arange(10), "seed": 0}
    assert minimize(lambda x: (x != goal).sum(), [(0, 9)] * 10, max_evals=3000, **options).x.tolist() == goal.tolist()


def test_a_search_that_finds_only_known_points_gives_way():
    options = {"integrality": True, "constraints": LinearConstraint(np.ones(3), 5, 5), "noisy": False, "seed": 0}
    result = minimize(lambda x: x @ [3, 1, 2], [(0, 9)] * 3, **options)
    assert (result.fun, result.stop) == (5, "exhausted")
    assert result.nit < 10_000
