"""`metaopt ask` and `metaopt tell`."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import metaopt

PROBLEM = "--var", "heat=150:250", "--var", "minutes=int:10:60:5", "--var", "pan=choice:steel,Glass,=odd"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ask(cli):
    def run(*arguments):
        status, out, err = cli("ask", "oven.db", *arguments)
        assert status == 0, err
        return list(csv.DictReader(io.StringIO(out)))

    return run


@pytest.fixture
def recorded(cli):
    """Gives the journal's evaluations without their times."""

    def read():
        rows = csv.DictReader(io.StringIO(cli("show", "oven.db", "--csv", "-").out))
        return {int(row.pop("evaluation")): row | {"seconds": ""} for row in rows}

    return read


def save(rows, name="todo.csv"):
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return name


def loss(row):
    return ((float(row["heat"]) - 212) / 20) ** 2 + ((int(row["minutes"]) - 40) / 10) ** 2 + (row["pan"] != "Glass")


def test_each_kind_of_row_and_telling_twice(cli, ask, recorded):
    rows = ask("-n", 4, *PROBLEM, "--max-evals", 40)
    assert list(rows[0]) == ["id", "heat", "minutes", "pan", "value"]
    rows[0] |= {"value": 7.5}
    rows[1] |= {"value": "Failed"}
    rows[3] |= {"value": 6, "heat": 201, "pan": "'=odd"}
    extra = {"id": "", "heat": 212, "minutes": 40, "pan": "glass", "value": 0.25}
    out = cli("tell", "oven.db", save([*rows, extra, extra])).out
    assert all(words in " ".join(out.split()) for words in ("told ids 1, 2, 4", "added ids 5, 6", "1 pending"))
    table = recorded()
    assert {key: row["value"] for key, row in table.items()} == {1: "7.5", 2: "", 4: "6.0", 5: "0.25", 6: "0.25"}
    assert (table[1]["heat"], table[4]["heat"], table[4]["pan"]) == (rows[0]["heat"], "201.0", "'=odd")
    before = Path("oven.db").read_bytes()
    assert "unchanged 5 rows" in " ".join(cli("tell", "oven.db", "todo.csv").out.split())
    assert Path("oven.db").read_bytes() == before
    assert "corrected id 1" in " ".join(cli("tell", "oven.db", save([rows[0] | {"value": 75}])).out.split())
    assert recorded()[1]["value"] == "75.0"
    assert [row["id"] for row in ask("-n", 2, "--pending")] == ["3", "7", "8"]
    assert json.loads(cli("show", "oven.db", "--json").out)["state"] == "waiting"


