"""Log integers, reals with a step, the order of choices, and lists of variables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metaopt
from metaopt import Choice, Integer, Real, UsageError, minimize
from metaopt.cli.variables import parse_variables
from metaopt.problem.space import Space


def values_along(variable):
    """What each coordinate gives, from the least to the greatest."""
    space = Space({"v": variable})
    rows = space.decode(np.arange(space.box.low[0] + 0.5, space.box.high[0])[:, None])
    return [space.present(row)["v"] for row in rows]


@given(low=st.integers(1, 300), span=st.integers(1, 300))
def test_a_log_integer_reaches_every_value_and_comes_back(low, span):
    variable, values = Integer(low, low + span, log=True), np.arange(low, low + span + 1.0)
    assert sorted(set(values_along(variable))) == values.tolist()
    assert variable.decode(variable.encode(values)).tolist() == values.tolist()


def test_each_factor_of_ten_of_a_log_integer_gets_the_same_attention():
    search = metaopt.Optimizer([Integer(10, 10**7, log=True)], "random", population=6000, max_evals=6000, seed=0)
    assert np.histogram(np.log10(search.ask()), 6, (1, 7))[0] == pytest.approx([1000] * 6, rel=0.1)


@pytest.mark.parametrize(
    ("variable", "values"),
    [
        (Real(0, 0.7, step=0.1), [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]),
        (Real(-0.25, 0.6, step=0.3), [-0.25, 0.05, 0.35]),
        (Real(0, 1, step=1 / 3), [0, 1 / 3, 2 / 3, 1]),
        (Choice([8, 0.5, 2]), [0.5, 2, 8]),
        (Choice([8, 0.5, 2], ordered=True), [8, 0.5, 2]),
    ],
)
def test_the_values_in_the_order_of_the_search(variable, values):
    assert values_along(variable) == values


def test_only_numbers_have_an_order_unless_stated():
    choices = [[1, 2.5], ["a", "b"], [None, 3], [True, False]]
    space = {str(i): Choice(options) for i, options in enumerate(choices)}
    space |= {"grade": Choice(["low", "high"], ordered=True), "id": Choice([7, 9], ordered=False)}
    assert Space(space).box.unordered.tolist() == [False, True, True, True, False, True]


@pytest.mark.parametrize("strategy", ["auto", "de"])
def test_a_list_of_variables_gives_an_array(strategy):
    bounds = [Real(1e-5, 1, log=True), Integer(1, 512, log=True), Real(0, 5, step=0.25), Choice([16, 4, 8]), (-1, 1)]
    best, x0, seen = np.array([1e-3, 37, 1.75, 8, 0.5]), [0.1, 500, 0.25, 16, 0], []
    result = minimize(lambda x: seen.append(x) or ((x / best - 1) ** 2).sum(), bounds, strategy, x0=x0, seed=0)
    assert seen[0].tolist() == x0
    assert result.x == pytest.approx(best, rel=1e-4)
    assert not (np.array(seen)[:, 1:4] % [1, 0.25, 4]).any()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Integer(0, 9, log=True), "low above 0"),
        (lambda: Real(0, 1, step=0), "step"),
        (lambda: Real(0, None, step=1), "finite bounds"),
        (lambda: Real(1, 9, log=True, step=1), "no log scale"),
        (lambda: Space([Choice(["a", "b"])]), "name the variables in a dict"),
        (lambda: Space([Integer(0, 1)], integrality=True), "integrality"),
        (lambda: Space([Real(0, 1, step=0.25)], x0=[0.3]), "whole number of steps"),
        (lambda: Space([Choice([1, 4])], x0=[2]), "one of"),
    ],
)
def test_misuse_is_named(make, words):
    with pytest.raises(UsageError, match=words):
        make()


def test_a_journal_holds_steps_and_refuses_others(tmp_path, cli):
    def run(step):
        return minimize(lambda v: abs(v - 0.75), {"v": Real(0, 1, step=step)}, checkpoint=tmp_path / "run.db")

    assert run(0.25).x == {"v": 0.75}
    assert "v=0.75" in cli("show", tmp_path / "run.db").out
    with pytest.raises(UsageError, match="steps"):
        run(0.5)


def test_the_command_line_s_forms():
    texts = ["a=0:5:0.25", "b=logint:1:512", "c=choice:1,2,4", "d=choice:x,y"]
    variables = parse_variables(texts, verbatim=True)
    assert [variables["a"], variables["b"]] == [Real(0, 5, step=0.25), Integer(1, 512, log=True)]
    assert [variables[name].unordered for name in "cd"] == [False, True]


@pytest.mark.parametrize("strategy", ["auto", "de", "bayes", "distinct(sweep)"])
@pytest.mark.parametrize("is_named", [True, False])
def test_an_integer_takes_only_its_steps(strategy, is_named):
    seen = []

    def note(x):
        seen.append(x if is_named else x[0])
        return abs(seen[-1] - 26)

    variable = Integer(10, 47, step=5)
    metaopt.minimize(note, {"x": variable} if is_named else [variable], strategy, max_evals=60, seed=0)
    assert set(seen) == {10, 15, 20, 25, 30, 35, 40, 45}
    assert not is_named or set(map(type, seen)) == {int}


def test_an_integer_between_its_steps_is_refused():
    with pytest.raises(UsageError, match="10 plus a whole number of steps of 5, got 12"):
        metaopt.minimize(lambda n: n, {"n": Integer(10, 47, step=5)}, x0={"n": 12})
    with pytest.raises(UsageError, match="step must be"):
        Integer(0, 9, step=0.5)
    with pytest.raises(UsageError, match="log scale"):
        Integer(1, 9, log=True, step=2)
