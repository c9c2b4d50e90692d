"""The engine: it turns a strategy into batches, and their outcomes into the next batch."""

import math

import numpy as np

from metaopt.engine.bookkeeper import open_books
from metaopt.engine.budget import Budget, Span
from metaopt.engine.children import add_child
from metaopt.engine.closing import Closing
from metaopt.engine.cycle import World
from metaopt.engine.flights import Errand, Flight, Flights
from metaopt.engine.itinerary import Itinerary
from metaopt.engine.memory import Memory, Question, answer
from metaopt.engine.noise import NoiseCheck
from metaopt.engine.opening import Opening
from metaopt.engine.part import ActivePart
from metaopt.engine.settings import Settings
from metaopt.engine.stage import build_stages
from metaopt.engine.weights import Weights
from metaopt.problem.batch import Batch
from metaopt.problem.points import Points, objectives_of
from metaopt.strategy.algebra import Strategy
from metaopt.strategy.ranking import Best
from metaopt.strategy.view import View
from metaopt.table import Ledger, Legend
from metaopt.toolkit.arrays import Array

ENDINGS = {
    "converged": "the strategy converged",
    "gave_up": "the strategy gave up, as it does not suit the problem",
    "finished": "the strategy spent its share of the budget",
    "idle": "no stage of the strategy proposed a point",
    "exhausted": "every point of the space has been tried",
    "fixed": "the bounds fix every variable",
}


