"""A log scale for a label with a long upper tail. On its own scale, its few largest rows would decide the fit."""

from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, gt, instance_of, lt

from metaopt import Array

_SKEWED = 2.0  # the skewness of an exponential distribution
_MAX_ROWS = 2000  # on which the two scales are compared
_ALPHAS = np.logspace(-2, 4, 13)
_FINITE: Any = [instance_of(float), gt(-np.inf), lt(np.inf)]


@attrs.frozen
class LogScale:
    """The network learns log(label - origin), and the prediction is origin + factor * exp(its output)."""

    origin: float = attrs.field(validator=_FINITE)
    high: float = attrs.field(validator=_FINITE)  # the largest label in training, which no prediction exceeds
    factor: float = attrs.field(default=1.0, validator=[*_FINITE, ge(0)])

    def logs(self, labels: Array) -> Array:
        return np.log(labels - self.origin)

    def amounts(self, logs: Array) -> Array:
        """The predictions in the label's own units."""
        with np.errstate(over="ignore"):
            return np.minimum(self.origin + self.factor * np.exp(logs), self.high)

    def calibrated(self, labels: Array, logs: Array) -> "LogScale":
        """This scale with the factor that makes means of the fitted `logs`, whose exponentials are about medians.

        Duan's smearing estimate and the ratio of the totals both estimate it. One extreme row can inflate either,
        so the smaller is taken.
        """
        given = labels - self.origin
        fitted = np.exp(logs.clip(np.log(given.min()), np.log(given.max())))
        return attrs.evolve(self, factor=float(min(np.mean(given / fitted), given.sum() / fitted.sum())))


def choose_scale(inputs: Array, labels: Array) -> LogScale | None:
    """A log scale if the labels are skewed, and ridge regression predicts them better on it; else None."""
    from scipy import stats  # slow to import, and `predict` does without it

    excess = labels - labels.min()
    if len(np.unique(excess)) <= 2 or stats.skew(excess / excess.max()) <= _SKEWED:
        return None
    origin = 0.0 if labels.min() > 0 else labels.min() - np.quantile(excess[excess > 0], 0.25)
    if not origin < labels.min():  # the gap was lost in rounding
        return None
    scale = LogScale(float(origin), float(labels.max()))
    rows = np.linspace(0, len(labels) - 1, min(len(labels), _MAX_ROWS)).astype(int)
    inputs, labels = inputs[rows], labels[rows]
    logs = _left_out_predictions(inputs, scale.logs(labels))
    # Squared errors would leave this choice, too, to the largest rows.
    log_error = np.abs(scale.calibrated(labels, logs).amounts(logs) - labels).mean()
    plain_error = np.abs(_left_out_predictions(inputs, labels) - labels).mean()
    return scale if log_error < plain_error else None


def _left_out_predictions(inputs: Array, targets: Array) -> Array:
    """Ridge regression's prediction for each row from all other rows, at the penalty with the least squared error."""
    centred = inputs - inputs.mean(axis=0)
    spreads = centred.std(axis=0)
    axes, singular, _ = np.linalg.svd(centred / np.where(spreads > 0, spreads, 1), full_matrices=False)
    deviations = targets - targets.mean()
    shrinkage = singular[:, None] ** 2 / (singular[:, None] ** 2 + _ALPHAS)
    fitted = axes @ (shrinkage * (deviations @ axes)[:, None])
    leverages = 1 / len(targets) + axes**2 @ shrinkage
    errors = (deviations[:, None] - fitted) / (1 - leverages)
    predictions: Array = targets - errors[:, np.linalg.norm(errors, axis=0).argmin()]
    return predictions
