import csv
import io
import json
import shutil
from pathlib import Path

import pytest

import metaopt

SPACE = {"value": metaopt.Real(0, 1), "n": metaopt.Integer(-3, -1), "kind": metaopt.Choice(["=cmd()", "@é,\n"])}


def test_state_and_table_of_a_run_that_is_still_open(cli, tmp_path):
    path = tmp_path / "run.db"
    with metaopt.Optimizer(SPACE, "pso", population=5, seed=1, max_evals=9, maximize=True, checkpoint=path) as search:
        points = search.ask()[1:]
        search.tell([-0.1, None, 9.0, -2.0], points=points, constraints=[0, 0, 0.5, 0])
        state = json.loads(cli("show", path, "--json", "--csv", tmp_path / "all.csv").out)
        text = cli("show", path).out
        printed = cli("show", path, "--csv", "-").out
    assert [state[name] for name in ("x", "fun", "nfev", "nfailed", "pending")] == [points[0], -0.1, 4, 1, 1]
    assert "best value   -0.1 (maximising)" in text
    assert "waiting" in text
    with open(tmp_path / "all.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert rows == list(csv.DictReader(io.StringIO(printed, newline="")))
    assert [(float(r["x[value]"]), int(r["n"]), r["kind"]) for r in rows] == [
        (point["value"], point["n"], "'" + point["kind"]) for point in points
    ]
    assert [(row["evaluation"], row["value"], row["violation"], row["error"]) for row in rows] == [
        ("2", "-0.1", "0.0", ""),
        ("3", "", "", "told as None"),
        ("4", "9.0", "0.5", ""),
        ("5", "-2.0", "0.0", ""),
    ]


def test_showing_changes_nothing(cli, tmp_path):
    path = tmp_path / "run.db"
    cli("solve", "-p", "sphere", "--max-evals", 70, "--checkpoint", path)
    before = path.read_bytes()
    assert "spent the budget of 70 evaluations" in cli("show", path).out
    assert "would overwrite the journal" in cli("show", path, "--csv", path).err
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, before)]


@pytest.mark.parametrize("content", ["", "notes"])
def test_other_files_are_refused(cli, tmp_path, content):
    (tmp_path / "notes").write_text(content)
    outcome = cli("show", tmp_path / "notes")
    assert outcome.status == 2
    assert "not a metaopt journal" in outcome.err


def test_a_journal_of_format_1_opens_and_goes_on(cli, tmp_path):
    """The file holds the values 5, None, 3, 4 for a first batch of `pso`, and 2 for one point of the second."""
    path = shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path)
    state = json.loads(cli("show", path, "--json").out)
    assert [state[name] for name in ("fun", "nfev", "nfailed", "pending", "seed")] == [2, 5, 1, 3, 2**100]
    with pytest.raises(metaopt.UsageError, match="another objective"):
        metaopt.Optimizer(SPACE, "pso", population=4, checkpoint=path, objective="rig 2")
    search = metaopt.Optimizer(SPACE, "pso", population=4, max_evals=12, checkpoint=path, objective="rig 1")
    while not search.done:
        search.tell([7] * len(search.ask()))
    assert (search.result.x, search.result.nfev, search.result.resumed) == (state["x"], 12, 5)


def test_options_that_were_corrected_before_any_evaluation_get_their_new_labels(cli, tmp_path):
    def run(*options):
        space = {"alloy": metaopt.Choice(options)}
        metaopt.minimize(lambda alloy: {"steel": 1}[alloy], space, max_evals=1, checkpoint=tmp_path / "run.db")

    with pytest.raises(KeyError):
        run("stele")
    run("steel")
    assert json.loads(cli("show", tmp_path / "run.db", "--json").out)["x"] == {"alloy": "steel"}
