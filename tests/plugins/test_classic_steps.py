"""One step of each baseline operator, against its formula worked by hand."""

import math

import attrs
import numpy as np
import pytest

import metaopt
from metaopt import Box, Linear, Operator, Optimizer, UsageError, hookimpl
from metaopt_plugins import velocity
from metaopt_plugins.abc import ABC
from metaopt_plugins.anneal import Anneal, AxisMoves, Metropolis
from metaopt_plugins.ga import GA
from metaopt_plugins.gwo import GWO
from metaopt_plugins.shared.genetic import polynomial_mutation, sbx, tournaments
from metaopt_plugins.velocity import Velocity
from metaopt_plugins.whale import Whale

pytestmark = pytest.mark.filterwarnings("error")

MEMBERS = [[1.0, 2.0], [3.0, -1.0], [-2.0, 4.0]]
FIVE = [GA(), Anneal(), ABC(), GWO(), Whale()]
RING = Velocity(constriction=True, topology="ring")


class Dice:
    """A generator that gives these draws in turn, and then any. A uniform one is stated as a share of its range."""

    def __init__(self, *draws):
        self.draws, self.rng = list(draws), np.random.default_rng(0)

    def _next(self, otherwise):
        return np.broadcast_to(self.draws.pop(0), np.shape(otherwise)) if self.draws else otherwise

    def random(self, shape=()):
        return self._next(self.rng.random(shape))

    def uniform(self, low, high, size):
        return low + (high - low) * self.random(size)

    def standard_exponential(self):
        return self._next(self.rng.standard_exponential())

    def integers(self, low, high=None, size=None):
        return self._next(self.rng.integers(low, high, size))

    def permutation(self, size):
        return self._next(self.rng.permutation(size))

    def choice(self, among, size, p):
        self.odds = p
        return self._next(self.rng.choice(among, size, p=p))


@attrs.frozen
class Staged(Operator):
    """Places the members, sets their velocities and the dice, and shows the run to the test."""

    x: list
    dice: Dice
    seen: list

    @hookimpl
    def populate(self):
        return np.array(self.x)

    @hookimpl(trylast=True)
    def start(self, run):
        run.rng, run.per_member["v"] = self.dice, np.ones(np.shape(self.x))
        self.seen.append(run)


def begin(operator, *draws, x=MEMBERS, values=(1, 2, 3), **options):
    """A search in [-10, 10] whose members are `x` with these values, and its run."""
    seen = []
    strategy = operator @ Staged(x, Dice(*draws), seen)
    search = Optimizer([(-10, 10)] * len(x[0]), strategy, population=len(x), seed=0, **options)
    search.ask()
    search.tell(values)
    return search, seen[0]


def box_of(low, high, dim, integer=False, unordered=False):
    return Box(np.full(dim, low), np.full(dim, high), np.full(dim, integer), unordered=np.full(dim, unordered))


def near(rows):
    return pytest.approx(np.array(rows), abs=1e-5)


def test_the_better_of_two_wins_a_tournament():
    # Member 2 is best, then 0, 3 and 1. The duels are between places (3, 1), (0, 2), (2, 3) and (1, 0).
    assert tournaments(Dice([3, 1, 0, 2], [2, 3, 1, 0]), np.array([2, 0, 3, 1]), 4).tolist() == [0, 2, 3, 2]


def test_sbx_follows_debs_bounded_form():
    # Parents 2 and 6 in [0, 10], and eta = 1: beta = 2 below and 3 above, so alpha = 7 / 4 and 17 / 9.
    # u = 1 / 7: 4 - 2 sqrt(1 / 4) and 4 + 2 sqrt(17 / 63). u = 0.9: 4 - 2 / sqrt(0.425) and 4 + 2 / sqrt(0.3).
    dice = Dice([[0.5], [0.95]], [0.1, 0.1, 0.6], [1 / 7, 0.9, 0.5], [0.9, 0.1, 0.1])
    children = sbx(dice, box_of(0.0, 10.0, 3), np.full((2, 3), 2.0), np.full((2, 3), 6.0), 0.9, 1)
    assert children == near([[3, 7.651484, 2], [2, 2, 2], [5.038925, 0.932140, 6], [6, 6, 6]])


def test_polynomial_mutation_follows_debs_bounded_form():
    # x = 2 in [0, 10], and eta = 1. u = 1 / 4: delta = sqrt(0.5 + 0.5 * 0.8^2) - 1; 3 / 4: 1 - sqrt(0.5 + 0.5 * 0.2^2).
    dice = Dice([0.1, 0.1, 0.1, 0.3], [0.25, 0.75, 0, 0.75])
    mutant = polynomial_mutation(dice, box_of(0.0, 10.0, 4), np.full((1, 4), 2.0), 0.25, 1)
    assert mutant == near([[1.055385, 4.788897, 0, 2]])


