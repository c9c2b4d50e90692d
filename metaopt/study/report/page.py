"""The files that a finished study writes: tables, figures, curves and one self-contained page."""

import base64
import re
from importlib import resources
from pathlib import Path

import jinja2

from metaopt.plots.picture import Picture
from metaopt.study.analysis import frames, verdict
from metaopt.study.analysis.standings import Analysis
from metaopt.study.report import figures, findings, tables
from metaopt.study.report.cells import Marked
from metaopt.study.running.folder import StudyFolder
from metaopt.study.running.rows import write_csv
from metaopt.toolkit.terminal import progress_bar

_DPI = 130
_MAX_STEM = 60  # characters of a problem's name in a file's name


def write_report(analysis: Analysis, folder: StudyFolder) -> None:
    """Replace the folder's report: `curves.csv`, the tables, the figures and `report.html`."""
    with folder.reporting_os_errors():
        folder.remove_report()
        write_csv(folder.path / "curves.csv", frames.CURVE_COLUMNS, frames.curve_rows(analysis))
        _write_tables(analysis, folder.path / "tables")
        figures_path = folder.path / "figures"
        figures_path.mkdir(exist_ok=True)
        pictures = _write_overview_figures(analysis, figures_path)
        problem_pictures = _write_problem_figures(analysis, figures_path)
        page = _page(analysis, folder, pictures, problem_pictures)
        (folder.path / "report.html").write_text(page, encoding="utf-8")


def _write_tables(analysis: Analysis, path: Path) -> None:
    """Save each table as Markdown and as LaTeX."""
    path.mkdir(exist_ok=True)
    for name, table in tables.all_tables(analysis).items():
        (path / f"{name}.md").write_text(table.to_markdown(), encoding="utf-8")
        (path / f"{name}.tex").write_text(table.to_latex(), encoding="utf-8")


def _write_overview_figures(analysis: Analysis, path: Path) -> dict[str, str]:
    """Save the figures of the ranks and of the targets reached, and return their data URLs by name."""
    pictures = {"ranks": _save(figures.ranks_figure(analysis), path / "ranks")}
    with_optimum = [problem for problem, info in analysis.plan.info.items() if info.has_optimum]
    if with_optimum:
        pictures["targets"] = _save(figures.targets_figure(analysis, with_optimum), path / "targets")
    return pictures


def _write_problem_figures(analysis: Analysis, path: Path) -> dict[str, str]:
    """Save each problem's figure, and return their data URLs by problem."""
    problems = sorted(analysis.plan.problems)
    pictures = {}
    stems: set[str] = set()
    with progress_bar(len(problems), "figures") as show_progress:
        for problem in problems:
            stem = "problem-" + re.sub(r"[^a-z0-9_]+", "-", problem.lower()).strip("-")[:_MAX_STEM]
            while stem in stems:  # two names may give one stem
                stem += "_"
            stems.add(stem)
            pictures[problem] = _save(figures.problem_figure(analysis, problem), path / stem)
            show_progress(len(pictures))
    return pictures


def _save(figure: Picture, stem: Path) -> str:
    """Save a figure as PNG and as PDF, and return the PNG as a data URL for the page."""
    figure.savefig(stem.with_suffix(".png"), dpi=_DPI)
    figure.set_layout_engine(None)  # The layout is done, and takes half of the time.
    figure.savefig(stem.with_suffix(".pdf"))
    return "data:image/png;base64," + base64.b64encode(stem.with_suffix(".png").read_bytes()).decode()


def _page(analysis: Analysis, folder: StudyFolder, pictures: dict[str, str], problem_pictures: dict[str, str]) -> str:
    """Return the text of `report.html`."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.tests["marked"] = lambda cell: isinstance(cell, Marked)
    template = resources.files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    problems = [
        {
            "name": problem,
            "info": info,
            "picture": problem_pictures[problem],
            "lead": verdict.who_leads(analysis.by_problem[problem]),
            "finding": verdict.who_beats_whom(analysis.by_problem[problem]),
            "summary": tables.summary(analysis, [problem]),
            "statistics": tables.statistics(analysis, [problem]),
            "success": tables.success(analysis, [problem]),
            "tests": findings.tests_on_problems(analysis, [problem]),
        }
        for problem, info in analysis.plan.info.items()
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
