"""An operator under a layer that drops, reorders or adds rows."""

import attrs
import numpy as np
import pytest

import metaopt
from metaopt import Operator, Proposal, UsageError, hookimpl, parse_strategy
from metaopt_plugins.choose import Choose
from metaopt_plugins.on import On

BOX = [(-5, 5)] * 3
ROWS = {
    "drop": lambda n: np.arange(0, n, 2),
    "reverse": lambda n: np.arange(n)[::-1],
    "add": lambda n: np.arange(n + 2) % n,
}


def bowl(x):
    return float(((x - 1) ** 2).sum())


@attrs.frozen
class Rows(Operator):
    kind: str
    shift: float = 0.0

    @hookimpl(wrapper=True)
    def propose(self):
        proposal = yield
        if proposal is None:
            return None
        rows = ROWS[self.kind](len(proposal.x))
        members = rows if proposal.members is None else proposal.members[rows]
        return proposal._replace(x=proposal.x[rows] + self.shift, members=members if proposal.tied else None)


@attrs.frozen(eq=False)
class Exact(Operator):
    told: list = attrs.Factory(list)

    @hookimpl
    def propose(self, run):
        run.state.x = run.rng.uniform(-4, 4, run.population.x.shape)
        return Proposal(run.state.x)

    @hookimpl
    def update(self, run, trial):
        own, rival = (np.isclose(trial.x, x, atol=1e-5).all(axis=1) for x in (run.state.x, run.population.x))
        assert (own | rival).all()
        assert trial.values.tolist() == [bowl(x) for x in trial.x]
        self.told.append(own.sum())


@pytest.mark.parametrize("shift", [0, 1e-6])
@pytest.mark.parametrize(("kind", "share"), [("drop", 0.5), ("reverse", 1), ("add", 1)])
@pytest.mark.parametrize(("wrap", "size"), [(lambda op: op, 8), (Choose, 8), (lambda op: On(op, worst=0.5), 4)])
def test_an_operator_learns_from_its_own_rows_in_its_own_order(kind, share, shift, wrap, size):
    operator = Exact()
    metaopt.minimize(bowl, BOX, wrap(operator) @ Rows(kind, shift), population=8, max_evals=100, seed=1)
    assert set(operator.told) == {share * size}


@pytest.mark.parametrize("spec", ["shade", "abc", "cmaes", "anneal", "choose(shade, velocity)"])
def test_stateful_operators_search_under_a_layer_that_drops_rows(spec):
    layered = parse_strategy(spec) @ Rows("drop")
    assert metaopt.minimize(bowl, BOX, layered, population=12, max_evals=3000, seed=1).fun < 1e-2


def test_rows_that_cannot_be_traced_are_refused_by_name():
    with pytest.raises(UsageError, match="'nelder_mead' needs an outcome for each of its 3 points"):
        metaopt.minimize(bowl, BOX, Choose("nelder_mead") @ Rows("drop", 1e-6), max_evals=100)


def test_a_layer_that_places_the_points_has_the_last_word():
    @attrs.frozen
    class Refuse(Operator):
        @hookimpl
        def update(self, run):
            assert np.array_equal(vars(run.state).setdefault("x", run.population.x.copy()), run.population.x)
            return True

    assert metaopt.minimize(bowl, BOX, Choose("pso", "cs") @ Refuse(), population=5, max_evals=100).nit > 10


@pytest.mark.parametrize("spec", ["lbfgs", "nelder_mead", "sqp", "choose(lbfgs)"])
def test_the_order_in_which_points_are_evaluated_changes_no_local_search(spec):
    plain, layered = (metaopt.minimize(bowl, BOX, s, seed=1) for s in (spec, parse_strategy(spec) @ Rows("reverse")))
    assert (layered.fun, layered.nfev) == (plain.fun, plain.nfev)


@attrs.frozen
class Survive(Operator):
    """Places the points as the default would."""

    @hookimpl
    def update(self, run, trial):
        run.population.place(trial)
        return True


@pytest.mark.parametrize("spec", ["cmaes", "shade", "umda", "nelder_mead", "every(1, cmaes)"])
def test_a_layer_that_places_the_points_leaves_the_operator_its_learning(spec):
    plain = parse_strategy(spec)
    results = [metaopt.minimize(bowl, BOX, one, max_evals=600, seed=1) for one in (plain, plain @ Survive())]
    assert results[0].history == results[1].history


def test_a_layer_that_places_the_points_overrules_an_operator_that_does():
    @attrs.frozen
    class Greedy(Operator):
        @hookimpl
        def update(self, run, trial):
            values.append(run.population.values[0])
            run.population.replace(None, trial, run.population.better(trial, run.population))
            return True

    values = []
    result = metaopt.minimize(bowl, BOX, parse_strategy("anneal") @ Greedy(), max_evals=900, seed=1)
    assert values == sorted(values, reverse=True)
    assert result.fun < 1e-4  # which takes steps that have adapted


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_cmaes_learns_from_few_rows_over_several_generations(rows):
    @attrs.frozen
    class Screen(Operator):
        @hookimpl(wrapper=True)
        def propose(self):
            proposal = yield
            return proposal._replace(x=proposal.x[np.argsort([bowl(x) for x in proposal.x])[:rows]])

    assert metaopt.minimize(bowl, BOX, parse_strategy("cmaes") @ Screen(), max_evals=400, seed=1).fun < 1e-8
