"""Resuming asks the objective whether it is still the same, and can try failed points again."""

import contextlib
import json
import math
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize

import metaopt

BOX = [(-5.0, 5.0)] * 2


class Rig:
    """An objective whose behaviour changes with no change to its code."""

    def __init__(self, **settings):
        self.calls, self.rng = 0, np.random.default_rng(0)
        vars(self).update({"offset": 0.0, "centre": 1.0, "noise": 0.0, "down": (), "limit": 3.0} | settings)

    def __call__(self, x):
        self.calls += 1
        if self.calls in self.down:
            raise OSError("no licence")
        return self.offset + float(((x - self.centre) ** 2).sum()) + self.noise * self.rng.normal()

    def constraint(self, x):
        return x[0] - self.limit


@pytest.fixture
def run(tmp_path):
    def call(fun, strategy="de", **options):
        defaults = {"seed": 1, "population": 10, "max_evals": 60, "checkpoint": tmp_path / "run.db"}
        return metaopt.minimize(fun, BOX, strategy, **defaults | options)

    return call


def trace(result):
    return result.x.tolist(), result.fun, result.nfev, result.nfailed, result.history


def test_the_check_costs_two_evaluations_outside_the_budget_and_can_be_skipped(run):
    rig = Rig()
    first, second = run(rig), run(rig)
    assert (rig.calls, trace(second)) == (62, trace(first))
    assert "2 more, outside the budget" in second.message
    rig.offset = 9.0
    assert trace(run(rig, same_objective=True)) == trace(first)
    assert rig.calls == 62


@pytest.mark.parametrize(
    ("before", "edit"),
    [
        ({}, {"offset": 1e-5}),
        ({}, {"centre": 1.001}),
        ({}, {"offset": math.nan}),
        ({"offset": 1e9}, {"offset": 1e9 + 0.1}),
        ({"noise": 1e-3}, {"offset": 0.1}),
        ({}, {"limit": 4.0}),
    ],
)
def test_other_data_are_refused_and_the_journal_is_left_alone(run, tmp_path, before, edit):
    rig = Rig(**before)
    run(rig, constraints=rig.constraint)
    stored = (tmp_path / "run.db").read_bytes()
    vars(rig).update(edit)
    with pytest.raises(metaopt.UsageError, match=r"another objective \(a point with the .* same_objective=True"):
        run(rig, constraints=rig.constraint, max_evals=99)
    assert (tmp_path / "run.db").read_bytes() == stored


def test_the_command_prints_no_stale_best_with_its_refusal(cli, tmp_path):
    (tmp_path / "cost.py").write_text(f"def f(x): return x[0] + float(open({str(tmp_path / 'k')!r}).read())")
    command = ["solve", "-p", f"{tmp_path}/cost.py:f", "--dim", 1, "--bounds", 0, 1, "--max-evals", 9]
    for text, status in (("1", 0), ("2", 2)):
        (tmp_path / "k").write_text(text)
        outcome = cli(*command, "--checkpoint", tmp_path / "run.db")
        assert (outcome.status, bool(outcome.out)) == (status, not status)


@pytest.mark.parametrize("strategy", ["auto", "psocs"])
def test_rounding_is_no_edit(run, tmp_path, strategy):
    rig = Rig()
    run(rig, strategy, max_evals=500)
    rig.centre = math.nextafter(1.0, 2.0)
    assert "2 more" in run(rig, strategy, max_evals=500).message
    for _ in range(2):  # in single precision, a row may round differently when it is alone
        result = metaopt.solve("fnn-iris", strategy, seed=1, max_evals=2000, checkpoint=tmp_path / "net.db")
    assert "2 more" in result.message


def test_noise_is_told_from_an_edit(tmp_path):
    def resumes(seed, offset):
        rig, options = Rig(noise=1.0, rng=np.random.default_rng(seed)), {"seed": seed, "max_evals": 50}
        metaopt.minimize(rig, BOX, "pso", checkpoint=tmp_path / f"{seed}-{offset}.db", **options)
        rig.offset = offset
        with contextlib.suppress(metaopt.UsageError):
            return (
                "within its noise"
                in metaopt.minimize(rig, BOX, "pso", checkpoint=tmp_path / f"{seed}-{offset}.db", **options).message
            )
        return False

    assert [sum(resumes(seed, offset) for seed in range(15)) for offset in (0, 8, -8)] == [15, 0, 0]


def test_an_objective_that_cannot_be_asked_is_refused(run):
    rig = Rig(down=range(61, 999))
    run(rig)
    with pytest.raises(metaopt.UsageError, match=r"may hold .* now fails, with OSError: no licence"):
        run(rig, on_error="skip")


