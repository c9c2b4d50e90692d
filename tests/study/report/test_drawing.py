import os
import subprocess
import sys

import pytest

import metaopt
from metaopt.plots.picture import Picture

ABSENT = "module://matplotlib_inline.backend_inline"  # a notebook's
COMPARE = "compare -s de -p sphere --dim 2 --runs 7 --max-evals 20 --out out"
DESIGN = "design -p sphere --dim 2 --runs 20 --max-evals 20 --test-runs 1 --operators uniform --out out"


def run_python(folder, backend, *arguments):
    environment = os.environ | {"MPLBACKEND": backend}
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("command", "file"),
    [
        (COMPARE, "out/figures/ranks.png"),
        ("solve -p sphere --max-evals 20 --plot run.png", "run.png"),
        ("train data.csv --label y --save model.npz --max-evals 100 --plot fit.png", "fit.png"),
    ],
    ids=["compare", "solve", "a plugin's command"],
)
def test_commands_draw_under_a_backend_that_is_not_installed(tmp_path, command, file):
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{x},{x * x / 7}\n" for x in range(30)))
    run_python(tmp_path, ABSENT, "-m", "metaopt", *command.split())
    assert (tmp_path / file).read_bytes().startswith(b"\x89PNG")


def test_drawing_leaves_the_users_backend_and_environment_as_they_were(tmp_path):
    script = (
        "import metaopt; metaopt.solve('sphere', max_evals=20).plot();"
        "import matplotlib, os; print(matplotlib.get_backend(), os.environ['MPLBACKEND'])"
    )
    assert run_python(tmp_path, "svg", "-c", script).split() == ["svg", "svg"]


@pytest.fixture
def broken_drawing(monkeypatch, tmp_path):
    def fail(*arguments, **options):
        raise RuntimeError("no font")

    monkeypatch.setattr(Picture, "savefig", fail)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("broken_drawing")
@pytest.mark.parametrize(("command", "verdict"), [(COMPARE, "On sphere, "), (DESIGN, "keep auto")])
def test_a_command_that_fails_to_draw_prints_its_verdict(cli, command, verdict):
    status, out, err = cli(*command.split())
    assert verdict in out
    assert "Report:" not in out
    assert status == 2
    assert "RuntimeError: no font" in err


@pytest.mark.usefixtures("broken_drawing")
def test_a_study_that_fails_to_draw_is_returned():
    study = metaopt.compare("de", "sphere", runs=2, max_evals=20, out="out")
    assert len(study.runs) == 4
    assert study.report_error == "RuntimeError: no font"
    assert str(study).endswith("The report could not be written: RuntimeError: no font")
