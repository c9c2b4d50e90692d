"""`when=`: what is refused, what is counted, and what the objective gets."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import metaopt
from metaopt import Choice, Integer, Real, UsageError
from metaopt.problem.space import Space

MODEL = Choice(["svm", "tree"])


@pytest.mark.parametrize(
    ("bounds", "words"),
    [
        ({"model": MODEL, "c": Real(0, 1, when={"modle": "svm"})}, "condition of 'c'.*'modle'.*model"),
        ({"model": MODEL, "c": Real(0, 1, when={"model": ["svm", "knn"]})}, "'c': 'model' is never 'knn'"),
        ({"model": MODEL, "c": Real(0, 1, when={"model": []})}, "'c'.*values of 'model'"),
        ({"n": Integer(1, 3), "c": Real(0, 1, when={"n": 4})}, "'n' is never 4.*from 1 to 3"),
        ({"n": Integer(1, 3), "c": Real(0, 1, when={"n": 1.5})}, "'n' is never 1.5"),
        ({"r": Real(0, 1, step=0.5), "c": Real(0, 1, when={"r": 0.2})}, "'r' is never 0.2"),
        ({"r": (0, 1), "c": Real(0, 1, when={"r": 0})}, "'r' must be a Choice, an Integer"),
        ({"a": Integer(0, 1, when={"a": 1})}, "circular, but 'a' depends on 'a'$"),
        (
            {"c": Real(0, 1, when={"a": 0}), "a": Integer(0, 1, when={"b": 1}), "b": Integer(0, 1, when={"a": 1})},
            "but 'a' depends on 'b', which depends on 'a'$",
        ),
        (
            {"m": MODEL, "k": Integer(0, 1, when={"m": "svm"}), "c": Real(0, 1, when={"m": "tree", "k": 1})},
            "'c' can never be active",
        ),
        ([Integer(0, 1), Real(0, 1, when={"a": 1})], r"bounds\[1\] has when="),
    ],
)
def test_a_bad_condition_is_refused_by_name(bounds, words):
    with pytest.raises(UsageError, match=words):
        Space(bounds)


@pytest.mark.parametrize("when", ["svm", [], [{"model": "svm"}, "tree"]])
def test_when_must_be_a_dict_or_a_list_of_them(when):
    with pytest.raises(UsageError, match="when must be a dict"):
        Real(0, 1, when=when)


def test_one_of_several_conditions_is_enough():
    either = [{"model": "svm", "k": 1}, {"model": "tree"}]
    space = Space({"model": MODEL, "k": Integer(0, 1, when={"model": "svm"}), "n": Integer(0, 9, when=either)})
    assert space.size == 1 + 10 + 10
    assert space.active(np.array([[0, 0, 0], [0, 1, 0], [1, 0, 0]]))[:, 2].tolist() == [False, True, True]


def test_a_tuple_is_an_option_if_the_parent_has_it():
    layers = Choice([(8,), (8, 4), 8, 4])
    space = Space(
        {"layers": layers, "a": Integer(0, 9, when={"layers": (8, 4)}), "b": Integer(0, 4, when={"layers": (4, 8)})}
    )
    assert space.size == 1 + 10 + 5 + 5


@st.composite
def conditional_spaces(draw):
    """Variables in a random order, and the values of each with parents first."""
    kinds = [
        (lambda when: Choice(["a", "b", "c"], when=when), ["a", "b", "c"]),
        (lambda when: Choice([5, 1], when=when), [5, 1]),
        (lambda when: Integer(1, 3, log=True, when=when), [1, 2, 3]),
        (lambda when: Integer(7, 7, when=when), [7]),
        (lambda when: Real(0.1, 0.3, step=0.1, when=when), [0.1, 0.2, 0.3]),
        (lambda when: Integer(-3, 9, step=5, when=when), [-3, 2, 7]),
    ]
    variables, values = {}, {}
    for name in "uvwxy"[: draw(st.integers(2, 5))]:
        when = []
        for _ in range(draw(st.integers(1, 3))):
            parents = draw(st.lists(st.sampled_from(list(values)), min_size=1, max_size=2)) if values else []
            when.append({one: draw(st.lists(st.sampled_from(values[one]), min_size=1, max_size=2)) for one in parents})
        when = when if draw(st.integers(0, 3)) else None
        make, values[name] = draw(st.sampled_from(kinds))
        variables[name] = make(when)
    return dict(draw(st.permutations(list(variables.items())))), values


@settings(max_examples=40, deadline=None, derandomize=True)
@given(conditional_spaces(), st.sampled_from(["auto", "distinct(de)", "distinct(sweep)"]))
def test_a_small_space_is_tried_exactly_once(drawn, strategy):
    (variables, values), expected, seen = drawn, set(), []
    for combination in itertools.product(*values.values()):
        point = {}
        for name, value in zip(values, combination, strict=True):
            conditions = variables[name].alternatives or [{}]
            if any(all(point.get(parent) in wanted for parent, wanted in one.items()) for one in conditions):
                point[name] = value
        expected.add(frozenset(point.items()))
    assume({name for point in expected for name, _ in point} == set(values))

    def note(**point):
        seen.append(frozenset(point.items()))
        return len(seen) % 5

    metaopt.minimize(note, variables, strategy, max_evals=500, seed=1, noisy=False)
    assert Space(variables).size == len(seen) == len(expected)
    assert set(seen) == expected


@pytest.mark.parametrize("strategy", ["auto", "sweep"])
def test_many_branches_are_swept_without_wading_through_their_product(strategy):
    space = {"which": Choice(range(30))} | {f"n{i}": Integer(1, 10, when={"which": i}) for i in range(30)}
    result = metaopt.minimize(lambda **point: -sum(point.values()), space, strategy, max_evals=999, seed=0, noisy=False)
    assert result.x == {"which": 29, "n29": 10}
    assert len(result.evaluations.drop_duplicates()) == 300
    assert result.nfev == 300 + (strategy == "sweep")  # its first member


def test_bayes_alone_ends_when_no_point_is_left():
    space = {"model": MODEL, "a": Integer(1, 9, when={"model": "svm"}), "b": Integer(1, 8, when={"model": "tree"})}
    result = metaopt.minimize(lambda model, a=0, b=0: a - b, space, "bayes", max_evals=99, seed=0)
    assert result.nfev == len(result.evaluations.drop_duplicates()) == 17


def test_independent_switches_are_counted_and_tangled_ones_get_a_bound():
    flags = {f"f{i}": Integer(0, 1) for i in range(30)}
    assert Space(flags | {f"n{i}": Integer(1, 2, when={f"f{i}": 1}) for i in range(30)}).size == 3**30
    pairs = {a + b: Integer(1, 1, when={a: 1, b: 1}) for a, b in itertools.combinations(flags, 2)}
    assert Space(flags | pairs).size == 2**30
    assert Space(flags | {"r": Real(0, 1, when={"f0": 1})}).size == math.inf


def test_the_box_shows_the_active_coordinates_of_free_variables():
    space = Space({"fixed": (1, 1), "c": Real(0, 1, when={"model": "svm"}), "model": MODEL}, region={"c": (0, 0.5)})
    assert space.box.active(np.array([[0.3, 0.2], [0.3, 0.9]])).tolist() == [[True, True], [False, True]]
    assert Space([(0, 1)]).box.active(np.zeros(1)).tolist() == [True]


def test_a_conditional_argument_needs_a_default():
    space = {"model": metaopt.Choice(["a", "b"]), "depth": metaopt.Integer(1, 5, when={"model": "a"})}
    with pytest.raises(metaopt.UsageError, match="depth=None"):
        metaopt.minimize(lambda model, depth: 0.0, space, on_error="skip")
    with pytest.raises(metaopt.UsageError, match="depth=None"):
        metaopt.minimize(lambda model, depth=1: 0.0, space, constraints=lambda model, depth: depth)


def test_a_warm_start_survives_a_new_branch():
    def space(models):
        settings = {name: metaopt.Real(0, 1, when={"model": name}) for name in models}
        return {"model": metaopt.Choice(list(models)), **settings}

    def error(model, **settings):
        return "abc".index(model) + settings[model]

    old = metaopt.minimize(error, space("ab"), "random", max_evals=20, seed=1)
    new = metaopt.minimize(error, space("abc"), "random", max_evals=1, seed=1, warm_start=old)
    assert "gave 20 points" in new.message
    assert new.fun <= old.fun
