from collections import deque
from typing import cast

import attrs
import numpy as np

from metaopt import Array, Operator, Points, Proposal, Run, Strategy, UsageError, hookimpl, option, several
from metaopt.toolkit import hypervolume
from metaopt_plugins.shared.weights import read_weights

_WINDOW = 10  # populations
_VOLUMES_UP_TO = 3  # objectives


@several
@attrs.frozen
class Choose(Operator):
    """Runs one of several strategies in each iteration, drawn by fixed `weights` or by what has paid lately.

    A turn's gain has two parts. One is d / (d + s), where d is the rise of the best tenth of the members, three at
    least, and s the way from the median member to the best. The other is the turn's share in the best point's rise
    over the last ten populations' worth of evaluations. Running means with step `rate` follow each strategy's gain and
    evaluations. A share `floor` of the evaluations is split equally, and the rest in proportion to
    (gain / evaluations)^2. One that has nothing to propose hands its turn on. `result.evals_by_stage` shows the split.
    With several objectives, the gain is that in the members' hypervolume; with over three, the share of the old
    members that a new one dominates.
    """

    strategies: tuple[Strategy, ...]
    weights: tuple[float, ...] | None = attrs.field(default=None, converter=read_weights)
    floor: float = option(0.1, above=0, at_most=1, schedule=False, search=(0.02, 0.5))
    rate: float = option(0.2, above=0, at_most=1, schedule=False, search=(0.05, 0.6))

    def __attrs_post_init__(self) -> None:
        if self.weights is not None and len(self.weights) != len(self.strategies):
            raise UsageError(
                f"weights must hold a number for each of the {len(self.strategies)} strategies, "
                f"got {list(self.weights)}"
            )
        fields = attrs.fields(Choose)
        if self.weights is not None and (self.floor, self.rate) != (fields.floor.default, fields.rate.default):
            raise UsageError("floor and rate are for learning the odds, so they do not go with weights")

    def without(self, position: int) -> Strategy | None:
        rest = [i for i in range(len(self.strategies)) if i != position]
        weights = self.weights and [self.weights[i] for i in rest]
        if not rest or (weights and not any(weights)):
            return None
        return attrs.evolve(self, strategies=tuple(self.strategies[i] for i in rest), weights=weights)

    @hookimpl
    def start(self, run: Run) -> None:
        run.state.gain, run.state.cost = np.zeros((2, len(self.strategies)))
        run.state.records = deque([(0, run.best)])  # the best point after each recent turn, by evaluations

    @hookimpl
    def propose(self, run: Run) -> Proposal | None:
        state, children = run.state, run.children
        if not any(child.busy for child in children):
            state.odds = self._odds(run)
            self._draw(run)
        while (proposal := children[state.chosen].propose()) is None:
            if cost := children[state.chosen].spent - state.spent:
                for mean, latest in ((state.gain, gain(run)), (state.cost, cost)):
                    mean[state.chosen] += (self.rate if state.cost[state.chosen] else 1) * (latest - mean[state.chosen])
            if cost or not state.odds.any():
                in_use = self.weights or [1] * len(children)
                run.converged = all(one.converged for one, weight in zip(children, in_use, strict=True) if weight)
                return None
            self._draw(run)
        return cast(Proposal, proposal)

    def _odds(self, run: Run) -> Array:
        """The chances of a turn. Those that have not been tried come first."""
        if self.weights is not None:
            return np.array([weight / max(self.weights) for weight in self.weights])
        tried = run.state.cost > 0
        cost = np.where(tried, run.state.cost, 1e-9)
        pay = run.state.gain / cost
        merit = (pay / pay.max()) ** 2 if pay.any() else np.ones(len(pay))
        odds: Array = (self.floor / len(pay) + (1 - self.floor) * merit / merit.sum()) / cost
        return odds

    def _draw(self, run: Run) -> None:
        state, odds = run.state, run.state.odds
        state.chosen = run.rng.choice(len(odds), p=odds / odds.sum()) if len(odds) > 1 else 0
        odds[state.chosen], state.spent, members = 0, run.children[state.chosen].spent, run.population
        if run.ranking.is_partial:
            state.before = members[np.arange(len(members))]
        else:
            state.before, state.best = members[members.order()], run.best
        run.children[state.chosen].begin()


def gain(run: Run) -> float:
    """Of the turn that has just ended, whatever the objective's scale and offset."""
    before, records, spent = run.state.before, run.state.records, sum(child.spent for child in run.children)
    if run.ranking.is_partial:
        return _gain_on_a_front(run.population, before)
    records.append((spent, run.best))
    while spent - records[1][0] >= _WINDOW * len(before):
        records.popleft()
    count = min(max(len(before) // 10, 3), len(before), len(run.population))
    old = Points.join([before[:count], before[[len(before) // 2]], run.state.best, records[0][1]])
    new = Points.join([run.population[run.population.order()[:count]], before[:1], run.best, run.best])
    risen, gains = run.ranking.better(new, old), np.zeros(len(new))
    gains[risen] = run.ranking.gains(old[risen], new[risen])
    rise, (spread, own, recent) = gains[:count].mean(), gains[count:]
    return float((rise and rise / (rise + spread)) + (own and own / max(own, recent)))


def _gain_on_a_front(now: Points, before: Points) -> float:
    new, old = (points.objectives[points.violations == 0] for points in (now, before))
    if not len(old) or not len(new):
        return float(np.sort(now.violations)[len(now) // 2] < np.sort(before.violations)[len(before) // 2])
    if new.shape[1] > _VOLUMES_UP_TO:
        return float(((new[:, None] <= old).all(axis=2) & (new[:, None] < old).any(axis=2)).any(axis=0).mean())
    both = np.vstack([new, old])
    return max(hypervolume(new, both) - hypervolume(old, both), 0.0)
