"""Programs that read input files and print several outputs."""

import json
import math
import os
import shlex
import sys
from pathlib import Path

import pytest

from metaopt import Choice, Integer, Real
from metaopt.cli.variables import parse_limits
from metaopt.evaluation.program import Program
from metaopt.evaluation.program.lastline import read_line

PYTHON = shlex.quote(sys.executable)
VARIABLES = {"width": Real(0, 2), "ribs": Integer(1, 9), "gauge": Choice(["1", "2.5"])}
POINT = {"width": 0.1 + 0.2, "ribs": 3, "gauge": "2.5"}
SOLVER = """
import sys
width = float(open(sys.argv[1]).read().split()[1])
open("scratch", "w").write("mesh")
if width > 1.8:
    sys.exit("too wide")
print(f"mass={width}, stress = {100 / width:.15E}".replace("E", "D"))
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home/case").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "home")
    Path("solver.py").write_text(SOLVER)
    Path("case/input.dat").write_text("width {width}\n")


def solve(cli, *options, command="case/input.dat", template="case"):
    arguments = ("--command", f"{PYTHON} solver.py {command}", "--template", template, "--var", "width=0.1:2")
    return cli("solve", *arguments, "--objective", "mass", "--seed", 1, *options)


@pytest.mark.skipif(os.name != "posix", reason="permissions and links")
def test_only_the_placeholders_change():
    files = {
        "deck": b"\xef\xbb\xbf{width}\r\n|{width:8.3f}|{ribs:03d}|{gauge:>6}|{gauge:5.2f}|"
        b'\r\xe9 {other} {{ribs}} {{x}} {"n":{ribs}} {',
        "mesh.bin": b"\0{width}",
        "deep/run.sh": b"#!/bin/sh\necho ${ribs} {ribs: 1} {ribs}\n",
    }
    Path("case/deep").mkdir()
    Path("case/empty").mkdir()
    Path("case/link").symlink_to("deep")
    for name, content in files.items():
        Path("case", name).write_bytes(content)
    Path("case/deep/run.sh").chmod(0o551)
    with Program("true", VARIABLES, templates=[Path("case")]).folders.enter([], POINT) as (_, folder):
        assert (folder / "case/deck").read_bytes() == (
            b'\xef\xbb\xbf0.30000000000000004\r\n|   0.300|003|   2.5| 2.50|\r\xe9 {other} {ribs} {{x}} {"n":3} {'
        )
        assert (folder / "case/mesh.bin").read_bytes() == files["mesh.bin"]
        assert (folder / "case/link/run.sh").read_bytes() == b"#!/bin/sh\necho ${ribs} {ribs: 1} 3\n"
        assert ((folder / "case/deep/run.sh").stat().st_mode & 0o777, (folder / "case/empty").is_dir()) == (0o551, True)
    assert Path("case/deck").read_bytes() == files["deck"]


@pytest.mark.parametrize(
    ("template", "named"),
    [
        ("case", "case/input.dat"),
        ("case/", "./case/input.dat"),
        ("case/input.dat", "case/input.dat"),
        (".", "case/input.dat"),
        ("case", "{home}/case/input.dat"),
        ("../other.dat", "../other.dat"),
        ("../other.dat", "other.dat"),
    ],
)
def test_the_command_reads_the_copy_however_it_names_the_template(template, named):
    Path("../other.dat").write_text("width {width}")
    command = f"{PYTHON} solver.py {named.format(home=Path.cwd())}"
    program = Program(command, {"width": Real(0, 2)}, templates=[Path(template)], concurrent=True)
    assert program(width=0.5) == {"mass": 0.5, "stress": 200}
    assert not Path("scratch").exists()


def test_a_design_under_a_limit_with_workers_a_journal_and_kept_failures(cli):
    options = ("--limit", "stress<=250", "--on-error", "skip", "--keep-failed", "failed", "--x0", 1.9, "--x0", 1)
    result = json.loads(solve(cli, *options, "--workers", 2, "--max-evals", 24, "--checkpoint", "a.db", "--json").out)
    assert result["outputs"] == pytest.approx({"mass": 0.4, "stress": 250}, rel=1e-4)
    kept = list(Path("failed").iterdir())
    assert len(kept) == result["nfailed"] > 0
    assert "width 1.9\n" in [(one / "case/input.dat").read_text() for one in kept]
    assert {(one / "metaopt-stderr.txt").read_text() + (one / "scratch").read_text() for one in kept} == {
        "too wide\nmesh"
    }
    assert "its folder is kept as" in result["first_error"]
    assert cli("show", "a.db", "--csv", "-").out.splitlines()[0].endswith("seconds,mass,stress")
    warm = json.loads(solve(cli, "--limit", "stress<=100", "--warm-start", "a.db", "--max-evals", 1, "--json").out)
    assert (warm["nfev"], warm["fun"]) == (1, 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--var", "ribs=int:1:3"], "{ribs} is in neither"),
        (["--limit", "stres<=250", "--on-error", "skip"], "did you mean 'stress'"),
        (["--limit", "stress"], "NAME<=HIGH"),
        (["--cwd", "."], "does not go with --cwd"),
        (["--template", "bad.dat"], "{width:5d} in bad.dat cannot show width"),
    ],
)
def test_bad_input_is_explained(cli, options, words):
    Path("bad.dat").write_text("{width:5d}")
    status, _, err = solve(cli, *options)
    assert (status, words in err) == (2, True), err


@pytest.mark.parametrize(
    ("line", "read"),
    [
        ("a=1 b=-2e3", {"a": 1, "b": -2000}),
        ("a = 1.5D+02;\tv(out) =2,", {"a": 150, "v(out)": 2}),
        ('s=[1, 2 3] state=ok why="two words"', {"s": [1, 2, 3], "state": "ok", "why": "two words"}),
        ("a= b=2", {"a": "", "b": 2}),
        ('{"a": 1, "s": [1, 2]}', {"a": 1, "s": [1, 2]}),
        ("a=1 a=2", None),
        ("mass=12 kg", None),
        ("a=1,5 b=2", None),
        ("{broken", None),
    ],
)
def test_last_lines(line, read):
    assert read_line(line) == read


def test_limits_as_people_write_them():
    texts = ["a<=2", "a > -1", "3>=b", "0 <= c <= 1e3", "d==5", "e=0"]
    assert parse_limits(texts) == {"a": (-1, 2), "b": (-math.inf, 3), "c": (0, 1000), "d": (5, 5), "e": (0, 0)}


@pytest.mark.skipif(os.name != "posix", reason="a shell script")
def test_the_program_may_be_a_template_from_elsewhere():
    Path("../run.sh").write_text("#!/bin/sh\necho {width}\n")
    Path("../run.sh").chmod(0o755)
    assert Program("./run.sh", {"width": Real(0, 2)}, templates=[Path("../run.sh")])(width=0.5) == 0.5


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_template_in_a_wide_encoding_is_filled_in_that_encoding(encoding, mark):
    Path("deck").write_bytes(f"{mark}µ \U0001d70e {{width:.2f}}\r\n{{other}}".encode(encoding))
    program = Program("true", {"width": Real(0, 2)}, templates=[Path("deck")])
    with program.folders.enter([], {"width": 0.5}) as (_, folder):
        assert (folder / "deck").read_bytes() == f"{mark}µ \U0001d70e 0.50\r\n{{other}}".encode(encoding)


def test_a_binary_file_with_wide_text_in_it_is_only_copied():
    content = "{width}".encode("utf-16-le") + bytes(4)
    Path("case/model.bin").write_bytes(content)
    program = Program("true", {"width": Real(0, 2)}, templates=[Path("case")])
    with program.folders.enter([], {"width": 0.5}) as (_, folder):
        assert (folder / "case/model.bin").read_bytes() == content
