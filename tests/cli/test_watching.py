"""Progress, SIGTERM, and the state that `metaopt show` gives."""

import json
import multiprocessing
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import metaopt
from metaopt.toolkit import terminal

MODEL = """
import pathlib, time
calls = []

def cost(x):
    calls.append(x)
    if len(calls) == 6:
        pathlib.Path("is_stuck").touch()
        time.sleep(100)
    time.sleep(0.002)
    return float(x @ x)
"""
SOLVE = "-m metaopt solve -p model.py:cost --dim 2 --bounds -1 2 -s de --checkpoint run.db --json"
PYTHON = """
import metaopt, model
try:
    metaopt.minimize(model.cost, [(-1, 2)] * 2, "de", checkpoint="run.db")
except KeyboardInterrupt as interrupt:
    print(interrupt.result.nfev)
"""


@pytest.fixture
def stuck(tmp_path, monkeypatch):
    """Starts Python with these arguments, and waits until the sixth evaluation hangs."""
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(MODEL)
    processes = []

    def start(*arguments):
        processes.append(subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True))
        while not Path("is_stuck").exists():
            assert processes[-1].poll() is None
            time.sleep(0.01)
        return processes[-1]

    yield start
    processes[-1].kill()
    processes[-1].communicate()


def state(cli):
    return json.loads(cli("show", "run.db", "--json").out)["state"]


@pytest.mark.parametrize("more", [[], ["--timeout", "200"], ["--shared"]])
def test_sigterm_ends_the_command_as_ctrl_c_does(cli, stuck, more):
    process = stuck(*SOLVE.split(), *more)
    assert state(cli) == "running"
    process.terminate()
    result = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, result["stop"], result["nfev"]) == (130, "interrupt", 5)
    assert state(cli) == "ended"


def test_sigterm_raises_keyboard_interrupt_with_the_result(stuck):
    process = stuck("-c", PYTHON)
    process.terminate()
    assert process.communicate(timeout=60)[0] == "5\n"


def test_show_says_that_a_run_was_killed(cli, stuck):
    process = stuck(*SOLVE.split())
    process.terminate()
    process.communicate()
    Path("is_stuck").unlink()
    Path("model.py").write_text(MODEL.replace("== 6", "== 1"))
    process = stuck(*SOLVE.split(), "--same-objective")
    process.kill()
    process.wait()
    assert state(cli) == "killed"
    assert "killed; the same call goes on" in cli("show", "run.db").out


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_programs_own_use_of_sigterm_stays(handler):
    before, during = signal.signal(signal.SIGTERM, handler), []
    try:
        metaopt.minimize(lambda x: during.append(signal.getsignal(signal.SIGTERM)) or 0, [(0, 1)], "de", max_evals=1)
        assert signal.getsignal(signal.SIGTERM) == handler
        assert handler == signal.SIG_DFL or during == [handler]
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_objective_can_still_terminate_a_child_that_it_forks():
    def exit_code(x):
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[100])
        child.start()
        time.sleep(0.2)
        child.terminate()
        child.join()
        return child.exitcode

    assert metaopt.minimize(exit_code, [(0, 1)], "de", max_evals=1).fun == -signal.SIGTERM


def test_a_log_gets_lines_during_a_long_evaluation_but_only_on_request(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "LINE_PAUSES", (0.01,))

    def slow(x):
        time.sleep(0.1)
        return 2.5

    metaopt.minimize(slow, [(0, 1)], "anneal", max_evals=1)
    assert capsys.readouterr() == ("", "")
    metaopt.minimize(slow, [(0, 1)], "de", max_evals=2, progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert re.search(r"^0:00:\d\d  50%  1 evaluation$", err, re.M)
    assert err.endswith("100%  best 2.5, 2 evaluations\n")


def test_commands_write_lines_to_a_log(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(terminal, "LINE_PAUSES", (0.001,))
    assert "evaluations" in cli("solve", "-p", "sphere", "-s", "anneal", "--max-evals", 5000).err
    assert re.search(
        r"\d+/18  runs",
        cli(
            "compare", "-s", "anneal", "-s", "de", "-p", "sphere", "--runs", 6, "--max-evals", 500, "--out", tmp_path
        ).err,
    )


def test_a_notebook_gets_one_output_that_is_updated(monkeypatch, capsys):
    shown = []

    def display(bundle, raw, display_id):
        shown.append(bundle)
        return SimpleNamespace(update=lambda bundle, raw: shown.append(bundle))

    ipython = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1), display=SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    metaopt.minimize(lambda x: 2.5, [(0, 1)], "de", max_evals=9, progress=True)
    assert re.fullmatch(
        r'<progress value="1.0" max="1.0"></progress> .* best 2.5, 9 evaluations', shown[-1]["text/html"]
    )
    assert capsys.readouterr().err == ""
