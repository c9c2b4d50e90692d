import functools
import math
import statistics
from typing import cast

import attrs
import numpy as np

from metaopt import (
    Array,
    Box,
    Brief,
    Geometric,
    Mask,
    Numeric,
    Operator,
    Proposal,
    Run,
    Strategy,
    Trial,
    UsageError,
    hookimpl,
    option,
)
from metaopt_plugins.anneal.branches import Rivals
from metaopt_plugins.anneal.orders import Chains
from metaopt_plugins.shared.orders import MOVE_OPTIONS, check_move

_FIRST_RISES = 25  # how many set the first temperature
_TRIES = 20  # of a variable between two changes of its step
_COOLING, _ORDER_COOLING = Geometric(1, 1e-10), Geometric(0.5, 0.07)


@attrs.frozen
class Anneal(Operator):
    """Simulated annealing, one variable at a time; a rise is taken with probability exp(-rise / T).

    x'[j] = x[j] + step[j] * U[-1, 1], within the bounds. Each step starts as the variable's range, and adapts so
    that 40% to 60% of its moves are taken. Corana, Marchesi, Martini and Ridella (1987), but T falls smoothly, and
    a chain never goes back to the best point. T = `temperature` * `cooling`, where `temperature` is by default the
    median of the first 25 rises. Alone it is one chain; beside other stages each member is one, and they share the
    steps and T. An infeasible chain anneals its violation, at a temperature that always sets itself.

    A permutation changes by `move`: `swap` two items, `insert` one elsewhere, `reverse` a stretch, or carry a `block`
    elsewhere. `learn` finds out which pays, and over what distance; `keys` treats its sort keys as real variables.
    With native moves, `temperature` is by default the rise that a tenth of the latest stay below, and a chain that
    meets few new points is warmed. It tries `batch` moves at once, and takes the best that passes.
    `cooling` is by default geometric(0.5, 0.07) then, and otherwise geometric(1, 1e-10).
    With conditional variables beside a permutation, a lone chain becomes one for each branch, and the worse drop out.
    """

    needs_value = True
    temperature: float | None = option(None, above=0, schedule=False, search=False)
    cooling: Numeric | None = option(None, at_least=0, search=False)
    move: str = option("learn", choices=MOVE_OPTIONS)
    batch: int = option(1, at_least=1, integer=True, schedule=False, search=False)

    def resolve(self, brief: Brief) -> Strategy:
        check_move(self, self.move, brief)
        if self.batch > 1 and (not brief.keys or self.move == "keys"):
            raise UsageError(f"'{self}': batch goes with the native moves of a Permutation; use population= instead")
        return super().resolve(brief)

    def population_size(self, dim: int) -> int:
        return 1

    @hookimpl
    def start(self, run: Run) -> None:
        is_native = bool(run.box.permutations) and self.move != "keys"
        run.state.chains = self._chains(run) if is_native else None
        run.state.cooling = (_ORDER_COOLING if is_native else _COOLING) if self.cooling is None else self.cooling
        run.state.moves = AxisMoves(run.box, bounded=run.boundary is None)
        run.state.of_values, run.state.of_violations = Metropolis(self.temperature), Metropolis(None)

    def _chains(self, run: Run) -> Chains | Rivals:
        chain = functools.partial(Chains, run.box, self.move, self.temperature)
        has_rivals = run.box.branches is not None and len(run.population) == 1
        return Rivals(chain) if has_rivals else chain(np.ones(run.box.dim, bool))

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        state = run.state
        if state.chains is None:
            return Proposal(state.moves.draw(run.rng, run.population.x), scratch=True)
        if isinstance(state.chains, Rivals) and len(run.population) > 1:  # it has grown
            state.chains = self._chains(run)
        return cast(Chains | Rivals, state.chains).propose(run, self.batch)

    @hookimpl
    def update(self, run: Run, trial: Trial) -> bool:
        state, population, ranking = run.state, run.population, run.ranking
        cooling = run.now(state.cooling)
        if state.chains is not None:
            state.chains.update(run, trial, cooling)
            return True
        taken = ~ranking.better(population, trial)
        for row in range(taken.size):
            if not taken[row]:
                rule = state.of_violations if population.violations[row] else state.of_values
                taken[row] = rule.takes(run.rng, ranking.rise(population, trial, row), cooling)
        population.replace(None, trial, taken)
        state.moves.learn(taken)
        return True


class Metropolis:
    """The rule for taking a worse point. Without a first temperature, it takes one from the rises that it sees."""

    def __init__(self, temperature: float | None) -> None:
        self._temperature = temperature or 0.0
        self._rises: list[float] = []
        self._is_learning = temperature is None

    def takes(self, rng: np.random.Generator, rise: float, cooling: float) -> bool:
        # A worse point shows no rise if it failed, or if the ranking forgives the violations and goes by value.
        if not 0 < rise < math.inf:
            return False
        if self._is_learning:
            self._rises.append(rise)
            self._temperature = statistics.median(self._rises)
            self._is_learning = len(self._rises) < _FIRST_RISES
        return rise < self._temperature * cooling * rng.standard_exponential()  # true with exp(-rise / T), also at 0


class AxisMoves:
    """Moves along each axis in turn, with a step for each that follows how many are taken."""

    def __init__(self, box: Box, bounded: bool = True) -> None:
        self._dim = box.dim
        self._lows = box.limits.low.tolist() if bounded else [-math.inf] * box.dim
        self._highs = box.limits.high.tolist() if bounded else [math.inf] * box.dim
        self._widths = box.width.tolist()
        self._steps = box.width.tolist()
        self._tried = [0] * box.dim
        self._taken = [0] * box.dim
        self._turn = -1  # the first row moves along this axis, and each further row along the next

    def draw(self, rng: np.random.Generator, x: Array) -> Array:
        self._turn += 1
        moved = x.copy()
        for row in range(x.shape[0]):
            axis = (self._turn + row) % self._dim
            here, step = float(x[row, axis]), self._steps[axis]
            low = here - step if here - step > self._lows[axis] else self._lows[axis]
            high = here + step if here + step < self._highs[axis] else self._highs[axis]
            moved[row, axis] = low + (high - low) * rng.random()
        return moved

    def learn(self, taken: Mask) -> None:
        for row in range(taken.size):
            axis = (self._turn + row) % self._dim
            self._tried[axis] += 1
            self._taken[axis] += bool(taken[row])
            is_last_on_axis = row + self._dim >= taken.size
            if is_last_on_axis and self._tried[axis] >= _TRIES:
                self._adapt(axis)

    def _adapt(self, axis: int) -> None:
        share = self._taken[axis] / self._tried[axis]
        factor = (1 + 2 * max(share - 0.6, 0) / 0.4) / (1 + 2 * max(0.4 - share, 0) / 0.4)
        self._steps[axis] = min(self._steps[axis] * factor, self._widths[axis])
        self._tried[axis] = self._taken[axis] = 0
