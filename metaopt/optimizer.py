"""Ask and tell: the run for a caller who evaluates the points."""

import functools
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from metaopt.driver import Driver
from metaopt.errors import UsageError, check_names, shorten
from metaopt.problem.batch import Batch
from metaopt.problem.constraints import excess
from metaopt.problem.objective import measure, measure_row
from metaopt.problem.points import Outcomes
from metaopt.problem.space import Space
from metaopt.problem.told import read_gradients, read_inequalities, read_values
from metaopt.result import Result
from metaopt.strategy.algebra import Strategy

Place = tuple[Batch, int]


class Optimizer:
    """A run that hands out points and is told their values.

    It takes `maximize=True`, and the arguments of `minimize` that are not about calling the objective. With
    `checkpoint`, it holds the journal until it is done, closed or dropped. `objective` is then what the values
    come from, such as the function or the name of a version: a journal of another one is refused.
    """

    def __init__(self, bounds: Any, strategy: str | Strategy = "auto", **options: Any) -> None:
        check_names("Optimizer", options, (Driver.__init__.__kwdefaults__ or {}).keys() - {"has_residuals", "workers"})
        self._driver = Driver(bounds, strategy, **options)
        try:
            self._driver.start()
            if self.done:
                self.close()
        except BaseException:
            self.close()
            raise
        self._space, self._constraints = self._driver.settings.space, self._driver.settings.constraints

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the journal, so that another run may open it."""
        self._driver.close()

    @property
    def done(self) -> bool:
        """Whether the run has ended."""
        return self._driver.stop is not None

    @property
    def result(self) -> Result:
        """The result so far."""
        return self._driver.result

    def ask(self) -> Any:
        """The points that still need a value: rows of an array, lists for a `Permutation`, or dicts if named.

        Asking again gives the same points. They may be of several batches, oldest first; new ones come once the oldest
        batch has been told. Once the run is done there are none.
        """
        space, batches = self._space, () if self.done else self._driver.batches
        rows = np.concatenate([np.empty((0, space.dim)), *(batch.points[batch.pending] for batch in batches)])
        return rows if space.is_array else [space.present(row) for row in rows]

    @property
    def needs_gradients(self) -> bool:
        """Whether some pending points need gradients too, which only happens with `has_gradient=True`."""
        return any(batch.with_gradients and batch.waiting for batch in self._driver.batches)

    def tell(self, values: Any, points: Any = None, constraints: Any = None, gradients: Any = None) -> None:
        """Give the values of all pending points in order, or of the pending `points` named.

        With `objectives=`, a value is a dict of outputs. None marks a failure. `constraints` holds, for each point,
        one or more numbers that are at most 0 where it is feasible. `gradients` has a row for each point, if
        `needs_gradients`. A call that is refused records nothing.
        """
        driver = self._driver
        closed = driver.checkpoint is not None and driver.checkpoint.closed
        if not driver.batches or (closed and self.done):
            raise UsageError("the run is done, and no point is waiting for a value")
        if closed:
            raise UsageError("this Optimizer has closed its journal; open a new one on the same checkpoint")
        self._record(values, points, constraints, gradients)
        if driver.advance() is None and not self._pending():  # values that come after `max_time` still count
            self.close()

    def _pending(self) -> list[Place]:
        return [(batch, row) for batch in self._driver.batches for row in batch.pending.tolist()]

    def _record(self, values: Any, points: Any, constraints: Any, gradients: Any) -> None:
        outcomes, good = read_values(values, self._driver.settings.goals, "tell")
        places = self._pending() if points is None else _match(self._pending(), self._space, points)
        if len(outcomes) != len(places):
            hint = "; to tell only some, name them with points=" if points is None else ""
            raise UsageError(f"tell needs {len(places)} values, one for each point, got {len(outcomes)}{hint}")
        outcomes, found = outcomes[good], [places[at] for at in good]
        if wanted := [at for at, (batch, _) in enumerate(found) if batch.with_gradients]:
            slopes = read_gradients(gradients, len(places), [good[at] for at in wanted], self._space.dim)
            outcomes.put(wanted, Outcomes(outcomes.values[wanted], None, {"gradients": slopes}))
        if constraints is not None or self._constraints:
            told = (
                [np.empty(0)] * len(good) if constraints is None else read_inequalities(constraints, len(places), good)
            )
            own = [
                measure_row(self._constraints, batch.points[row], outcomes, at) for at, (batch, row) in enumerate(found)
            ]
            measure(
                outcomes,
                [(excess(t, -math.inf, 0) + v, np.append(g, t), h) for t, (v, g, h) in zip(told, own, strict=True)],
            )
        for batch in self._driver.batches:
            if mine := [at for at, place in enumerate(found) if place[0] is batch]:
                part = outcomes[mine]
                part.details = {
                    n: table for n, table in part.details.items() if n != "gradients" or batch.with_gradients
                }
                batch.tell([found[at][1] for at in mine], part)
        for at in sorted(set(range(len(places))).difference(good)):
            places[at][0].fail(places[at][1], "told as None")


functools.update_wrapper(Optimizer.__init__, Driver.__init__, assigned=())  # so that `help` lists the arguments


def _match(pending: list[Place], space: Space, points: Any) -> list[Place]:
    if isinstance(points, Mapping) or not isinstance(points, Iterable):
        raise UsageError(f"points must be a list of points from ask(), got {shorten(points)}")
    by_numbers: dict[tuple[float, ...], deque[Place]] = defaultdict(deque)
    for batch, row in pending:
        # The round trip makes equal options of a Choice match each other.
        by_numbers[tuple(space.row(space.present(batch.points[row]), "a point").tolist())].append((batch, row))
    places = []
    for point in points:
        equal = by_numbers[tuple(space.row(point, "each of points").tolist())]
        if not equal:
            raise UsageError(f"{shorten(point)} is not pending: give points exactly as ask() did, once each")
        places.append(equal.popleft())
    return places
