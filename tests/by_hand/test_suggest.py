"""`suggest`, `tell` by id, and `add`."""

import contextlib
import math
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metaopt
from metaopt import Choice, Integer, Optimizer, Permutation, Real, UsageError

SPACE = {"heat": (150, 250), "minutes": Integer(10, 60)}
OWN = {"heat": 212.0, "minutes": 41}


def loss(heat, minutes):
    return ((heat - 212) / 20) ** 2 + ((minutes - 41) / 10) ** 2


def values_of(todo, fun=loss):
    return {key: fun(**point) for key, point in todo.items()}


@pytest.fixture(params=[False, True], ids=["in memory", "with a journal"])
def journal(request, tmp_path):
    return tmp_path / "run.db" if request.param else None


@pytest.mark.parametrize("strategy", ["auto", "bayes", "de", "ga", "random", "sobol + de", "umda"])
def test_suggest_gives_new_points_whatever_is_out(strategy, journal):
    search = Optimizer(SPACE, strategy, max_evals=30, seed=0, checkpoint=journal)
    rounds = [search.suggest(n) for n in (1, 8, 3)]
    search.tell(values_of({key: rounds[1][key] for key in (9, 2, 5)}))
    rounds += [search.suggest(n) for n in (8, 1, 99, 5)]
    assert list(map(len, rounds)) == [1, 8, 3, 8, 1, 9, 0]
    everything = {key: point for todo in rounds for key, point in todo.items()}
    assert list(everything) == list(range(1, 31))
    assert len({tuple(point.values()) for point in everything.values()}) == 30
    assert search.pending == {key: point for key, point in everything.items() if key not in (2, 5, 9)}
    assert not search.done
    search.tell(values_of(search.pending))
    assert (search.done, search.result.stop, search.result.nfev) == (True, "max_evals", 30)
    assert search.result.evaluations.value.to_dict() == values_of(everything)


@pytest.mark.parametrize(("strategy", "evals", "worst"), [("auto", 48, 1e-3), ("de(cr=0.9)", 600, 1e-4)])
def test_a_search_converges_although_results_are_late(strategy, evals, worst):
    search, late = Optimizer(SPACE, strategy, max_evals=evals, seed=1, population=None if evals < 99 else 16), {}
    while todo := search.suggest(8):
        first, *others = values_of(todo).items()
        search.tell(late | dict(others))
        late = dict([first])
    assert search.result.fun < worst


@pytest.mark.parametrize("strategy", ["pso", "cmaes", "lbfgs", "de >> ga", "restart(de)", "de + ga"])
def test_a_strategy_with_state_is_refused_by_name_and_can_still_be_asked(strategy):
    search = Optimizer(SPACE, strategy, seed=0)
    with pytest.raises(UsageError, match=r"carries state.*ask"):
        search.suggest(3)
    assert search.ask() == Optimizer(SPACE, strategy, seed=0).ask()


def test_a_second_telling_corrects_the_first_even_after_the_end(journal):
    search = Optimizer(SPACE, max_evals=3, seed=0, checkpoint=journal)
    todo = search.suggest(3)
    search.tell({3: 0.5, 1: None, 2: 2.0})
    before = search.result
    assert (search.done, before.x, before.nfailed) == (True, todo[3], 1)
    search.tell({3: 5.0, 1: 1.0})
    assert (search.result.x, search.result.fun, search.result.nfev, search.result.nfailed) == (todo[1], 1.0, 3, 0)
    assert before.evaluations.value[3] == 0.5
    if journal:
        assert Optimizer(SPACE, max_evals=3, checkpoint=journal).result.evaluations.value.tolist() == [1, 2, 5]


def test_a_correction_takes_back_a_target_and_old_outputs():
    search = Optimizer(SPACE, objectives="cost", limits={"mass": (None, 1)}, target=0, seed=0)
    search.suggest(2)
    search.tell({1: {"cost": -1, "mass": 0.5, "note": 7}})
    assert search.done
    search.tell({1: {"cost": -1, "mass": 3}})
    assert (search.done, search.result.violation, search.result.outputs) == (False, 2, {"cost": -1, "mass": 3})


