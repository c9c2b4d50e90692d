"""The files that a finished study writes: tables, figures, curves and one self-contained page."""

import base64
import re
from importlib import resources
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from metaopt.study.analysis import frames, verdict
from metaopt.study.analysis.standings import Analysis
from metaopt.study.report import figures, findings, tables
from metaopt.study.report.cells import Marked
from metaopt.study.running.folder import StudyFolder
from metaopt.study.running.rows import write_csv
from metaopt.toolkit.terminal import progress_bar

_DPI = 130


def write_report(analysis: Analysis, folder: StudyFolder) -> None:
    with folder.reporting_os_errors():
        folder.remove_report()
        write_csv(folder.path / "curves.csv", frames.CURVE_COLUMNS, frames.curve_rows(analysis))
        _write_tables(analysis, folder.path / "tables")
        pictures = _write_figures(analysis, folder.path / "figures")
        (folder.path / "report.html").write_text(_page(analysis, folder, pictures), encoding="utf-8")


def _write_tables(analysis: Analysis, path: Path) -> None:
    path.mkdir(exist_ok=True)
    for name, table in tables.all_tables(analysis).items():
        (path / f"{name}.md").write_text(table.to_markdown(), encoding="utf-8")
        (path / f"{name}.tex").write_text(table.to_latex(), encoding="utf-8")


def _write_figures(analysis: Analysis, path: Path) -> dict[str | tuple[str], str]:
    """Save each figure, and return them as the page embeds them. A problem's key is a tuple of its name."""
    path.mkdir(exist_ok=True)
    plan = analysis.plan
    pictures: dict[str | tuple[str], str] = {"ranks": _save(figures.ranks_figure(analysis), path / "ranks")}
    if known := [problem for problem, terms in plan.info.items() if terms.has_optimum]:
        pictures["targets"] = _save(figures.targets_figure(analysis, known), path / "targets")
    stems: set[str] = set()
    with progress_bar(len(plan.problems), "figures") as show:
        for problem in sorted(plan.problems):
            stem = "problem-" + re.sub(r"[^a-z0-9_]+", "-", problem.lower()).strip("-")[:60]
            while stem in stems:
                stem += "_"
            stems.add(stem)
            pictures[problem,] = _save(figures.problem_figure(analysis, problem), path / stem)
            show(len(stems))
    return pictures


def _save(figure: Figure, stem: Path) -> str:
    figure.savefig(stem.with_suffix(".png"), dpi=_DPI)
    figure.set_layout_engine(None)  # The layout is done, and takes half of the time.
    figure.savefig(stem.with_suffix(".pdf"))
    return "data:image/png;base64," + base64.b64encode(stem.with_suffix(".png").read_bytes()).decode()


def _page(analysis: Analysis, folder: StudyFolder, pictures: dict[str | tuple[str], str]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.tests["marked"] = lambda cell: isinstance(cell, Marked)
    template = resources.files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    problems = [
        {
            "name": problem,
            "info": terms,
            "picture": pictures[problem,],
            "lead": verdict.who_leads(analysis.by_problem[problem]),
            "finding": verdict.who_beats_whom(analysis.by_problem[problem]),
            "summary": tables.summary(analysis, [problem]),
            "statistics": tables.statistics(analysis, [problem]),
            "success": tables.success(analysis, [problem]),
            "tests": findings.tests(analysis, [problem]),
        }
        for problem, terms in analysis.plan.info.items()
    ]
    return environment.from_string(template).render(
        heading=verdict.heading(analysis),
        verdict=verdict.in_brief(analysis),
        details=verdict.in_full(analysis),
        tables=tables.all_tables(analysis),
        pictures=pictures,
        problems=problems,
        settings=folder.settings,
        notes=folder.notes,
    )
