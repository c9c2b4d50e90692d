"""From Python 3.14 an annotation may name what only a type checker imports. Every entry point takes such code."""

import importlib
import json
import re
import sys
from pathlib import Path

import pytest
import scipy.optimize

import metaopt
from metaopt.scipy import scipy_method

needs_lazy_annotations = pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from Python 3.14")

BOX = [(-1, 1)] * 2
SOURCE = """
import dataclasses, functools, typing
import attrs
import metaopt

if typing.TYPE_CHECKING:
    from typeshed import Absent

@functools.cache
def centre(scale: Absent = 1) -> Absent:
    return 0.25 * scale

def cost(x: Absent, shift: Absent = 0) -> Absent:
    return float(((x - centre()) ** 2).sum()) + shift

@dataclasses.dataclass
class Model:
    weight: Absent = 2
    def __call__(self, x: Absent) -> Absent:
        return self.weight * cost(x)

def branch(kind: Absent, depth: Absent = None):
    return depth or 2.0

def make(dim: Absent = 2) -> Absent:
    return metaopt.Problem(cost, [(-1, 1)] * dim)

def theirs(fun: Absent, bounds: Absent, max_evals, seed):
    fun([0, 0])

class Theirs:
    def __init__(self, step: Absent = 1):
        self.step = step
    def __call__(self, fun: Absent, bounds: Absent, max_evals, seed):
        fun([0, 0])

def stop(intermediate_result: Absent):
    raise StopIteration

@attrs.frozen
class Halve(metaopt.Operator):
    note: Absent = 0
    @metaopt.hookimpl
    def propose(self, run: Absent) -> Absent:
        return metaopt.Proposal(run.population.x / 2)

def recipe(note: Absent = 1) -> Absent:
    return Halve(note)

class Misspelt:
    @metaopt.hookimpl
    def should_stop(self, staus: Absent): ...

class NoWrapper:
    @metaopt.hookimpl(wrapper=True)
    def should_stop(self, status: Absent): ...

class Distribution:
    def rvs(self, random_state: Absent = None):
        return random_state.uniform(1, 2)
"""


@pytest.fixture(params=["typed", "typed_package.typed"])
def typed(request, tmp_path, monkeypatch):
    """The module, as a loose file or in a package."""
    (tmp_path / "typed_package").mkdir()
    (tmp_path / "typed_package/__init__.py").touch()
    (tmp_path / f"{request.param.replace('.', '/')}.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module(request.param)
    for name in ("typed", "typed_package", "typed_package.typed"):
        sys.modules.pop(name, None)


def test_signatures_are_read_in_one_place():
    package = Path(metaopt.__file__).parent
    readers = [path for path in package.rglob("*.py") if re.search(r"inspect\.signature\(", path.read_text("utf-8"))]
    own_functions_only = package / "optimizer.py"
    assert set(readers) - {own_functions_only} == {package / "toolkit/annotations.py"}


@needs_lazy_annotations
def test_workers_and_a_journal(typed, tmp_path):
    options = {"max_evals": 10, "seed": 1}
    here = metaopt.minimize(typed.Model(), BOX, "random", **options)
    there = metaopt.minimize(typed.Model(), BOX, "random", workers=2, checkpoint=tmp_path / "run.db", **options)
    assert there.fun == here.fun


@needs_lazy_annotations
def test_a_conditional_variable(typed):
    space = {"kind": metaopt.Choice(["flat", "deep"]), "depth": metaopt.Real(1, 1.5, when={"kind": "deep"})}
    assert metaopt.minimize(typed.branch, space, "random", max_evals=20, seed=1).x["kind"] == "deep"


@needs_lazy_annotations
def test_a_study_of_a_factory_and_outside_optimisers(typed):
    strategies = {"function": typed.theirs, "object": typed.Theirs()}
    runs = metaopt.compare(strategies, typed.make, runs=1, max_evals=5).runs
    assert runs.fun.tolist()[:2] == [0.125, 0.125]


@needs_lazy_annotations
def test_a_design_in_workers(typed):
    assert metaopt.design(typed.make, max_evals=20, runs=40, test_runs=2, operators=[typed.Halve, "de"], workers=2)


@needs_lazy_annotations
def test_a_callback_written_for_scipy(typed):
    result = scipy.optimize.minimize(typed.cost, [1, 1], method=scipy_method, bounds=BOX, callback=typed.stop)
    assert result.nit <= 1


@needs_lazy_annotations
def test_hooks(typed):
    assert metaopt.minimize(typed.cost, BOX, typed.Halve(), population=5, max_evals=20).nfev == 20
    with pytest.raises(metaopt.UsageError, match=r"Misspelt\.should_stop.*staus"):
        metaopt.minimize(typed.cost, BOX, plugins=[typed.Misspelt()])
    with pytest.raises(metaopt.UsageError, match=r"NoWrapper\.should_stop is marked as a wrapper"):
        metaopt.minimize(typed.cost, BOX, plugins=[typed.NoWrapper()])


@needs_lazy_annotations
def test_the_command_line(typed, cli, own_names):
    file = typed.__file__
    solved = cli("solve", "-p", f"{file}:make(dim=3)", "-s", f"{file}:recipe(note=2)", "--max-evals", 20, "--json")
    assert len(json.loads(solved.out)["x"]) == 3
    assert cli("describe", f"{file}:recipe").status == 0


@needs_lazy_annotations
def test_a_distribution_of_a_parameter(typed):
    from sklearn.linear_model import Ridge

    from metaopt.sklearn import SearchCV

    search = SearchCV(Ridge(), {"alpha": typed.Distribution()}, n_iter=3, cv=2)
    assert 1 <= search.fit([[0], [1], [2], [3]], [0, 1, 2, 3]).best_params_["alpha"] <= 2


@pytest.mark.skipif(sys.version_info < (3, 15), reason="imports can be lazy from Python 3.15")
def test_a_lazy_import_is_made_by_the_worker(typed):
    with open(typed.__file__, "a") as source:
        source.write("lazy from fractions import Fraction\ndef half(x): return float(Fraction(1, 2))")
    assert metaopt.minimize(importlib.reload(typed).half, BOX, max_evals=1, timeout=60).fun == 0.5