CLEAN = "id,heat,minutes,pan,value\n1,187.25,20,steel,1.5\n2,200.125,30,Glass,1200.5\n3,160,10,steel,\n"
AS_SAVED = {
    "semicolons and commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted commas": 'id,heat,minutes,pan,value\n1,"187,25",20,steel,"1,5"\n2,"200,125",30,Glass,"1.200,5"\n',
    "upper case": CLEAN.upper(),
    "title and empty rows": "\ufeffRound 1,,,,\n,,,,\n" + CLEAN.replace("\n", "\r\n,,,,\r\n"),
    "notes, other order": "value,who,pan,minutes,heat,id\n1200.5,Kim,Glass,30.0,200.125,2\n1.5,,steel,20,187.25,1.0\n",
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_sheet_as_it_is_saved_gives_the_same_result(cli, ask, recorded, form):
    ask("-n", 3, *PROBLEM)
    Path("todo.csv").write_bytes(AS_SAVED[form].encode())
    assert cli("tell", "oven.db", "todo.csv").status == 0
    rows = [[row[name] for name in ("heat", "minutes", "pan", "value")] for row in recorded().values()]
    assert rows == [["187.25", "20", "steel", "1.5"], ["200.125", "30", "Glass", "1200.5"]]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("9,200,20,steel,1", "row 3: no experiment has the id 9"),
        ("1,200,20,steel,1", "row 3: the id 1 is in row 2 too"),
        ("2,300,20,steel,1", "row 3: point['heat'] must be in its bounds"),
        ("2,200,22,steel,1", "row 3: point['minutes']: its value must be 10 plus"),
        ("2,200,20,tin,1", "row 3: point['pan']"),
        ("2,,20,steel,1", "row 3: point['heat']"),
        ("2,200,20,steel,burnt", "row 3: 'burnt' in column 'value' is not a number"),
        ("two,200,20,steel,1", "row 3: 'two' in column 'id'"),
        ("2,200,20,steel,[1]", "row 3: '[1]' in column 'value'"),
        ("2,200,20,steel,1,5", "row 3: the table has 5 columns"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_recorded(cli, ask, recorded, row, words):
    ask("-n", 3, *PROBLEM)
    Path("todo.csv").write_text(f"id,heat,minutes,pan,value\n1,187.25,20,steel,1.5\n{row}\n")
    status, _, err = cli("tell", "oven.db", "todo.csv")
    assert (status, recorded()) == (2, {})
    assert words in err


def test_objectives_and_limits_are_columns_and_the_journal_remembers_them(cli, ask):
    space = "--var", "kind=choice:a,b", "--var", "n=int:1:5 when kind=a", "--var", "order=perm:x,y,z"
    rows = ask("-n", 3, *space, "--objective", "yield=max", "--objective", "cost", "--limit", "waste<=2")
    assert list(rows[0]) == ["id", "kind", "n", "order", "yield", "cost", "waste"]
    measured = [(5, 1, 3), (4, 2, 1), (9, 1, "")]
    save(
        [row | dict(zip(("yield", "cost", "waste"), own, strict=True)) for row, own in zip(rows, measured, strict=True)]
    )
    assert "left empty   1 row" in cli("tell", "oven.db", "todo.csv").out
    state = json.loads(cli("show", "oven.db", "--json").out)
    assert (state["fun"], state["pending"]) == ([4, 2], 1)
    assert list(ask()[0]) == list(rows[0])


def test_extras_are_told_apart_by_all_outputs_and_known_after_a_correction(cli, ask):
    ask("-n", 0, "--var", "h=0:9", "--objective", "y=max", "--limit", "w<=2")
    for row in (",3,2,5", ",3,2,1", "2,3,4,1", ",3,4,1", ",3,2,1", ",3,2,5"):
        Path("todo.csv").write_text(f"id,h,y,w\n{row}\n")
        cli("tell", "oven.db", "todo.csv")
    state = json.loads(cli("show", "oven.db", "--json").out)
    assert (state["nfev"], state["fun"]) == (2, 4)


def test_the_export_of_show_corrects_and_notes_are_not_read(cli, ask, recorded):
    ask("-n", 2, "--var", "h=0:9")
    Path("todo.csv").write_text("id,h,value,error,violation\n1,5,7.25,0.2,no\n2,6,failed,,\n")
    cli("tell", "oven.db", "todo.csv")
    Path("all.csv").write_text(cli("show", "oven.db", "--csv", "-").out.replace("7.25", "8.5"))
    assert "corrected    id 1" in cli("tell", "oven.db", "all.csv").out
    assert [row["value"] for row in recorded().values()] == ["8.5", ""]


def test_a_mistake_in_ask_leaves_no_journal_and_changes_none(cli, ask):
    assert "state the problem once" in cli("ask", "oven.db").err
    assert "'pso'" in cli("ask", "oven.db", *PROBLEM, "-s", "pso").err
    assert not list(Path().iterdir())
    ask("-n", 2, *PROBLEM, "--max-evals", 3)
    assert "warm_start" in cli("ask", "oven.db", "--var", "heat=0:1").err
    assert "budget had room for 1 more" in cli("ask", "oven.db", "-n", 5).err
    assert [row["id"] for row in ask("-n", 5, "--max-evals", 5)] == ["4", "5"]


def test_a_sheet_is_a_warm_start_for_a_larger_space(cli, ask):
    Path("old.csv").write_text(AS_SAVED["semicolons and commas"])
    grown = *PROBLEM, "--var", "stir=0:9", "--warm-start", "old.csv"
    assert "--was NAME=VALUE" in cli("ask", "oven.db", *grown).err
    ask(*grown, "--was", "stir=3")
    Path("old.csv").unlink()
    ask()
    state = json.loads(cli("show", "oven.db", "--json").out)
    assert (state["x"], state["fun"]) == ({"heat": 187.25, "minutes": 20, "pan": "steel", "stir": 3}, 1.5)


def test_python_and_the_command_line_share_a_journal(cli, ask):
    with metaopt.Optimizer([(0, 1)] * 2, checkpoint="oven.db") as search:
        search.suggest(2)
    assert "not begun by `metaopt ask`" in cli("ask", "oven.db").err
    (row,) = ask("--bounds", 0, 1, "--dim", 2)
    cli("tell", "oven.db", save([row | {"value": 3}]))
    assert metaopt.Optimizer([(0, 1)] * 2, checkpoint="oven.db").result.evaluations.value.to_dict() == {3: 3}


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_the_whole_loop_through_a_german_spreadsheet(cli, tmp_path):
    profile = tmp_path / "profile"
    (profile / "user").mkdir(parents=True)
    (profile / "user/registrymodifications.xcu").write_text(
        '<oor:items xmlns:oor="http://openoffice.org/2001/registry"><item oor:path="/org.openoffice.Setup/L10N">'
        '<prop oor:name="ooSetupSystemLocale"><value>de-DE</value></prop></item></oor:items>'
    )

    def convert(*arguments):
        command = ["soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless", *arguments]
        subprocess.run(command, check=True, capture_output=True, timeout=120)

    told = {}
    for first in (True, False, False):
        text = cli("ask", "oven.db", "-n", 8, *[*PROBLEM, "--decimal", ",", "--seed", 1] * first).out
        rows = list(csv.DictReader(io.StringIO(text.replace(",", ".")), delimiter=";"))
        told |= {int(row["id"]): row for row in rows}
        header, *lines = text.splitlines()
        filled = [f"{line}{loss(row):.4f}".replace(".", ",") for line, row in zip(lines, rows, strict=True)]
        Path("todo.csv").write_text("\n".join([header, *filled]))
        convert("--infilter=CSV:59,34,76,1", "--convert-to", "xlsx", "todo.csv")
        convert("--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76", "--outdir", "saved", "todo.xlsx")
        assert '"' in Path("saved/todo.csv").read_text()  # decimal commas between commas
        assert cli("tell", "oven.db", "saved/todo.csv").status == 0
    state = json.loads(cli("show", "oven.db", "--json").out)
    best = min(told.values(), key=loss)
    assert (state["nfev"], state["x"]["heat"]) == (24, float(best["heat"]))
    assert state["fun"] == round(loss(best), 4) < 0.3
