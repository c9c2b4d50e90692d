"""The contract between the engine and operators."""

import attrs
import numpy as np
import pytest

import metaopt
from metaopt import Operator, Optimizer, Part, Problem, Proposal, UsageError, hookimpl, option
from metaopt_plugins.levy import Levy
from metaopt_plugins.uniform import Uniform
from metaopt_plugins.velocity import Velocity


def sphere(x):
    return float(x @ x)


def run(strategy, **options):
    return metaopt.minimize(sphere, [(-5, 5)] * 2, strategy, seed=0, **options)


@attrs.frozen(eq=False)
class Scripted(Operator):
    """Proposes whatever its function of the run returns."""

    script: object

    @hookimpl
    def propose(self, run):
        return self.script(run)


@attrs.frozen(eq=False)
class Watch(Operator):
    runs: list = attrs.Factory(list)
    firsts: list = attrs.Factory(list)
    progress: list = attrs.Factory(list)

    @hookimpl
    def start(self, run):
        self.runs.append(run)
        self.firsts.append(run.population.values.tolist())

    @hookimpl
    def end_iteration(self, run):
        self.progress.append(run.progress)


@pytest.mark.parametrize(
    ("how", "told", "expected"),
    [
        ({}, [0, 20, 40], ([7, 2, 3], [0, 20, 30])),
        ({"keep": "not_worse"}, [0, 20, 40], ([7, 8, 3], [0, 20, 30])),
        ({"keep": "always"}, [0, 20, 40], ([7, 8, 9], [0, 20, 40])),
        ({"keep": "never"}, [0, 0, 0], ([1, 2, 3], [10, 20, 30])),
        ({"members": [2, 2, 0]}, [5, 25, 11], ([1, 2, 7], [10, 20, 5])),
        ({"tied": False}, [25, 5, 15], ([1, 9, 8], [10, 15, 5])),
    ],
)
def test_where_evaluated_points_go(how, told, expected):
    class Start(Watch):
        @hookimpl
        def populate(self):
            return [[1], [2], [3]]

    watch = Start()
    search = Optimizer([(0, 10)], Scripted(lambda run: Proposal([[7], [8], [9]], **how)) + watch, population=3)
    search.tell([10, 20, 30])
    search.tell(told)
    population = watch.runs[0].population
    assert (population.x.ravel().tolist(), population.values.tolist()) == expected
    assert watch.runs[0].best.value == min(10, *told)


def test_two_velocity_stages_have_their_own_state():
    watch = Watch()
    run(Velocity() @ watch + Velocity() @ watch, max_iters=2)
    first, second = (seen.per_member["v"] for seen in watch.runs)
    assert not np.array_equal(first, second)


def test_per_member_state_follows_a_reordered_and_shrinking_population():
    checked = []

    def tag(run):
        tags = run.per_member.setdefault("x", run.population.x.copy())
        memory = run.population.personal_best().x
        checked.append((len(tags), np.array_equal(tags, run.population.x) and np.array_equal(tags, memory)))

    def cull(run):
        run.population.select(run.rng.permutation(len(run.population))[1:])

    run(Scripted(tag) + Scripted(cull), population=6, max_iters=4)
    assert checked == [(6, True), (5, True), (4, True), (3, True)]


def test_operators_cannot_write_to_the_population():
    with pytest.raises(ValueError, match="read-only"):
        run(Scripted(lambda run: run.population.x.fill(0)))


@pytest.mark.parametrize(
    "strategy", ["abandon(pa=0)", Scripted(lambda run: None), Watch()], ids=["empty", "none", "no hook"]
)
def test_stages_that_propose_nothing_end_the_run(strategy):
    result = run(strategy)
    assert (result.stop, result.nfev, result.success) == ("idle", 50, True)


@attrs.frozen
class Halved(Operator):
    @hookimpl(wrapper=True)
    def propose(self):
        proposal = yield
        return proposal._replace(x=proposal.x / 2)


def test_a_layer_modifies_its_stage():
    search = Optimizer([(-9, 9)], Scripted(lambda run: Proposal(np.array([[8.0]]))) @ Halved(), population=1)
    search.tell([1])
    assert search.ask().tolist() == [[4.0]]


