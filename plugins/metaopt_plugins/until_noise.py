import attrs

from metaopt import Brief, Composite, Course, Leg, Strategy, UntilNoisy, WithRepeats, parse_strategy


@attrs.frozen
class UntilNoise(Composite):
    """Runs a strategy until the objective or a limit proves noisy, and `then` from there on.

    To find out, the best point is evaluated again after the first batch, and each time that the evaluations have grown
    sixteenfold. Once noise is found, the run ends as with `noisy=True`. With `noisy=False` it is just the strategy.
    """

    strategy: Strategy = attrs.field(converter=parse_strategy)
    then: Strategy = attrs.field(converter=parse_strategy, kw_only=True)

    def resolve(self, brief: Brief) -> Strategy:
        return self.strategy.resolve(brief) if brief.noisy is False else super().resolve(brief)

    def next_leg(self, course: Course) -> Leg | None:
        if not course.legs:
            return Leg(self.strategy, around=UntilNoisy)
        return Leg(self.then, around=WithRepeats) if course.legs == 1 and course.noisy else None
