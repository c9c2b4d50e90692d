import csv
import io
import itertools
import json
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metaopt
from metaopt import Choice, Integer, Permutation, Real, UsageError
from metaopt.problem.space import Space

LETTERS = list("abcde")
MIXED = {"fixed": (2, 2), "order": Permutation(LETTERS), "speed": Real(0, 1), "kind": Choice(["u", "v"])}


def distance(order):
    """0 only for e, d, c, b, a."""
    return float(sum(abs("edcba".index(item) - place) for place, item in enumerate(order)))


def mixed(fixed, order, speed, kind):
    return distance(order) + (speed - 0.3) ** 2 + (kind == "u")


def test_the_item_with_the_least_key_comes_first():
    space = Space(MIXED)
    assert (space.box.permutations, space.box.keys.tolist()) == ((slice(0, 5),), [True] * 5 + [False] * 2)
    (row,) = space.decode(np.array([[3.2, -0.4, 4.5, 1.0, 1.0, 0.5, 1]]))
    assert space.present(row) == {"fixed": 2, "order": list("bdeac"), "speed": 0.5, "kind": "v"}
    assert Space({"order": Permutation(LETTERS), "n": Integer(1, 3), "one": Permutation(["z"])}).size == 360


@settings(max_examples=40)
@given(st.integers(2, 9).flatmap(lambda n: st.permutations(range(n))), st.integers(0, 1000))
def test_keys_always_give_an_order_and_x0_comes_back(start, seed):
    space = Space(Permutation(range(len(start))), x0=start)
    assert space.present(space.decode(space.encode(space.x0[None]))[0]) == start
    tied = space.box.sample(np.random.default_rng(seed), 20).round()  # some keys are x0's
    assert (np.sort(space.decode(tied)) == np.arange(len(start))).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Permutation("abc"), "needs a list"),
        (lambda: Permutation({1, 2}), "needs a list"),
        (lambda: Permutation(5), "needs a list"),
        (lambda: Permutation([[1], [2], [1]]), r"\[1\] twice"),
        (lambda: Permutation(itertools.count()), "at most 10,000"),
        (lambda: Space([Permutation([1, 2]), (0, 1)]), "name the variables"),
        (lambda: Space(Permutation(LETTERS), x0=list("abcd")), "'e' is missing"),
        (lambda: Space({"o": Permutation(LETTERS)}, x0={"o": list("abcda")}), r"x0\['o'\].*'a' is not one of them, or"),
        (lambda: Space(MIXED, region={"order": (0, 1)}), "cannot narrow the Permutation order"),
        (lambda: metaopt.minimize(distance, Permutation(LETTERS), jac=True), "no gradient"),
        (lambda: metaopt.solve("sphere", "ga(move=swap)"), "has none to move"),
        (lambda: metaopt.solve("sphere", "anneal(batch=4)"), "batch goes with"),
    ],
)
def test_bad_input_is_refused_by_name(build, message):
    with pytest.raises(UsageError, match=message):
        build()


@pytest.mark.parametrize(("strategy", "parallel"), [("auto", 1), ("auto", 8), ("distinct(pso)", 1)])
def test_a_small_space_is_tried_once_and_exhausted(strategy, parallel):
    result = metaopt.minimize(distance, Permutation(LETTERS), strategy, noisy=False, parallel=parallel, seed=0)
    assert (result.x, result.nfev, result.stop, result.doubt) == (list("edcba"), 120, "exhausted", None)
    assert sorted(map(tuple, result.evaluations["x"])) == list(itertools.permutations(LETTERS))


def test_a_vectorized_objective_gets_a_row_for_each_order():
    weights = np.array([4, 1, 3, 2])
    bare = metaopt.minimize(lambda orders: weights[orders] @ np.arange(4), Permutation(range(4)), vectorized=True)
    named = metaopt.maximize(lambda o: weights[o] @ np.arange(4), {"o": Permutation(range(4))}, vectorized=True)
    assert (bare.x, named.x) == ([0, 2, 3, 1], {"o": [1, 3, 2, 0]})


def test_items_may_be_lists_and_there_may_be_several_starts():
    cities = [[0, 0], [0, 1], [5, 5]]
    for x0, count in ((cities[::-1], 1), ([cities[::-1], cities], 2)):
        table = metaopt.minimize(lambda order: order[0][1], Permutation(cities), x0=x0, max_evals=count).evaluations
        assert table["x"].tolist() == [cities[::-1], cities][:count]


