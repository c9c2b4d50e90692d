"""Programs on disks that are full, are on the network, or have no symbolic links."""

import errno
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import metaopt
from metaopt.evaluation.program import Program, links, output

pytestmark = pytest.mark.skipif(os.name != "posix", reason="shell scripts")

X = {"x": metaopt.Real(0, 1)}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home/case/sub").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "home")


def script(body, name="sim"):
    Path(name).write_text(f"#!/bin/sh\n{body}\n")
    Path(name).chmod(0o755)


def refuse(number):
    def refusal(*_, **__):
        raise OSError(number, os.strerror(number))

    return refusal


def test_output_is_whole_where_no_file_can_grow():
    script("trap '' XFSZ; ulimit -f 1; seq 5000; echo 0.25")
    assert Program("./sim {x}", X)(x=0.5) == 0.25


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT])
def test_no_value_is_taken_from_a_run_on_a_full_disk(monkeypatch, number):
    script("seq 5000 > log; tail -1 log")
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse(number))
    monkeypatch.setattr(Path, "write_bytes", refuse(number))
    with pytest.raises(metaopt.EvaluationError, match=r"ran on a full disk.*its folder cannot be kept"):
        Program("./sim {x}", X, keep_failed=Path("failed"))(x=0.5)


def test_a_folder_that_is_only_for_reading_is_not_full(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse(errno.EROFS))
    assert Program("echo {x}", X, cwd=Path("case"))(x=0.5) == 0.5


def test_only_the_end_of_long_output_is_held(monkeypatch):
    monkeypatch.setattr(output, "KEPT_BYTES", 100)
    with output.Capture() as capture:
        subprocess.run(["seq", "200000"], stdout=capture.write_end, check=True)
    assert len(capture.content) < 2**17
    assert capture.content.endswith(b"\n199999\n200000\n")


def test_a_process_that_keeps_the_pipe_open_holds_nothing_up():
    with output.Capture() as capture:
        sleeper = subprocess.Popen(["sleep", "600"], stdout=capture.write_end)
        os.write(capture.write_end, b"3\n")
    sleeper.kill()
    sleeper.wait()
    assert capture.tail() == "3"


def test_output_that_stops_where_the_pipe_was_full_is_no_value():
    script("yes 1.25 | head -c 65536")
    with pytest.raises(metaopt.EvaluationError, match="exited before all its output was written"):
        Program("./sim {x}", X)(x=0.5)


@pytest.mark.parametrize("folder", ["case", "alias"])
def test_the_side_files_of_a_journal_are_no_change(folder):
    Path("alias").symlink_to("case")
    script('cd "$(dirname "$0")"; touch run.db-journal run.db-lock-lease; mkdir run.db.lock; echo $1', "case/sim")
    assert Program("case/sim {x}", X, concurrent=True, journal=f"{folder}/run.db")(x=0.5) == 0.5


def test_parallel_runs_with_a_journal_beside_the_script_on_a_network_disk(cli, monkeypatch):
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [SimpleNamespace(mountpoint="/", fstype="nfs4")])
    script("echo $1", "case/sim")
    options = ["--var", "x=0:1", "-s", "random", "--max-evals", 60, "--workers", 2, "--checkpoint", "case/run.db"]
    assert json.loads(cli("solve", "--command", "case/sim {x}", *options, "--json").out)["nfev"] == 60


@pytest.fixture(params=["junctions and hard links", "copies"])
def forbid_symlinks(request, monkeypatch):
    """Takes symbolic links away, as Windows does from a user without the privilege."""

    def forbid():
        monkeypatch.setattr(Path, "symlink_to", refuse(errno.EPERM))
        if request.param == "copies":
            monkeypatch.setattr(Path, "hardlink_to", refuse(errno.EXDEV))
        else:
            winapi = SimpleNamespace(CreateJunction=os.symlink)
            monkeypatch.setitem(sys.modules, "_winapi", winapi)
            monkeypatch.setattr(links, "sys", SimpleNamespace(platform="win32"))

    return forbid


def test_without_symlinks_named_paths_are_read_and_written(forbid_symlinks):
    Path("case/sub/in").write_text("7")
    Path("log").write_text("x\n")
    script("echo $1 >> $2; echo $1 > $3/new; cat $3/sub/in")
    forbid_symlinks()
    assert Program("./sim {x} log case", X)(x=0.5) == 7
    assert Path("log").read_text() == "x\n0.5\n"
    assert Path("case/new").read_text() == "0.5\n"
    assert Path("case/sub/in").read_text() == "7"


def test_without_symlinks_a_change_to_a_shared_file_is_still_refused(forbid_symlinks):
    Path("plain").write_text("7")
    script("test $1 = 0.5 && echo >> $2; cat $2")
    forbid_symlinks()
    program = Program("./sim {x} plain", X, concurrent=True)
    assert program(x=0.25) == 7
    with pytest.raises(metaopt.UsageError, match="plain changed during an evaluation"):
        program(x=0.5)


def test_without_symlinks_cwd_is_copied_with_its_large_files_and_tools(forbid_symlinks):
    Path("case/mesh").write_bytes(bytes(5_000_000))
    Path("case/.git").mkdir()
    Path("case/.git/HEAD").write_text("main")
    Path("case/sub/log").write_text("x\n")
    Path("case/alias").symlink_to("sub/log")
    script("test -f .git/HEAD && echo $1 >> alias && wc -c < mesh", "case/sim")
    forbid_symlinks()
    assert Program("./sim {x}", X, cwd=Path("case"), concurrent=True)(x=0.5) == 5_000_000
    assert Path("case/sub/log").read_text() == "x\n0.5\n"


def test_without_symlinks_a_link_in_a_template_leads_to_the_filled_copy(forbid_symlinks):
    Path("case/sub/deck").write_text("{x}")
    Path("case/alias").symlink_to("sub")
    forbid_symlinks()
    assert Program("sh -c 'cd case; cat alias/deck'", X, templates=[Path("case")])(x=0.5) == 0.5


def test_a_writer_that_stops_waiting_for_room_is_made_to_wait_again():
    with output.Capture() as capture:
        os.set_blocking(capture.write_end, False)
        os.write(capture.write_end, b"1")
        while not capture.content:
            time.sleep(0.001)
        assert os.get_blocking(capture.write_end)