def test_a_mutation_changes_a_discrete_variable():
    x = np.full((1, 2), 2.0)
    assert polynomial_mutation(Dice(0, [0.49, 0.51]), box_of(-0.5, 9.5, 2, True), x, 1, 20).tolist() == [[1, 3]]
    choices = box_of(-0.5, 9.5, 2, True, True)
    mutants = polynomial_mutation(np.random.default_rng(0), choices, x.repeat(50, axis=0), 1, 1e6)
    assert set(np.rint(mutants).flat) == set(range(10))


def test_ga_breeds_from_winners_and_keeps_the_best_of_all():
    duels = [0, 2, 1], [2, 0, 1], [1, 2, 0]  # won by members 0, 1, 0 and 1
    # The first pair crosses in its first variable, where beta = 7 below and 3 above.
    crossing = [[0.5], [0.95]], [0.1, 0.1], 0.5, 0.9
    # The last child mutates in its second variable, at pm = 1 / 2: delta = 1 - sqrt(0.5 + 0.5 * 0.5^2).
    mutation = [[0.6, 0.6], [0.6, 0.6], [0.6, 0.4]], 0.75
    search, run = begin(GA(eta_c=1, eta_m=1), *duels, *crossing, *mutation, x=[[2.0, 0.0], [6.0, 0.0], [-9.0, 9.0]])
    children = search.ask()
    assert children == near([[4 - 2 * math.sqrt(97 / 98), 0], [2, 0], [4 + 2 * math.sqrt(17 / 18), 4.188612]])
    search.tell([2.5, 1.5, 0.5])
    assert sorted(run.population.values) == [0.5, 1, 1.5]


def test_anneal_moves_one_variable_and_takes_a_rise_by_the_metropolis_rule():
    # T = 2. Both rises are 1, taken with probability exp(-1 / 2): where an exponential draw is above 1 / 2.
    search, run = begin(Anneal(temperature=4, cooling=0.5), 0.25, 0.5, 0.75, 0.51, 0.49, *[0.5] * 4)
    assert search.ask().tolist() == [[-5, 2], [3, 0], [5, 4]]
    search.tell([2, 3, 2.5])
    assert run.population.x.tolist() == [[-5, 2], [3, -1], [5, 4]]
    assert search.ask().tolist() == [[-5, 0], [0, -1], [5, 0]]


@pytest.mark.parametrize(("taken", "step"), [(0, 20 / 9), (4, 10 / 3), (10, 20 / 3), (14, 10), (20, 20)])
def test_anneal_adapts_its_step_as_corana_does(taken, step):
    moves, x = AxisMoves(box_of(-10.0, 10.0, 1)), np.full((20, 1), -10.0)
    for count in (0, taken):  # the first round cuts the step from 20 to 20 / 3
        moves.draw(Dice(), x)
        moves.learn(np.arange(20) < count)
    assert moves.draw(Dice(*[1.0] * 20), x) == pytest.approx(x + step)


def test_the_first_temperature_is_the_median_of_the_first_finite_rises():
    rule, rng = Metropolis(None), np.random.default_rng(0)
    for rise in [math.inf, 1e300, *range(1, 25)]:
        rule.takes(rng, rise, 1)
    assert np.mean([rule.takes(rng, 6.5, 0.5) for _ in range(4000)]) == pytest.approx(math.exp(-1), abs=0.02)
    assert not rule.takes(rng, 1e-300, 0)


def test_a_feasible_chain_stays_feasible_however_hot():
    search, run = begin(Anneal(temperature=1e300), x=[[1.0]], values=[1], constraints=lambda x: -x[0])
    places = []
    for _ in range(30):
        search.tell(search.ask()[:, 0])
        places.append(run.population.x.item())
    assert min(places) >= 0
    assert max(places) > 5


def test_anneal_is_one_chain_unless_another_stage_has_members():
    assert len(Optimizer([(0, 1)], Anneal(), seed=0).ask()) == 1
    assert len(Optimizer([(0, 1)], Anneal() + GA(), seed=0).ask()) == 50


def test_abc_sends_employed_bees_then_onlookers_then_a_scout():
    # The others are members 1, 0 and 0; the variables 0, 1 and 0; the factors 0.5, -0.5 and 1.
    employed = [1, 2, 1], [0, 1, 0], [0.75, 0.25, 1]
    # Members 2, 2 and 0 move in variable 1, by 0.5, -0.5 and 0.5 of the distance from the next member.
    onlookers = [2, 2, 0], 1, 1, [0.75, 0.25, 0.75]
    search, run = begin(ABC(limit=3), *employed, *onlookers)
    assert search.ask().tolist() == [[0, 2], [3, 0.5], [-5, 4]]
    search.tell([1, 0.5, 9])
    assert run.population.x.tolist() == [[1, 2], [3, 0.5], [-2, 4]]

    assert search.ask().tolist() == [[-2, 5], [-2, 3], [1, 2.75]]
    assert run.rng.odds == pytest.approx(np.array([3, 6, 2]) / 11)  # the ranks are 1, 0 and 2
    search.tell([9, 9, 9])

    scout = search.ask()  # member 2 has failed three times
    search.tell([100])
    assert run.population.x.tolist() == [[1, 2], [3, 0.5], *scout.tolist()]
    assert len(search.ask()) == 3
    assert run.per_member["failures"].tolist() == [2, 0, 0]