def test_constraints_and_failures():
    def fragile(order):
        if order[0] == "e":
            raise ValueError("e cannot be first")
        return distance(order)

    a_before_b = lambda order: order.index("a") - order.index("b")  # noqa: E731
    result = metaopt.minimize(fragile, Permutation(LETTERS), constraints=a_before_b, on_error="skip", noisy=False)
    assert (result.x, result.fun, result.nfailed) == (list("decab"), 4, 24)


def test_orders_are_told_in_any_sequence():
    with metaopt.Optimizer(Permutation(LETTERS), parallel=4, noisy=False, seed=0) as optimizer:
        while not optimizer.done:
            for order in json.loads(json.dumps(optimizer.ask()))[::-1]:
                optimizer.tell([distance(order)], points=[order])
    assert optimizer.result.x == list("edcba")


@pytest.mark.parametrize(("fun", "bounds"), [(distance, Permutation(LETTERS)), (mixed, MIXED)])
def test_journals_resume_show_and_start_other_runs(fun, bounds, cli, tmp_path):
    path, options = tmp_path / "run.db", {"max_evals": 40, "seed": 1, "noisy": False}
    whole = metaopt.minimize(fun, bounds, **options)
    with metaopt.Optimizer(bounds, checkpoint=path, **options) as optimizer:
        for _ in range(10):
            optimizer.tell([fun(**x) if bounds is MIXED else fun(x) for x in optimizer.ask()])
    resumed = metaopt.minimize(fun, bounds, checkpoint=path, same_objective=True, **options)
    assert resumed.resumed == 10
    assert resumed.evaluations.equals(whole.evaluations)
    assert json.loads(cli("show", path, "--json").out)["x"] == whole.x
    assert str(whole.x["order"] if bounds is MIXED else whole.x) in cli("show", path).out
    name, rows = "order" if bounds is MIXED else "x", csv.DictReader(io.StringIO(cli("show", path, "--csv", "-").out))
    assert [json.loads(row[name]) for row in rows] == whole.evaluations[name].tolist()
    assert f"{name}: items placed unlike the answer's" in [axes.get_xlabel() for axes in whole.plot().axes]
    relisted = {**MIXED, "order": Permutation(LETTERS[::-1])} if bounds is MIXED else Permutation(LETTERS[::-1])
    for source in (path, whole):
        warm = metaopt.minimize(fun, relisted, warm_start=source, max_evals=1, noisy=False, seed=0)
        assert "gave 40 points" in warm.message
        assert warm.fun <= whole.fun
    with pytest.raises(UsageError, match=f"the items of {name}"):
        metaopt.minimize(fun, relisted, checkpoint=path, **options)


def test_a_fit_has_errors_for_its_real_variables():
    def residuals(order, slope):
        return slope * np.array(order) - [6.1, 1.9, 4.0, 8.0]

    fit = metaopt.least_squares(
        residuals, bounds={"order": Permutation([1, 2, 3, 4]), "slope": (0, 5)}, seed=0, max_evals=400
    )
    assert fit.x == {"order": [3, 1, 2, 4], "slope": pytest.approx(60.2 / 30, abs=1e-4)}  # sum(x y) / sum(x x)
    assert np.isnan(fit.x_stderr["order"])
    assert 0 < fit.x_stderr["slope"] < 0.1


def test_a_program_gets_the_order_in_its_command_and_its_template(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("{order:\\n}")
    check = "import sys; print(int(sys.argv[1:] == ['c,01,a', '2'] and open('in.txt').read() == 'c\\n01\\na'))"
    (tmp_path / "check.py").write_text(check)
    command = ["--command", f"{sys.executable} check.py {{order}} {{n}}", "--template", "in.txt"]
    variables = ["--var", "order=perm:a,01,c", "--var", "n=int:1:3", "--x0", "c,01,a,2"]
    result = json.loads(cli("solve", *command, *variables, "--max-evals", 1, "--json").out)
    assert (result["x"], result["fun"]) == ({"order": ["c", "01", "a"], "n": 2}, 1)
    assert "3 for order, 1 for n" in cli("solve", *command, *variables[:-1], "c,a").err
