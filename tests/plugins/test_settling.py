"""Stopping once the answer is found, where no budget is stated."""

import math

import numpy as np
import pytest

import metaopt
from metaopt import minimize

BOX = [(-5, 5)] * 3
TIMES = np.linspace(0, 4, 30)
DATA = 3 * np.exp(-0.7 * TIMES) + np.random.default_rng(0).normal(0, 0.02, 30)


def bowl(x):
    return float(np.cosh(x - 1.3).sum() - 3)


def ripples(x):
    return float(((x - 1.3) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1.3))).sum())


def decay(b):
    return b[0] * np.exp(-b[1] * TIMES) - DATA


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("limit", "best"), [((), 0), (lambda x: x[0] - 0.3, math.cosh(1) - 1)])
def test_a_convex_problem_ends_early(sign, limit, best):
    solve = minimize if sign > 0 else metaopt.maximize
    result = solve(lambda x: sign * bowl(x), BOX, constraints=limit, seed=0)
    assert result.stop == "settled"
    assert result.nfev < 2500
    assert sign * result.fun == pytest.approx(best, abs=1e-6)
    assert "give max_evals" in result.message


def test_a_fit_ends_early_and_has_its_standard_errors():
    early, whole = (metaopt.least_squares(decay, [1, 1], seed=0, max_evals=budget) for budget in (None, 4000))
    assert early.nfev < 1000
    assert early.x == pytest.approx(whole.x)
    assert early.x_stderr == pytest.approx(whole.x_stderr, rel=1e-4)


@pytest.mark.parametrize("options", [{"max_evals": 6000}, {"target": -1}])
def test_a_stated_budget_or_target_is_pursued(options):
    assert minimize(bowl, BOX, seed=0, **options).nfev == 6000


@pytest.mark.parametrize("fun", [ripples, lambda x: min(bowl(x), 1e-3), lambda x: bowl(x) + np.sin(1e9 * x[0]) / 10])
def test_it_goes_on_where_the_ends_differ(fun):
    assert minimize(fun, BOX, seed=0).nfev == 6000


def test_a_fit_goes_on_while_the_model_explains_nothing():
    def peak(b):
        return np.exp(-(((TIMES - b[0]) / 0.3) ** 2)) - np.exp(-(((TIMES - 2) / 0.3) ** 2))

    assert metaopt.least_squares(peak, [60], [(0, 100)], seed=0).x == pytest.approx([2])


@pytest.mark.parametrize("seed", range(4))
def test_a_fit_does_not_settle_on_a_frequency_of_zero(seed):
    times = np.linspace(0, 10, 200)
    wave = np.sin(9.3 * times) + np.random.default_rng(0).normal(0, 0.3, 200)
    space = {"w": metaopt.Real(1e-3, 50, log=True)}
    assert metaopt.least_squares(lambda w: np.sin(w * times) - wave, None, space, seed=seed).x["w"] == pytest.approx(
        9.3, abs=0.02
    )


def test_a_part_that_follows_still_gets_its_turn():
    assert minimize(bowl, BOX, "part(auto, share=0.9) >> de", seed=0).evals_by_stage["de"] > 500


def test_an_island_that_agrees_on_a_worse_minimum_does_not_end_the_run():
    def needle(x):
        return -1.0 if not x.any() else bowl(x)

    assert minimize(needle, BOX, "islands(restart(lbfgs, settle=0.001), de)", x0=[0, 0, 0], seed=0).nfev == 6000


def test_workers_stop_early_too():
    assert metaopt.least_squares(decay, [1, 1], parallel=4, seed=0).stop == "settled"


def test_a_journal_ends_as_it_did_and_goes_on_under_a_stated_budget(tmp_path):
    first, again = (minimize(bowl, BOX, seed=0, checkpoint=tmp_path / "run.db") for _ in range(2))
    assert (again.stop, again.nfev, again.resumed) == ("settled", first.nfev, first.nfev)
    longer = minimize(bowl, BOX, seed=0, checkpoint=tmp_path / "run.db", max_evals=3000)
    assert (longer.nfev, longer.resumed) == (3000, first.nfev)
    assert "replay" not in longer.message


def test_a_study_spends_its_default_budget():
    study = metaopt.compare(["auto"], ["sphere"], dim=2, runs=2, report=False)
    assert set(study.runs["nfev"]) == {4000}
