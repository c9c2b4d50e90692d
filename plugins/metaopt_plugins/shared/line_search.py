"""A line search by parabolas, which needs the slope at its start only."""

import math
import operator

_HEIGHT = operator.itemgetter(1)  # of a sample
_MAX_TRIALS = 14
_MAX_GROWTH = 4.0
_MAX_SHRINK = 0.1
_FAN = (0.3, 2.5, 0.05, 0.005, 0.6, 6.0, 0.13, 1.5, 15.0, 1e-4)  # the most useful first


def parabola(a: tuple[float, float], b: tuple[float, float], c: tuple[float, float]) -> tuple[float, float]:
    """The lowest point of the parabola through three (place, height) pairs; (inf, -inf) if it has none."""
    left, right = (b[1] - a[1]) / (b[0] - a[0]), (c[1] - b[1]) / (c[0] - b[0])
    bend = (right - left) / (c[0] - a[0])
    return _vertex(b, left + bend * (b[0] - a[0]), bend)


def _vertex(point: tuple[float, float], slope: float, bend: float) -> tuple[float, float]:
    if not 0 < bend < math.inf:
        return math.inf, -math.inf
    move = -slope / (2 * bend)
    return point[0] + move, point[1] + slope * move / 2


class LineSearch:
    """Looks for a low point at a step from `shortest` to `longest`. Heights count from that at step 0.

    It ends once a parabola promises less than `greed` times what has been gained.
    """

    def __init__(self, slope: float, shortest: float, longest: float, greed: float) -> None:
        self._slope, self._shortest, self._longest, self._greed = slope, shortest, longest, greed
        self._samples, self._trials = [(0.0, 0.0)], 0
        self.step: float | None = min(1.0, longest)  # the one to try next; None once the search is over

    @property
    def lowest(self) -> float:
        return min(self._samples, key=_HEIGHT)[1]

    def fan(self, count: int) -> list[float]:
        """`step`, and up to `count` - 1 others around it to try at the same time."""
        assert self.step is not None
        if count == 1:
            return [self.step]
        others = (min(self.step * factor, self._longest) for factor in _FAN)
        return [
            self.step,
            *[step for step in dict.fromkeys(others) if step != self.step and self._is_new(step)][: count - 1],
        ]

    def tell(self, height: float) -> bool:
        """Take the height at `step`, and choose the next. Returns whether it is the lowest so far."""
        assert self.step is not None
        return self.tell_fan([self.step], [height]) is not None

    def tell_fan(self, steps: list[float], heights: list[float]) -> int | None:
        """The same for several steps. Returns which of them is the lowest so far, if any."""
        lowest = heights.index(min(heights)) if min(heights) < self.lowest else None
        self._samples, self._trials = sorted([*self._samples, *zip(steps, heights, strict=True)]), self._trials + 1
        step = self._choose() if self._trials < _MAX_TRIALS else None
        self.step = step if step is not None and self._is_new(step) else None
        return lowest

    def _is_new(self, step: float) -> bool:
        return all(abs(step - tried) > self._shortest for tried, _ in self._samples)

    def _choose(self) -> float | None:
        samples = self._samples
        best = samples.index(min(samples, key=_HEIGHT))
        step, height = samples[best]
        if not best or len(samples) == 2:
            near, rise = samples[1]
            place, promise = _vertex(samples[0], self._slope, (rise / near - self._slope) / near)
            if not best:
                return max(place, _MAX_SHRINK * near) if place < near else 0.25 * near
        else:
            place, promise = parabola(*samples[min(best - 1, len(samples) - 3) :][:3])
        if height - promise < self._greed * -height:
            return None
        if best == len(samples) - 1:
            return min(place, _MAX_GROWTH * step, self._longest)
        before, after = samples[best - 1][0], samples[best + 1][0]
        if not before < place < after:  # the far side has no usable value
            return (step + after) / 2 if len(samples) < 5 else None
        return place
