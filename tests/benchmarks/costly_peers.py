"""The peers of costly.py. None learns from a failure, so each is told the worst figures so far in its place."""

import contextlib

import numpy as np
import optuna
from scipy import optimize

from metaopt import Choice, Integer


class Spent(Exception):
    """The budget is."""


def run(name, evaluator, budget, seed):
    """Return the variables of the peer's best point."""
    return (cobyqa if name == "COBYQA" else study)(name, evaluator, budget, seed)


def worst_of(outcomes):
    """Return what stands for a failure, or None if nothing has succeeded."""
    known = [outcome for outcome in outcomes if outcome is not None]
    return [np.max(figures, axis=0).tolist() for figures in zip(*known, strict=True)] or None


def suggested(trial, name, variable):
    if isinstance(variable, Choice):
        return trial.suggest_categorical(name, variable.options)
    if isinstance(variable, Integer):
        return trial.suggest_int(name, variable.low, variable.high)
    return trial.suggest_float(name, variable.low, variable.high, log=variable.log)


def study(name, evaluator, budget, seed):
    """GPSampler is told whether there is noise, as its manual advises."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    case = evaluator.case
    if name == "GPSampler":
        sampler = optuna.samplers.GPSampler(seed=seed, deterministic_objective=not case.noise)
    else:
        sampler = optuna.samplers.TPESampler(seed=seed)

    def objective(trial):
        outcome = evaluator([suggested(trial, *item) for item in case.space.items()]) or worst_of(evaluator.outcomes)
        if outcome is None:
            raise optuna.TrialPruned
        for number, figure in enumerate(outcome[1]):
            trial.set_constraint(f"c{number}", float(figure))
        return outcome[0]

    trials = optuna.create_study(directions=["minimize"] * case.objectives, sampler=sampler)
    trials.optimize(objective, n_trials=budget)
    return list(trials.best_params.values()) if case.noise else None


def cobyqa(name, evaluator, budget, seed):
    """It starts at the centre of the unit box with a radius of a quarter, and again at random when it converges."""
    low, high = np.array([(variable.low, variable.high) for variable in evaluator.case.space.values()]).T
    told = {}

    def figures(unit):
        if tuple(unit) not in told:
            if len(told) == budget:
                raise Spent
            outcome = evaluator(low + unit.clip(0, 1) * (high - low)) or worst_of(evaluator.outcomes)
            told[tuple(unit)] = outcome
        if told[tuple(unit)] is None:
            raise StopIteration
        return told[tuple(unit)]

    rng, start = np.random.default_rng(seed), np.full(len(low), 0.5)
    with contextlib.suppress(Spent):
        while True:
            with contextlib.suppress(StopIteration):
                limits = optimize.NonlinearConstraint(lambda unit: figures(unit)[1], -np.inf, 0)
                optimize.minimize(
                    lambda unit: figures(unit)[0][0],
                    start,
                    method="COBYQA",
                    bounds=[(0, 1)] * len(low),
                    constraints=[limits] if len(figures(start)[1]) else [],
                    options={"initial_tr_radius": 0.25},
                )
            start = rng.random(len(low))
    best = min(told, key=lambda unit: told[unit][0][0] if told[unit] else np.inf)
    return (low + np.array(best) * (high - low)).tolist()
