import functools
import itertools
import math

import attrs
import numpy as np

from metaopt import Array, Indices, Operator, Run, hookimpl, option
from metaopt.toolkit import evenly, scaled


@attrs.frozen
class Directions(Operator):
    """A rule for survival on a front, for four objectives or more: keep the best point along each of many directions.

    A point belongs to the nearest direction from the ideal. Each direction keeps its point with the least
    along + `penalty` * across, then its second, and so on. The directions are the lattice of Das and Dennis (1998),
    as in NSGA-III, and the choice is that of theta-DEA (Yuan, Xu, Wang and Yao, 2016). Write it as `ga + directions`.
    """

    is_memoryless = True
    penalty: float = option(5.0, at_least=0, schedule=False, search=(0.5, 20))

    @hookimpl
    def survivors(self, run: Run, objectives: Array, count: int) -> Indices:
        points, ways = scaled(objectives), lattice(objectives.shape[1], count)
        nearest = (lengths := points @ ways.T).argmax(axis=1)
        along = lengths.max(axis=1)
        across = np.sqrt(np.maximum((points**2).sum(axis=1) - along**2, 0))
        # A point near an axis marks the front's extent, so there only the way across counts.
        order = np.lexsort((along + np.where(ways[nearest].max(axis=1) == 1, 1e6, self.penalty) * across, nearest))
        places = np.arange(len(order)) - np.searchsorted(nearest[order], nearest[order])
        return order[np.lexsort((run.rng.random(len(order)), places))[:count]]


@functools.lru_cache(64)
def lattice(dim: int, count: int) -> Array:
    """At most `count` unit vectors, evenly spread: of the least lattice that has so many, with a second inside it."""
    steps = next(steps for steps in itertools.count(1) if math.comb(steps + dim - 1, steps) >= count)
    bars = np.array(list(itertools.combinations(range(steps + dim - 1), dim - 1)))
    ways = (np.diff(bars, prepend=-1, append=steps + dim - 1, axis=1) - 1) / steps
    if steps < dim:  # all of those lie on the boundary
        ways = np.vstack([ways, (ways + 1 / dim) / 2])
    ways = ways[evenly(-ways, count)]
    unit: Array = ways / np.linalg.norm(ways, axis=1, keepdims=True)
    return unit
