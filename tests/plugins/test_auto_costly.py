"""`auto` at 20 to 300 evaluations."""

import math

import numpy as np
import pytest
from scipy.optimize import rosen

import metaopt
from metaopt import Choice, Integer, Permutation, Real, minimize

LOADS = np.array([61, 37, 19, 7, 1])
LIGHTEST = (LOADS**0.25).sum() ** (4 / 3)  # by Lagrange's method


def beam(x, digits=17):
    """A cantilever of five sections, whose solver fails if it sags far."""
    sag = LOADS @ x**-3.0
    if sag > 3:
        raise RuntimeError("diverged")
    return {"mass": float(f"{x.sum():.{digits}g}"), "sag": float(f"{sag:.{digits}g}")}


def design(budget, digits=17, **options):
    options |= {"objectives": "mass", "limits": {"sag": (None, 1)}, "on_error": "skip", "args": (digits,)}
    return minimize(beam, [(1, 10)] * 5, max_evals=budget, **options)


@pytest.mark.parametrize("seed", range(3))
def test_a_design_that_often_fails_is_feasible_and_light_after_50_evaluations(seed):
    result = design(50, seed=seed)
    assert result.feasible
    assert result.fun == pytest.approx(LIGHTEST, rel=0.02)


@pytest.mark.parametrize(("budget", "gap"), [(50, 0.02), (120, 0.005)])
def test_outputs_with_six_digits_do_not_spoil_a_design(budget, gap):
    result = design(budget, digits=6, seed=0)
    assert result.feasible
    assert result.fun == pytest.approx(LIGHTEST, rel=gap)


def test_a_working_x0_is_improved_where_nearly_all_else_fails():
    x0 = np.array([7.0, 6.5, 5, 4.5, 2.6])

    def mass(x):
        return x.sum() if np.abs(np.log(x / x0)).max() < 0.5 else math.nan

    result = minimize(mass, [(0.5, 40)] * 5, x0=x0, constraints=lambda x: LOADS @ x**-3.0 - 1, max_evals=60, seed=0)
    assert result.fun == pytest.approx(LIGHTEST, rel=0.02)


def test_an_x0_that_the_models_cannot_beat_gets_a_descent():
    options = {"x0": np.full(6, 0.03), "constraints": lambda x: x[0] - 0.5, "max_evals": 60, "seed": 0}
    assert minimize(lambda x: rosen(5 * x + 1), [(-3, 7)] * 6, **options).fun < rosen(np.full(6, 1.15)) / 5


@pytest.mark.parametrize("options", [{"parallel": 4}, {"noisy": True}, {"objectives": 2}])
def test_it_leaves_a_region_that_lacks_the_optimum(options):
    def bowls(x):
        return [((x - 1.3) ** 2).sum(), ((x - 1.5) ** 2).sum()] if "objectives" in options else ((x - 1.3) ** 2).sum()

    result = minimize(bowls, [(-50, 50)] * 3, region=[(-1, 0)] * 3, max_evals=60, seed=0, **options)
    assert result.x == pytest.approx([1.35] * 3, abs=0.2)


def test_workers_get_the_last_digits_in_full_rounds():
    search, sizes = metaopt.Optimizer([(-5, 5)] * 4, parallel=4, max_evals=160, noisy=False, seed=0), set()
    while not search.done:
        sizes.add(len(search.ask()))
        search.tell([np.cosh(x - 1.3).sum() - 4 for x in search.ask()])
    assert sizes == {4, 8}  # the first two rounds are asked for together
    assert search.result.fun < 1e-9


def test_a_lab_gets_full_rounds_of_different_experiments():
    rng, rounds = np.random.default_rng(0), []
    search = metaopt.Optimizer([(40, 120), (5, 90), (0.5, 5), (1, 3)], parallel=8, max_evals=40, seed=0)
    while not search.done:
        rounds.append(search.ask())
        search.tell([(x[0] - 100) ** 2 / 100 + abs(x[2] - 1) + rng.normal() for x in rounds[-1]])
    assert [len(np.unique(one, axis=0)) for one in rounds] == [8, 8, 8, 8, 5, 1]
    assert search.result.fun_stderr is not None


@pytest.mark.parametrize(("budget", "least"), [(20, 18), (40, 35), (80, 72)])
def test_few_evaluations_go_to_repeats_under_noise(budget, least):
    rng = np.random.default_rng(0)
    result = minimize(lambda x: x @ x + rng.normal(0, 0.1), [(-1, 3)] * 3, max_evals=budget, seed=0)
    assert result.fun_stderr is not None
    assert len(result.evaluations[["x[0]", "x[1]", "x[2]"]].drop_duplicates()) >= least


def test_a_warm_start_stands_in_for_the_first_points():
    def bowl(x):
        return (x[0] - x[1] - 1) ** 2 + ((x[1:] - 1.3) ** 2).sum()

    earlier = minimize(bowl, [(-5, 5)] * 5, "random", max_evals=60, seed=0)
    assert minimize(bowl, [(-5, 5)] * 5, warm_start=earlier, max_evals=12, seed=0).fun < earlier.fun / 1000


def test_a_permutation_beside_conditions_ends_in_the_best_branch():
    space = {
        "order": Permutation(range(8)),
        "mode": Choice(["walk", "bike"]),
        "speed": Real(1e-3, 10, log=True, when={"mode": "bike"}),
        "gear": Integer(1, 12, when={"mode": "bike"}),
    }

    def cost(order, mode, speed=None, gear=None):
        length = np.abs(np.diff(order)).sum() / 4
        return length + (1 if mode == "walk" else 2 * (math.log10(speed) + 1) ** 2 + abs(gear - 4) / 2)

    assert [minimize(cost, space, max_evals=250, seed=seed).x["mode"] for seed in range(5)] == ["bike"] * 5


@pytest.mark.parametrize("budget", [11, 12, 20, 21, 200, 201])
def test_no_budget_is_a_cliff(budget):
    def bowl(x):
        return np.arange(1, 6) @ (x - [2.1, -1.4, 0.8, 2.6, -2.2]) ** 2

    assert minimize(bowl, [(-5, 5)] * 5, max_evals=budget, seed=0).fun < (
        bowl(np.zeros(5)) / 4 if budget < 13 else 1e-9
    )


def test_a_run_resumes_whose_warm_start_has_grown_by_repeats_that_showed_noise(tmp_path):
    rng, box = np.random.default_rng(0), [(-1, 3)] * 3

    def measured(x):
        return x @ x + rng.normal(0, 0.1)

    earlier = minimize(measured, box, "random", max_evals=4, seed=0)
    options = {"warm_start": earlier, "checkpoint": tmp_path / "run.db", "max_evals": 30, "seed": 0}
    first, again = (minimize(measured, box, **options) for _ in range(2))
    assert (again.strategy, again.fun) == (first.strategy, first.fun)
