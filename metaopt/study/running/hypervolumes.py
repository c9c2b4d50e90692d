"""A run with several objectives gets the hypervolume of its front as its value."""

from collections import defaultdict
from collections.abc import Mapping

import attrs
import numpy as np

from metaopt.study.running.plan import Plan, RunKey
from metaopt.study.running.record import RunRecord
from metaopt.toolkit.fronts import hypervolume, without_strays


def with_hypervolumes(plan: Plan, records: Mapping[RunKey, RunRecord]) -> Mapping[RunKey, RunRecord]:
    """All runs on one instance share a scale: from the ideal to the nadir of the front of all their points."""
    groups: dict[tuple[str, int | None], list[RunKey]] = defaultdict(list)
    for key, record in records.items():
        if record.fronts and key.problem in plan.builders and (key.strategy, key.problem) in plan.entries:
            groups[key.problem, key.seed if plan.builders[key.problem].varies else None].append(key)
    if not groups:
        return records
    import moocore

    scored = dict(records)
    for keys in groups.values():
        found = np.vstack([records[key].fronts[-1][1] for key in keys])
        best = without_strays(moocore.filter_dominated(found))
        # Where the front has no extent, the other points give the unit.
        best = np.vstack([best, np.where(np.ptp(best, axis=0) > 0, best[0], found.max(axis=0))])
        for key in keys:
            spent, volumes = np.array([(at, hypervolume(np.array(front), best)) for at, front in records[key].fronts]).T
            # The earlier fronts are thinner, but the true curve never falls and ends at its highest.
            curve = np.minimum(np.maximum.accumulate(volumes), volumes[-1])
            scored[key] = attrs.evolve(
                records[key], fun=float(volumes[-1]), history=np.column_stack([spent, curve]), iterations=()
            )
    return scored
