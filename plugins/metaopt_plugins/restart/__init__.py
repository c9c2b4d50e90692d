import attrs

from metaopt import Composite, Course, Leg, LegReport, Strategy, option, parse_strategy
from metaopt_plugins.restart.agreement import Agreement

_MAX_GROWTH = 512.0
_MAX_NUMBERS = 1_000_000  # in a population that has grown


def _optional_strategy(value: str | Strategy | None) -> Strategy | None:
    return None if value is None else parse_strategy(value)


@attrs.frozen
class Restart(Composite):
    """Runs a strategy again from new points, each time it ends, until the budget is spent.

    A run ends when it has converged, or after `patience` iterations without a better point. Each run's population
    is `growth` times the last one's, as far as the budget that is left can carry it. The first run starts from
    what an earlier part found, unless `inherit` is false. A strategy that has given up more often than not is
    dropped.

    `local` is a second strategy, which runs in between as in BIPOP-CMA-ES: with at most half that growth, and its
    first step shrunk by a random factor of up to 100. It gets `local_share` of the evaluations, or
    `winning_share` while it has found the better point.

    With `settle`, runs that end within that share of each variable's size count as finding one minimum. Once enough
    of them have found the best one, and few others, it ends a run that has no stated budget. With `unanimous`, it
    makes no more runs once one has missed the best point.
    """

    strategy: Strategy = attrs.field(converter=parse_strategy)
    growth: float = option(1.0, at_least=1, schedule=False, search=(1, 3))
    patience: int | None = option(50, at_least=1, integer=True, optional=True, schedule=False, search=(3, 200))
    inherit: bool = option(True)
    local: Strategy | None = attrs.field(default=None, converter=_optional_strategy)
    local_share: float = option(0.5, above=0, below=1, schedule=False, search=(0.05, 0.9))
    winning_share: float | None = option(None, above=0, below=1, schedule=False, search=(0.3, 0.95))
    settle: float | None = option(None, above=0, below=1, schedule=False, search=False)
    unanimous: bool = option(False, search=False)

    def next_leg(self, course: Course) -> Leg | None:
        state, last = course.state, course.last
        if last is None:
            state.growth, state.credit, state.is_local = 1.0, 0.0, False
            state.best = state.local_best = course.ranking.score(None)
            state.trust = [0, 0]  # in the main and in the local strategy
            state.agreement = Agreement(course, self.settle) if self.settle else None
            return Leg(self.strategy, inherit=self.inherit, patience=self.patience)
        if state.agreement is not None:
            course.verdict = state.agreement.after(last, course.record)
            if self.unanimous and not state.agreement.are_all_at(course.record):
                return None
        score = course.ranking.score(last.best)
        state.trust[state.is_local] += -1 if last.gave_up else 1
        if state.trust[0] < 0:
            return None
        if state.is_local:
            state.local_best = min(state.local_best, score)
            state.credit -= max(last.evaluations, 1)
        else:
            state.best, state.main = min(state.best, score), last
            share = (state.local_best < state.best and self.winning_share) or self.local_share
            state.credit += last.evaluations * share / (1 - share)
        state.is_local = self.local is not None and state.credit > 0 and state.trust[1] >= 0
        if self.local is not None and state.is_local:
            u, v = course.rng.random(2).tolist()
            growth = max(state.growth / 2, 1.0) ** (u * u)
            return Leg(self.local, inherit=False, patience=self.patience, growth=growth, spread=100**-v)
        state.growth = min(max(state.growth * self._factor(state.main, course), 1.0), _MAX_GROWTH)
        return Leg(self.strategy, inherit=False, patience=self.patience, growth=state.growth)

    def _factor(self, last: LegReport, course: Course) -> float:
        """A run's cost is about proportional to its population, and one that is cut short finds little."""
        if course.legs > 1 and last.evaluations < last.population:  # its points were known, as more would be
            return 1.0
        affordable = course.remaining / max(last.evaluations, 1)
        return min(self.growth, affordable, _MAX_NUMBERS / max(last.population * course.dim, 1))
