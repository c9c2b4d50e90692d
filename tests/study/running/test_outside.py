"""Other libraries' optimisers as entrants."""

import concurrent.futures
import contextlib
import copy
import functools
import itertools
import json
import pickle
import random
import threading

import cloudpickle
import numpy as np
import pytest
from scipy import optimize

from metaopt import Choice, Integer, Permutation, Problem, Real, UsageError, compare

BOX = [(-1.0, 2.0)] * 2


class Spy:
    def __init__(self):
        self.points, self.threads = [], set()

    def __call__(self, x):
        self.points.append(x.copy())
        self.threads.add(threading.current_thread())
        return float(x @ x)


def one_run(optimiser, problem, max_evals=20):
    return compare({"it": optimiser}, {"p": problem}, runs=1, max_evals=max_evals, baseline=False)


def visiting(*points):
    return lambda fun, bounds, max_evals, seed: [fun(point) for point in points]


def sampler(fun, bounds, max_evals, seed):
    rng = np.random.default_rng(seed)
    while True:
        fun(rng.uniform(*np.transpose(bounds)))


def catches_everything(fun, bounds, max_evals, seed):
    while True:
        with contextlib.suppress(BaseException):
            sampler(fun, bounds, max_evals, seed)


def wraps_the_error(fun, bounds, max_evals, seed):
    try:
        sampler(fun, bounds, max_evals, seed)
    except BaseException as error:
        raise RuntimeError("the objective failed") from error


def in_threads(fun, bounds, max_evals, seed):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(fun, np.random.default_rng(seed).random((10 * max_evals, 2))))


def in_rows(fun, bounds, max_evals, seed):
    for number in itertools.count():
        assert fun(np.random.default_rng(number).random((7, 2))).shape == (7,)


def copying(fun, bounds, max_evals, seed):
    sampler(copy.deepcopy(fun), bounds, max_evals, seed)


def scipy_de(fun, bounds, max_evals, seed):
    optimize.differential_evolution(fun, bounds, seed=seed, maxiter=max_evals, tol=0)


@pytest.mark.parametrize(
    "optimiser", [sampler, catches_everything, wraps_the_error, in_threads, in_rows, copying, scipy_de]
)
def test_it_is_cut_off_at_the_budget_and_gets_its_best_point(optimiser):
    spy = Spy()
    run = one_run(optimiser, Problem(spy, BOX), 50).runs.iloc[0]
    best = min(spy.points, key=lambda x: x @ x)
    assert (run.status, run.nfev, len(spy.points)) == ("ok", 50, 50)
    assert (run.fun, run.x) == (best @ best, best.tolist())
    assert spy.threads == {threading.current_thread()}


def test_scipy_runs_as_it_does_alone():
    alone, entered = Spy(), Spy()
    optimize.differential_evolution(alone, BOX, seed=0, maxiter=5, tol=0, polish=False)
    one_run(scipy_de, Problem(entered, BOX), len(alone.points))
    assert np.array_equal(alone.points, entered.points)


def test_what_it_claims_is_not_read_and_stopping_early_is_said():
    def boastful(fun, bounds, *, seed, max_evals):
        fun([1, 1]), fun([0, 1]), fun([2, 0])
        return optimize.OptimizeResult(x=[0, 0], fun=0)

    study = one_run(boastful, Problem(Spy(), BOX))
    assert (study.runs.fun.item(), study.runs.x.item()) == (1, [0, 1])
    assert study.curves("it", "p")[0].to_dict() == {1: 2, 2: 1, 3: 1}
    assert "it stopped on p with 85% of its budget left." in study.verdict


def test_a_point_outside_the_box_is_moved_onto_it_and_one_with_nan_is_not_evaluated():
    spy, answers = Spy(), []

    def straying(fun, bounds, max_evals, seed):
        answers.extend(fun(x) for x in ([5, -np.inf], [np.nan, 0], [1, 1]))

    study = one_run(straying, Problem(spy, BOX), 3)
    assert (np.array(spy.points).tolist(), answers) == ([[2, -1], [1, 1]], [5, np.inf, 2])
    assert study.runs.nfev.item() == 3
    assert "it asked for 2 points outside the bounds" in study.verdict


def test_it_minimises_a_maximised_and_vectorized_problem():
    problem = Problem(lambda x: 3 - (x**2).sum(axis=1), BOX, maximize=True, vectorized=True, optimum=3)
    run = one_run(scipy_de, problem, 900).runs.iloc[0]
    assert (run.fun, run.error) == pytest.approx((3, 0), abs=1e-6)


def test_it_searches_the_coordinates_that_operators_do():
    seen = []

    def corners(fun, bounds, max_evals, seed):
        seen.extend(bounds)
        fun([high for _, high in bounds])

    space = {"n": Integer(1, 4), "fixed": Real(2, 2), "rate": Real(0.01, 1, log=True), "kind": Choice(["a", "b"])}
    run = one_run(corners, Problem(lambda n, fixed, rate, kind: n, space)).runs.iloc[0]
    assert (len(seen), seen[0], seen[2]) == (3, (0.5, 4.5), (-0.5, 1.5))
    assert run.x == {"n": 4, "fixed": 2, "rate": pytest.approx(1), "kind": "b"}
    order = Problem(lambda items: items.index("c"), Permutation(["a", "b", "c"]))
    assert one_run(visiting([1, 2, 0]), order).runs.x.item() == ["c", "a", "b"]


