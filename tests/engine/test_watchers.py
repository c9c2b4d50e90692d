"""`on_evaluated`, `on_iteration` and `archive`, and what a plain run costs without them."""

import contextlib
import cProfile
import inspect
import json
import pstats
import subprocess
import sys
import time

import numpy as np
import pytest

import metaopt
from metaopt import hookimpl

BOX = [(-5, 5)] * 3


def bowl(x):
    return float(((x - 1) ** 2).sum())


class Log:
    def __init__(self):
        self.rows, self.values, self.iterations = [], [], []

    @hookimpl
    def on_evaluated(self, points, status):
        self.rows += points.x.tolist()
        self.values += points.values.tolist()
        self.nfev = status.nfev

    @hookimpl
    def on_iteration(self, run, status):
        self.iterations.append((status.nit, run))


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("fun", "strategy", "options"),
    [
        (bowl, "psocs", {}),
        (bowl, "auto", {"integrality": True, "parallel": 8}),
        (bowl, "restart(part(de, evals=20))", {}),
        (bowl, "islands(de, rescale(lbfgs))", {"x0": [[0, 0, 0], [1, 2, 3]]}),
        (lambda x: bowl(x) + RNG.normal(), "auto", {}),
        (lambda x: (bowl(x), bowl(-x)), "ga(population=20)", {"objectives": 2}),
    ],
)
def test_a_watcher_sees_every_evaluation_and_iteration_once(fun, strategy, options):
    log = Log()
    result = metaopt.minimize(fun, BOX, strategy, max_evals=333, seed=1, plugins=[log], **options)
    assert log.rows == result.evaluations.iloc[:, :3].to_numpy().tolist()
    assert log.nfev == result.nfev
    assert [nit for nit, _ in log.iterations] == list(range(1, result.nit + 1))


@pytest.mark.parametrize("strategy", ["pso", "auto", "islands(pso, ga)"])
def test_watching_changes_no_run(strategy):
    def run(*plugins):
        options = {"objectives": 2, "max_evals": 3000, "seed": 1, "plugins": plugins}
        return metaopt.minimize(lambda x: (bowl(x), bowl(-x)), BOX, strategy, **options).evaluations

    assert run(Log()).equals(run())


