"""A table that writes itself as text, Markdown and LaTeX. Whatever is in a cell stays text."""

import html
import io
import re
import textwrap
from collections.abc import Sequence

import attrs

from metaopt.study.report.cells import Marked
from metaopt.study.report.latex import latex

_HEADER_WIDTH = 16


@attrs.frozen
class Table:
    """Rows of text. The first `labels` columns hold names and go left; the rest hold figures and go right."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    note: str = ""
    marked: str = ""  # what the cells that stand out are
    name: str = ""  # its LaTeX label is tab:name; without one, the title's words stand in

    def __str__(self) -> str:
        from rich import console, table, text

        grid = table.Table(box=None, pad_edge=False)
        for column, name in enumerate(self.header):
            wrapped = text.Text(textwrap.fill(name, _HEADER_WIDTH, break_long_words=False, break_on_hyphens=False))
            grid.add_column(wrapped, justify="left" if column < self.labels else "right", no_wrap=True)
        for row in self.rows:
            grid.add_row(*(text.Text(f"*{cell}" if isinstance(cell, Marked) else cell) for cell in row))
        page = io.StringIO()
        console.Console(file=page, width=100_000, color_system=None, force_jupyter=False).print(grid)
        lines = [line.rstrip() for line in page.getvalue().splitlines()]
        note = self.explanation("Starred")
        return "\n".join([self.title, "", *lines, *(["", note] if note else [])])

    def explanation(self, look: str = "Bold") -> str:
        """The note, and what it means that a cell has this look, if any has."""
        is_used = self.marked and any(isinstance(cell, Marked) for row in self.rows for cell in row)
        return f"{self.note} {look}: {self.marked}.".strip() if is_used else self.note

    def to_markdown(self) -> str:
        header, *rows = (f"| {' | '.join(map(_markdown, row))} |" for row in (self.header, *self.rows))
        rule = "|" + ":--|" * self.labels + "--:|" * (len(self.header) - self.labels)
        note = ["", _markdown(self.explanation())] if self.explanation() else []
        return "\n".join([f"## {_markdown(self.title)}", "", header, rule, *rows, *note]) + "\n"

    def to_latex(self) -> str:
        """A whole table with its caption, as wide as a portrait page at most. It needs booktabs and longtable."""
        label = "tab:" + "-".join(re.findall(r"[a-z0-9]+", (self.name or self.title).lower()))
        return latex(label, self.title, self.explanation(), self.header, self.rows, self.labels)


def _markdown(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]|~$])", r"\\\1", html.escape(" ".join(text.split()), quote=False))
    return f"**{escaped}**" if isinstance(text, Marked) else escaped
