import functools

import attrs

from metaopt import Brief, Composite, Course, Leg, Strategy, UntilNoisy, WithRepeats, option, parse_strategy


@attrs.frozen
class UntilNoise(Composite):
    """Runs a strategy until the objective or a limit proves noisy, and `then` from there on.

    To find out, the best point is evaluated again after the first batch, and each time that the evaluations have grown
    sixteenfold. Once noise is found, the run ends as with `noisy=True`. With `noisy=False` it is just the strategy.
    With `overlap`, a repeat shares its round of the workers with the strategy's next points.
    """

    strategy: Strategy = attrs.field(converter=parse_strategy)
    then: Strategy = attrs.field(converter=parse_strategy, kw_only=True)
    overlap: bool = option(False, search=False)

    def resolve(self, brief: Brief) -> Strategy:
        return self.strategy.resolve(brief) if brief.noisy is False else super().resolve(brief)

    def next_leg(self, course: Course) -> Leg | None:
        if not course.legs:
            return Leg(self.strategy, around=functools.partial(UntilNoisy, overlaps=self.overlap))
        if course.legs == 1 and course.noisy:
            return Leg(self.then, around=functools.partial(WithRepeats, overlaps=self.overlap))
        return None
