"""Finding a column that gives the label away by itself, as one that was filled in afterwards does."""

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import cohen_kappa_score, r2_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from metaopt import Array

_MIN_ROWS, _MAX_ROWS = 20, 2000
_CLASSES, _AMOUNTS = 0.98, 0.999  # the agreement beyond chance, and the share of variance, that are too good
_MIN_OTHERS = 5  # a few rows of a rare class may stand apart by luck


def gives_away(values: Array, labels: Array, is_class: bool) -> bool:
    """Whether one column's `values`, NaN where missing, predict the `labels` next to perfectly."""
    order = np.random.default_rng(0).permutation(len(labels))[:_MAX_ROWS]
    ranks, labels = rankdata(np.nan_to_num(values[order], nan=-np.inf))[:, None], labels[order]
    others = len(labels) - np.unique(labels, return_counts=True)[1].max()
    if len(labels) < _MIN_ROWS or others < _MIN_OTHERS or not np.ptp(ranks):
        return False
    if not is_class and np.corrcoef(ranks[:, 0], rankdata(labels))[0, 1] ** 2 >= _AMOUNTS:
        return True
    tree, predicted = (DecisionTreeClassifier if is_class else DecisionTreeRegressor)(random_state=0), labels.copy()
    for fold in range(3):
        held = np.arange(len(labels)) % 3 == fold
        predicted[held] = tree.fit(ranks[~held], labels[~held]).predict(ranks[held])
        if r2_score(labels[held], predicted[held]) < 0.5:
            return False
    return bool(
        cohen_kappa_score(labels, predicted) >= _CLASSES if is_class else r2_score(labels, predicted) >= _AMOUNTS
    )
