"""Choosing by cross-validation the weight decay, and how much of the prediction to leave to a linear model."""

import math
from typing import NamedTuple

import attrs
import numpy as np

from metaopt import Array, Indices
from metaopt_problems.fnn.goal import Goal
from metaopt_problems.fnn.linear import without_hidden_layers
from metaopt_problems.fnn.trainer import DESCENT, Trainer

FALLBACK = 1.0  # where the rows or the budget are too few to choose

_LESS, _MORE = (10.0, 3.0, 1.0, 0.3, 0.03, 0.001), (30.0, 100.0, 300.0, 1000.0)
_LINEAR = (1e4, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.01, 0.001)
_SHARES = np.linspace(0, 1, 11)
_FOLDS, _FEWEST_FOLDS = 5, 3
_MIN_ROWS = 5
_MAX_ROWS = 4000  # more would cost time and hardly change the choice
_ENOUGH_HELD_OUT = 600
_MIN_EVALS, _MAX_EVALS = 40, 160  # of one trial fit
_LINEAR_EFFORT = 4  # a linear fit starts from the last one, and gets this many times fewer evaluations
_CLEARLY_WORSE = 1.03
# A few rows say little, so a prior weighs in: log-normal around a usual alpha, and leaning to the linear model.
_USUAL, _USUAL_FOR_EACH_INPUT, _LOG_VARIANCE, _LEANING = 3.0, 0.5, 2.0, 2.0


class Choice(NamedTuple):
    alpha: float
    linear_alpha: float = FALLBACK
    linear_share: float = 0.0


def choose(trainer: Trainer, goal: Goal, blend: bool) -> Choice:
    """What the squared errors on held-out rows speak for. Spends at most half the budget."""
    unit = float(goal.importance.mean())  # so that the choice does not depend on the scale of the rows' weights
    sample = trainer.rng.permutation(len(goal.targets))[:_MAX_ROWS]
    fits = len(_LESS + _MORE) + len(_LINEAR) // _LINEAR_EFFORT
    affordable = trainer.left // (2 * fits * _MIN_EVALS)
    if len(sample) < _MIN_ROWS or not affordable:
        return Choice(FALLBACK * unit)
    folds = np.array_split(sample, _FOLDS if affordable >= _FOLDS else _FEWEST_FOLDS)
    folds = folds[: min(affordable, math.ceil(_ENOUGH_HELD_OUT / len(folds[0])))]
    trials = _Trials(trainer, goal, sample, folds, unit, min(_MAX_EVALS, trainer.left // (2 * fits * len(folds))))
    if len(goal.network.sizes) == 2:
        return Choice(trials.best_linear()[0])
    alpha, sums = trials.best_network()
    # The decay that keeps hidden units from fitting noise grows as the root of the rows; a linear model's does not.
    growth = len(goal.targets) / len(sample)
    if not blend:
        return Choice(alpha * math.sqrt(growth))
    linear_alpha, linear_sums = trials.best_linear()
    share = trials.best_share(linear_sums, sums)
    return Choice(alpha * math.sqrt(growth), linear_alpha, round(share / growth, 1))


@attrs.frozen
class _Trials:
    """Short fits on a sample of the rows, each without one of the folds."""

    trainer: Trainer
    goal: Goal
    sample: Indices
    folds: list[Indices]
    unit: float
    evals: int

    def best_network(self) -> tuple[float, Array]:
        """The best alpha, and its sums for the held-out rows."""
        # All alphas start from the same weights, so that luck in the start does not decide.
        starts = [self.trainer.first_weights(self.goal.network) for _ in self.folds]
        sums, errors = {}, {}
        for alphas in (_LESS, _MORE):
            for alpha in alphas:
                sums[alpha] = self._fit(self.goal, alpha, starts, self.evals)[1]
                errors[alpha] = self._error(sums[alpha])
                if not FALLBACK < alpha <= _LESS[0] and errors[alpha] > _CLEARLY_WORSE * min(errors.values()):
                    break
        return self._likeliest(sums, _USUAL)

    def best_linear(self) -> tuple[float, Array]:
        goal, sums = without_hidden_layers(self.goal), {}
        weights = [np.zeros(goal.network.n_parameters)] * len(self.folds)
        for alpha in _LINEAR:
            weights, sums[alpha] = self._fit(goal, alpha, weights, self.evals // _LINEAR_EFFORT)
        return self._likeliest(sums, _USUAL_FOR_EACH_INPUT * goal.network.sizes[0])

    def best_share(self, linear: Array, network: Array) -> float:
        """The mean of all shares for the linear model, each weighed by its probability."""
        logs = _LEANING * _SHARES + [self._evidence(share * linear + (1 - share) * network) for share in _SHARES]
        return float(np.average(_SHARES, weights=np.exp(logs - logs.max())))

    def _likeliest(self, sums: dict[float, Array], usual: float) -> tuple[float, Array]:
        best = max(
            sums, key=lambda alpha: self._evidence(sums[alpha]) - math.log(alpha / usual) ** 2 / (2 * _LOG_VARIANCE)
        )
        return best * self.unit, sums[best]

    def _fit(self, goal: Goal, alpha: float, starts: list[Array], evals: int) -> tuple[list[Array], Array]:
        """Each fold's weights, and their sums for its rows."""
        fitted, sums = [], []
        for held, start in zip(self.folds, starts, strict=True):
            trial = attrs.evolve(goal.on(np.setdiff1d(self.sample, held)), alpha=alpha * self.unit)
            fitted.append(self.trainer.run(trial, DESCENT, start, evals))
            sums.append(goal.network.predict(fitted[-1], goal.rows[held]))
        return fitted, np.vstack(sums)

    def _error(self, sums: Array) -> float:
        held = np.concatenate(self.folds)
        squares = np.square(self.goal.head.estimates(sums) - self.goal.targets[held]).sum(axis=1)
        return float(squares @ self.goal.importance[held]) / self.unit

    def _evidence(self, sums: Array) -> float:
        """The log-likelihood of the held-out rows, were their errors normal."""
        return -len(sums) / 2 * math.log(self._error(sums) or math.ulp(0))
