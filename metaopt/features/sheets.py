"""A CSV file of experiments, as a spreadsheet saves it: a row for each, with its variables and what was measured."""

import math
import re
from pathlib import Path
from typing import Any

import pandas as pd

from metaopt.errors import UsageError
from metaopt.problem.choices import Choice
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.legend import Legend
from metaopt.toolkit.cells import Columns
from metaopt.toolkit.tables import key, read_table

ID = "id"
FAILED = "failed"
_WORDS = {FAILED: math.nan, "fail": math.nan, "inf": math.inf, "-inf": -math.inf}  # that a measured cell may hold
_REMEDY = f"mend it; a value may also be empty, or say {FAILED}"
_NUMERAL = re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?")


class Sheet:
    """The columns that a problem's sheet has. A measured one holds an objective, or an output with a limit."""

    def __init__(self, problem: CompiledProblem) -> None:
        legend = Legend.of(problem.space, problem.goals)
        limited = problem.constraints.outputs
        outputs = legend.output_headings([*problem.goals.names, *limited])
        self.variables = legend.headings
        self.measured = list(outputs.values()) or legend.value_headings
        self.id = ID
        while key(self.id) in map(key, [*self.variables, *self.measured]):
            self.id += "#"
        self._limited = set(map(outputs.get, limited))
        self._value_headings = legend.value_headings
        # Variables whose cells are text: orders, and choices that are not all numbers.
        self._texts = {self.variables[block.number] for block in legend.blocks}
        for heading, variable in zip(self.variables, (problem.space.variables or {}).values(), strict=False):
            if isinstance(variable, Choice) and not all(_NUMERAL.fullmatch(str(one)) for one in variable.options):
                self._texts.add(heading)

    @property
    def headings(self) -> list[str]:
        return [self.id, *self.variables, *self.measured]

    def read(self, path: Path, encoding: str | None = None, decimal: str | None = None) -> Any:
        """Return a DataFrame of the rows that have been measured or have failed, by their numbers in the file.

        A failure has NaN in all measured cells. `attrs["waiting"]` counts the other rows.
        Without an `encoding`, errors give no advice on options, as the caller has none.
        """
        if not path.is_file():
            raise UsageError(f"there is no file {str(path)!r}")
        table = read_table(path, self.headings, encoding or "utf-8-sig", has_header=True, has_options=bool(encoding))
        columns = Columns(table, decimal, tuple(_WORDS), remedy=_REMEDY, has_options=bool(encoding))
        frame = table.cells.set_axis(table.names, axis=1)
        present = set(map(key, table.names))
        places = {name: table.find(name) for name in [*self.headings, *self._value_headings] if key(name) in present}
        is_export = "evaluation" in table.names  # of `metaopt show --csv`
        if is_export and self.id not in places:
            places[self.id] = table.find("evaluation")
        frame.columns = [_heading_at(place, places, name) for place, name in enumerate(table.names)]
        measured = [name for name in self.measured if name in places] or self._value_headings
        has_failed = frame["error"].ne("") if is_export and "error" in frame else pd.Series(False, frame.index)
        for name, place in places.items():
            holds_arrays = name in self._limited and table.cells[place].str.startswith("[").any()
            if name in self._texts or holds_arrays:
                continue
            frame[name] = columns.numbers(place)
            words = table.cells[place].str.casefold()
            is_word = words.isin(list(_WORDS))
            if name in measured:
                frame[name] = frame[name].mask(is_word, words.map(_WORDS))
                has_failed |= is_word & frame[name].isna()
            else:
                table.refuse(table.cells[place][is_word], "is not a number")
        measured = [name for name in measured if name in places]
        is_done = has_failed | frame[measured].replace("", None).notna().all(axis=1)
        frame.loc[has_failed, measured] = math.nan
        done = frame[is_done]
        done.attrs["waiting"] = len(frame) - len(done)
        return done


def _heading_at(place: int, places: dict[str, int], name: str) -> str:
    """Return the heading that has been found at this place, or else the column's own name."""
    return next((heading for heading, at in places.items() if at == place), name)
