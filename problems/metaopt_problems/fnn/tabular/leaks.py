"""Finding a column that gives the label away by itself, as one that was filled in afterwards does."""

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import cohen_kappa_score

from metaopt import Array

_MIN_ROWS, _MAX_ROWS = 20, 2000
_CLASSES, _AMOUNTS = 0.98, 0.999  # the agreement beyond chance, and the share of variance, that are too good
_MIN_OTHERS = 5  # a few rows of a rare class may stand apart by luck


def gives_away(values: Array, labels: Array, is_class: bool) -> bool:
    """Whether one column's `values`, NaN where missing, predict the `labels` next to perfectly."""
    order = np.random.default_rng(0).permutation(len(labels))[:_MAX_ROWS]
    ranks, labels = rankdata(np.nan_to_num(values[order], nan=-np.inf)), labels[order]
    others = len(labels) - np.unique(labels, return_counts=True)[1].max()
    if len(labels) < _MIN_ROWS or others < _MIN_OTHERS or not np.ptp(ranks):
        return False
    if not is_class and np.corrcoef(ranks, rankdata(labels))[0, 1] ** 2 >= _AMOUNTS:
        return True
    predicted = labels.copy()
    for fold in range(3):
        held = np.arange(len(labels)) % 3 == fold
        predicted[held] = _by_nearest(ranks[held], ranks[~held], labels[~held], is_class)
        if not _explains(predicted[held], labels[held], 0.5):
            return False
    return (
        bool(cohen_kappa_score(labels, predicted) >= _CLASSES) if is_class else _explains(predicted, labels, _AMOUNTS)
    )


def _by_nearest(wanted: Array, ranks: Array, labels: Array, is_class: bool) -> Array:
    """The commonest class, or the mean label, at the nearest of `ranks`. That is what a full decision tree predicts."""
    levels, level_of = np.unique(ranks, return_inverse=True)
    if is_class:
        classes, class_of = np.unique(labels, return_inverse=True)
        counts = np.zeros((len(levels), len(classes)))
        np.add.at(counts, (level_of, class_of), 1)
        usual = classes[counts.argmax(axis=1)]
    else:
        usual = np.bincount(level_of, labels) / np.bincount(level_of)
    predicted: Array = usual[np.searchsorted((levels[:-1] + levels[1:]) / 2, wanted)]
    return predicted


def _explains(predicted: Array, labels: Array, share: float) -> bool:
    """Whether the predictions account for this share of the labels' variance."""
    return bool(np.mean((labels - predicted) ** 2) <= (1 - share) * np.var(labels))