@pytest.mark.parametrize("as_table", [False, True])
def test_the_point_that_was_really_run_takes_the_place_of_the_suggestion(journal, as_table):
    with Optimizer(SPACE, seed=0, checkpoint=journal) as search:
        todo = search.suggest(4)
        points = pd.DataFrame([{"id": 3, "notes": "", **OWN}]) if as_table else {3: OWN}
        search.tell({2: 5.0, 3: 0.0}, points=points)
    result = Optimizer(SPACE, checkpoint=journal).result if journal else search.result
    assert result.evaluations[list(SPACE)].to_dict("index") == {2: todo[2], 3: OWN}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (({1: 1.0, 9: 1.0},), "no experiment has the id 9; they go from 1 to 2"),
        (({1: 1.0, 0: 1.0},), "no experiment has the id 0"),
        (({1: 1.0, 1.5: 1.0},), "no experiment has the id 1.5"),
        (({1: 1.0, 2: "high"},), "high"),
        (({1: 1.0, 2: 1.0}, {2: {"heat": 300, "minutes": 20}}), r"points\[2\]\['heat'\] must be in its bounds"),
        (({1: 1.0}, {2: OWN}), "no value for it"),
        (({1: 1.0}, [OWN]), "id: point"),
    ],
)
def test_a_refused_telling_records_nothing(arguments, words):
    search = Optimizer(SPACE, seed=0)
    todo = search.suggest(2)
    with pytest.raises(UsageError, match=words):
        search.tell(*arguments)
    assert search.pending == todo


def test_added_experiments_count_and_take_the_place_of_first_points(journal):
    search = Optimizer(SPACE, max_evals=16, seed=0, checkpoint=journal)
    grid = [{"heat": heat, "minutes": minutes} for heat in (160, 185, 215, 240) for minutes in (15, 35, 55)]
    assert [search.add(point, loss(**point)) for point in grid] == list(range(1, 13))
    todo = search.suggest(8)
    assert list(todo) == [13, 14, 15, 16]
    assert min(values_of(todo).values()) < search.result.fun
    search.tell(values_of(todo))
    assert search.add(OWN, -1.0) == 17
    assert (search.result.x, search.result.nfev) == (OWN, 17)


@pytest.mark.parametrize("strategy", ["auto", "pso", "cmaes"])
def test_ask_goes_on_after_add_and_after_a_correction(strategy, journal):
    options = {"max_evals": 700, "seed": 0, "checkpoint": journal, "noisy": False}
    search = Optimizer(SPACE, strategy, **options)
    points = search.ask()
    added = search.add({"heat": 211.0, "minutes": 41}, loss(211, 41))
    assert search.ask() == points
    search.tell([loss(**point) for point in points])
    search.tell([-5.0] * len(search.ask()))
    search.tell(values_of(search.result.evaluations[list(SPACE)].loc[added + 1 :].to_dict("index")))
    while not search.done:
        search.tell([loss(**point) for point in search.ask()])
    table = search.result.evaluations
    assert table.value.tolist() == [
        loss(heat, minutes) for heat, minutes in zip(table.heat, table.minutes, strict=True)
    ]
    assert search.result.fun < loss(211, 41)
    if journal:
        assert Optimizer(SPACE, strategy, **options).result.evaluations.equals(table)


def test_points_that_ask_gave_stay_pending_and_those_that_it_did_not_are_dropped(tmp_path):
    options = {"population": 5, "seed": 0, "checkpoint": tmp_path / "run.db"}
    Optimizer(SPACE, "de", **options).close()
    with Optimizer(SPACE, "de", **options) as search:
        assert search.pending == {}
        asked = search.ask()
    with Optimizer(SPACE, "de", **options) as search:
        assert list(search.suggest(2)) == [6, 7]
        assert list(search.pending.values())[:5] == asked
    with Optimizer(SPACE, "de", population=5) as search:
        search.tell([1.0] * len(search.ask()))
        assert list(search.suggest(2)) == [6, 7]


STEPS = st.lists(st.tuples(st.sampled_from(["suggest", "tell", "tell", "fail", "add"]), st.integers(1, 5)), max_size=9)


@settings(max_examples=12)
@given(STEPS, st.sampled_from(["auto", "part(de, population=5)"]))
def test_a_run_that_is_closed_after_each_step_is_the_unbroken_one(tmp_path_factory, steps, strategy):
    options = {"max_evals": 40, "seed": 3, "constraints": lambda heat, minutes: heat + minutes - 260}
    journal, unbroken = tmp_path_factory.mktemp("steps") / "run.db", Optimizer(SPACE, strategy, **options)

    def do(search, step, size):
        some = dict(list(search.pending.items())[::-2][:size])
        if step == "suggest":
            return search.suggest(size)
        if step == "add":
            return search.add({"heat": 150 + 19 * size, "minutes": 30}, size)
        return search.tell(values_of(some) if step == "tell" else dict.fromkeys(list(some)[:1]))

    for step, size in [("suggest", 5), *steps, ("suggest", 2)]:
        with Optimizer(SPACE, strategy, checkpoint=journal, **options) as search:
            assert do(search, step, size) == do(unbroken, step, size)
            assert search.result.evaluations.equals(unbroken.result.evaluations)


