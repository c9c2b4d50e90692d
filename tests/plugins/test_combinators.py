"""`on`, `every` and `choose`, and the child stage under them."""

import attrs
import numpy as np
import pytest

import metaopt
from metaopt import Operator, Proposal, UsageError, hookimpl, parse_strategy
from metaopt_plugins.choose import Choose
from metaopt_plugins.de import DE
from metaopt_plugins.every import Every
from metaopt_plugins.lbfgs import LBFGS
from metaopt_plugins.on import On
from metaopt_plugins.uniform import Uniform

BOX = [(-5, 5)] * 4


def bowl(x):
    return float(((x - 1.3) ** 2 * [1, 3, 10, 30]).sum())


def run(strategy, fun=bowl, **options):
    return metaopt.minimize(fun, BOX, strategy, **{"max_evals": 600, "seed": 1, **options})


@attrs.frozen(eq=False)
class Watch(Operator):
    """Notes the members in each iteration, and proposes nothing."""

    seen: list = attrs.Factory(list)

    @hookimpl
    def propose(self, run):
        self.seen.append(run.population[np.arange(len(run.population))])


@attrs.frozen
class Shuffle(Operator):
    @hookimpl
    def end_iteration(self, run):
        size = len(run.population)
        run.population.select(run.rng.permutation(size)[: max(size - 1, 8)])


@attrs.frozen(eq=False)
class Diary(Operator):
    """Moves members along the first axis only, and knows each by its other coordinates."""

    checked: list = attrs.Factory(list)

    @hookimpl
    def start(self, run):
        run.per_member["who"] = run.population.x[:, 1].copy()
        run.per_member["turns"] = np.zeros(len(run.population), int)
        run.state.turns = dict.fromkeys(run.per_member["who"].tolist(), 0)
        run.population.personal_best()

    @hookimpl
    def propose(self, run):
        x, who = run.population.x.copy(), run.per_member["who"]
        assert np.array_equal(who, x[:, 1])
        assert np.array_equal(who, run.population.personal_best().x[:, 1])
        assert run.per_member["turns"].tolist() == [run.state.turns[one] for one in who.tolist()]
        run.per_member["turns"] = run.per_member["turns"] + 1
        for one in who.tolist():
            run.state.turns[one] += 1
        self.checked.append(frozenset(who.tolist()))
        x[:, 0] = run.rng.uniform(-5, 5, len(x))
        return Proposal(x, keep="always")


@pytest.mark.parametrize("inner", ["de", "shade", "cmaes", "pso", "psocs", "lshade", "lbfgs", "abc", "sobol + ga"])
@pytest.mark.parametrize("form", ["on({}, best=1)", "choose({})", "choose(on({}, worst=1))"])
def test_a_combinator_over_everyone_gives_the_very_same_run(inner, form):
    alone, inside = run(inner), run(form.format(inner))
    assert (inside.history, inside.evals_by_stage) == (alone.history, alone.evals_by_stage)


@pytest.mark.parametrize(("size", "share", "count"), [(10, 0.5, 5), (5, 0.5, 3), (10, 0.3, 3), (7, 0.9, 6)])
def test_the_best_share_and_the_rest_of_the_worst_make_up_the_population(size, share, count):
    whole, best, worst = Watch(), Watch(), Watch()
    run(whole + On(best, best=share) + On(worst, worst=1 - share) + Uniform(), population=size, max_evals=60)
    for everyone, top, bottom in zip(whole.seen, best.seen, worst.seen, strict=True):
        values = sorted(everyone.values)
        assert (sorted(top.values), sorted(bottom.values)) == (values[:count], values[count:])


def test_on_leaves_the_other_members_alone():
    before, after = Watch(), Watch()
    run(before + On("pso", worst=0.3) + after, population=10, max_evals=40)
    for old, new in zip(before.seen, after.seen, strict=False):
        assert set(np.flatnonzero((old.x != new.x).any(axis=1))) == set(old.values.argsort()[7:])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: On(inner, best=0.5),
        lambda inner: On(inner, random=0.3),
        lambda inner: On(On(inner + Shuffle(), worst=0.5), random=0.8),
        lambda inner: Choose(On(inner, worst=0.5), On(Diary(), best=0.5), weights=[1, 1]),
        lambda inner: Every(2, inner, best=4),
        lambda inner: Every(1, inner, best=5, evals=3),
        lambda inner: Every(1, On(inner, random=0.5), evals=7),
    ],
)
def test_state_follows_members_that_change_sides(wrap):
    diary = Diary()
    run(wrap(diary) + Diary() + Shuffle(), lambda x: x[0], population=16)
    assert len(set(diary.checked)) > 4


