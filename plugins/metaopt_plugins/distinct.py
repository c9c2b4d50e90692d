import functools

import attrs

from metaopt import Composite, Course, Leg, Strategy, WithoutRepeats, parse_strategy
from metaopt_plugins.sweep import Sweep
from metaopt_plugins.uniform import Uniform

_ALL_UP_TO = 200  # points
_KNOWN_FOR_NEW = 10


@attrs.frozen
class Distinct(Composite):
    """Runs a strategy on discrete variables without paying twice for a point, and ends when none is left.

    A point that was tried before gets its old outcome, at no cost. Once the strategy has ended, has tried half of the
    space, or finds hardly any new points, a `sweep` tries the rest, or random points do if some variables are real. It
    changes nothing where all are real, or the objective is noisy.
    """

    strategy: Strategy = attrs.field(converter=parse_strategy)

    def next_leg(self, course: Course) -> Leg | None:
        if course.noisy or not course.box.has_discrete:
            return None if course.legs else Leg(self.strategy)
        is_finite = course.size < 2**62
        if not course.legs:  # late in a full space, a search would wade through known points
            most = max(int(course.size) // 2, _ALL_UP_TO) if is_finite else None
            return Leg(
                self.strategy, evals=most, around=functools.partial(WithoutRepeats, known_for_new=_KNOWN_FOR_NEW)
            )
        return Leg(Sweep() if is_finite else Uniform(), around=WithoutRepeats) if course.legs == 1 else None
