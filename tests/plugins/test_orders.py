import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metaopt
from metaopt import Choice, Integer, Permutation, Real
from metaopt.problem.space import Space
from metaopt_plugins.shared.orders import MOVES, OrderMoves, numbered, order_crossover, rearrange


def ring(order):
    """A tour of cities on a circle. The shortest is a regular polygon."""
    places = np.exp(2j * np.pi * np.array(order) / len(order))
    return float(np.abs(places - np.roll(places, 1)).sum())


@pytest.mark.parametrize(
    ("move", "start", "end", "expected"),
    [
        ("swap", 1, 5, [0, 5, 2, 3, 4, 1, 6]),
        ("insert", 1, 5, [0, 2, 3, 4, 5, 1, 6]),
        ("insert", 5, 1, [0, 5, 1, 2, 3, 4, 6]),
        ("reverse", 5, 1, [0, 5, 4, 3, 2, 1, 6]),
        ("block", 1, 5, [0, 3, 4, 5, 1, 2, 6]),
    ],
)
def test_moves_by_hand(move, start, end, expected):
    rearrange(order := np.arange(7), move, start, end)
    assert order.tolist() == expected


def test_the_order_crossover_by_hand():
    assert order_crossover(np.arange(6), np.array([5, 2, 0, 4, 3, 1]), 2, 4).tolist() == [5, 0, 2, 3, 4, 1]


def test_each_number_has_an_order_of_its_own():
    assert sorted(map(tuple, numbered(np.arange(24, dtype=object), 4))) == list(itertools.permutations(range(4)))


@settings(max_examples=40)
@given(st.integers(2, 12), st.sampled_from(["learn", *MOVES]), st.integers(0, 1000))
def test_a_move_changes_the_order_and_nothing_else(size, move, seed):
    space, rng = Space({"a": (0, 1), "order": Permutation(range(size)), "b": (0, 1)}), np.random.default_rng(seed)
    moves = OrderMoves(space.box, move)
    for x in space.box.sample(rng, 10):
        moves.draw(rng, moved := x.copy())
        assert sorted(moved[1:-1]) == list(range(size))
        assert (moved[1:-1].argsort() != x[1:-1].argsort()).any()
        assert (moved[[0, -1]] == x[[0, -1]]).all()


def test_the_odds_go_to_the_way_that_earns():
    moves = OrderMoves(Space(Permutation(range(9))).box, "learn")
    for way in list(range(8)) * 200:
        moves.learn(way, float(way == 3))
    assert moves.odds() == pytest.approx([0.1 / 8] * 3 + [0.9 + 0.1 / 8] + [0.1 / 8] * 4, abs=0.001)


@pytest.mark.parametrize(("spec", "parallel"), [("auto", 1), ("auto", 8), ("anneal(move=reverse)", 1), ("ga", 1)])
def test_the_shortest_tour_is_found(spec, parallel):
    result = metaopt.minimize(ring, Permutation(range(12)), spec, max_evals=2000, parallel=parallel, seed=0)
    assert result.fun == pytest.approx(24 * np.sin(np.pi / 12))


@pytest.mark.parametrize(
    "spec", ["pso", "cmaes", "ga(move=keys)", "anneal(move=keys)", "de + on(anneal(batch=2), best=0.1)"]
)
def test_any_operator_sorts_by_keys(spec):
    result = metaopt.minimize(
        lambda order: -np.dot(order, range(6)), Permutation(range(6)), spec, max_evals=900, seed=0
    )
    assert result.x == list(range(6))


def test_auto_solves_for_other_variables_under_a_constraint():
    def cost(order, size, count, kind):
        return ring(order) + (size - 3) ** 2 + abs(count - 17) + (kind != "c")

    space = {
        "order": Permutation(range(8)),
        "size": Real(None, None),
        "count": Integer(0, 40),
        "kind": Choice([*"abcd"]),
    }
    result = metaopt.minimize(cost, space, constraints=lambda size, **_: size - 2, max_evals=1500, seed=0)
    assert result.fun == pytest.approx(16 * np.sin(np.pi / 8) + 1, abs=1e-5)


def test_the_flow_shop_agrees_with_the_recurrence():
    problem = metaopt.make_problem("flow-shop(dim=5, machines=3, instance=2)")
    order, ends = [3, 0, 4, 1, 2], [0.0] * 4
    for job in order:
        for machine, times in enumerate(problem.fun.keywords["times"], 1):
            ends[machine] = max(ends[machine], ends[machine - 1]) + times[job]
    assert problem.fun(np.array([order])).tolist() == [ends[-1]]


@pytest.mark.parametrize("options", [{"seed": 0}, {"seed": 1, "parallel": 4}, {"seed": 2, "noisy": True}])
def test_a_branch_whose_order_needs_tuning_beats_an_easy_one(options):
    space = {
        "mode": metaopt.Choice(["own", "hire"]),
        "order": metaopt.Permutation(range(10), when={"mode": "own"}),
        "price": metaopt.Real(0, 1, when={"mode": "hire"}),
    }

    def cost(mode, order=None, price=None):
        return np.abs(np.diff(order)).sum() if order else 14 + price

    assert metaopt.minimize(cost, space, max_evals=800, **options).fun < 14


def test_flips_alone_is_refused_on_an_order():
    with pytest.raises(metaopt.UsageError, match="use anneal"):
        metaopt.minimize(sum, metaopt.Permutation(range(4)), "flips")
