import contextlib
import enum

import attrs
import numpy as np
import pytest

import metaopt
from metaopt import UsageError, parse_strategy
from metaopt.strategy.component import name_of
from metaopt.study.design.moves import Moves
from metaopt.study.design.operators import OperatorSet, operator_classes
from metaopt.study.design.trees import complexity, removals, resets, tidied


def walk(operators, start, steps, structure=True, seed=0):
    moves = Moves(operators, np.random.default_rng(seed), dim=3, evals=300)
    offered, strategy = moves.option_moves | (moves.structure_moves if structure else {}), parse_strategy(start)
    for _ in range(steps):
        with contextlib.suppress(UsageError):
            moves.donors = [strategy]
            strategy = moves.neighbour(
                strategy if len(operator_classes(strategy)) < 7 else parse_strategy(start), offered
            )[1]
            yield strategy


def test_operators_are_told_apart_by_their_hooks_and_fields():
    roles = {name_of(kind): role for kind, role in OperatorSet().roles.items()}
    expected = {"de": "PROPOSER", "lhs": "HELPER", "shrink": "HELPER", "opposition": "LAYER", "project": "LAYER"}
    expected |= {"on": "COMBINATOR", "islands": "COMBINATOR", "restart": "WRAPPER", "auto": "STANDALONE"}
    assert {name: roles[name].name for name in expected} == expected


@pytest.mark.parametrize(
    ("field", "role"),
    [
        (attrs.field(default=None, type=enum.Enum("MutationStrategy", "a b")), "PROPOSER"),
        (attrs.field(type=metaopt.Operator), "COMBINATOR"),
        (attrs.field(type="Strategy | None", default=None), "COMBINATOR"),
        (attrs.field(converter=parse_strategy, default="de"), "COMBINATOR"),
    ],
)
def test_a_field_that_takes_a_strategy_makes_a_combinator(field, role):
    kind = attrs.make_class("Own", {"inner": field}, bases=(type(parse_strategy("uniform")),), frozen=True)
    assert OperatorSet(["de", kind]).roles[kind].name == role


def test_the_moves_reach_every_operator_and_each_result_is_what_its_spec_builds():
    operators, seen = OperatorSet(), set()
    for strategy in walk(operators, "psocs", 2500):
        assert parse_strategy(strategy.spec) == strategy
        seen.update(operator_classes(strategy))
    assert seen == set(operators.roles)


def test_what_the_moves_build_runs_or_is_refused_by_name():
    operators = OperatorSet([kind for kind in OperatorSet().roles if name_of(kind) != "bayes"])
    ran = 0
    for strategy in list(walk(operators, "de", 400, seed=1))[::4]:
        with contextlib.suppress(UsageError):
            ran += metaopt.solve("sphere", strategy, dim=3, max_evals=150, seed=0).nfev <= 150
    assert ran > 40


def test_narrowed_moves_use_only_the_named_operators():
    used = {
        name_of(kind)
        for strategy in walk(OperatorSet("psocs, restart"), "pso", 500)
        for kind in operator_classes(strategy)
    }
    assert used == {"velocity", "levy", "abandon", "restart"}


def test_moves_of_options_keep_the_structure():
    start = "de + on(levy, worst=0.5) >> restart(cmaes)"
    found = list(walk(OperatorSet(), start, 300, structure=False))
    assert {tuple(operator_classes(strategy)) for strategy in found} == {tuple(operator_classes(parse_strategy(start)))}
    assert all(any(word in strategy.spec for strategy in found) for word in ("population", "share", "best=", "linear("))


@pytest.mark.parametrize(
    ("spec", "tidy"),
    [
        ("part(de)", "de"),
        ("part(de, share=0.5)", "de"),
        ("part(part(de, population=9), share=0.5) >> part(ga, share=0.2)", "part(de, population=9, share=0.5) >> ga"),
        ("part(part(de, population=9), population=7)", "part(de, population=7)"),
    ],
)
def test_one_spelling(spec, tidy):
    assert tidied(parse_strategy(spec)).spec == tidy


def test_simpler_forms():
    whole = parse_strategy("restart(de(f=1, cr=0.1) + levy, local=lbfgs)")
    assert complexity(whole) == 3 * 4 + 3
    assert {less.spec for less in resets(whole)} == {
        f"restart({de} + levy, local=lbfgs)" for de in ("de", "de(f=1.0)", "de(cr=0.1)")
    }
    de = "de(f=1.0, cr=0.1)"
    assert {less.spec for less in removals(whole, 3)} >= {
        f"{de} + levy",
        "lbfgs",
        f"restart({de} + levy)",
        f"restart({de}, local=lbfgs)",
    }
