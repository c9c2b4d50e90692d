"""The coordinates that a search works in, and the wrapper that gives a search other ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.engine.search import Report, Request, Search, Wrapper
from metaopt.problem.points import Details, Points
from metaopt.problem.space import Space
from metaopt.strategy.status import Stop
from metaopt.strategy.view import View
from metaopt.toolkit.arrays import Array, Mask

_ROUNDING = 1e-9


class Coordinates:
    """The way between a search's points and rows in the user's units: the space's coding, and then any views."""

    def __init__(self, space: Space, views: tuple[View, ...] = ()) -> None:
        self._space = space
        self.views = views  # outermost first
        self.box = views[-1].box if views else space.box
        self.is_linear = all(view.is_linear for view in views)

    def through(self, view: View) -> Coordinates:
        return Coordinates(self._space, (*self.views, view))

    def to_rows(self, x: Array) -> Array:
        for view in reversed(self.views):
            x = view.outward(x)
        return self._space.decode(x)

    def from_rows(self, rows: Array) -> Array:
        x = self._space.encode(rows)
        for view in self.views:
            x = _inward(view, x)
        return x

    def reaches(self, rows: Array) -> Mask:
        """Return which rows lie within all views. `from_rows` moves the others to an edge."""
        x = self._space.encode(rows)
        is_within = np.ones(len(rows), bool)
        for view in self.views:
            free = view.inward(x)
            x = view.box.clip(free)
            is_within &= (np.abs(x - free) <= _ROUNDING * np.maximum(np.abs(x), view.box.width)).all(axis=1)
        return is_within


class InView(Wrapper):
    """A search in the coordinates of a view."""

    def __init__(self, start: Callable[[Any], Search], context: Any, view: View) -> None:
        self._view = view
        members, record = context.members, context.record
        super().__init__(
            start,
            context._replace(
                coordinates=context.coordinates.through(view),
                members=None if members is None else self._inside(members),
                record=None if record is None else self._inside(Points.join([record])).point(0),
            ),
        )

    def ask(self) -> Request | Stop | None:
        request = self.inner.ask()
        if type(request) is not Request:
            return request
        view, inner_x = self._view, request.x
        outer_x = view.outward(inner_x)

        def tell(points: Points) -> None:
            x = inner_x
            if points.x is not outer_x:  # a layer may have moved some
                x = np.where(points.x == outer_x, inner_x, _inward(view, points.x))
            details = with_slopes(points.details, view.slopes(x)) if request.gradients else points.details
            request.tell(Points(x, points.values, points.violations, details))

        return request.changed(x=outer_x, rows=request.rows, tell=tell)

    def findings(self) -> Points | None:
        return self._outside(self.inner.findings())

    def welcome(self, points: Points) -> None:
        self.inner.welcome(self._inside(points))

    def close(self) -> Report:
        report = self.inner.close()
        return report._replace(members=self._outside(report.members), found=self._outside(report.found))

    def _inside(self, points: Points) -> Points:
        return points.at(_inward(self._view, points.x))

    def _outside(self, points: Points | None) -> Points | None:
        return None if points is None else points.at(self._view.outward(points.x))


def with_slopes(details: Details, slopes: Array | float, columns: Mask | slice = slice(None)) -> Details:
    """Return gradients and Jacobians by the chain rule, for these columns. `slopes` has a row for each point."""
    changed = dict(details)
    count, width = details["gradients"].shape
    for name in {"gradients", "jacobians"}.intersection(details):
        with np.errstate(all="ignore"):
            table = details[name].reshape(count, -1, width)[..., columns] * np.atleast_2d(slopes)[:, None]
        changed[name] = table.reshape(count, -1)
    return changed


def _inward(view: View, x: Array) -> Array:
    return view.box.clip(view.inward(x))
