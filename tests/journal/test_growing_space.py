"""A warm start in a space that has gained a variable."""

import pytest

import metaopt
from metaopt import Choice, Integer, UsageError

OLD = {"heat": (150, 250)}
NEW = OLD | {"stir": Integer(0, 600, step=100), "pan": Choice(["steel", "glass"])}
WAS = {"stir": 300, "pan": "glass"}


def loss(heat, stir=300, pan="glass"):
    return abs(heat - 210) + abs(stir - 500) / 100 + (pan == "glass")


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = metaopt.minimize(loss, OLD, "de", population=5, max_evals=15, seed=0, checkpoint="old.db")
    result.evaluations.to_csv("old.csv")
    return result


FORMS = {
    "journal": lambda old: "old.db",
    "sheet": lambda old: "old.csv",
    "result": lambda old: old,
    "table": lambda old: old.evaluations,
    "lists": lambda old: (old.evaluations[["heat"]], old.evaluations.value),
}


@pytest.mark.parametrize("form", FORMS)
def test_old_points_get_the_value_that_a_new_variable_had(old, form):
    source = FORMS[form](old)
    with pytest.raises(UsageError, match=r"'stir'.*warm_start=\(SOURCE, \{NAME: VALUE\}\)"):
        metaopt.Optimizer(NEW, warm_start=source)
    start = metaopt.Optimizer(NEW, warm_start=(source, WAS)).result
    assert (start.x, start.fun) == (old.x | WAS, old.fun)
    assert metaopt.minimize(loss, NEW, warm_start=(source, WAS), max_evals=25, seed=0).fun < old.fun - 2


@pytest.mark.parametrize(
    ("was", "words"),
    [({"stri": 1}, "did you mean 'stir'"), (WAS | {"stir": 700}, "in its bounds"), (WAS | {"pan": "tin"}, "one of")],
)
def test_a_bad_old_value_is_refused(old, was, words):
    with pytest.raises(UsageError, match=words):
        metaopt.Optimizer(NEW, warm_start=(old, was))


def test_a_wrong_old_value_is_noticed(old):
    with pytest.raises(UsageError, match="another objective"):
        metaopt.minimize(loss, NEW, warm_start=(old, WAS | {"stir": 0}), max_evals=5)


@pytest.mark.parametrize("space", [NEW, {"heat": (150, 300)}])
def test_a_journal_of_other_bounds_points_to_a_warm_start(old, space):
    with pytest.raises(UsageError, match="give this one as warm_start="):
        metaopt.minimize(loss, space, "de", population=5, checkpoint="old.db")


@pytest.mark.parametrize("form", FORMS)
def test_a_new_variable_that_was_inactive_needs_no_value(old, form):
    space = NEW | {"polish": metaopt.Real(0, 1, when={"pan": "steel"})}
    assert metaopt.Optimizer(space, warm_start=(FORMS[form](old), WAS)).result.x == old.x | WAS
