"""A series of runs of the engine that share one budget."""

import math

import attrs
import numpy as np

from metaopt import Array, Status, Stop, Strategy, hookimpl, solve
from metaopt_problems.fnn.goal import Goal
from metaopt_problems.fnn.network import Network

DESCENT = "lbfgs(memory=10)"

_MAX_GRADIENTS, _WINDOW, _LEAST_GAIN = 500, 25, 1e-3


@attrs.define
class _EnoughGradients:
    """Ends a run after `_MAX_GRADIENTS`, or after `_WINDOW` of them that gained less than `_LEAST_GAIN`."""

    _checked: int = 0
    _loss: float = math.inf

    @hookimpl
    def should_stop(self, status: Status) -> Stop | None:
        if status.njev >= _MAX_GRADIENTS:
            return Stop("gradients", f"took {_MAX_GRADIENTS} gradients")
        if status.njev >= self._checked + _WINDOW:
            if status.fun > (1 - _LEAST_GAIN) * self._loss:
                return Stop("gradients", "the descent has levelled off")
            self._checked, self._loss = status.njev, status.fun
        return None


def glorot_limits(network: Network) -> Array:
    """For each parameter, the size of a usual first value (Glorot and Bengio's rule, as scikit-learn applies it)."""
    limits = np.empty(network.n_parameters)
    for place in network.places:
        limits[place] = math.sqrt(6 / (sum(place.shape) - 1))
    return limits


@attrs.define
class Trainer:
    rng: np.random.Generator
    max_evals: int
    thrifty: bool  # the user stated no budget, so a run may end once it gains little
    max_weight: float
    spent: int = 0
    # The evaluations spent and the loss, at each step down of the goal that was run last.
    curve: list[tuple[int, float]] = attrs.Factory(list)
    _goal: Goal | None = None

    @property
    def left(self) -> int:
        return self.max_evals - self.spent

    def first_weights(self, network: Network) -> Array:
        limits = glorot_limits(network)
        return self.rng.uniform(-limits, limits)

    def run(
        self,
        goal: Goal,
        strategy: str | Strategy,
        start: Array,
        evals: int,
        reach: Array | None = None,
        centre: Array | None = None,
    ) -> Array:
        """The best weights that `strategy` finds from `start`, each within `reach` of `centre` or of `start`."""
        start = start.clip(-self.max_weight, self.max_weight)
        if min(evals, self.left) < 1:
            return start
        centre = start if centre is None else centre
        reach = np.full(len(start), math.inf) if reach is None else reach
        low, high = np.clip([centre - reach, centre + reach], -self.max_weight, self.max_weight)
        result = solve(
            goal.problem(low, high),
            strategy,
            x0=start,
            seed=int(self.rng.integers(2**32)),
            max_evals=min(evals, self.left),
            plugins=[_EnoughGradients()] if self.thrifty else [],
        )
        if goal is not self._goal:
            self._goal, self.curve = goal, []
        record = self.curve[-1][1] if self.curve else math.inf
        self.curve += [(self.spent + at, loss) for at, loss in result.history if loss < record]
        self.spent += result.nfev + result.njev
        weights: Array = result.x
        return weights
