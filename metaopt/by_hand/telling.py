"""What a caller tells of some points, as a batch with its outcomes."""

from typing import Any

import numpy as np

from metaopt.errors import UsageError
from metaopt.problem.batch import ALL, Batch
from metaopt.problem.compiled import CompiledProblem
from metaopt.problem.constraints import Constraints
from metaopt.problem.points import Outcomes
from metaopt.problem.readings import measure_rows
from metaopt.problem.told import read_inequalities, read_values
from metaopt.toolkit.arrays import Array


def read_told(problem: CompiledProblem, rows: Array, values: Any, constraints: Any = None, hint: str = "") -> Batch:
    """Return the rows with these values, of which None is a failure. `hint` ends the error for a wrong count."""
    outcomes, good = read_values(values, problem.goals, "tell")
    if len(outcomes) != len(rows):
        raise UsageError(f"tell needs {len(rows)} values, one for each point, got {len(outcomes)}{hint}")
    batch = Batch(rows, 0)
    is_all_good = len(good) == len(rows)
    outcomes = outcomes if is_all_good else outcomes[good]
    if constraints is not None or problem.constraints:
        told = None if constraints is None else read_inequalities(constraints, len(rows), good)
        _add_constraints(outcomes, problem.constraints, rows[good], told)
    batch.tell(ALL if is_all_good else good, outcomes)
    for row in batch.pending.tolist() if batch.waiting else ():
        batch.fail(row, "told as None")
    return batch


def _add_constraints(outcomes: Outcomes, constraints: Constraints, rows: Array, told: list[Array] | None) -> None:
    """Add the problem's own constraints, and those that the caller has measured."""
    measure_rows(constraints, rows, outcomes, told)
    if told is not None and constraints:  # a warm start under other constraints must tell the two apart
        for at, values in enumerate(told):
            outcomes.put([at], Outcomes(outcomes.values[at], None, {"told": np.ravel(values)[None].astype(float)}))
