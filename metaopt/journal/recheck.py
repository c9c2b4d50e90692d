"""Whether an objective has changed. No reading of its code can tell, so it is asked for two values on record."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from metaopt.problem.batch import Batch
from metaopt.problem.points import Point
from metaopt.strategy.status import Status
from metaopt.toolkit.arrays import Array

_EARLY = 200  # an ordinary point is one of the first so many, which are still spread out
_SURE, _FEWEST, _MOST = 3, 4, 12  # repeats: that show a value to be steady, and that measure its noise
_NEAR, _FAR = 2.0, 3.3  # deviations from the repeats' mean: enough after a few of them, and after all
# Rounding, as shares of the value and of an ordinary one. A vectorized objective may work in single precision, and
# round a row differently in another batch.
_ROUNDING = {False: (1e-9, 1e-15), True: (1e-5, 1e-12)}


class Probe(NamedTuple):
    """An evaluation on record."""

    x: list[float]  # a row in the user's units
    value: float
    violation: float
    with_gradients: bool
    luck: float = 0.0  # by how many deviations noise may have flattered it, with the sign of the values
    others: Sequence[float] = ()  # of several objectives, those after the first

    @property
    def figures(self) -> Array:
        return np.array([self.value, self.violation, *self.others])


class Finding(NamedTuple):
    kind: Literal["same", "noisy", "changed", "beyond noise", "failed"]
    evaluations: int
    detail: str = ""


class Probes:
    """Picks the best and an ordinary point of a run, from its batches as they are booked."""

    def __init__(self) -> None:
        self._early: list[Probe] = []
        self._best: Point | None = None
        self._with_gradients = False

    def note(self, batch: Batch, status: Status) -> None:
        if status.best is not self._best:
            self._best, self._with_gradients = status.best, batch.with_gradients
        if len(self._early) < _EARLY:
            for row in np.flatnonzero(batch.told & np.isfinite(batch.values))[: _EARLY - len(self._early)].tolist():
                violation = 0.0 if batch.violations is None else batch.violations.item(row)
                probe = Probe(batch.points[row], batch.values.item(row), violation, batch.with_gradients)
                self._early.append(probe._replace(others=_others(batch, row)))

    def pick(self, status: Status) -> list[Probe]:
        """No probe if the run found no usable value."""
        best = status.best
        if best is None or best.value == math.inf:
            return []
        luck = -status.sign * math.sqrt(2 * math.log(status.nfev))
        others = (best.details.get("objectives", np.zeros(1)) * status.signs)[1:].tolist()
        probes = [Probe(best.x.tolist(), status.fun, best.violation, self._with_gradients, luck, others)]
        rest = [probe for probe in self._early if not np.array_equal(probe.x, best.x)]
        # Only an infeasible point shows a constraint that was loosened.
        rest = [probe for probe in rest if 0 < probe.violation < math.inf] or rest
        if rest:
            ordinary = sorted(rest, key=lambda probe: probe.value)[len(rest) // 2]
            probes.append(ordinary._replace(x=list(map(float, ordinary.x))))
        return probes


def recheck(probes: Sequence[Probe], evaluate: Callable[[Batch], object], vectorized: bool, first: int = 0) -> Finding:
    """Evaluate the probes again, and repeat those that differ until that is explained by noise, or cannot be."""
    samples: dict[int, list[Array]] = {number: [] for number in range(len(probes))}  # of the probes still in doubt
    spent, error = 0, ""
    for turn in range(1, _MOST + 1):
        for with_gradients in sorted({probes[number].with_gradients for number in samples}):
            numbers = [number for number in samples if probes[number].with_gradients == with_gradients]
            batch = Batch(np.array([probes[number].x for number in numbers]), first + spent, with_gradients)
            while batch.waiting:
                evaluate(batch)
            spent, error = spent + len(numbers), next(iter(batch.errors.values()), error)
            for row, number in enumerate(numbers):
                if row not in batch.errors:
                    violation = 0.0 if batch.violations is None else batch.violations[row]
                    samples[number].append(np.array([batch.values[row], violation, *_others(batch, row)]))
        for number, repeats in list(samples.items()):
            probe, seen = probes[number], np.reshape(repeats, (-1, len(probes[number].figures)))
            recorded, slack = probe.figures, _slack(probe, probes, vectorized)
            if _agree(seen, recorded, slack).all(axis=1).any() or _is_noise(seen, probe, slack, turn == _MOST):
                del samples[number]
            elif turn >= _SURE and not repeats:
                return Finding("failed", spent, f"a recorded point now fails, with {error}")
            elif (
                len(seen) >= _SURE and (_agree(seen, seen[0], slack) & ~_agree(seen, recorded, slack)).all(axis=0).any()
            ):
                return Finding("changed", spent, _contrast(probe, seen[0], slack))
        if not samples:
            return Finding("same" if turn == 1 else "noisy", spent)
    number, repeats = next(iter(samples.items()))
    detail = _contrast(probes[number], np.mean(repeats, axis=0), _slack(probes[number], probes, vectorized))
    return Finding("beyond noise", spent, f"{detail} on average, which its noise does not explain")


def _others(batch: Batch, row: int) -> list[float]:
    return batch.details["objectives"][row, 1:].tolist() if "objectives" in batch.details else []


def _slack(probe: Probe, probes: Sequence[Probe], vectorized: bool) -> Array:
    """What rounding may change of a value and a violation. A large offset in the values does not widen it much."""
    own, shared = _ROUNDING[bool(vectorized)]
    figures = np.nan_to_num(np.array([other.figures for other in probes]) / 4, posinf=0, neginf=0)
    size, spread = np.abs(figures[probes.index(probe)]), np.ptp(figures, axis=0)
    scale = np.where(spread > 0, np.minimum(size, spread), size)
    with np.errstate(over="ignore"):  # a sum in single precision depends on its order; a whole number is no such sum
        is_single = all(np.float32(other.value).item() == other.value != other.value // 1 for other in probes)
    slack: Array = 4 * (own * scale + (1e-6 if is_single else 1e-13) * size + shared * np.abs(figures).max(axis=0))
    return slack


def _agree(seen: Array, other: Array, slack: Array) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        agree: np.ndarray = (seen == other) | (np.abs(seen - other) <= slack) | (np.isnan(seen) & np.isnan(other))
    return agree


def _is_noise(seen: Array, probe: Probe, slack: Array, is_last: bool) -> bool:
    """Whether the recorded figures lie within the scatter of the repeats."""
    seen = seen[np.isfinite(seen).all(axis=1)]
    if len(seen) < _FEWEST:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = probe.figures - seen.mean(axis=0)
        luck = np.where(gaps * [probe.luck, -abs(probe.luck), *np.zeros(len(probe.others))] > 0, abs(probe.luck), 0)
        deviations = seen.std(axis=0, ddof=1) * math.sqrt(1 + 1 / len(seen))
        return bool((np.abs(gaps) <= ((_FAR if is_last else _NEAR) + luck) * deviations + slack).all())


def _contrast(probe: Probe, now: Array, slack: Array) -> str:
    column = int(_agree(now, probe.figures, slack).argmin())
    name = "violation" if column == 1 else "value"
    return f"a point with the {name} {probe.figures[column]:.12g} now has {now[column]:.12g}"
