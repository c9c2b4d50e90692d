import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import Bounds

import metaopt
from metaopt import Choice, Integer, Real
from metaopt.problem.space import Space


def drawn(space, count):
    return metaopt.Optimizer(space, "random", population=count, max_evals=count, seed=0).ask()


@pytest.mark.parametrize("strategy", ["auto", "psocs", "lshade"])
def test_named_variables_have_python_types(strategy):
    kinds = set()

    def cost(rate, depth, kind, share):
        kinds.add((type(rate), type(depth), type(kind), type(share)))
        return abs(math.log10(rate) + 3) + abs(depth - 8) + (kind != "b") + share

    space = {"rate": Real(1e-5, 1, log=True), "depth": Integer(1, 8), "kind": Choice(["a", "b", "c"]), "share": (0, 1)}
    x = metaopt.minimize(cost, space, strategy, max_evals=3000, seed=0).x
    assert kinds == {(float, int, str, float)} == {tuple(map(type, x.values()))}
    assert x == {"rate": pytest.approx(1e-3, rel=0.2), "depth": 8, "kind": "b", "share": pytest.approx(0, abs=0.05)}


@pytest.mark.parametrize("variable", [Integer(0, 5), Integer(-3, 2), Choice(list("abcdef"))])
def test_the_ends_are_as_likely_as_the_middle(variable):
    counts = Counter(point["v"] for point in drawn({"v": variable}, 6000))
    assert len(counts) == 6
    assert all(900 < count < 1100 for count in counts.values())  # 3.5 standard deviations


def test_a_log_scale_gives_each_decade_the_same_share():
    counts = Counter(math.floor(math.log10(point["v"])) for point in drawn({"v": Real(1e-5, 1, log=True)}, 5000))
    assert sorted(counts) == [-5, -4, -3, -2, -1]
    assert all(900 < count < 1100 for count in counts.values())


@pytest.mark.parametrize("boundary", ["clip", "reflect", "resample"])
@pytest.mark.parametrize("strategy", ["auto", "velocity(vmax=None)", "levy(alpha=1e9)", "de", "nelder_mead"])
def test_an_integer_is_a_safe_list_index(strategy, boundary):
    rising = dict(enumerate([0, 1, 2, 3, 4, 5]))  # unlike a list, it refuses -1
    space = {"i": Integer(0, 5), "j": Integer(0, 5)}
    result = metaopt.minimize(
        lambda i, j: rising[i] - rising[j], space, strategy, boundary=boundary, max_evals=400, seed=0
    )
    assert result.x == {"i": 0, "j": 5}


def test_integrality_rounds_the_bounds_inward():
    rows = metaopt.Optimizer(Bounds([-0.7, 0], [2.6, 1]), "random", integrality=[1, 0], seed=0).ask()
    assert set(rows[:, 0]) == {0, 1, 2}
    assert len(set(rows[:, 1])) == len(rows)


@settings(max_examples=50)
@given(st.lists(st.floats(1e-300, 1e300), min_size=3, max_size=3).map(sorted), st.integers(-9, 9))
def test_x0_and_the_ends_come_out_exactly(numbers, whole):
    low, start, high = numbers
    variables = {"log": Real(low, high, log=True), "plain": Real(-low, high), "whole": Integer(-9, 9)}
    x0 = {"log": start, "plain": start, "whole": whole}
    assert metaopt.Optimizer(variables, "random", x0=x0, population=1).ask() == [x0]
    space = Space(variables)
    ends = space.decode(np.array([space.box.low, space.box.high]))
    assert ends[0].tolist() == [low, -low, -9]
    assert ends[1, 1:].tolist() == [high, 9]
    assert ends[1, 0] == high or not space.free[0]


def test_a_choice_holds_any_objects():
    options = [None, 1, True, np.eye(2), (3, 4)]
    choice = Choice(options)
    assert [choice.number(option) for option in options] == [0, 1, 2, 3, 4]
    assert choice.number(np.eye(2)) == 3
    result = metaopt.minimize(lambda v: v is not options[3], {"v": choice}, "random", max_evals=50, seed=0)
    assert result.x["v"] is options[3]


def test_a_fixed_variable_is_passed_and_not_searched():
    space = {"a": Real(2, 2), "b": Choice(["only"]), "c": Integer(0, 1)}
    assert Space(space).box.dim == 1
    assert {tuple(point.values()) for point in drawn(space, 20)} == {(2.0, "only", 0), (2.0, "only", 1)}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Real(1, 0), "reversed"),
        (lambda: Real(0, 1, log=True), "above 0"),
        (lambda: Real(math.inf, math.inf), "finite"),
        (lambda: Integer(0, 2.5), "whole number"),
        (lambda: Choice([]), "at least one"),
        (lambda: Choice("abc"), "a list"),
        (lambda: Choice({1, 2}), "a list"),
        (lambda: Choice(itertools.count()), "at most 1,000,000"),
        (lambda: Space((0, 1)), "a pair for each variable"),
        (lambda: Space([(0, 1), (0, math.nan)]), r"bounds\[1\]"),
        (lambda: Space({"a": [1, 2, 3]}), r"bounds\['a'\] must be a Real"),
        (lambda: Space([(0.2, 0.8)], integrality=[True]), "must hold an integer"),
        (lambda: Space([(0, 1)] * 3, integrality=[True, False]), "3 flags"),
        (lambda: Space({"a": (0, 1)}, integrality=[True]), "use metaopt.Integer"),
        (lambda: Space([(0, 1)], x0=[2]), r"x0\[0\] must be in its bounds"),
        (lambda: Space([(0, 1)], [True], x0=[0.5]), "a whole number"),
        (lambda: Space({"a": Choice(["x"])}, x0={"a": "y"}), "one of"),
        (lambda: Space({"a": (0, 1)}, x0=[0.5]), "a dict of a"),
    ],
)
def test_bad_variables_are_refused(build, message):
    with pytest.raises(metaopt.UsageError, match=message):
        build()
