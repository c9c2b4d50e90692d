"""What a run evaluates after its search has ended: a fit's standard errors, or the answer's value under noise."""

import math

from metaopt.engine import race, uncertainty
from metaopt.engine.books import Books
from metaopt.engine.budget import Budget
from metaopt.engine.settings import Settings
from metaopt.problem.batch import Batch
from metaopt.problem.points import Point, Points
from metaopt.toolkit.arrays import Array

_MAX_FITTED = 1000  # variables, for which standard errors are worked out
_PACE = 0.8  # the share of the evaluations that the time allows which is counted on


class Closing:
    """It reads only the evaluations, so a journal's can be given to it without asking for them."""

    def __init__(self, settings: Settings, books: Books) -> None:
        self._space, self._books, fitted = settings.space, books, len(uncertainty.columns_of(settings.space))
        self._for_errors = uncertainty.EVALS_PER_DIM * fitted * (settings.has_residuals and fitted <= _MAX_FITTED)
        self.race = race.Race(settings.space)
        self.rounds: list[Points] = []  # since the search's last batch
        self._best: Point | None = None  # before those

    def keep_back(self, budget: Budget) -> Budget:
        """Put the reserve in the books, and return what the search may spend."""
        books = self._books
        books.reserve = self._reserve(budget.max_evals, books.nfev + books.njev)
        return budget._replace(max_evals=budget.max_evals and max(budget.max_evals - books.reserve, 1))

    def next_batch(self, budget: Budget, latest: list[Array]) -> Batch | None:
        """`latest` is what the last part recommends."""
        books, done = self._books, sum(map(len, self.rounds))
        searched = books.nfev + books.njev - done
        room, reserve = (budget.max_evals or math.inf) - searched, self._reserve(budget.max_evals, searched)
        best, rows = self._best if self.rounds else books.best, None
        if books.noisy:
            room = room if room <= reserve else min(room, race.reserve_for(searched))
            room = min(room, done + _PACE * budget.in_time(searched + done, books.seconds))
            rows = self.race.next_rows(self.rounds, int(room), books.noise or 0.0, latest)
        elif best is not None and 0 < reserve <= room:
            rows = uncertainty.next_probes(self._space, best, self.rounds)
        return None if rows is None else Batch(rows, books.nfev, aside=True)

    def take(self, batch: Batch) -> None:
        self._best = self._best if self.rounds else self._books.best
        self.rounds.append(self._books.add(batch, self._books.improved_at))

    @property
    def estimate(self) -> race.Estimate | None:
        return race.estimate(self.rounds, self._books.noise or 0.0) if self._books.noisy else None

    @property
    def errors(self) -> Array | None:
        if self._books.noisy or self._best is None or len(self.rounds) < 2:
            return None
        return uncertainty.measured(self._space, self._best, self.rounds[1])

    def _reserve(self, max_evals: int | None, spent: int) -> int:
        if not self._books.noisy:
            return self._for_errors if 2 * self._for_errors <= (max_evals or math.inf) else 0
        if max_evals is None:
            return race.reserve_for(spent)
        return min(race.reserve_for(max_evals), max_evals // 3) if max_evals >= 6 else 0
