import attrs
import numpy as np

from metaopt import Array, Brief, Indices, Operator, Strategy, UsageError, hookimpl, option
from metaopt.toolkit import scaled

_MAX_OBJECTIVES = 4


@attrs.frozen
class Hypervolume(Operator):
    """A rule for survival on a front: drop the point that adds least hypervolume, one at a time.

    The reference point lies `beyond` the worst of each objective, as a share of its range. Beume, Naujoks and
    Emmerich (2007). Write it as `de + hypervolume`. It is slow with four objectives, and refused with more.
    `at_once` is the share of the points still to go that each step drops, which is faster. Spare copies of a point go
    first.
    """

    is_memoryless = True
    beyond: float = option(1.0, above=0, schedule=False, search=(0.1, 3))
    at_once: float = option(0.0, at_least=0, at_most=1, schedule=False)

    def resolve(self, brief: Brief) -> Strategy:
        if brief.objectives > _MAX_OBJECTIVES:
            raise UsageError(f"hypervolume takes too long with over {_MAX_OBJECTIVES} objectives; use directions")
        return self

    @hookimpl
    def survivors(self, objectives: Array, count: int) -> Indices:
        import moocore  # slow to import, and `metaopt list` loads every plugin

        points = scaled(objectives)
        # No copy of a point adds anything while another is there, so one step could drop them all.
        excess = max(len(points) - count, 0)
        rows = np.delete(np.arange(len(points)), _spare_copies(points)[:excess])
        reference = np.full(points.shape[1], 1 + self.beyond)
        while len(rows) > count:
            dropped = max(int(self.at_once * (len(rows) - count)), 1)
            rows = rows[moocore.hv_contributions(points[rows], ref=reference).argsort(kind="stable")[dropped:]]
        return rows


def _spare_copies(points: Array) -> Indices:
    """Return the rows that a later row equals."""
    order = np.lexsort(points.T)
    equals_next = (points[order[:-1]] == points[order[1:]]).all(axis=1)
    return np.sort(order[:-1][equals_next])
