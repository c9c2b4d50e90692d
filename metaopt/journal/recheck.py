"""Whether an objective has changed. No reading of its code can tell, so it is asked for two values on record."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from metaopt.problem.batch import Batch
from metaopt.problem.points import Point, Points
from metaopt.strategy.status import Status
from metaopt.toolkit.arrays import Array, Mask

_VIOLATION = 1  # its place among a probe's figures
_EARLY = 200  # an ordinary point is one of the first so many, which are still spread out
_SURE, _FEWEST, _MOST = 3, 4, 12  # repeats: that show a value to be steady, and that measure its noise
_SURE_OF_COUNT = 8  # the first of these for a whole number, which may come again by chance
_COUNT_DEVIATION = 0.5  # the least that a noisy whole number is taken to have
_REMEMBERED = 2000  # points, among which repeats are looked for
_NEAR, _FAR = 2.0, 4.5  # deviations from the repeats' mean: enough after a few of them, and after all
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
    """What a recheck found, and how many evaluations that took."""

    kind: Literal["same", "noisy", "changed", "beyond noise", "failed"]
    evaluations: int
    detail: str = ""


class Probes:
    """Picks the best and an ordinary point of a run, from its evaluations as they are recorded."""

    def __init__(self, signs: Any = 1.0) -> None:
        """`signs` turn the several objectives of recorded points back into those that were given."""
        self._signs = signs
        self._early: list[Probe] = []

    def note(self, points: Points, status: Status) -> None:
        for row in np.flatnonzero(np.isfinite(points.values))[: _EARLY - len(self._early)].tolist():
            self._early.append(self._probe(points.point(row), status))

    def pick(self, status: Status) -> list[Probe]:
        """Return the probes: none if the run found no usable value."""
        best = status.best
        if best is None or best.value == math.inf:
            return []
        luck = -status.sign * math.sqrt(2 * math.log(max(status.nfev, len(self._early), 1)))
        probes = [self._probe(best, status)._replace(luck=luck)]
        rest = [probe for probe in self._early if probe.x != probes[0].x]
        # Only an infeasible point shows a constraint that was loosened.
        rest = [probe for probe in rest if 0 < probe.violation < math.inf] or rest
        if rest:
            probes.append(sorted(rest, key=lambda probe: probe.value)[len(rest) // 2])
        return probes

    def _probe(self, point: Point, status: Status) -> Probe:
        several = point.details.get("objectives")
        value, *others = [status.sign * point.value] if several is None else (several * self._signs).tolist()
        return Probe(point.x.tolist(), value, point.violation, "gradients" in point.details, others=others)


class KnownNoise:
    """The figures of a run that are noisy, by its repeats or by the user's word."""

    def __init__(self, is_declared: bool) -> None:
        self._is_declared = is_declared
        self._have_differed: Any = False
        self._figures: dict[bytes, Array] = {}  # of the latest points

    def note(self, points: Points) -> None:
        if len(self._figures) > _REMEMBERED:
            self._figures = {}
        table = np.insert(points.objectives, _VIOLATION, points.violations, axis=1)
        for x, figures in zip(points.x, table, strict=True):
            first = self._figures.setdefault(x.tobytes(), figures)
            if first is not figures and np.isfinite([first, figures]).all():
                self._have_differed |= ~np.isclose(first, figures, rtol=_ROUNDING[True][0], atol=1e-12)

    def among(self, count: int) -> Mask:
        """Return which of a probe's `count` figures are noisy."""
        is_noisy: Mask = self._have_differed | (self._is_declared & (np.arange(count) != _VIOLATION))
        return is_noisy


def recheck(
    probes: Sequence[Probe],
    evaluate: Callable[[Batch], object],
    vectorized: bool,
    first: int = 0,
    noise: KnownNoise | None = None,
) -> Finding:
    """Evaluate the probes again, and repeat those that differ until that is explained by noise, or cannot be."""
    samples: dict[int, list[Array]] = {number: [] for number in range(len(probes))}  # of the probes still in doubt
    is_noisy = noise.among(len(probes[0].figures)) if noise and probes else np.array(False)
    spent = 0
    error = ""
    for turn in range(1, _MOST + 1):
        error = _sample(probes, samples, evaluate, first + spent) or error
        spent += len(samples)
        for number, repeats in list(samples.items()):
            probe = probes[number]
            seen = np.reshape(repeats, (-1, len(probe.figures)))
            slack = _slack(probe, probes, vectorized)
            agrees = _agree(seen, probe.figures, slack)
            is_steady = _agree(seen, seen[:1], slack).all(axis=0)
            is_noisy = is_noisy | ~is_steady
            is_last = turn == _MOST
            # A noisy figure that is steady here says nothing, once the other probe has agreed.
            is_excused = is_noisy & is_steady & is_last & (len(samples) < max(len(probes), 2))
            if agrees.all(axis=1).any() or (_is_noise(seen, probe, slack, is_noisy, is_last) | is_excused).all():
                del samples[number]
            elif turn >= _SURE and not repeats:
                return Finding("failed", spent, f"a recorded point now fails, with {error}")
            elif repeats and (~is_noisy & ~agrees[0] & (len(seen) >= _repeats_for_sure(seen[0], probe))).any():
                return Finding("changed", spent, _contrast(probe, seen[0], slack))
        if not samples:
            return Finding("same" if turn == 1 else "noisy", spent)
    number, repeats = next(iter(samples.items()))
    detail = _contrast(probes[number], np.mean(repeats, axis=0), _slack(probes[number], probes, vectorized))
    return Finding("beyond noise", spent, f"{detail} on average, which its noise does not explain")


