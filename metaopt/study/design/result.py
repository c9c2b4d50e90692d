"""What `design` returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from metaopt.strategy.component import name_of
from metaopt.study.analysis.statistics import PairTest, pair_tests
from metaopt.study.design.candidate import Candidate
from metaopt.study.design.operators import operator_classes
from metaopt.study.design.search import AUTO, Search
from metaopt.study.result import Study
from metaopt.study.wording import counted, problem_listing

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
        """Whether the held-out runs show it to be better than `auto`, and it failed in no more of them."""
        return self._is_ahead() and not self._failures()

    @property
    def verdict(self) -> str:
        """What the held-out runs show, in plain words."""
        lines = [self._held_out(), *map(self._finding, self._tests())]
        if failures := self._failures():
            lines.append(f"It failed in {counted(len(failures), 'run')}, as in: {failures[0]}")
        if self.study._plan.control == AUTO:
            advice = "The search found nothing that beats auto: keep auto."
        elif not self._is_ahead():
            advice = "Nothing was shown to beat auto: keep auto."
        else:
            advice = "Keep auto until that is mended." if failures else "Use it in place of auto."
        return "\n".join([*lines, advice])

    def __repr__(self) -> str:
        return self.text()

    def text(self, details: bool = False) -> str:
        """What `print` shows, with all of the study's findings if asked."""
        tried = sum(bool(row["runs"]) for row in self._rows)
        cost = (
            f"{counted(self.runs, 'run')} of {counted(tried, 'candidate')}, {counted(self.evaluations, 'evaluation')}"
        )
        best = f"The best of the search ({cost}):\n\n    {self.spec}"
        return "\n\n".join(filter(None, [self.study.text(details), "\n".join(self.notes), best, self.verdict]))

    def _is_ahead(self) -> bool:
        return any(test.other == AUTO and test.finding == "better" for test in self._tests())

    def _failures(self) -> list[str]:
        """The messages of the winner's failed runs, if `auto` has fewer."""
        failed = [
            (key.strategy, run.message) for key, run in sorted(self.study._records.items()) if run.status == "failed"
        ]
        mine = [message for name, message in failed if name == self.study._plan.control]
        return mine if len(mine) > sum(name == AUTO for name, _ in failed) else []

    def _tests(self) -> list[PairTest]:
        """With several problems, all their runs count alike: as won, tied or lost."""
        plan, samples = self.study._plan, self.study._analysis.samples
        mine, leads = str(plan.control), {}
        for other in [name for name in plan.strategies if name != mine]:
            each = [samples[mine, problem].advantages_over(samples[other, problem]) for problem in plan.problems]
            leads[mine, other] = each[0] if len(each) == 1 else np.sign(np.concatenate(each))
        return pair_tests(leads)

    def _finding(self, test: PairTest) -> str:
        verbs = {"better": "beats", "worse": "loses to", "not shown": "is not shown to differ from"}
        verb = verbs.get(test.finding, "has too few runs for a test against")
        counts = f"runs won {test.won}, tied {test.tied}, lost {test.lost}; p = {test.p_holm:.2g}"
        worse = [
            problem
            for problem, standing in self.study._analysis.by_problem.items()
            if test.finding != "worse" and test.strategy in standing.beaten_by(test.other)
        ]
        subject = "It" if len(self.study._plan.problems) == 1 else "With the runs of all problems taken together, it"
        return f"{subject} {verb} {test.other} ({counts}){f', but loses on {problem_listing(worse)}' if worse else ''}."

    def _held_out(self) -> str:
        plan = self.study._plan
        fixed = [name for name, terms in plan.info.items() if not terms.moves]
        runs = counted(len(plan.seeds), "run") + (" on each problem" if len(plan.problems) > 1 else "")
        if not fixed:
            return f"It was tested in {runs}, on instances and seeds that the search never saw."
        only = "Only" if len(fixed) == len(plan.problems) else f"On {problem_listing(fixed)}, only"
        return f"It was tested in {runs}. {only} seeds were held out, not instances: other problems may differ."


def _faults(search: Search) -> Iterator[str]:
    for fate, words in {"crashed": "crashed", "too slow": "took too long"}.items():
        if faulty := [one for one in search.candidates.values() if one.fate == fate]:
            yield f"{counted(len(faulty), 'candidate')} {words}, such as {faulty[0].spec}: {faulty[0].detail}"
    for name, why in search.palette.unusable.items():
        yield f"{name} was left out: it {why}."
    ran = {kind for one in search.candidates.values() if one.attempts for kind in operator_classes(one.strategy)}
    for kind in [] if search.tuned else search.palette.roles:
        if kind not in ran and kind not in search.palette.built_in:
            yield f"{name_of(kind)} was never run: {search.refused.get(name_of(kind), 'the runs were too few')}."