class Engine:
    """A run is a function of these settings, the `budget` and `books.seconds` at each step, and the outcomes.

    Call `step` while the budget has room and the engine is not `waiting`. Then call `finish` with the oldest batch that
    is out. As the order of events never depends on which evaluation ends first, neither does the run. A proposal that
    the budget cuts short goes on if the budget grows.
    """

    def __init__(self, settings: Settings, strategy: Strategy, budget: Budget) -> None:
        self.space, self.strategy, self.budget = settings.space, strategy, budget
        ledger = Ledger(Legend.of(self.space, settings.goals), settings.constraints.signature)
        self.books = books = open_books(settings.goals, settings.maximize, bool(settings.constraints), ledger)
        self.ended = ""  # why the strategy has no more to propose: a key of ENDINGS
        self.waiting = False
        self._weights = Weights(settings.constraints.tolerance) if settings.weighs_constraints else None
        self.closing = Closing(settings, books)
        self._check = NoiseCheck(bool(settings.noisy), not settings.space.box.has_discrete)
        books.noisy = bool(settings.noisy)
        self._for_search = self.closing.keep_back(budget)
        self._is_warm, self._opening = settings.earlier is not None, Opening(settings)
        self._memory = Memory() if settings.space.box.has_discrete or self._is_warm else None
        self._own_best = Best() if self._is_warm else books.answer  # no point of a warm start is evaluated again
        earlier = None if settings.earlier is None else self._recall(settings.earlier, settings.has_residuals)
        rng = np.random.Generator(np.random.SFC64(settings.seed))
        self._world = World(rng, settings, books, build_stages(strategy), add_child, earlier)
        self._itinerary: Itinerary | None = None
        self._extended = False
        self._part: ActivePart | None = None
        self._last_ending = "converged"
        self._errand: Errand | None = None  # with rows that have not gone out
        self._flights = Flights()

    def change_budget(self, budget: Budget) -> None:
        """After a budget has grown, a strategy that converges gets one more pass, from the best point."""
        self._extended |= budget.exceeds(self.budget)
        self.budget = budget
        self._for_search = self.closing.keep_back(budget)

    def step(self) -> Batch | None:
        """The next batch, or None if this step needed no evaluation."""
        books, part, errand = self.books, self._part, self._errand
        spent = books.nfev + books.njev + self._flights.cost
        books.progress = progress = self._for_search.progress(spent, books.nit, books.seconds)
        if part is None:
            if self._itinerary is None and len(rows := self._first_rows(spent)):
                return self._send(rows)
            part = self._part = self._next_part(progress, spent) if self.space.box.dim else None
            if part is None:
                self.ended = self._last_ending if self.space.box.dim else "fixed"
                return None
        part.progress, part.remaining = part.span.measure(self._for_search, progress, spent)
        if errand is None and part.leg.until_noise:
            if books.noise is not None:
                return self._close(part, spent)
            if (part.remaining or not self._flights) and (repeat := self._repeat(spent)) is not None:
                return self._send(repeat)
        memory = None if books.noisy or not (part.leg.distinct or self._is_warm) else self._memory
        if memory is not None and errand is None and part.leg.distinct and self._itinerary is not None:
            if len(memory) >= self.space.size:
                self.ended = "exhausted"
                return None
            if part.leg.distinct < math.inf:
                memory.end_wading(part, self._itinerary)
        if part.ended or not part.remaining or part.waits:
            return self._close(part, spent)
        if errand is None:
            before = part.iterations
            if (proposed := part.propose()) is None:
                books.nit += part.iterations - before
                return None
            errand = self._errand = Errand(*proposed, part.asker)
        return self._next_piece(part, errand, memory, spent)

    def _next_piece(self, part: ActivePart, errand: Errand, memory: Memory | None, spent: int) -> Batch | None:
        """As much of a proposal as the budget allows, less the points that are known."""
        books = self.books
        # With room for a value but not for its gradient, the value alone ends the budget.
        x, with_gradients = errand.x, errand.proposal.gradients and part.remaining >= 2
        room = part.remaining / 2 if with_gradients else part.remaining
        if books.reserve:  # a long batch must not take the time of the evaluations after the search
            room = min(room, max(self.budget.in_time(spent, books.seconds) - 1.5 * books.reserve, 1))
        if memory is None or errand.proposal.gradients:
            x = x[errand.sent : errand.sent + int(min(room, len(x)))] if errand.sent or room < len(x) else x
            rows, question = self._rows(x, part.leg.view, spent), None
        else:
            rows = self._rows(x[errand.sent :], part.leg.view, spent)
            new, question = memory.ask(rows, room, part.leg.distinct)
            rows = rows[new]
        errand.sent += len(rows if question is None else question.cells)
        if errand.sent == len(errand.x):
            self._errand = None
        return self._send(rows, errand, question, with_gradients)

    def adopt(self, batch: Batch) -> None:
        """Count a batch that no step gave as out, such as a journal's. The strategy starts from the best of those."""
        self._send(batch.points, with_gradients=batch.with_gradients)
        self.waiting = True

    def closing_batch(self) -> Batch | None:
        """Once the search has ended and no batch is out, the next points that the answer needs."""
        batch = self.closing.next_batch(self.budget, [] if self._part is None else self._recommended(self._part))
        if batch is not None:
            self.adopt(batch)
        return batch

    def finish(self, batch: Batch) -> None:
        """Take the oldest batch, whose rows all have an outcome."""
        books, part, (errand, question, _, cost) = self.books, self._part, self._flights.land()
        if batch.aside:
            self.closing.take(batch)
        elif errand is None and part is not None:
            self._note_noise(books.add(batch, books.improved_at), is_check=True)
        else:
            points = books.add(batch, books.nit + (part is not None and part.started))
            if self._is_warm:
                self._own_best.offer(points, books.ranking)
            if part is not None and part.leg.until_noise and self._check.is_first:
                books.is_checking = self._check.is_due(
                    self._own_best.point, books.nfev + books.njev, self.budget.max_evals
                )
            if books.noisy:
                self._note_noise(points, is_check=False)
            if points.details:
                self._weigh(points)
            if self._memory is not None and (question or ((part is None or part.leg.distinct) and not books.noisy)):
                self._memory.store(points, question and question.new)
            if part is None or errand is None:
                self._opening.take(points, books.ranking)
            else:
                part.idle = 0
                books.by_stage[errand.asker] += cost
                self._deliver(part, errand, points if question is None else answer(question))
        if self.closing.rounds and not batch.aside:
            self.closing.rounds = []
        self.waiting = False
        if self._flights:
            self._settle()

    def _send(
        self, rows: Array, errand: Errand | None = None, question: Question | None = None, with_gradients: bool = False
    ) -> Batch | None:
        count, flights = len(rows), self._flights
        batch = Batch(rows, self.books.nfev + flights.rows, with_gradients) if count else None
        flights.send(Flight(errand, question, count, count * (1 + with_gradients)))
        self._settle()
        return batch

    def _settle(self) -> None:
        """Deliver the flights whose points were all known, once it is their turn; then see whether to wait."""
        part, flights = self._part, self._flights
        while flights and not flights[0].rows:
            errand, question, _, _ = flights.land()
            if part is not None and errand is not None and question is not None:
                self._deliver(part, errand, answer(question))
        self.waiting = bool(flights) and (part is None or not part.overlaps or self._errand is not None)

    def _first_rows(self, spent: int) -> Array:
        if not self.space.box.dim:
            return self.space.decode(np.empty((int(self.books.best is None), 0)))
        return self._opening.next_rows(spent, (self._for_search.max_evals or math.inf) - spent)

    def _recall(self, earlier: Batch, needs_residuals: bool) -> Points:
        """Take a warm start in. `Memory` answers for those of its points that have all that an operator may read."""
        books, points = self.books, self.books.add_earlier(earlier)
        self._weigh(points)
        residuals = points.details.get("residuals", np.full((len(points), 1), np.nan))
        if self._memory is not None:
            self._memory.store(points[~np.isnan(residuals[:, 0])] if needs_residuals else points)
        return self._opening.take_earlier(points, books.ranking)

    def _weigh(self, points: Points) -> None:
        if points.details and self._weights is not None and self.books.ranking.constrained:
            points.violations = self._weights.violations(points)

    def _repeat(self, spent: int) -> Array | None:
        """A point to evaluate again, to look for noise; one at a time."""
        best = self._own_best.point
        if best is None or not self._check.is_due(best, spent, self.budget.max_evals):
            return None
        return None if any(flight.errand is None for flight in self._flights) else self._check.ask(best, spent)

    def _note_noise(self, points: Points, is_check: bool) -> None:
        books, check, race = self.books, self._check, self.closing.race
        if is_check:
            check.tell(points)
            books.noise, books.is_checking = check.deviation, check.is_open
            books.noisy |= books.noise is not None
        if books.noisy:
            race.note(points, books.noise or 0.0)
            books.usual, self._for_search = race.usual, self.closing.keep_back(self.budget)

    def _recommended(self, part: ActivePart) -> list[Array]:
        return [self._rows(x[None], part.leg.view)[0] for x in part.recommended]

    def _rows(self, x: Array, view: View | None, spent: int = 1) -> Array:
        if view is None:
            return self.space.decode(x)
        rows = self.space.decode(view.outward(x)).copy()
        if not spent and self._opening.x0 is not None:  # the way there and back may have rounded it
            rows[0] = self.space.x0
        return rows

    def _deliver(self, part: ActivePart, errand: Errand, points: Points) -> None:
        books, whole = self.books, errand.take(points, self.space, part.leg.view, self.books.sign)
        if whole is None:
            return
        if part.runs_on:  # they must see this batch as spent
            spent = books.nfev + books.njev + self._flights.cost
            progress = self._for_search.progress(spent, books.nit, books.seconds)
            part.progress, part.remaining = part.span.measure(self._for_search, progress, spent)
        before = part.iterations
        part.accept(whole, errand.proposal)
        books.nit += part.iterations - before

    def _next_part(self, progress: float, spent: int) -> ActivePart | None:
        world, handed, part = self._world, self._opening.handed, None
        if self._itinerary is not None:
            part = self._itinerary.next_part(self._for_search, progress, spent)
            if part is None and self._extended and self._last_ending == "converged" and self.books.best is not None:
                handed = Points.join([self.books.best])
                handed.x, handed.details = self.space.encode(handed.x), objectives_of(handed)
                self._itinerary = None
        elif spent or world.earlier:  # the seed's own stream would propose the first points again
            world.rng.bit_generator.state = np.random.SFC64(
                [world.settings.seed, spent + len(world.earlier or ())]
            ).state
        if self._itinerary is None:
            span, self._extended = Span(progress, 1.0, spent, math.inf), False
            self._itinerary = Itinerary(world, self.strategy, span, self._opening.x0, handed)
            part = self._itinerary.next_part(self._for_search, progress, spent)
        if part is not None:
            part.may_overlap = True
        return part

    def _close(self, part: ActivePart, spent: int) -> Batch | None:
        """End the part, once no batch of its own is out."""
        assert self._itinerary is not None
        if self._flights:
            self.waiting = True
            return None
        if self.books.noisy:
            for row in self._recommended(part):
                self.closing.race.recommend(row)
        self._itinerary.close(part, [] if self._errand is None else self._errand.pieces, spent)
        if not part.iterations and spent > part.span.first:
            self.books.nit += 1  # else endless short restarts would never spend a budget of iterations
        self._last_ending = "gave_up" if part.ended == "converged" and part.gave_up else part.ended or "finished"
        self._part = self._errand = None
        return None
