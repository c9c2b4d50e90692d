import math

import attrs
import numpy as np
import pytest

import metaopt
from metaopt import Choice, Operator, Real, UsageError, hookimpl
from metaopt.testing import check_run

BOX = [(-5, 5)] * 4
TURN = np.linalg.qr(np.random.default_rng(0).standard_normal((4, 4)))[0] * np.logspace(0, 1, 4)


def valley(x):
    return float((((x - 1.3) @ TURN) ** 2).sum())


def batch_sizes(fun, spec, **options):
    sizes = []

    @attrs.frozen
    class Count(Operator):
        @hookimpl
        def update(self, trial):
            sizes.append(len(trial))

    metaopt.minimize(fun, BOX, metaopt.parse_strategy(spec) @ Count(), population=20, seed=0, **options)
    return sizes


@pytest.mark.parametrize("name", ["pso", "de", "cmaes"])
def test_it_does_better_with_half_of_the_evaluations(name):
    plain = metaopt.minimize(valley, BOX, name, max_evals=300, seed=1)
    assert metaopt.minimize(valley, BOX, f"{name} @ screen", max_evals=150, seed=1).fun < plain.fun


def test_the_choice_of_points_gains_without_the_guess():
    def errors(spec):
        return [metaopt.minimize(valley, BOX, spec, population=20, max_evals=150, seed=seed).fun for seed in range(3)]

    assert np.median(errors("de @ screen(guess=False)")) < np.median(errors("de")) / 3


def test_it_evaluates_its_share_where_the_models_are_right():
    assert batch_sizes(valley, "de @ screen(share=0.3)", max_evals=120)[-4:-1] == [6, 6, 6]


def test_it_evaluates_all_where_the_models_know_nothing():
    sizes = batch_sizes(lambda x: math.sin(1e6 * valley(x)), "uniform @ screen", max_evals=300)
    assert np.median(sizes) == 20


def test_it_learns_constraints():
    result = metaopt.minimize(np.sum, BOX, "de @ screen", constraints=lambda x: x @ x - 4, max_evals=150, seed=0)
    assert result.feasible
    assert result.fun == pytest.approx(-4, abs=0.02)


def test_it_serves_a_front():
    def distance(spec):
        front = metaopt.minimize(
            lambda x: [(x - 1) @ (x - 1), (x + 1) @ (x + 1)],
            BOX,
            spec,
            objectives=2,
            population=20,
            max_evals=140,
            seed=0,
        ).front
        return np.median(np.sqrt(front[["f[0]", "f[1]"]]).sum(axis=1) - 4)

    assert distance("ga @ screen") < 0.8 * distance("ga")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["velocity", "de", "cmaes", "shade", "ga", "levy", "umda"])
@pytest.mark.parametrize(
    ("fun", "options"),
    [
        (lambda x: 1.0, {}),
        (lambda x: math.nan if x[0] > 0 else valley(x), {"integrality": [True, False, True, False]}),
    ],
)
def test_it_keeps_the_engines_promises(name, fun, options):
    assert check_run(fun, BOX, f"{name} @ screen", max_evals=60, population=12, seed=0, **options).nfev == 60


def test_it_works_with_choices_conditions_and_noise():
    rng = np.random.default_rng(0)
    space = {"kind": Choice(["a", "b", "c"]), "rate": Real(1e-4, 1, log=True, when={"kind": "b"}), "x": (-5, 5)}

    def cost(kind, x, rate=None):
        return (x - 1) ** 2 + (abs(math.log10(rate) + 2) if kind == "b" else 2) + rng.normal(0, 0.02)

    best = metaopt.minimize(cost, space, "de @ screen", noisy=True, population=16, max_evals=200, seed=0).x
    assert best == {"kind": "b", "rate": pytest.approx(0.01, rel=0.6), "x": pytest.approx(1, abs=0.4)}


def test_a_search_from_one_point_is_refused():
    with pytest.raises(UsageError, match="'lbfgs' searches from one point"):
        metaopt.parse_strategy("lbfgs @ screen")


def test_a_genetic_algorithm_still_learns_its_moves_on_a_permutation():
    def length(order):
        return np.abs(np.diff(order)).sum()

    assert metaopt.minimize(length, metaopt.Permutation(range(8)), "ga @ screen", max_evals=300, seed=0).fun <= 11


def test_it_goes_on_the_stage_of_a_recipe():
    assert metaopt.parse_strategy("nsga2 @ screen").spec == "part(ga @ screen, population=100)"
