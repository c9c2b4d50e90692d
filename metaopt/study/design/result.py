"""What `design` returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from metaopt.study.analysis.statistics import PairTest, family
from metaopt.study.design.candidate import Candidate
from metaopt.study.design.search import AUTO, Search
from metaopt.study.names import counted, listing, some_problems
from metaopt.study.result import Study

if TYPE_CHECKING:
    from pandas import DataFrame

FOUND = "found"


class Design:
    """The strategy that a search found, and the held-out study that judges it. `print` gives both."""

    def __init__(self, winner: Candidate, search: Search, study: Study, notes: Sequence[str] = ()) -> None:
        self.spec, self.strategy, self.study = winner.spec, winner.strategy, study
        self.runs = search.arena.spent  # of the search, as are the evaluations
        self.evaluations = sum(one.evaluations for one in search.candidates.values())
        self._rows = [one.row() for one in search.candidates.values()]
        self.notes = [*_faults(search), *notes]

    @property
    def candidates(self) -> DataFrame:
        """A row for each candidate: its spec, where it came from, what it cost and what became of it."""
        import pandas

        return pandas.DataFrame(self._rows).astype({"parent": "Int64"})

    @property
    def beats_auto(self) -> bool:
        """Whether the held-out runs show it to be better than `auto`."""
        return any(test.other == AUTO and test.finding == "better" for test in self._tests())

    @property
    def verdict(self) -> str:
        """What the held-out runs show, in plain words."""
        plan = self.study._plan
        advice = "Use it in place of auto." if self.beats_auto else "Nothing was shown to beat auto: keep auto."
        if plan.control == AUTO:
            advice = "The search found nothing that beats auto: keep auto."
        return "\n".join([self._held_out(), *map(self._finding, self._tests()), advice])

    def __repr__(self) -> str:
        tried = sum(bool(row["runs"]) for row in self._rows)
        cost = (
            f"{counted(self.runs, 'run')} of {counted(tried, 'candidate')}, {counted(self.evaluations, 'evaluation')}"
        )
        parts = [str(self.study), "\n".join(self.notes), f"The best of the search ({cost}):\n\n    {self.spec}"]
        return "\n\n".join(filter(None, [*parts, self.verdict]))

    def _tests(self) -> list[PairTest]:
        """With several problems, all their runs count alike: as won, tied or lost."""
        plan, samples = self.study._plan, self.study._analysis.samples
        mine, leads = str(plan.control), {}
        for other in [name for name in plan.strategies if name != mine]:
            each = [samples[mine, problem].leads(samples[other, problem]) for problem in plan.problems]
            leads[mine, other] = each[0] if len(each) == 1 else np.sign(np.concatenate(each))
        return family(leads)

    def _finding(self, test: PairTest) -> str:
        verbs = {"better": "beats", "worse": "loses to", "not shown": "is not shown to differ from"}
        verb = verbs.get(test.finding, "has too few runs for a test against")
        counts = f"{test.won} runs won, {test.tied} tied, {test.lost} lost; p = {test.p_holm:.2g}"
        worse = [
            problem
            for problem, standing in self.study._analysis.by_problem.items()
            if test.finding != "worse" and test.strategy in standing.beaten_by(test.other)
        ]
        return f"It {verb} {test.other} ({counts}){f', but loses on {some_problems(worse)}' if worse else ''}."

    def _held_out(self) -> str:
        plan = self.study._plan
        fixed = [name for name, one in plan.subjects.items() if not one.varies]
        runs = counted(len(plan.seeds), "run") + (" on each problem" if len(plan.problems) > 1 else "")
        if not fixed:
            return f"It was tested in {runs}, on instances and seeds that the search never saw."
        which = "" if len(fixed) == len(plan.problems) else f"On {some_problems(fixed)}, "
        same = "the problem is" if len(fixed) == 1 else "the problems are"
        only = f"{which}{'o' if which else 'O'}nly seeds were held out"
        return f"It was tested in {runs}. {only}: {same} the same as in the search, and others may differ."


def _faults(search: Search) -> Iterator[str]:
    fates = Counter(one.fate for one in search.candidates.values() if one.is_faulty)
    if fates:
        words = {"crashed": "crashed", "too slow": "took too long"}
        yield f"Of the candidates, {listing([f'{count} {words[fate]}' for fate, count in fates.items()])}."
    for name, why in search.palette.unusable.items():
        yield f"{name} was left out: it {why}."