def test_a_point_and_its_constraints_cost_one_evaluation_and_feasible_comes_first():
    answers = []

    def careful(fun, bounds, max_evals, seed, constraints):
        for x in ([0, 0], [2, 2], [1, 0.5]):
            answers.append((constraints(x).tolist(), fun(x)))

    run = one_run(careful, Problem(Spy(), BOX, constraints=[lambda x: 1 - x[0], lambda x: x[1] - 1])).runs.iloc[0]
    assert answers == [([1, -1], 0), ([-1, 1], 8), ([0, -0.5], 1.25)]
    assert (run.nfev, run.fun, run.status) == (3, 1.25, "ok")


@pytest.mark.parametrize(
    ("optimiser", "objective", "nfev", "message"),
    [
        (lambda fun, bounds, max_evals, seed: fun([0, 0]) / 0, Spy(), 1, "ZeroDivisionError"),
        (lambda fun, bounds, max_evals, seed: None, Spy(), 0, "no usable value in 0 evaluations"),
        (visiting([0, 0, 0]), Spy(), 0, "a point of 2 numbers"),
        (catches_everything, lambda x: {}["key"], 0, "KeyError"),
        (sampler, lambda x: np.nan, 20, "no usable value"),
        (lambda fun, bounds, max_evals, seed: cloudpickle.dumps(fun), Spy(), 0, "cannot go to another process"),
        (lambda fun, bounds, max_evals, seed: pickle.dumps(fun), Spy(), 0, "cannot go to another process"),
    ],
)
def test_failures_are_named(optimiser, objective, nfev, message):
    run = one_run(optimiser, Problem(objective, BOX)).runs.iloc[0]
    assert (run.status, run.nfev, run.x) == ("failed", nfev, None)
    assert message in run.message


@pytest.mark.parametrize(
    ("problem", "options", "reason"),
    [
        ("welded-beam", {}, "parameter `constraints`"),
        ("zdt1", {}, "several objectives"),
        (Problem(sum, BOX, noisy=True), {}, "under noise"),
        (Problem(sum, [(0, None)]), {}, "finite bounds"),
        ("sphere", {"max_iters": 5}, "iterations cannot be counted"),
    ],
)
def test_what_would_be_unfair_is_refused_before_the_first_run(problem, options, reason, tmp_path):
    with pytest.raises(UsageError, match=f"optimiser 'sampler' cannot run on .*{reason}"):
        compare(["pso", sampler], problem, out=tmp_path / "study", **options)
    assert not (tmp_path / "study").exists()


def test_a_function_of_another_shape_is_told_the_right_one():
    with pytest.raises(UsageError, match=r"\(fun, bounds, max_evals, seed\)"):
        compare(lambda fun, bounds: None, "sphere")


def test_it_is_said_what_only_the_others_were_given():
    assert "it is not given the region" in one_run(sampler, Problem(sum, BOX, region=[(0, 1)] * 2)).verdict


def careless(fun, bounds, max_evals, seed):
    while True:
        fun([np.random.random(), random.random()])  # noqa: NPY002


def test_the_global_generators_follow_the_seed_and_are_left_as_they_were():
    before = np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate()  # noqa: NPY002
    options = {"dim": 2, "runs": 4, "max_evals": 30, "baseline": False}
    alone = compare(careless, "sphere", **options).runs
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert compare(careless, "sphere", workers=pool, **options).runs.x.equals(alone.x)
    assert len({tuple(x) for x in alone.x}) == 4
    assert (np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate()) == before  # noqa: NPY002


def test_its_options_and_its_library_are_on_record(tmp_path):
    def de(fun, bounds, max_evals, seed, popsize=15, updating="immediate"):
        import cma  # noqa: F401

        fun([0, 0])

    pytest.importorskip("cma")
    study = compare(functools.partial(de, popsize=5), Problem(sum, BOX), runs=1, out=tmp_path, report=False)
    assert study.settings.set_index("strategy").spec["de(popsize=5)"] == "outside: de(popsize=5, updating='immediate')"
    assert "cma" in json.loads((tmp_path / "study.json").read_text())["versions"]


def test_from_a_file_on_workers_and_stale_once_edited(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "def outside(fun, bounds, max_evals, seed, step=1):\n    while True:\n        fun([seed * step, {}])\n"
    entrants = ["-s", "theirs.py:outside", "-s", "far=theirs.py:outside(step=2)", "--against", "outside"]
    options = ["-p", "sphere", "--dim", 2, "--runs", 2, "--max-evals", 9, "--out", "study", "--no-report"]
    said = []
    for second in ("0", "0", "0.5"):
        (tmp_path / "theirs.py").write_text(source.format(second))
        said.append(cli("compare", *entrants, *options).out)
    assert "Took 6 of 6" in said[1]
    assert "Repeated 4 runs of far and outside" in said[2]
    assert '"[2.0, 0.5]"' in (tmp_path / "study/runs.csv").read_text()
