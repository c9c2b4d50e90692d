import re
import shutil
import subprocess

import pytest

from metaopt import Problem, Table, compare
from metaopt.study.report.cells import Marked, digits_to_distinguish
from metaopt.study.report.escaping import escaped

NAMES = [
    "(μ+λ)-ES & friends_100%",
    "averylongnamewithoutanybreakinitatallWWWWWWMMMMMM",
    "velocity(w=0.5) + levy(alpha=0.1) + abandon",
    "_x_|y^ [z] ~#{}\\",
    'say "hi" -- it\'s !`',
    "*",
    "1e-03",
    "BIPOP-CMA-ES Ξ≥f₁ ą 中文",
]


def test_figures_become_mathematics_and_names_stay_text():
    rows = [["1e-03", "1.25e-07 (+)", Marked("<1e-08"), "-2e+11", "12,000", "inf", "failed"]]
    body = Table("T", list("abcdefg"), rows).to_latex()
    cells = r"1e-03 & $1.25{\times}10^{-7}$\,($+$) & {\bfseries\boldmath ${<}10^{-8}$} & $-2{\times}10^{11}$"
    assert cells + r" & $12{,}000$ & $\infty$ & failed \\" in body


def test_names_beyond_ascii():
    assert escaped("ΞΨ\u03a5≥f₁é") == r"$\Xi$$\Psi$$\Upsilon$$\geq$f\textsubscript{1}é"
    assert "[U+4E2D]" in escaped("中")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_character_compiles(tmp_path):
    characters = filter(str.isprintable, map(chr, [*range(33, 0x3100), 0xFB01, 0x1D6FC, 0x1F600]))
    body = "\n\n".join(map(escaped, characters))
    (tmp_path / "page.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-interaction=nonstopmode", "-no-shell-escape", "page.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120).returncode == 0


def test_the_caption_explains_only_the_marks_that_are_there():
    with_mark, without = (Table("T", "ab", [["x", cell]], 1, "5% off.", "the best") for cell in (Marked("1"), "1"))
    assert r"\caption[T]{T. 5\% off. Bold: the best.}" in with_mark.to_latex()
    assert r"\caption[T]{T. 5\% off.}" in without.to_latex()
    assert str(with_mark).endswith("Starred: the best.")


@pytest.mark.parametrize(("values", "digits"), [([1, 2], 3), ([1.2341, 1.2342, 900], 5), ([0.1 + 0.2, 0.3], 3)])
def test_digits_tell_values_apart(values, digits):
    assert digits_to_distinguish(values) == digits


def test_a_wide_table_goes_on_in_blocks_and_loses_no_cell():
    figures = [f"{1 + column / 100}e-07" for column in range(1, 21)]
    text = Table("T", ["name", *map(str, range(20))], [["row", *figures]]).to_latex()
    assert re.findall(r"\$([\d.]+)\{", text) == [figure[:-4] for figure in figures]
    assert text.count("row &") == text.count(r"\toprule") > 1


@pytest.fixture(scope="module")
def tables():
    strategies = dict(zip(NAMES, ["cmaes", "pso", "psocs", "de", "lshade", "cs", "auto", "bipop_cmaes"], strict=True))
    problems = {
        "sphere": "sphere",
        "a_long/problem name with 50% & more words than one line of the table has room for": "welded-beam",
        "offset": Problem(lambda x: 1e6 + 1e-3 * x[0], [(0, 1)], metrics=lambda x: {"a_metric": 1e-9 * x[0]}),
    }
    wide = compare(strategies, problems, dim=[2, 3], runs=10, max_evals=60, against=NAMES[1], ablate=[NAMES[2]])
    small = compare(["pso", "cmaes"], "sphere", dim=2, runs=7, max_evals=400)
    return [*wide.tables.values(), *small.tables.values()]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("size", [10, 11, 12])
def test_every_table_compiles_and_fits_a_portrait_page(tables, tmp_path, size):
    preamble = rf"\documentclass[{size}pt]{{article}}\usepackage{{booktabs,longtable}}\begin{{document}}"
    page = "\n".join([preamble, *(table.to_latex() for table in tables), r"\end{document}"])
    (tmp_path / "page.tex").write_text(page, encoding="utf-8")
    for _ in range(2):  # a longtable learns its widths in the first
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "page.tex"]
        subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    log = (tmp_path / "page.log").read_text(errors="replace")
    assert "Output written" in log
    assert re.findall(r"^(?:!|Overfull|.*Float too large|Missing character).*", log, re.M) == []
    numbers = re.findall(r"\\numberline \{(\d+)\}", (tmp_path / "page.aux").read_text(errors="replace"))
    assert sorted(map(int, numbers)) == list(range(1, len(tables) + 1))
