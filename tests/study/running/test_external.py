"""Other libraries' optimisers as strategies."""

import concurrent.futures
import contextlib
import copy
import functools
import inspect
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
from metaopt.study.running import counted_objective, external_thread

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
    assert "it asked for 1 point outside the bounds" in study.verdict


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
            answers.append((constraints(x, margin=0).tolist(), fun(x)))

    run = one_run(careful, Problem(Spy(), BOX, constraints=[lambda x: 1 - x[0], lambda x: x[1] - 1])).runs.iloc[0]
    assert answers == [([1, -1], 0), ([-1, 1], 8), ([0, -0.5], 1.25)]
    assert (run.nfev, run.fun, run.status) == (3, 1.25, "ok")


LIMITS = [lambda x: 1 - x[0], lambda x: 0.5 - x[1]]


def test_a_solver_that_asks_for_each_constraint_in_turn_pays_for_each_point_once():
    def one_by_one(fun, bounds, max_evals, seed, constraints):
        each = [{"type": "ineq", "fun": lambda x, at=at: -constraints(x)[at]} for at in range(2)]
        optimize.minimize(fun, [0.3, 0.2], method="SLSQP", bounds=bounds, constraints=each)

    spy = Spy()
    run = one_run(one_by_one, Problem(spy, BOX, constraints=LIMITS), 200).runs.iloc[0]
    assert run.nfev == len({x.tobytes() for x in spy.points})
    assert run.x == pytest.approx([1 + 1e-6, 0.5 + 1e-6], abs=1e-8)


def test_a_loop_on_known_constraints_ends(monkeypatch):
    monkeypatch.setattr(counted_objective, "_MAX_FREE", 30)
    answers = []

    def stuck(fun, bounds, max_evals, seed, constraints):
        while True:
            answers.append((found := constraints([1, 1], margin=0)).tolist())
            found += 1

    assert one_run(stuck, Problem(Spy(), BOX, constraints=LIMITS), 5).runs.nfev.item() == 5
    assert answers == [[0, -0.5]] * 35


def test_slsqp_ends_feasible_and_without_the_margin_the_caution_says_by_how_little_it_missed():
    def slsqp(fun, bounds, max_evals, seed, constraints, **margin):
        start = np.random.default_rng(seed).uniform(*np.transpose(bounds))
        limits = {"type": "ineq", "fun": lambda x: -constraints(x, **margin)}
        optimize.minimize(fun, start, method="SLSQP", bounds=bounds, constraints=limits)

    study = compare(slsqp, "welded-beam", runs=7, max_evals=400, baseline=False)
    assert set(study.runs.status) == {"ok"}
    assert study.runs.fun.median() == pytest.approx(1.724852, abs=1e-5)
    assert "slsqp sees the constraints tighter by 1e-06" in study.details

    def close(fun, bounds, max_evals, seed, constraints):
        fun([1 - 10.0 ** (-10 + 7 * seed), 1])

    missed = compare(close, Problem(Spy(), BOX, constraints=LIMITS), runs=2, max_evals=1, baseline=False)
    assert "They missed by 1e-10 to 0.001." in missed.details


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"constraints": LIMITS}, [1e-6, -0.5 + 1e-6]),
        ({"constraints": LIMITS, "integrality": [True, True]}, [0, -0.5 + 1e-6]),
        ({"constraints": {"type": "eq", "fun": lambda x: x[0]}}, [1 - 1e-4 + 1e-6, -1 - 1e-4 + 1e-6]),
    ],
)
def test_the_margin_spares_whole_numbers_on_a_limit_and_an_equality_has_two_sides(options, shown):
    answers = []
    one_run(
        lambda fun, bounds, max_evals, seed, constraints: answers.extend(constraints([1, 1])),
        Problem(Spy(), BOX, **options),
    )
    assert answers == pytest.approx(shown, abs=1e-12)


def test_a_batch_is_read_as_it_is_said_to_be():
    square, answers = np.array([[1, 2], [0, 1]]), []

    def both(fun, bounds, max_evals, seed, constraints):
        answers.extend(fun(square, points=kind).tolist() for kind in ("rows", "columns"))
        answers.append(constraints([[1, 2, 0], [0, 1, 0]], points="columns", margin=0).tolist())
        fun(square[:1])
        answers.append(fun(square).tolist())  # it has shown that it gives rows

    one_run(both, Problem(Spy(), BOX, constraints=LIMITS))
    assert answers == [[5, 1], [1, 5], [[0, -1, 1], [0.5, -0.5, 0.5]], [5, 1]]