def test_an_iteration_shows_the_population_and_the_stages_state_and_cannot_be_changed():
    log = Log()
    space = [metaopt.Real(0.1, 10, log=True)] * 3
    result = metaopt.maximize(bowl, space, "psocs", population=7, max_iters=4, seed=1, plugins=[log])
    _, run = log.iterations[-1]
    assert (run.iteration, -run.best.value) == (4, result.fun)
    assert [-bowl(row) for row in run.decode(run.population.x)] == run.population.values.tolist()
    assert [stage.spec.partition("(")[0] for stage in run.stages] == ["velocity", "levy", "abandon"]
    assert run.stages[0].per_member["v"].shape == (7, 3)
    assert not np.array_equal(log.iterations[0][1].population.x, run.population.x)
    for array in (run.population.x, run.best.x, run.stages[0].per_member["v"]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_the_population_of_islands_is_that_of_all():
    log = Log()
    metaopt.minimize(bowl, BOX, "islands(de(population=5), pso(population=7))", max_iters=5, plugins=[log])
    assert len(log.iterations[-1][1].population) == 12


@pytest.mark.parametrize("stop", [1, 25, 31, 60])
def test_over_all_resumes_each_evaluation_is_seen_once(stop, tmp_path):
    calls, log = [], Log()

    def fun(x):
        calls.append(x)
        if len(calls) == stop:
            raise KeyboardInterrupt
        return bowl(x)

    options = {"population": 10, "max_evals": 60, "seed": 1, "same_objective": True, "plugins": [log]}
    for _ in range(3):
        with contextlib.suppress(KeyboardInterrupt):
            result = metaopt.minimize(fun, BOX, "de", checkpoint=tmp_path / "a.db", **options)
    assert log.values == result.evaluations["value"].tolist()
    assert [nit for nit, _ in log.iterations] == [1, 2, 3, 4, 5]


def test_a_watcher_sees_the_last_evaluations_before_a_time_limit_and_those_that_are_retried(tmp_path, monkeypatch):
    calls, log = [], Log()
    monkeypatch.setattr(time, "monotonic", lambda: float(len(calls)))

    def fun(x):
        calls.append(x)
        return 1 / 0 if len(calls) == 3 else bowl(x)

    options = {"on_error": "skip", "checkpoint": tmp_path / "a.db", "same_objective": True, "plugins": [log]}
    assert metaopt.minimize(fun, BOX, "de", max_time=73, **options).nfev == len(log.rows) == 73
    metaopt.minimize(fun, BOX, "de", max_evals=73, retry_failed=True, **options)
    assert (log.rows[73:], log.values[73:]) == ([calls[2].tolist()], [bowl(calls[2])])


class Nearest(metaopt.Archive):
    """Answers with the point nearest to the origin among those below 2."""

    def __init__(self):
        self.points = []

    def add(self, points, status):
        self.points += [points.point(row) for row in np.flatnonzero(points.values < 2)]

    def answer(self):
        return min(self.points, key=lambda point: point.x @ point.x, default=None)


class WithNearest:
    @hookimpl
    def archive(self):
        return Nearest()


def test_a_plugins_archive_gives_the_answer_also_in_mid_batch_and_after_resuming(tmp_path):
    def search():
        return metaopt.Optimizer(
            BOX, "de", max_evals=900, seed=1, checkpoint=tmp_path / "a.db", plugins=[WithNearest()]
        )

    for count in (430, 900):
        with search() as run:
            while run.result.nfev < count:
                points = run.ask()[:10]
                run.tell([bowl(x) for x in points], points)
        table = run.result.evaluations.query("value < 2")
        expected = table.loc[(table.iloc[:, :3] ** 2).sum(axis=1).idxmin()]
        assert (run.result.x.tolist(), run.result.fun) == (expected.iloc[:3].tolist(), expected["value"])
    assert run.result.fun > table["value"].min()


def test_under_noise_the_archives_answer_is_the_one_that_is_measured():
    noise = np.random.default_rng(0)
    options = {"noisy": True, "max_evals": 2000, "seed": 1, "plugins": [WithNearest()]}
    result = metaopt.minimize(lambda x: bowl(x) + 0.01 * noise.normal(), BOX, "de", **options)
    assert result.fun == pytest.approx(bowl(result.x), abs=0.01)
    assert result.fun > 0.5


def test_an_archive_that_keeps_no_front_is_refused_for_several_objectives():
    with pytest.raises(metaopt.UsageError, match="FrontArchive"):
        metaopt.minimize(lambda x: pytest.fail("evaluated"), BOX, objectives=2, plugins=[WithNearest()])


def test_an_optimizer_lists_the_arguments_that_it_takes():
    listed = set(inspect.signature(metaopt.Optimizer).parameters)
    calls_the_objective = {"fun", "args", "jac", "vectorized", "workers", "timeout", "on_error"}
    expected = set(inspect.signature(metaopt.minimize).parameters) - calls_the_objective
    assert listed == expected - {"shared", "progress"} | {"maximize", "has_gradient", "objective"}
    with pytest.raises(TypeError, match="workers"):
        metaopt.Optimizer(BOX, workers=2)


@pytest.mark.parametrize(("strategy", "vectorized", "evals"), [("pso", True, 25_000), ("anneal", False, 1000)])
def test_an_iteration_of_a_plain_run_makes_few_calls(strategy, vectorized, evals):
    """The count is cProfile's, with the objective's calls and the run's set-up."""
    shift = np.linspace(-2, 2, 30)

    def run():
        options = {"vectorized": vectorized, "max_evals": evals, "seed": 1}
        return metaopt.minimize(lambda x: ((x - shift) ** 2).sum(axis=-1), [(-5, 5)] * 30, strategy, **options)

    run()  # which imports what it needs
    profile = cProfile.Profile()
    result = profile.runcall(run)
    assert pstats.Stats(profile).total_calls <= 75 * result.nit


def test_a_plain_run_imports_no_feature():
    script = "import metaopt, sys; metaopt.solve('sphere', 'psocs', max_evals=500); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "metaopt.engine.loop" in modules
    assert [name for name in modules if name.startswith(("metaopt.features", "metaopt.journal"))] == []


def test_closing_an_optimizer_in_mid_batch_shows_what_it_was_told(tmp_path):
    log = Log()
    options = {"population": 10, "max_evals": 10, "checkpoint": tmp_path / "run.db", "plugins": [log], "seed": 1}
    for _ in range(2):
        with metaopt.Optimizer(BOX, "de", **options) as search:
            points = search.ask()[:5]
            search.tell([bowl(x) for x in points], points)
    assert len(log.rows) == len({tuple(row) for row in log.rows}) == 10


def test_an_optimizer_goes_on_unharmed_after_a_watcher_has_raised():
    class Clumsy:
        @hookimpl
        def on_evaluated(self, status):
            if status.nfev == 20:
                raise OSError("the log is away")

    def run(plugins):
        search, errors = metaopt.Optimizer(BOX, "de", population=10, max_evals=50, seed=1, plugins=plugins), 0
        while not search.done:
            try:
                search.tell([bowl(x) for x in search.ask()])
            except OSError:
                errors += 1
        return errors, search.result.nfev, search.result.fun

    assert run([Clumsy()]) == (1, *run([])[1:])


def test_a_journal_shows_the_answer_of_a_plugins_archive(tmp_path, cli):
    options = {"max_evals": 500, "seed": 1, "plugins": [WithNearest()], "checkpoint": tmp_path / "run.db"}
    result = metaopt.minimize(bowl, BOX, "de", **options)
    assert json.loads(cli("show", tmp_path / "run.db", "--json").out)["fun"] == result.fun > result.history[-1].fun