def test_reordered_options_and_other_limits_are_refused(tmp_path):
    def run(options=("a", "b"), limit=9):
        constraint = optimize.NonlinearConstraint(lambda kind: 0, -1, limit)
        space = {"kind": metaopt.Choice(options)}
        metaopt.minimize(lambda kind: 1, space, constraints=constraint, max_evals=2, checkpoint=tmp_path / "run.db")

    run()
    with pytest.raises(metaopt.UsageError, match="the options of kind"):
        run(options=("b", "a"))
    with pytest.raises(metaopt.UsageError, match="the limits of the constraints"):
        run(limit=8)


def test_an_optimizer_goes_by_its_version_name(tmp_path):
    def search(name, path=tmp_path / "run.db", **options):
        return metaopt.Optimizer(BOX, "pso", population=2, checkpoint=path, objective=name, **options)

    search("rig 1").tell([1, 2])
    with pytest.raises(metaopt.UsageError, match="changed: objective="):
        search("rig 2")
    assert search("rig 1").result.resumed == 2


def test_after_an_outage_at_the_end_the_run_is_the_one_without_it(run):
    rig = Rig(down=range(26, 61))
    assert run(rig, on_error="skip").nfailed == run(rig, on_error="skip").nfailed == 35
    assert trace(run(rig, retry_failed=True)) == trace(run(Rig(), checkpoint=None))


def test_a_journal_of_failures_alone_begins_anew_once_the_objective_works(run):
    rig = Rig(down=range(62))
    assert [run(rig, on_error="skip").success for _ in range(2)] == [False, False]
    assert rig.calls == 61
    assert trace(run(rig)) == trace(run(Rig(), checkpoint=None))


def test_failures_in_between_are_evaluated_again_in_place(run):
    rig = Rig(down={3, 4, 25, 64})
    run(rig, on_error="skip")
    with pytest.raises(OSError, match="no licence") as caught:
        run(rig, retry_failed=True)
    assert (caught.value.result.nfev, caught.value.result.nfailed) == (60, 2)
    result = run(rig, retry_failed=True, same_objective=True)
    assert (result.nfev, result.nfailed, result.resumed, rig.calls) == (60, 0, 58, 66)
    assert run(rig, max_evals=80).nfev == 80


def test_an_optimizer_asks_for_its_failed_points_first(tmp_path):
    options = {"strategy": "pso", "population": 3, "max_evals": 9, "seed": 1, "checkpoint": tmp_path / "run.db"}
    with metaopt.Optimizer(BOX, **options) as search:
        points = search.ask()
        search.tell([5, None, 7])
    with metaopt.Optimizer(BOX, retry_failed=True, **options) as search:
        assert search.ask().tolist() == [points[1].tolist()]
        search.tell([1])
        assert (search.result.fun, search.result.nfev, len(search.ask())) == (1, 3, 3)


@pytest.mark.parametrize("stop", [None, 450])
def test_scipys_tol_ends_a_resumed_run_where_it_ends_an_unbroken_one(tmp_path, stop):
    def solve(rig, **options):
        options |= {"strategy": "de", "seed": 1, "population": 10}
        return optimize.minimize(rig, [3, 3], bounds=BOX, method=metaopt.scipy_method, tol=1e-3, options=options)

    whole, rig = solve(Rig()), Rig(down=[stop])
    with contextlib.suppress(OSError):
        solve(rig, checkpoint=tmp_path / "run.db")
    for _ in range(2):
        result = solve(rig, checkpoint=tmp_path / "run.db")
        assert (result.stop, result.nfev, result.fun) == ("tol", whole.nfev, whole.fun)


IRIS = [
    "solve",
    "-s",
    "random",
    "--population",
    4,
    "--seed",
    1,
    "--max-evals",
    20,
    "--json",
    "-p",
    "fnn-iris(hidden=1)",
]


def stored_iris(version, folder):
    """The first 12 evaluations of `IRIS`. In format 1, Iris started anywhere in its box."""
    return shutil.copy(Path(__file__).with_name(f"iris-format-{version}.db"), folder)


def test_a_stored_run_of_format_2_goes_on_exactly(cli, tmp_path):
    path, expected = stored_iris(2, tmp_path), json.loads(cli(*IRIS).out)
    for taken in (12, 20):
        result = json.loads(cli(*IRIS, "--checkpoint", path).out)
        assert (result["x"], result["resumed"]) == (expected["x"], taken)
        assert "replay" not in result["message"]


def test_a_stored_run_of_format_1_opens_whole_and_goes_on_from_its_best(cli, tmp_path):
    path = stored_iris(1, tmp_path)
    before, table = json.loads(cli("show", path, "--json").out), cli("show", path, "--csv", "-").out
    first, second = (json.loads(cli(*IRIS, "--checkpoint", path).out) for _ in range(2))
    assert (before["nfev"], first["resumed"], first["nfev"]) == (12, 12, 20)
    assert first["history"][: len(before["history"])] == before["history"]
    assert "went on from the best" in first["message"]
    assert (second["x"], second["resumed"]) == (first["x"], 20)
    assert "replay" not in second["message"]
    assert cli("show", path, "--csv", "-").out.startswith(table)
    with contextlib.closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (3,)
