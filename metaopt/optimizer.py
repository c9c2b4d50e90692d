"""Ask and tell: the run for a caller who evaluates the points."""

import contextlib
import inspect
import math
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import attrs
import numpy as np

from metaopt.errors import UsageError, check_names, shorten
from metaopt.problem.batch import Batch
from metaopt.problem.constraints import excess
from metaopt.problem.points import Outcomes
from metaopt.problem.readings import add_constraints, measure_row
from metaopt.problem.space import Space
from metaopt.problem.statement import Problem
from metaopt.problem.told import read_gradients, read_inequalities, read_values
from metaopt.result import Result
from metaopt.runner import Runner, with_seed
from metaopt.settings import SETTING_NAMES, Settings
from metaopt.strategy.algebra import Strategy

Place = tuple[Batch, int]  # a row of a batch
Key = tuple[float, ...]  # the numbers of a point


class Optimizer:
    """A run that hands out points and is told their values.

    It takes `maximize=True`, and the arguments of `minimize` that are not about calling the objective. With
    `checkpoint`, it holds the journal until it is done, closed or dropped. `objective` is then what the values
    come from, such as the function or the name of a version: a journal of another one is refused.
    """

    def __init__(
        self,
        bounds: Any,
        strategy: str | Strategy = "auto",
        *,
        maximize: bool = False,
        constraints: Any = (),
        integrality: Any = None,
        region: Any = None,
        objectives: Any = None,
        limits: Any = None,
        has_gradient: bool = False,
        objective: Any = None,
        **settings: Any,
    ) -> None:
        check_names("Optimizer", settings, SETTING_NAMES | (Optimizer.__init__.__kwdefaults__ or {}).keys())
        problem = Problem(
            _told_by_the_caller,
            bounds,
            maximize=maximize,
            constraints=constraints,
            integrality=integrality,
            region=region,
            objectives=objectives,
            limits=limits,
            jac=True if has_gradient else None,
        )
        self._runner = Runner(problem, with_seed(Settings(strategy=strategy, **settings)))
        self._problem = self._runner.problem
        self._rows_by_key: weakref.WeakKeyDictionary[Batch, dict[Key, list[int]]] = weakref.WeakKeyDictionary()
        try:
            self._runner.start(objective)
            self._runner.advance()
        except BaseException:
            self._runner.close()
            raise
        if self.done:
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the journal, so that another run may open it."""
        with contextlib.closing(self._runner):
            self._runner.end_retries()
            self._runner.show_late_outcomes()

    @property
    def done(self) -> bool:
        """Whether the run has ended."""
        return self._runner.stop is not None

    @property
    def result(self) -> Result:
        """The result so far."""
        return self._runner.result

    def ask(self) -> Any:
        """Return the points that still need a value: rows of an array, lists for a `Permutation`, or dicts.

        Asking again gives the same points. They may be of several batches, oldest first; new ones come once the oldest
        batch has been told. Once the run is done there are none.
        """
        space = self._problem.space
        if not self.done and not self._runner.pending:  # a watcher or the callback has raised
            self._runner.advance()
        batches = () if self.done else self._runner.pending
        rows = np.concatenate([np.empty((0, space.dim)), *(batch.points[batch.pending] for batch in batches)])
        return rows if space.is_array else [space.present(row) for row in rows]

    @property
    def needs_gradients(self) -> bool:
        """Whether some pending points need gradients too, which only happens with `has_gradient=True`."""
        return any(batch.with_gradients and batch.waiting for batch in self._runner.pending)

    def tell(self, values: Any, points: Any = None, constraints: Any = None, gradients: Any = None) -> None:
        """Give the values of all pending points in order, or of the pending `points` named.

        With `objectives=`, a value is a dict of outputs. None marks a failure. `constraints` holds, for each point,
        one or more numbers that are at most 0 where it is feasible. `gradients` has a row for each point, if
        `needs_gradients`. A call that is refused records nothing.
        """
        runner = self._runner
        is_closed = runner.checkpoint is not None and runner.checkpoint.closed
        if not runner.pending or (is_closed and self.done):
            raise UsageError("the run is done, and no point is waiting for a value")
        if is_closed:
            raise UsageError("this Optimizer has closed its journal; open a new one on the same checkpoint")
        self._record(values, points, constraints, gradients)
        runner.advance()
        if self.done:  # values that come after `max_time` still count
            runner.show_late_outcomes()
            if not self._pending():
                self.close()

    def _pending(self) -> list[Place]:
        return [(batch, row) for batch in self._runner.pending for row in batch.pending.tolist()]

    def _match(self, points: Any) -> list[Place]:
        """Return the place of each of these points among the pending ones."""
        if isinstance(points, Mapping) or not isinstance(points, Iterable):
            raise UsageError(f"points must be a list of points from ask(), got {shorten(points)}")
        places: dict[Place, None] = {}
        for point in points:
            key = tuple(self._problem.space.row(point, "each of points").tolist())
            place = next((place for place in self._pending_at(key) if place not in places), None)
            if place is None:
                raise UsageError(f"{shorten(point)} is not pending: give points exactly as ask() did, once each")
            places[place] = None
        return list(places)

    def _pending_at(self, key: Key) -> Iterator[Place]:
        """Yield the pending places of one point, oldest first."""
        for batch in self._runner.pending:
            if batch not in self._rows_by_key:
                self._rows_by_key[batch] = _rows_by_key(batch, self._problem.space)
            told = batch.told
            yield from ((batch, row) for row in self._rows_by_key[batch].get(key, ()) if not told[row])

    def _record(self, values: Any, points: Any, constraints: Any, gradients: Any) -> None:
        """Read all that `tell` was given, and only then tell the batches."""
        outcomes, good = read_values(values, self._problem.goals, "tell")
        places = self._pending() if points is None else self._match(points)
        if len(outcomes) != len(places):
            hint = "; to tell only some, name them with points=" if points is None else ""
            raise UsageError(f"tell needs {len(places)} values, one for each point, got {len(outcomes)}{hint}")
        outcomes = outcomes[good]
        self._add_gradients(outcomes, gradients, places, good)
        self._add_constraints(outcomes, constraints, places, good)
        for batch in self._runner.pending:
            own = [at for at, place in enumerate(good) if places[place][0] is batch]
            if own:
                batch.tell([places[good[at]][1] for at in own], _for_batch(outcomes[own], batch))
        for at in sorted(set(range(len(places))).difference(good)):
            batch, row = places[at]
            batch.fail(row, "told as None")

    def _add_gradients(self, outcomes: Outcomes, gradients: Any, places: list[Place], good: list[int]) -> None:
        """Add the gradients that were asked for to the outcomes of the `good` places, which are no failures."""
        wanted = [at for at, place in enumerate(good) if places[place][0].with_gradients]
        if wanted:
            slopes = read_gradients(gradients, len(places), [good[at] for at in wanted], self._problem.space.dim)
            outcomes.put(wanted, Outcomes(outcomes.values[wanted], None, {"gradients": slopes}))

    def _add_constraints(self, outcomes: Outcomes, told: Any, places: list[Place], good: list[int]) -> None:
        """Add the problem's own constraints, and those that the caller has measured."""
        constraints = self._problem.constraints
        if told is None and not constraints:
            return
        given = [np.empty(0)] * len(good) if told is None else read_inequalities(told, len(places), good)
        measured = []
        for at, (place, values) in enumerate(zip(good, given, strict=True)):
            batch, row = places[place]
            violation, inequalities, equalities = measure_row(constraints, batch.points[row], outcomes, at)
            measured.append((excess(values, -math.inf, 0) + violation, np.append(inequalities, values), equalities))
        add_constraints(outcomes, measured)
        if told is not None and constraints:  # a warm start under other constraints must tell the two apart
            for at, values in enumerate(given):
                outcomes.put([at], Outcomes(outcomes.values[at], None, {"told": np.ravel(values)[None].astype(float)}))