def test_a_stage_that_drops_members_drops_them_from_the_whole():
    watch = Watch()
    run(watch + parse_strategy("on(lshade, best=0.5)"), population=40)
    assert (len(watch.seen[0]), len(watch.seen[-1]) < 15) == (40, True)


def test_every_stands_still_between_its_turns():
    outer, inner = Watch(), Watch()
    result = run(outer + DE() + Every(5, inner + Uniform()), population=10, max_evals=None, max_iters=23)
    assert (len(outer.seen), len(inner.seen), result.evals_by_stage) == (23, 4, {"start": 10, "de": 230, "uniform": 40})


@pytest.mark.parametrize("inner", ["lbfgs", "cmaes", "pso", "restart(nelder_mead)", "de(population=12) >> lbfgs"])
@pytest.mark.parametrize("evals", [3, 50])
def test_a_turn_keeps_to_its_evaluations_and_only_improves_its_members(inner, evals):
    before, after, calls, spent = Watch(), Watch(), [], []

    @attrs.frozen
    class Count(Operator):
        @hookimpl
        def propose(self):
            spent.append(len(calls))

    strategy = DE() + before + Count() + Every(2, inner, evals=evals, best=3) + Count() + after
    run(strategy, lambda x: calls.append(x) or bowl(x), population=10, max_evals=1000)
    turns = np.diff(spent)[::2]
    assert (turns[::2].max(), turns[1::2].max()) == (0, evals)
    improved, chosen = 0, set()
    for old, new in zip(before.seen, after.seen, strict=False):
        moved = np.flatnonzero((old.x != new.x).any(axis=1))
        # A batch that outlasts a turn still belongs to the members that it began with.
        chosen = set(old.values.argsort(kind="stable")[:3]) | (chosen if evals == 3 else set())
        assert set(moved) <= chosen
        assert (new.values[moved] < old.values[moved]).all()
        assert [bowl(x) for x in new.x] == new.values.tolist()
        improved += len(moved)
    assert improved or evals == 3


def test_a_local_search_starts_from_each_of_the_best_few():
    def wells(x):
        return float((np.sin(np.pi * x) ** 2).sum())

    watch = Watch()
    run(Every(1, LBFGS(), evals=600, best=3) + watch, wells, population=10, max_evals=None, max_iters=1)
    found = watch.seen[0].x[watch.seen[0].values < 1e-10]
    assert len(np.unique(found.round(3), axis=0)) == 3


@pytest.mark.parametrize("inner", ["lbfgs", "cmaes", "restart(cmaes)", "rescale(lbfgs)"])
def test_turns_shorter_than_a_batch_still_add_up_to_a_search(inner):
    assert run(f"every(1, {inner}, evals=3)", population=8, max_evals=1500).fun < 1e-8


@pytest.mark.parametrize(
    "spec",
    [
        "rescale(uniform + every(1, {}, evals=20))",
        "uniform + every(1, rescale({}), evals=20)",
        "rescale(uniform + every(1, rescale({}), evals=20))",
    ],
)
def test_gradients_reach_a_child_in_its_own_coordinates(spec):
    result = metaopt.minimize(
        lambda x: ((x - [300, 0.02]) ** 2 / [1e4, 1e-4]).sum(),
        None,
        spec.format("lbfgs"),
        x0=[100, 0.05],
        jac=lambda x: 2 * (x - [300, 0.02]) / [1e4, 1e-4],
        population=2,
        max_evals=120,
        seed=1,
    )
    assert result.njev
    assert result.fun < 1e-12


def test_fixed_weights_are_the_odds():
    spent = run("choose(uniform, levy, de, weights=[3, 1, 0])", population=2, max_evals=4000).evals_by_stage
    assert "de" not in spent
    assert spent["uniform"] / spent["levy"] == pytest.approx(3, rel=0.15)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("limit", [(), lambda x: 3 - x[0]])
def test_choose_learns_what_pays_at_any_scale(scale, limit):
    result = run(
        "choose(uniform, de, abandon)", lambda x: scale * bowl(x), population=20, max_evals=2000, constraints=limit
    )
    assert result.evals_by_stage["de"] > 0.7 * sum(result.evals_by_stage.values()) == 1400


