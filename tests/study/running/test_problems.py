"""Several dimensions, suites and factories."""

import functools

import pandas
import pytest

from metaopt import Problem, UsageError, compare

FAMILY = """
from metaopt import Problem

def make(dim, instance, scale=1, word="a"):
    return Problem(lambda x: scale * instance + len(word), [(0, 1)] * dim)

def needy(dim, scale):
    return make(dim, 1, scale)

def built(dim, instance):
    return {"one": make(dim, instance), "ten": make(dim, instance, 10), "spec": "sphere"}

def objective(x, offset=0):
    return len(x) + offset

LISTED = [make, "ackley"]
NAMED = {"a": make, "b": make}
FIXED = [Problem(lambda x: 5, [(0, 1)], name="five"), Problem(lambda x: 6, [(0, 1)], name="six")]
"""


@pytest.fixture
def study_of(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.py").write_text(FAMILY)
    small = ["-s", "random", "--runs", 1, "--seed", 2, "--max-evals", 1, "--out", "study", "--no-report"]
    return lambda *arguments: cli("compare", *small, *arguments)


def test_each_dimension_is_run_and_a_problem_of_its_own_size_comes_once():
    runs = compare("random", ["sphere", "ackley(rotate=true)", "welded-beam"], dim=[2, 3, 2], runs=1, max_evals=1).runs
    assert list(zip(runs.problem, runs.dim, runs.x.map(len), strict=True)) == [
        ("sphere(dim=2)", 2, 2),
        ("ackley(rotate=true, dim=2)", 2, 2),
        ("welded-beam", 4, 4),
        ("sphere(dim=3)", 3, 3),
        ("ackley(rotate=true, dim=3)", 3, 3),
    ]
    with pytest.raises(UsageError, match="dim=5 would apply to none"):
        compare("random", "welded-beam", dim=[4, 5])


def test_what_a_partial_fixes_stays_fixed():
    def make(dim, instance, scale, **further):
        return Problem(lambda x: scale * instance, [(0, 1)] * dim)

    problems = [functools.partial(make, scale=10), functools.partial(make, scale=1, instance=7, dim=1)]
    runs = compare("random", problems, dim=3, runs=2, max_evals=1).runs
    assert list(runs.problem.unique()) == ["make(scale=10)", "make(scale=1, instance=7, dim=1)"]
    assert (runs.fun.tolist(), runs.dim.tolist()) == ([10, 20, 7, 7], [3, 3, 1, 1])


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        (["-p", "f.py:make(scale=10, word='x:y')", "--dim", 2], {"f.py:make(scale=10, word='x:y')": 33}),
        (["-p", "mine=f.py:needy(scale=2)", "--dim", 1, "--dim", 2], {"mine(dim=1)": 3, "mine(dim=2)": 3}),
        (["-p", "s=f.py:built", "--dim", 2], {"s: one": 4, "s: ten": 31, "s: spec": None}),
        (["-p", "f.py:LISTED", "--dim", 2], {"make": 4, "ackley": None}),
        (["-p", "f.py:NAMED(scale=2)", "--dim", 2], {"a": 7, "b": 7}),
        (["-p", "f.py:FIXED"], {"five": 5, "six": 6}),
        (
            ["-p", "o=f.py:objective(offset=10)", "--bounds", 0, 1, "--dim", 2, "--dim", 3],
            {"o(dim=2)": 12, "o(dim=3)": 13},
        ),
    ],
)
def test_suites_and_factories_from_a_file(study_of, arguments, values):
    assert study_of(*arguments).err == ""
    found = pandas.read_csv("study/runs.csv").set_index("problem").fun
    assert list(found.index) == list(values)
    assert all(found[name] == value for name, value in values.items() if value is not None)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ("f.py:make(scal=2)", "did you mean 'scale'"),
        ("f.py:needy", "a value for each of its options"),
        ("f.py:FIXED(scale=2)", "only a function or a spec takes options"),
        ("f.py:make(3)", "option=value"),
    ],
)
def test_bad_options_are_named(study_of, problem, message):
    status, _, err = study_of("-p", problem, "--dim", 2)
    assert status == 2
    assert message in err
