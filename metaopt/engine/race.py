"""The answer under noise: a race among likely points, and then fresh evaluations of the winner."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metaopt.problem.points import Point, Points
from metaopt.problem.space import Space
from metaopt.toolkit.arrays import Array

_LEADERS, _RECOMMENDED, _RECENT = 32, 3, 21
_SAMPLES = 3  # for each runner of a first round, if the budget allows
_LEAST_FRESH = 6
_HEAD_START = 1.5  # standard errors, for a point that a strategy recommends


class Estimate(NamedTuple):
    point: Point
    stderr: float


def reserve_for(evaluations: int) -> int:
    return max(round(2 * math.sqrt(evaluations)), 12)


class Race:
    """Keeps the points that may be the best. Rows are in the user's units."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._leaders: dict[bytes, tuple[float, float, int]] = {}  # a violation, and the mean of so many values
        self._recommended: deque[Array] = deque(maxlen=_RECOMMENDED)
        self._recent: deque[float] = deque(maxlen=_RECENT)

    @property
    def usual(self) -> float:
        """The median of the latest values, which luck does not flatter."""
        return sorted(self._recent)[_RECENT // 2] if len(self._recent) == _RECENT else math.inf

    def note(self, points: Points, deviation: float) -> None:
        self._recent.extend(np.where(points.violations > 0, math.inf, points.values)[-_RECENT:].tolist())
        for row, value, violation in zip(points.x, points.values.tolist(), points.violations.tolist(), strict=True):
            if math.isfinite(value):
                _, mean, count = self._leaders.get(key := row.tobytes(), (0.0, 0.0, 0))
                self._leaders[key] = violation, mean + (value - mean) / (count + 1), count + 1
            if len(self._leaders) > 4 * _LEADERS:
                self._leaders = {key: self._leaders[key] for key in self._ranked(deviation)}

    def recommend(self, row: Array) -> None:
        self._recommended.appendleft(row)

    def next_rows(self, rounds: Sequence[Points], budget: int, deviation: float, latest: list[Array]) -> Array | None:
        """Successive halving on up to half of `budget`; the rest goes to the winner. `latest` are recommended too."""
        left, racing = budget - sum(map(len, rounds)), budget - max(budget // 2, _LEAST_FRESH)
        if left < 2 or not self._leaders or (rounds and _is_last(rounds[-1])):
            return None
        leaders = [np.frombuffer(key) for key in self._ranked(deviation)]
        favoured = _distinct([*latest, *self._recommended, self._centre(leaders)])
        count = min(max(racing // (3 * _SAMPLES), len(favoured) + 1), racing // 2)
        runners = _distinct([*favoured[: count - 1], *leaders])[:count] if count > 1 else leaders[:1]
        turns = math.ceil(math.log2(len(runners)))
        if rounds:
            runners = _faster_half(rounds, favoured)
        repeats = racing // max(turns, 1) // len(runners)
        if len(runners) == 1 or left - max(repeats, 1) * len(runners) < budget - racing:
            return np.tile(runners[0], (left, 1))
        return np.tile(runners, (max(repeats, 1), 1))

    def _ranked(self, deviation: float) -> list[bytes]:
        """A mean of few values is trusted less."""
        leaders = self._leaders
        return sorted(leaders, key=lambda k: (leaders[k][0], leaders[k][1] + 2 * deviation / math.sqrt(leaders[k][2])))[
            :_LEADERS
        ]

    def _centre(self, leaders: list[Array]) -> Array:
        """Lucky points lie around the best one."""
        space = self._space
        x = space.encode(np.array(leaders[: max(len(self._leaders) // 4, 1)]))
        if space.conditions is not None:  # those of the first one's branch
            x = x[(space.box.active(x) == space.box.active(x[0])).all(axis=1)]
        centre: Array = space.decode(space.box.clip(np.where(space.box.unordered, x[0], x.mean(axis=0))[None]))[0]
        return centre


def estimate(rounds: Sequence[Points], known: float) -> Estimate | None:
    """From the fresh evaluations, which had no part in the choice. `known` is the deviation found earlier."""
    if not rounds or not _is_last(last := rounds[-1]) or len(usable := last[np.isfinite(last.values)]) < 2:
        return None
    size = np.abs(usable.values).max() or 1.0
    mean, deviation = size * np.mean(usable.values / size), size * np.std(usable.values / size, ddof=1)
    deviation = deviation or 2 * known / math.sqrt(len(usable))  # as if one of them had been another
    return Estimate(
        Point(last.x[0], float(mean), float(np.median(usable.violations))), float(deviation / math.sqrt(len(usable)))
    )


def _is_last(points: Points) -> bool:
    return bool((points.x == points.x[0]).all())


def _distinct(rows: Sequence[Array]) -> list[Array]:
    return list({row.tobytes(): row for row in rows}.values())


def _faster_half(rounds: Sequence[Points], favoured: list[Array]) -> list[Array]:
    seen, runners = Points.join(rounds), _distinct(list(rounds[-1].x))
    samples = [seen[(seen.x == runner).all(axis=1)] for runner in runners]
    with np.errstate(all="ignore"):
        usable = [one.values[one.values < math.inf] for one in samples]
        deviation = np.median([values.std(ddof=1) for values in usable if len(values) > 1] or [0.0])
        scores = [
            (
                np.median(one.violations),
                values.mean() - lead * deviation / math.sqrt(len(values)) if len(values) else math.inf,
            )
            for runner, one, values in zip(runners, samples, usable, strict=True)
            for lead in [_HEAD_START * any(np.array_equal(runner, row) for row in favoured)]
        ]
    return [runners[i] for i in sorted(range(len(runners)), key=scores.__getitem__)[: (len(runners) + 1) // 2]]