def test_choose_follows_a_change_in_what_pays():
    @attrs.frozen
    class Half(Operator):
        late: bool

        @hookimpl
        def propose(self, run):
            return Proposal(run.population.x * (0.97 if self.late == (run.progress > 0.5) else 1))

    seen = []
    options = {"population": 4, "max_evals": 2000, "callback": lambda result: seen.append(result.evals_by_stage)}
    run(Choose(Half(False), Half(True)), lambda x: x @ x, **options)
    middle, end = seen[len(seen) // 2], seen[-1]
    assert middle["half(False)"] > 800
    assert end["half(True)"] - middle["half(True)"] > 700


def test_a_run_ends_when_all_inside_have_converged():
    assert run("choose(lbfgs, nelder_mead) + every(2, restart(lbfgs, patience=1) >> de, evals=9)").stop == "max_evals"
    for spec in ("choose(lbfgs, nelder_mead)", "lbfgs + every(3, nelder_mead >> lbfgs)", "on(de, best=0.5)"):
        assert run(spec, max_evals=50_000).stop == "converged"


@pytest.mark.parametrize(
    ("spec", "size"),
    [("on(cmaes, best=0.5)", 16), ("de + every(5, cmaes)", 50), ("choose(de, lbfgs)", 50), ("choose(cs_yang)", 25)],
)
def test_the_population_suits_what_is_inside(spec, size):
    assert len(metaopt.Optimizer(BOX, spec).ask()) == size


@pytest.mark.parametrize(
    "spec",
    [
        "on(de, best=linear(1.0, 0.2)) + on(levy + abandon, random=0.5)",
        "de + every(10, cmaes >> restart(lbfgs), evals=100, best=3)",
        "choose(de, velocity @ project, on(levy, worst=0.5), weights=(1.0, 2.0, 0.5)) @ project >> lbfgs",
    ],
)
def test_specs_come_back_as_written(spec):
    assert parse_strategy(spec).spec == spec
    assert Choose(DE(), "levy") == parse_strategy("choose(de, levy)")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("on(de)", "one of best=, worst= and random="),
        ("on(de, best=0.5, worst=0.5)", "one of best="),
        ("on(de, best=3)", "best must be"),
        ("every(0, de)", "k must be"),
        ("every(de, 3)", "k must be"),
        ("every(3, de, best=0.5)", "best must be"),
        ("choose()", "one strategy or more"),
        ("choose(de, levy, weights=[1])", "each of the 2"),
        ("choose(de, levy, weights=[0, 0])", "above 0"),
        ("choose(de, levy, weights=2)", "list of numbers"),
        ("choose(de, levy, wieghts=[1, 2])", "did you mean 'weights'"),
        ("choose(de, sobol)", "'sobol' proposes no points"),
        ("on(project, best=0.5)", "only wraps"),
        ("de + every(5, levenberg_marquardt)", "needs the residuals"),
        ("choose(de, levy, weights=[1, 2], floor=0.5)", "do not go with weights"),
        ("sobol + opposition + de", "'sobol' and 'opposition'"),
        ("sobol @ lhs + de", "'sobol' and 'lhs'"),
        ("de @ sobol + levy @ lhs", "'sobol' and 'lhs'"),
        ("choose(sobol + de, on(lhs + de, best=0.5))", "'sobol' and 'lhs'"),
    ],
)
def test_what_cannot_work_is_refused_before_any_evaluation(spec, words):
    with pytest.raises(UsageError, match=words):
        run(spec, lambda x: pytest.fail("evaluated"))


@pytest.mark.parametrize(
    "spec", ["bayes + sobol", "lbfgs + sobol + de", "on(de, best=0.5) + sobol", "choose(sobol + de)"]
)
def test_a_starting_rule_holds_wherever_it_stands(spec):
    first = [metaopt.Optimizer(BOX, one, population=8, seed=1).ask() for one in (spec, "sobol + de")]
    assert np.array_equal(*first)


def test_auto_runs_inside_a_stage():
    assert run("uniform + every(1, auto, evals=50)", population=4).fun < 1e-10


@pytest.mark.parametrize("good", ["lbfgs", "nelder_mead"])
def test_choose_does_not_starve_a_local_search(good):
    spec = f"choose({good}, uniform, abandon)"
    assert metaopt.solve("rosenbrock(instance=1)", spec, dim=4, max_evals=3000, seed=0, target=1e-8).stop == "target"


def test_rare_turns_do_not_end_the_run_and_empty_ones_do():
    assert run("every(300, de)").evals_by_stage["de"] == 550
    assert run("every(1, every(1, every(1, abandon, evals=9, best=3), evals=9), evals=9)").stop == "idle"


def test_a_turn_cannot_begin_inside_another():
    @attrs.frozen
    class Hasty(Operator):
        strategy: metaopt.Strategy

        @hookimpl
        def propose(self, run):
            run.children[0].begin()
            return run.children[0].propose()

    with pytest.raises(UsageError, match="under way"):
        run(Hasty(DE()))
