"""What a search sees of noisy limits: their believed means, with a margin."""

from collections.abc import Callable

import numpy as np

from metaopt.engine.weights import Weights
from metaopt.features.noise.candidates import MARGIN
from metaopt.features.noise.figures import are_usable, figures_of
from metaopt.features.noise.samples import LocalModel, Samples
from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Mask

_LEAST_NEW = 6  # samples between two fits
_NEW_SHARE = 0.01  # the same, as a share of all


class SmoothedLimits(Weights):
    """Weighs violations as the run's `Weights` do, after a local model has averaged the noise out of the limits.

    Ranked by single evaluations, a population drifts beyond a noisy limit until hardly any point seems to meet it.
    """

    def __init__(
        self,
        weights: Weights,
        samples: Samples,
        is_noisy: Callable[[], Mask],
        fresh: Callable[[], int],
        tolerance: float,
    ) -> None:
        self._weights = weights
        self._samples = samples
        self._is_noisy = is_noisy
        self._fresh = fresh  # the evaluations by which the answer will be judged
        self._tolerance = tolerance
        self._model: LocalModel | None = None
        self._fitted_at = 0  # samples

    def learn(self, points: Points) -> None:
        """Fit the model anew around these points, if enough samples have come since the last time."""
        self._weights.learn(points)
        samples = self._samples
        is_due = samples.added - self._fitted_at >= max(_LEAST_NEW, _NEW_SHARE * len(samples.rows))
        if is_due and samples.columns is not None and self._is_noisy()[samples.columns.limits].any():
            samples.join()
            centre = np.median(samples.places_of(points.x), axis=0)
            self._model = LocalModel(samples, samples.places_of(samples.rows_at(centre[None]))[0], self._is_noisy())
            self._fitted_at = samples.added

    def applied_to(self, points: Points) -> Points:
        model, columns = self._model, self._samples.columns
        figures = figures_of(points)
        if model is None or columns is None or not figures.shape[1] == columns.width == len(model.noise):
            return self._weights.applied_to(points)
        usable = are_usable(figures)
        near = usable & model.covers(self._samples.places_of(points.x))
        if near.any():
            believed = model.beliefs(points.x[near], self._samples.tamed(figures[near])).means
            figures[near] = np.where(model.noise > 0, believed, figures[near])
        errors = np.sqrt(model.noise / self._fresh())
        figures[:, columns.inequalities] += MARGIN * errors[columns.inequalities]
        excesses = columns.excesses(figures, self._tolerance + errors[columns.equalities])
        signed = {"inequalities": figures[:, columns.inequalities], "equalities": figures[:, columns.equalities]}
        details = {**points.details, **{name: table for name, table in signed.items() if table.size}}
        violations = np.where(usable, excesses.sum(axis=1), points.violations)
        return self._weights.applied_to(Points(points.x, points.values, violations, details))
