import math

import attrs
import numpy as np

from metaopt import Array, Point, Points, Proposal, Run, Trial, option
from metaopt_plugins.shared.local_search import LocalSearch
from metaopt_plugins.shared.probes import Probes


@attrs.frozen
class NelderMead(LocalSearch):
    """Downhill simplex around the best point; it needs ranks only.

    The worst vertex w is tried at c + t * (c - w), where c is the centroid of the others: t = 1 reflects,
    1 + 2/n expands, and ±(3/4 - 1/(2n)) contracts; if all fail, the simplex shrinks to 1 - 1/n of its size.
    Nelder and Mead (1965), with Gao and Han's (2012) factors for n > 2 variables. The first edges are `size` of
    each range. Once they are below `tol` of it, or all vertices tie, it builds a new simplex, and converges
    when one leads nowhere.
    """

    size: float = option(0.1, above=0, at_most=0.5, schedule=False, search=(0.005, 0.5))
    tol: float = option(1e-12, above=0, schedule=False, search=(1e-14, 0.01))

    def begin(self, run: Run, point: Point) -> None:
        state, box = run.state, run.box
        # From the whole number that the objective saw, an edge of 1 is sure to reach the next.
        point = point._replace(x=np.where(box.integer, np.rint(point.x).clip(box.low + 0.5, box.high - 0.5), point.x))
        state.origin, state.simplex, state.move = point, Points.join([point]), "build"
        state.least_edges = np.where(box.integer, 1e-3, self.tol * box.width)

    def can_leave(self, run: Run) -> bool:
        return False  # a better point joins the simplex instead

    def ask(self, run: Run) -> Proposal | None:
        state, n = run.state, max(run.box.dim, 2)
        if state.move == "reflect":
            self._rank(run)
            if self._has_collapsed(run):
                # A simplex can go flat, against a bound above all, and collapse short of the minimum.
                best = state.simplex.point(0)
                if (np.abs(best.x - state.origin.x) <= self.tol**0.5 * run.box.width).all():
                    return None
                self.begin(run, best)
        x = state.simplex.x
        if state.move == "build":
            points = self._edges(run)
        elif state.move == "shrink":
            points = x[0] + (1 - 1 / n) * (x[1:] - x[0])
        else:
            t = {"reflect": 1.0, "expand": 1 + 2 / n, "outside": 0.75 - 0.5 / n, "inside": 0.5 / n - 0.75}[state.move]
            centroid = np.add.reduce(x[:-1], keepdims=True) / (len(x) - 1.0)
            points = centroid + t * (centroid - x[-1:])
        return Proposal(points, tied=False, keep="never")

    def tell(self, run: Run, trial: Trial) -> None:
        state, better = run.state, run.population.better
        simplex, move, state.move = state.simplex, state.move, "reflect"
        if move in ("build", "shrink"):
            state.simplex = Points.join([simplex[:1], trial])
            return
        point = trial.point(0)
        if move == "reflect":
            state.reflected, beats = point, better(point, simplex)
            if beats[0] or not beats[-2]:
                state.move = "expand" if beats[0] else "outside" if beats[-1] else "inside"
                return
        elif move == "expand":
            point = point if better(point, state.reflected) else state.reflected
        elif better(state.reflected, point) if move == "outside" else not better(point, simplex.point(-1)):
            state.move = "shrink"
            return
        simplex.x[-1], simplex.values[-1], simplex.violations[-1] = point

    def _edges(self, run: Run) -> Array:
        box, x = run.box, run.state.origin.x
        edge = np.minimum(np.maximum(self.size * run.spread * box.width, box.integer), box.width / 2)
        return Probes(x, np.arange(box.dim), np.where(x + edge > box.limits.high, x - edge, x + edge)).rows()

    def _rank(self, run: Run) -> None:
        """Sort the vertices, with a better point from another stage in place of the worst."""
        state, population = run.state, run.population
        state.simplex = simplex = state.simplex[population.order(state.simplex)]
        if run.best is not state.known and population.better(run.best, simplex.point(0)):
            state.simplex = Points.join([run.best, simplex[:-1]])
        state.known = run.best

    def _has_collapsed(self, run: Run) -> bool:
        simplex = run.state.simplex
        x, values, violations = simplex.x, simplex.values, simplex.violations
        if values[0] == values[-1] and (violations[0] == violations[-1] or values[0] == math.inf):
            return True
        first = x.item(0)
        if abs(x[-1, 0] - first) > max(run.state.least_edges[0], 4 * math.ulp(first)):  # one edge mostly tells
            return False
        return bool((np.abs(x - x[0]) <= np.maximum(run.state.least_edges, 4 * np.spacing(np.abs(x[0])))).all())