KINDS = {
    "front": ({"objectives": 2}, SPACE, lambda heat, minutes: (loss(heat, minutes), heat)),
    "noisy front": ({"objectives": 2, "noisy": True}, SPACE, lambda heat, minutes: (loss(heat, minutes), heat)),
    "limits": ({"objectives": "f", "limits": {"g": (0, 9)}}, SPACE, lambda **x: {"f": x["heat"], "g": loss(**x)}),
    "failures": ({}, SPACE, lambda heat, minutes: None if heat < 205 else loss(heat, minutes)),
    "noise": ({"noisy": True, "maximize": True}, SPACE, lambda **x: -loss(**x)),
    "starts": ({"x0": [OWN, OWN | {"heat": 160}]}, SPACE, loss),
    "warm": ({"warm_start": ([OWN], [0.0])}, SPACE, loss),
    "open": ({"x0": {"a": 5}}, {"a": Real(0, None)}, lambda a: abs(a - 30)),
    "order": ({}, {"order": Permutation(list("abcdef"))}, lambda order: order.index("c")),
    "many": ({}, {f"x{i}": (0, 1) for i in range(80)}, lambda **x: sum(x.values())),
    "branches": ({}, {"m": Choice(["a", "b", "c"]), "r": Real(0, 1, when={"m": "c"})}, lambda m, r=2: r),
}


@pytest.mark.parametrize("kind", KINDS)
def test_suggest_serves_each_kind_of_problem(kind, journal):
    options, space, fun = KINDS[kind]
    search, told = Optimizer(space, max_evals=20, seed=0, checkpoint=journal, **options), {}
    for _ in range(4):
        told |= (todo := search.suggest(5))
        search.tell(values_of(todo, fun))
    result = search.result
    assert (search.done, result.nfev, result.success, len(set(map(str, told.values())))) == (True, 20, True, 20)
    assert result.x in [*told.values(), OWN]
    assert kind != "starts" or [told[1], told[2]] == options["x0"]
    assert kind != "warm" or (OWN not in told.values() and result.fun == 0)
    assert kind != "noise" or "luckiest" in result.doubt
    if journal:
        again = Optimizer(space, max_evals=20, checkpoint=journal, **options)
        assert (again.done, again.result.x) == (True, result.x)


def test_a_small_space_is_used_up_unless_it_is_noisy():
    space = {"a": Integer(0, 3), "b": Choice(["x", "y"])}
    search = Optimizer(space, seed=0)
    assert [len(search.suggest(5)) for _ in range(3)] == [5, 3, 0]
    search.tell(dict.fromkeys(range(1, 9), 1.0))
    assert search.result.stop == "exhausted"
    assert len(Optimizer(space, seed=0, noisy=True).suggest(12)) == 12


def test_watchers_and_stopping_rules_see_each_telling():
    seen, counts = [], []

    class Watcher:
        @metaopt.hookimpl
        def on_evaluated(self, points):
            seen.extend(points.values.tolist())

    search = Optimizer(SPACE, plugins=[Watcher()], callback=lambda result: counts.append(result.nfev) or result.fun < 1)
    search.suggest(4)
    search.tell({4: 3.0, 1: 2.0})
    search.tell({2: 0.0})
    assert (seen, counts, search.result.stop, search.suggest(1)) == ([2, 3, 0], [2, 3], "callback", {})
    with pytest.raises(UsageError, match="stall"):
        Optimizer(SPACE, stall=3).suggest(1)
    with pytest.raises(UsageError, match="has_gradient"):
        Optimizer([(0, 1)], has_gradient=True).suggest(1)