def _repeats_for_sure(now: Array, probe: Probe) -> Array:
    """Return for each figure the equal repeats that show it to be steady."""
    is_count = _is_whole(now) & _is_whole(probe.figures)
    is_count[_VIOLATION] |= now[_VIOLATION] == 0
    return np.where(is_count, _SURE_OF_COUNT, _SURE)


def _is_whole(figures: Array) -> Mask:
    is_whole: Mask = figures == np.rint(figures)
    return is_whole


def _sample(
    probes: Sequence[Probe], samples: dict[int, list[Array]], evaluate: Callable[[Batch], object], first: int
) -> str:
    """Add the figures of one more evaluation to the samples of each probe, and return an error that one had."""
    error = ""
    for with_gradients in sorted({probes[number].with_gradients for number in samples}):
        numbers = [number for number in samples if probes[number].with_gradients == with_gradients]
        batch = Batch(np.array([probes[number].x for number in numbers]), first, with_gradients)
        while batch.waiting:
            evaluate(batch)
        first += len(batch)
        error = next(iter(batch.errors.values()), error)
        for row, number in enumerate(numbers):
            if row not in batch.errors:
                violation = 0.0 if batch.violations is None else batch.violations[row]
                others: Any = batch.details["objectives"][row, 1:] if "objectives" in batch.details else []
                samples[number].append(np.array([batch.values[row], violation, *others]))
    return error


def _slack(probe: Probe, probes: Sequence[Probe], vectorized: bool) -> Array:
    """Return what rounding may change of a probe's figures. A large offset in the values does not widen it much."""
    own, shared = _ROUNDING[bool(vectorized)]
    figures = np.nan_to_num(np.array([other.figures for other in probes]) / 4, posinf=0, neginf=0)
    size = np.abs(figures[probes.index(probe)])
    spread = np.ptp(figures, axis=0)
    scale = np.where(spread > 0, np.minimum(size, spread), size)
    with np.errstate(over="ignore"):  # a sum in single precision depends on its order; a whole number is no such sum
        is_single = all(np.float32(other.value).item() == other.value != other.value // 1 for other in probes)
    slack: Array = 4 * (own * scale + (1e-6 if is_single else 1e-13) * size + shared * np.abs(figures).max(axis=0))
    return slack


def _agree(seen: Array, other: Array, slack: Array) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        agree: np.ndarray = (seen == other) | (np.abs(seen - other) <= slack) | (np.isnan(seen) & np.isnan(other))
    return agree


def _is_noise(seen: Array, probe: Probe, slack: Array, is_noisy: Mask, is_last: bool) -> Mask:
    """Return which of the recorded figures lie within the scatter of the repeats."""
    seen = seen[np.isfinite(seen).all(axis=1)]
    if len(seen) < _FEWEST:
        return np.zeros(len(slack), bool)
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = probe.figures - seen.mean(axis=0)
        luck = np.where(gaps * [probe.luck, -abs(probe.luck), *np.zeros(len(probe.others))] > 0, abs(probe.luck), 0)
        if probe.others:  # a point of a front may have been lucky in any objective
            luck[:] = abs(probe.luck)
        deviations = seen.std(axis=0, ddof=1) * math.sqrt(1 + 1 / len(seen))
        is_count = is_noisy & _is_whole(seen).all(axis=0) & _is_whole(probe.figures)
        deviations = np.where(is_count, np.maximum(deviations, _COUNT_DEVIATION), deviations)
        is_within: Mask = np.abs(gaps) <= ((_FAR if is_last else _NEAR) + luck) * deviations + slack
    # A violation is cut off at 0, so the repeats of one near there do not show how far it may go.
    is_within[_VIOLATION] |= is_last and is_noisy[_VIOLATION] and (seen[:, _VIOLATION] == 0).any()
    return is_within


def _contrast(probe: Probe, now: Array, slack: Array) -> str:
    """Return words for the first figure that differs."""
    column = int(_agree(now, probe.figures, slack).argmin())
    name = "violation" if column == _VIOLATION else "value"
    return f"a point with the {name} {probe.figures[column]:.12g} now has {now[column]:.12g}"