def _list_settings(function: Any) -> None:
    """Put the fields of `Settings` in place of `**settings` in a signature, so that `help` lists them."""
    signature = inspect.signature(function)
    *named, _ = signature.parameters.values()
    for field in attrs.fields(Settings):
        if field.name in SETTING_NAMES:
            named.append(inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default))
    function.__signature__ = signature.replace(parameters=named)


_list_settings(Optimizer.__init__)


def _told_by_the_caller(*arguments: Any) -> None:
    """Stand for the objective, which an `Optimizer` never calls."""


def _for_batch(outcomes: Outcomes, batch: Batch) -> Outcomes:
    """Return the outcomes without gradients, unless this batch asked for them."""
    details = {name: table for name, table in outcomes.details.items() if name != "gradients" or batch.with_gradients}
    return Outcomes(outcomes.values, outcomes.violations, details)


def _rows_by_key(batch: Batch, space: Space) -> dict[Key, list[int]]:
    """Return the pending rows of a batch by their points."""
    rows: dict[Key, list[int]] = {}
    for row in batch.pending.tolist():
        numbers = batch.points[row]
        if not space.is_array:  # the round trip makes equal options of a Choice match each other
            numbers = space.row(space.present(numbers), "a point")
        rows.setdefault(tuple(numbers.tolist()), []).append(row)
    return rows
