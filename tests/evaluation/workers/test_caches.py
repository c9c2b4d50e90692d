"""A worker sees what this process has cached, and builds for itself what cannot be sent."""

import functools
import importlib
import multiprocessing
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest

import metaopt
from metaopt.evaluation.remote import caches

DRAWS = """
import ctypes, functools, os, sqlite3
import numpy as np, scipy.sparse, scipy.sparse.linalg

def draw(*args, **kwargs): return np.random.default_rng().random()

@functools.cache
def plain(): return draw()

@functools.lru_cache(maxsize=2, typed=True)
def bounded(size, scale=1): return draw()

@functools.cache
def recursive(depth): return draw() + (recursive(depth - 1) if depth else 0)

def logged(function):
    @functools.wraps(function)
    def call(): return function()
    return call

@logged
@functools.cache
def decorated(): return draw()

def make(scale):
    @functools.lru_cache
    def inner(): return scale * draw()
    return inner

closure = make(2)
TABLE = {"first": make(3)}
partial = functools.cache(functools.partial(draw, 1))

class Model:
    def __init__(self): self.bound = functools.lru_cache(self.fresh)
    def fresh(self): return draw()
    @functools.lru_cache
    def method(self, size): return draw()
    @property
    @functools.cache
    def attribute(self): return draw()
    @staticmethod
    @functools.cache
    def static(): return draw()

class Keyed:
    def __init__(self, name): self.name = name
    def __hash__(self): return hash(self.name)
    def __eq__(self, other): return self.name == other.name
    @functools.cache
    def method(self): return draw()

@functools.cache
def either(kind): return sqlite3.connect(":memory:") if kind == "database" else draw()

@functools.cache
def ask(database): return database.execute("SELECT 3").fetchone()[0]

@functools.cache
def factorised(): return scipy.sparse.linalg.splu(scipy.sparse.csc_array([[4.0]])), np.array([2.0])

@functools.cache
def mixed(): return {"database": sqlite3.connect(":memory:"), "sample": np.array([draw()])}

@functools.cache
def set_up(): os.environ["SET_UP_IN"] = str(os.getpid())
"""


@pytest.fixture(params=["draws", "survey.draws"], ids=["loose", "package"])
def draws(request, tmp_path, monkeypatch):
    """The module, as a loose file or in a package."""
    (tmp_path / "survey").mkdir()
    (tmp_path / "survey/__init__.py").touch()
    (tmp_path / f"{request.param.replace('.', '/')}.py").write_text(DRAWS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("SET_UP_IN", "")
    yield importlib.import_module(request.param)
    for name in ("draws", "survey", "survey.draws"):
        sys.modules.pop(name, None)


def in_a_worker(outputs, **options):
    options = options or {"timeout": 60}
    result = metaopt.minimize(lambda x: {"y": 0, **outputs()}, [(0, 1)], objectives="y", max_evals=1, **options)
    return {name: value for name, value in result.outputs.items() if name != "y"}


def test_a_worker_sees_what_is_cached_here(draws):
    model = draws.Model()
    keyed = draws.Keyed("a")
    local = functools.cache(lambda: draws.draw())

    def outputs():
        return {
            "plain": draws.plain(),
            "by position": draws.bounded(1),
            "by keyword": draws.bounded(1.0, scale=2),
            "recursive": draws.recursive(2) - draws.recursive(1),
            "decorated": draws.decorated(),
            "closure": draws.closure(),
            "in a table": draws.TABLE["first"](),
            "partial": draws.partial(),
            "bound": model.bound(),
            "method": model.method(3),
            "property": model.attribute,
            "static": model.static(),
            "own hash": keyed.method(),
            "local": local(),
        }

    here = outputs()
    assert in_a_worker(outputs) == here


def test_what_cannot_be_sent_is_built_in_the_worker(draws):
    def outputs():
        factors, load = draws.factorised()
        draws.set_up()
        return {
            "solution": factors.solve(load)[0],
            "answer": draws.ask(draws.either("database")),
            "beside it": draws.either("sample"),
            "is set up": float(draws.os.environ["SET_UP_IN"] == str(draws.os.getpid())),
        }

    outputs()
    assert in_a_worker(outputs) == {"solution": 0.5, "answer": 3, "beside it": draws.either("sample"), "is set up": 1}


def test_what_cannot_be_sent_and_comes_out_differently_is_refused_if_it_is_used(draws):
    draws.mixed()
    assert in_a_worker(lambda: {"name": draws.mixed.__name__}) == {"name": "mixed"}
    with pytest.raises(metaopt.UsageError, match=r"what mixed\(\) has cached cannot be sent"):
        in_a_worker(lambda: {"sample": draws.mixed()["sample"][0]}, timeout=60, on_error="skip")


def test_a_worker_that_outlives_a_run_forgets_what_is_forgotten_here(draws):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        first = draws.plain()
        assert in_a_worker(lambda: {"plain": draws.plain()}, workers=pool) == {"plain": first}
        draws.plain.cache_clear()
        assert in_a_worker(lambda: {"plain": draws.plain()}, workers=pool) != {"plain": first}


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("maxsize", [None, 8])
def test_the_entries_of_a_cache_are_the_calls_that_filled_it(maxsize, typed):
    calls = [((), {}), ((1,), {}), (("a",), {}), (((1, 2),), {}), ((1.5, int), {}), ((2,), {"b": 3, "a": str})]
    cached = functools.lru_cache(maxsize, typed)(lambda *args, **kwargs: {"count": len(args)})
    for args, kwargs in calls:
        cached(*args, **kwargs)
    assert caches.entries_of(cached) == [(args, kwargs, {"count": len(args)}) for args, kwargs in calls]


def test_filling_a_cache_leaves_the_function_as_it_is_for_other_threads():
    offset = 10
    seen = []

    def shifted(number, *, scale=2):
        return scale * number + offset

    class Key:
        def __hash__(self):  # which the cache calls while it is being filled
            thread = threading.Thread(target=lambda: seen.append(shifted(1)))
            thread.start()
            thread.join()
            return 0

    key = Key()
    cached = functools.cache(shifted)
    caches.SentCache(cached, [caches.Entry((key,), {}, "sent")]).fill(drop_others=True)
    assert set(seen) == {12}
    assert cached(key) == "sent"
    assert cached(2) == 14
