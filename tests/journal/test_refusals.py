import contextlib
import shutil
import sqlite3
import subprocess
import sys
from pathlib import PureWindowsPath
from types import SimpleNamespace

import psutil
import pytest

import metaopt
from metaopt.journal import store

RUN = {"bounds": [(-1.0, 1.0)] * 2, "strategy": "pso", "seed": 1, "max_evals": 60}


def bowl(x, scale=1.0):
    return scale * float(x @ x)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run #1?.db"


def refused(path, message, **changes):
    def files():
        return {file.name: file.read_bytes() for file in path.parent.iterdir() if not file.name.endswith("-shm")}

    before = files()
    with pytest.raises(metaopt.UsageError, match=message) as caught:
        metaopt.minimize(**{"fun": bowl, **RUN, "checkpoint": path, **changes})
    assert path.name in str(caught.value)
    assert files() == before


def execute(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 2}, "seed 1, not 2"),
        ({"strategy": "cs"}, r"strategy 'velocity', not 'levy \+ abandon'"),
        ({"population": 9}, "population None, not 9"),
        ({"bounds": [(-1, 2)] * 2}, r"bounds \(high\) \[1.0, 1.0\], not \[2.0, 2.0\]"),
        ({"integrality": [1, 0]}, r"bounds \(integer\)"),
        ({"x0": [0, 0]}, "x0 None"),
        ({"region": [(0, 1)] * 2}, "region None"),
        ({"boundary": "reflect"}, "boundary 'clip'"),
        ({"constraints": sum}, "constraints 0, not 1"),
        (
            {"fun": lambda x, scale=1.0: scale + float(x @ x)},
            r"another objective \(changed: the code of bowl\)",
        ),
        ({"args": (2.0,)}, r"a point with the value \S+ now has"),
    ],
)
def test_another_run_is_refused_by_name(path, changes, message):
    metaopt.minimize(bowl, **RUN, checkpoint=path)
    refused(path, message, **changes)


def test_the_user_may_vouch_for_an_edited_objective_once(path):
    metaopt.minimize(bowl, **RUN, checkpoint=path)
    assert metaopt.minimize(lambda x: bowl(x), **RUN, checkpoint=path, same_objective=True).resumed == 60
    assert metaopt.minimize(lambda x: bowl(x), **RUN, checkpoint=path).resumed == 60


def test_an_objective_that_never_gave_a_value_may_be_mended(path):
    with pytest.raises(ZeroDivisionError):
        metaopt.minimize(lambda x: 1 / 0, **RUN, checkpoint=path)
    assert metaopt.minimize(bowl, **RUN, checkpoint=path).nfev == 60


def test_what_the_objective_changes_itself_is_no_edit_but_the_rest_is(path):
    state = {"calls": 0, "seen": [], "scale": 2.0}

    def fun(x):
        state["calls"] += 1
        if state["calls"] > 55:
            state["seen"].append(x)
        return bowl(x, state["scale"])

    metaopt.minimize(fun, **RUN, checkpoint=path)
    state["seen"][2:] = [None]
    assert metaopt.minimize(fun, **RUN, checkpoint=path).resumed == state["calls"] - 2 == 60
    state["scale"] = 3.0
    refused(path, "now has", fun=fun)


def test_files_that_are_no_journal_or_a_newer_one(path):
    for content in (b"x", b"width,cost\n" * 500):
        path.write_bytes(content)
        refused(path, "not a metaopt journal")
    path.unlink()
    execute(path, "PRAGMA journal_mode = WAL; CREATE TABLE run (name)")
    refused(path, "not a metaopt journal")
    path.write_bytes(b"")
    metaopt.minimize(bowl, **RUN, checkpoint=path)
    whole = path.read_bytes()
    path.write_bytes(whole[:6000])
    refused(path, "cannot read the journal|has been cut short")
    path.write_bytes(whole)
    execute(path, "PRAGMA user_version = 4")
    refused(path, "format 4, and this release reads up to 3")


def test_a_journal_in_use_is_refused_and_so_is_a_killed_runs_with_its_log_unmerged(path, tmp_path_factory):
    killed = tmp_path_factory.mktemp("killed")
    with metaopt.Optimizer(**RUN, checkpoint=path) as search:
        search.tell(range(50))
        (killed / "link").symlink_to(path)
        with pytest.raises(metaopt.UsageError, match="link is in use by another run"):
            metaopt.Optimizer(**RUN, checkpoint=killed / "link")
        (killed / "link").unlink()
        for suffix in ("", "-wal"):
            shutil.copy(f"{path}{suffix}", killed)
    with pytest.raises(metaopt.UsageError, match="closed its journal"):
        search.tell(range(10))
    refused(killed / path.name, "other settings", seed=2)
    assert metaopt.Optimizer(**RUN, checkpoint=killed / path.name).result.resumed == 50


@pytest.mark.parametrize(("place", "message"), [("absent/run.db", "existing folder"), (".", "not a file")])
def test_a_place_that_cannot_hold_a_journal(tmp_path, place, message):
    with pytest.raises(metaopt.UsageError, match=message):
        metaopt.minimize(bowl, **RUN, checkpoint=tmp_path / place)
    assert not list(tmp_path.iterdir())


def test_a_full_disk_stops_the_run_and_leaves_the_journal_whole(path, cli):
    command = ["solve", "-p", "sphere", "-s", "pso", "--seed", "1", "--max-evals", "5000", "--json"]
    limited = (
        "import resource, metaopt.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)); metaopt.cli.main()"
    )
    arguments = [sys.executable, "-c", limited, *command, "--on-error", "skip", "--checkpoint", path]
    ran = subprocess.run(arguments, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)
    assert "cannot write the journal" in ran.stderr
    resumed, unbroken = cli(*command, "--checkpoint", path).out, cli(*command).out
    assert "evaluations were taken from the journal" in resumed
    assert resumed.partition('"success"')[0] == unbroken.partition('"success"')[0]


def test_a_network_disk_gets_no_write_ahead_log(path, monkeypatch):
    mounts = [
        SimpleNamespace(mountpoint="/", fstype="ext4"),
        SimpleNamespace(mountpoint=str(path.parent), fstype="nfs4"),
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with metaopt.Optimizer(**RUN, checkpoint=path) as search:
        search.tell(range(50))
        assert not list(path.parent.glob("*-wal"))
    assert metaopt.Optimizer(**RUN, checkpoint=path).result.resumed == 50


@pytest.mark.parametrize(
    ("place", "expected"),
    [(r"\\server\share\a b.db", "file:////server/share/a%20b.db?x"), (r"C:\runs\a.db", "file:///C:/runs/a.db?x")],
)
def test_a_windows_path_gives_a_uri_without_a_host(place, expected):
    assert store.uri(PureWindowsPath(place), "x") == expected