class Unmarked(Operator):
    def propose(self, run):
        return None


class Misspelt(Operator):
    @hookimpl
    def propse(self, run):
        return None


class WrongArgument(Operator):
    @hookimpl
    def propose(self, state):
        return None


class Undecorated(Uniform):
    size: float = option(1.0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (Unmarked, "Unmarked.propose would never be called"),
        (Misspelt, "did you mean 'propose'"),
        (WrongArgument, "state"),
        (Undecorated, "attrs.frozen"),
        (Operator, "implements no hook"),
        (Halved, "layer it on an operator"),
        (lambda: Velocity() @ Levy(), "two proposers"),
        (lambda: Velocity() @ Halved() @ Halved(), "has 'halved' twice in one stage"),
    ],
)
def test_a_faulty_stage_is_refused_before_any_evaluation(build, message):
    with pytest.raises(UsageError, match=message):
        metaopt.minimize(lambda x: pytest.fail("evaluated"), [(0, 1)], Velocity() >> build())


@pytest.mark.parametrize(
    ("proposal", "message"),
    [
        (np.zeros((50, 2)), "must return a Proposal"),
        (Proposal(np.zeros(2)), r"shape \(n, 2\)"),
        (Proposal(np.zeros((3, 2))), "3 points for 50 members"),
        (Proposal(np.zeros((1, 2)), members=[50]), "indices from 0 to 49"),
        (Proposal(np.zeros((50, 2)), keep="best"), "unknown keep"),
        (Proposal(np.zeros((50, 2)), gradients=True), "has none"),
    ],
)
def test_a_faulty_proposal_is_named(proposal, message):
    with pytest.raises(UsageError, match=message):
        run(Scripted(lambda run: proposal))


@pytest.mark.parametrize("budget", [10, 11])
def test_gradients_draw_on_the_budget_and_have_the_minimising_sign(budget):
    seen = []

    class Asks(Operator):
        @hookimpl
        def propose(self):
            return Proposal([[3.0]], gradients=True)

        @hookimpl
        def update(self, trial):
            seen.append((trial.values[0], trial.gradients[0, 0]))

    problem = Problem(sphere, [(0, 5)], maximize=True, value_and_gradient=lambda x: (x[:, 0] ** 2, 2 * x))
    result = metaopt.solve(problem, Asks(), population=1, max_evals=budget)
    assert (result.nfev + result.njev, result.njev) == (budget, (budget - 1) // 2)
    assert seen[0] == (-9, -6)


def test_a_chain_hands_on_its_best_members_and_runs_schedules_over_each_share():
    first, second = Watch(), Watch()
    result = run(
        Part(Velocity() + first, population=10, share=0.2) >> Part(Uniform() + second, population=4), max_evals=200
    )
    assert first.progress == pytest.approx([0.5, 0.75, 1.0])
    assert second.progress == pytest.approx(np.arange(1, 41) / 40)
    assert second.firsts[0] == sorted(second.firsts[0])
    assert second.firsts[0][0] == first.runs[0].best.value
    assert result.nfev == 200


def test_converging_ends_a_part_and_hands_on_the_unspent_budget():
    def settle(run):
        run.converged = True

    watch = Watch()
    result = run(Scripted(settle) >> Uniform() + watch, population=10, max_evals=1000)
    assert (result.nfev, len(watch.progress)) == (1000, 99)
    assert run(Scripted(settle)).stop == "converged"
    assert run(Scripted(settle) + Uniform(), max_evals=500).nfev == 500


def test_a_share_smaller_than_the_population_leaves_the_next_part_its_own():
    watch = Watch()
    run(Velocity() >> Part(Uniform() + watch, population=2), max_evals=20)
    assert len(watch.progress) == 5


@pytest.mark.parametrize("scratch", [False, True])
def test_a_proposal_is_repaired_in_place_only_if_it_is_given_up(scratch):
    x = np.full((50, 2), 1e9)
    run(Scripted(lambda run: Proposal(x, scratch=scratch)), max_evals=100)
    assert (x.max() < 1e9) == scratch
