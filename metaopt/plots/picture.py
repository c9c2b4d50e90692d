"""What the figures share. They take matplotlib's classes from here, so that this package is imported first."""

import io
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

__all__ = ["BLUE", "GREY", "ORANGE", "Axes", "Line2D", "Picture"]

BLUE, GREY, ORANGE = "#0072B2", "#B0B0B0", "#D55E00"


class Picture(Figure):
    """A notebook shows it without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """With TrueType fonts: publishers refuse a PDF with matplotlib's usual Type 3."""
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=100)
        return file.getvalue()