def test_minimize_finishes_a_run_that_was_begun_by_hand(tmp_path):
    with Optimizer(SPACE, max_evals=30, seed=0, checkpoint=tmp_path / "run.db") as search:
        todo = search.suggest(6)
        search.tell(values_of({key: todo[key] for key in (2, 6)}))
    with pytest.raises(UsageError, match="tell their ids again"):
        metaopt.minimize(
            loss, SPACE, max_evals=30, checkpoint=tmp_path / "run.db", retry_failed=True, same_objective=True
        )
    result = metaopt.minimize(loss, SPACE, max_evals=30, checkpoint=tmp_path / "run.db", same_objective=True)
    assert result.evaluations.value[:6].to_dict() == values_of(todo)
    assert (result.nfev, result.resumed) == (30, 2)


def test_a_journal_of_format_3_opens_whole(tmp_path, cli):
    journal = shutil.copy(Path(__file__).parents[1] / "journal/oven-format-3.db", tmp_path)
    with Optimizer(SPACE, max_evals=40, checkpoint=journal) as search:
        assert search.result.evaluations.value.fillna(-1).to_dict() == {1: 7.5, 2: -1, 4: 6.0, 5: 0.25}
        assert (search.result.x, list(search.pending)) == (OWN, [3])
    assert cli("ask", journal).out.splitlines()[1].startswith("6,")
    with contextlib.closing(sqlite3.connect(journal)) as database:
        told = database.execute("SELECT value FROM events WHERE number = 3 AND kind = 'told'").fetchall()
    assert told == [(60.0,), (6.0,)]


ROUNDINGS = {
    "fifteen digits": lambda frame: frame.map(lambda number: float(f"{number:.15g}")),
    "two decimals": lambda frame: frame.round(2),
    "single precision": lambda frame: frame.astype(np.float32),
    "other columns": lambda frame: frame.round(3).iloc[:, ::-1].rename(columns=str.upper).assign(note="fine"),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_tell_takes_a_table_of_rounded_points(rounding):
    search = Optimizer(SPACE, "pso", population=8, seed=0)
    points = search.ask()
    search.tell([5.0, 2.0], points=ROUNDINGS[rounding](pd.DataFrame([points[5], points[2]])))
    assert search.result.evaluations[list(SPACE)].to_dict("records") == [points[2], points[5]]
    assert search.result.evaluations.value.tolist() == [2, 5]


def test_tell_says_why_a_point_is_not_pending():
    search = Optimizer([(0, 1)] * 2, "pso", population=3, seed=0)
    first = search.ask()
    search.tell([1.0, 2.0, 3.0], points=pd.DataFrame(first.round(4)))
    second = search.ask()
    for points, words in [([first[1]], "told already"), ([[0.0, 1.0]], "never asked"), (second[[1, 1]], "twice")]:
        with pytest.raises(UsageError, match=words):
            search.tell([math.pi] * len(points), points=points)


def test_points_near_each_other_are_not_mixed_up():
    search = Optimizer({"h": (150, 250)}, "random", x0=[{"h": 200.0}, {"h": 200.8}, {"h": 160.94}, {"h": 161.02}])
    search.tell([1.0], points=[{"h": 200.0}])
    with pytest.raises(UsageError, match="told already"):
        search.tell([1.0], points=[{"h": 200.0}])
    search.tell([4.0, 3.0], points=[{"h": 161.0}, {"h": 160.9}])
    assert search.result.evaluations.value.to_dict() == {1: 1, 3: 3, 4: 4}


@pytest.mark.parametrize("options", [{}, {"strategy": "pso", "noisy": True}])
def test_ids_and_refused_tellings_leave_a_strategy_at_work(options):
    by_id, in_order = (Optimizer(SPACE, max_evals=700, seed=1, **options) for _ in range(2))
    while not in_order.done:
        points = in_order.ask()
        assert by_id.ask() == points
        in_order.tell([loss(**point) for point in points])
        by_id.tell(dict(reversed(values_of(by_id.pending).items())))
        if by_id.result.nit < 3 or by_id.done:
            with pytest.raises(UsageError, match="no experiment"):
                by_id.tell({999: 1.0})
    assert (by_id.result.x, by_id.result.fun_stderr) == (in_order.result.x, in_order.result.fun_stderr)


def test_a_series_goes_by_its_ids_and_a_correction_keeps_the_constraints():
    search = Optimizer(SPACE, seed=0)
    search.suggest(2)
    search.tell(pd.Series({2: 2.0, 1: 1.0}), constraints={1: [1.0], 2: [-1.0]})
    search.tell({1: 0.5})
    assert search.result.evaluations[["value", "violation"]].to_numpy().tolist() == [[0.5, 1], [2, 0]]