@pytest.mark.parametrize(
    ("optimiser", "objective", "nfev", "message"),
    [
        (lambda fun, bounds, max_evals, seed: fun([0, 0]) / 0, Spy(), 1, "ZeroDivisionError"),
        (lambda fun, bounds, max_evals, seed: None, Spy(), 0, "no usable value in 0 evaluations"),
        (visiting([0, 0, 0]), Spy(), 0, "a point of 2 numbers"),
        (visiting(np.zeros((2, 5))), Spy(), 0, 'vectorized=True, add points="columns"'),
        (visiting(np.zeros((2, 2))), Spy(), 0, "can be read both ways"),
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


@pytest.mark.parametrize(
    "function",
    [
        lambda fun, bounds: None,
        lambda fun, bounds, seed, budget: None,
        lambda fun, bounds, max_evals, popsize=20: None,
        lambda bounds, fun, max_evals, seed: None,
    ],
)
def test_a_function_of_another_shape_is_told_the_right_one(function):
    with pytest.raises(UsageError, match=r"\(fun, bounds, max_evals, seed\)"):
        compare(function, "sphere")


def test_it_is_said_what_only_the_others_were_given():
    assert "starts, and it is not." in one_run(sampler, Problem(sum, BOX, region=[(0, 1)] * 2)).verdict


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


def test_one_that_catches_everything_draws_nothing_from_the_next_runs_generator():
    steps = []

    def deaf(fun, bounds, max_evals, seed):
        while True:
            steps.append(seed)
            with contextlib.suppress(BaseException):
                fun(np.random.random(2))  # noqa: NPY002

    runs = compare(deaf, Problem(sum, BOX), runs=2, max_evals=1, baseline=False).runs
    assert steps == [0] * 5 + [1] * 5  # one answer, three refusals, and the call at which it is parked
    assert runs.x[1] == np.random.RandomState(1).random(2).tolist()


def test_one_that_was_given_up_on_is_parked_at_its_next_call(monkeypatch):
    monkeypatch.setattr(external_thread, "_PATIENCE", 0.01)
    wake, lines = threading.Event(), []

    def asleep(fun, bounds, max_evals, seed):
        lines.append(fun.__self__)
        fun([0, 0])
        wake.wait()
        catches_everything(fun, bounds, max_evals, seed)

    one_run(asleep, Problem(sum, BOX), 1)
    wake.set()
    assert lines[0].is_gone.get(timeout=60)


class Walker:
    def __init__(self, step):
        self.step, self.calls = step, 0

    def __call__(self, fun, bounds, max_evals, seed, scale=1):
        self.calls += 1
        fun([0, 0])


def test_numpy_options_and_an_objects_settings_are_in_its_name():
    steps = [np.int64(1), np.float64(0.5), np.array([1, 2]), np.zeros(99), np.ones(99)]
    strategies = [*map(Walker, steps), functools.partial(Walker(3), scale=np.int64(2))]
    settings = compare(strategies, Problem(sum, BOX), runs=1, baseline=False).settings
    names = settings.strategy.tolist()
    assert names[:3] == ["Walker(step=1)", "Walker(step=0.5)", "Walker(step=[1, 2])"]
    assert (len(set(names)), names[-1]) == (6, "Walker(step=3, scale=2)")
    assert settings.spec[0] == "outside: Walker(step=1, scale=1)"


@pytest.mark.parametrize("typed", ["theirs.py:walk(step=2)", "mine=theirs.py:walk(step=3)", "theirs.py:walk(step=3)"])
def test_a_control_may_be_typed_as_its_strategy_was(cli, tmp_path, monkeypatch, typed):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "theirs.py").write_text("def walk(fun, bounds, max_evals, seed, step=1):\n    fun([step])\n")
    strategies = ["-s", "theirs.py:walk(step=2)", "-s", "mine=theirs.py:walk(step=3)"]
    options = ["-p", "sphere", "--dim", 1, "--runs", 1, "--max-evals", 1, "--against", typed, "--ablate", typed]
    said, name = cli("compare", *strategies, *options).out, "mine" if "3" in typed else "walk(step=2)"
    assert f"Wins, ties and losses of {name}" in said
    assert f"nothing to leave out of {name}" in said
    assert "2 rivals need 7" in said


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
    strategies = ["-s", "theirs.py:outside", "-s", "far=theirs.py:outside(step=2)", "--against", "outside"]
    options = ["-p", "sphere", "--dim", 2, "--runs", 2, "--max-evals", 9, "--out", "study", "--no-report"]
    said = []
    for second in ("0", "0", "0.5"):
        (tmp_path / "theirs.py").write_text(source.format(second))
        said.append(cli("compare", *strategies, *options).out)
    assert "Took 6 of 6" in said[1]
    assert "Repeated 4 runs of far and outside" in said[2]
    assert '"[2.0, 0.5]"' in (tmp_path / "study/runs.csv").read_text()


@pytest.mark.parametrize("names", ["f, b, n, s", "func, bounds, budget, seed=None", "fun, box, max_evals, random_seed"])
def test_the_four_parameters_may_have_other_names(names):
    given = []

    def optimiser(*arguments):
        given.extend(arguments[2:])

    pairs = [name.partition("=") for name in names.split(", ")]
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    parameters = [inspect.Parameter(name, kind, default=None if sign else empty) for name, sign, _ in pairs]
    optimiser.__signature__ = inspect.Signature(parameters)
    compare(optimiser, "sphere", runs=1, seed=7, max_evals=20, baseline=False)
    assert given == [20, 7]