def test_abc_sends_no_scout_to_a_member_that_another_stage_moved():
    search, run = begin(ABC(limit=1))
    search.tell([9] * len(search.ask()))
    search.ask()
    run.population.replace(None, run.population[[1, 2, 0]])
    search.tell([9, 9, 9])
    assert len(search.ask()) == 3


def test_gwo_steps_around_the_three_best_so_far():
    search, run = begin(GWO(a=1), 0.75, 0.75, 0.5, 0.5)
    # A = 0.5 and C = 1.5. The leaders add up to (2, 5), and |C * leader - x| to (8, 8.5), (9, 11.5) and (11, 8.5).
    assert search.ask() == near(np.array([[-2, 0.75], [-2.5, -0.75], [-3.5, 0.75]]) / 3)
    search.tell([9, 0.5, 9])
    assert run.population.values.tolist() == [9, 0.5, 9]
    # With A = 0 all go to the mean of the leaders: the new best, and two places that no member holds any more.
    assert search.ask() == near([[(-2.5 / 3 + 1 + 3) / 3, (-0.25 + 2 - 1) / 3]] * 3)


def test_whale_searches_encircles_and_spirals():
    draws = [[0.875], [0.375], [0.5]], [[0.75], [0.25], [0.5]], 0.75, [1, 2], [[0.4], [0.4], [0.6]]
    search, run = begin(Whale(a=2, t_min=-1), *draws)
    # A = C = 1.5, around (3, 4). A = -0.5 and C = 0.5, around the best. t = 0.5: (1, 2) - (3, 2) * sqrt(e).
    assert search.ask() == near([[-2.25, -2], [2.25, 3], [-3.946164, -1.297443]])
    search.tell([7, 8, 9])
    assert run.population.values.tolist() == [7, 8, 9]


@pytest.fixture
def quarter(monkeypatch):
    monkeypatch.setattr(velocity, "uniform", lambda rng, count, high: np.full(count, high / 4))


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        # chi = 0.729844, times 1 + 2.05 / 4 * ((1, 2) - x).
        ({}, [[0.729844, 0.729844], [-0.018246, 1.851979], [1.851979, -0.018246]]),
        # phi = 4.5 and chi = 0.5, times 2 + 4 / 4 * ((1, 2) - x).
        ({"w": 2, "c1": 0.5, "c2": 4}, [[1, 1], [0, 2.5], [2.5, 0]]),
    ],
)
def test_constriction_follows_clerc_and_kennedy(quarter, options, steps):
    search, _ = begin(Velocity(constriction=True, vmax=None, **options))
    assert search.ask() - MEMBERS == near(steps)


@pytest.mark.parametrize("options", [{"c1": 1.5, "c2": 2.5}, {"c1": Linear(2.5, 0.5)}])
def test_constriction_refuses_pulls_that_it_cannot_constrict(options):
    with pytest.raises(UsageError, match=r"c1 \+ c2 above 4, got"):
        Velocity(constriction=True, **options)


def test_in_a_ring_a_member_follows_the_best_place_of_itself_and_its_neighbours(quarter):
    operator = Velocity(w=0, c1=0, c2=4, vmax=None, topology="ring")  # so it goes right there
    search, _ = begin(operator, x=[[0.0], [1.0], [2.0], [3.0], [4.0]], values=[1, 4, 2, 5, 3])
    assert search.ask().ravel().tolist() == [0, 0, 2, 2, 0]
    search.tell([9, 8, 7, 6, 9])
    assert search.ask().ravel().tolist() == [0, 0, 2, 2, 0]


def points_of(strategy, centre=0.0, change=lambda value: value, optimise=metaopt.minimize):
    seen = []

    def fun(x):
        seen.append(x - centre)
        return change(((x - centre - [1, -2, 3]) ** 2).sum(axis=1))

    optimise(fun, [(centre - 5, centre + 5)] * 3, strategy, vectorized=True, seed=3, population=6, max_iters=12)
    return np.vstack(seen)


@pytest.mark.parametrize("strategy", [*FIVE, RING], ids=str)
def test_a_run_ignores_the_origin_of_the_box_and_the_scale_offset_and_sign_of_the_values(strategy):
    moved = points_of(strategy, 100.0, lambda value: 5e6 - 1e4 * value, metaopt.maximize)
    assert moved == near(points_of(strategy))


@pytest.mark.parametrize("strategy", [*FIVE, RING], ids=str)
def test_each_finds_a_constrained_optimum_with_an_integer_among_failures(strategy):
    def fun(x):
        return math.nan if x[1] < -3 else float(((x - [1, 2.2]) ** 2).sum())

    options = {"integrality": [False, True], "constraints": lambda x: 2 - x[0], "max_evals": 1000}
    answers = [metaopt.minimize(fun, [(-5, 5)] * 2, strategy, seed=seed, **options).x for seed in range(3)]
    assert np.median(answers, axis=0) == pytest.approx([2, 2], abs=0.05)
