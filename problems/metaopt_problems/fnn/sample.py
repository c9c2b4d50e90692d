"""What an estimator learns from: its rows, their weights and their scaling."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

from metaopt import Array, Indices, UsageError
from metaopt_problems.fnn.activations import Floats
from metaopt_problems.fnn.copies import number_copies
from metaopt_problems.fnn.model import Scaling


def learn_scaling(columns: Any, importance: Array) -> Scaling:
    # Divided by its tiny deviation, a rare flag would be huge, and free of weight decay. It gets half its range.
    if sparse.issparse(columns):
        low, high = (ends.toarray().ravel() for ends in (columns.min(axis=0), columns.max(axis=0)))
        scaling = Scaling(np.zeros(len(low)), np.where(low < high, (high - low) / 2, 1.0))
        # Only columns that are mostly filled are centred, which at most doubles their memory.
        filled = np.flatnonzero(2 * np.bincount(columns.indices, minlength=len(low)) > len(importance))
        if len(filled):
            dense = learn_scaling(columns[:, filled].toarray(), importance)
            scaling.mean[filled], scaling.scale[filled] = dense.mean, dense.scale
        return scaling
    scaler = StandardScaler().fit(columns, sample_weight=importance / importance.mean())
    low, high = columns.min(axis=0).astype(float), columns.max(axis=0).astype(float)
    flags = ((columns == low) | (columns == high)).all(axis=0) & (low < high)
    return Scaling(scaler.mean_, np.where(flags, (high - low) / 2, scaler.scale_))


def check_weights(sample_weight: Any, rows: int, by_class: Array | None = None) -> Array | None:
    if sample_weight is None and by_class is None:
        return None
    given = np.full(rows, sample_weight or 0) if np.isscalar(sample_weight) else sample_weight
    weights: Array = np.ones(rows)
    if given is not None:
        weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise UsageError(f"sample_weight must have one number for each of the {rows} rows, got shape {weights.shape}")
    weights = weights if by_class is None else weights * by_class
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise UsageError("sample and class weights must be finite and at least 0, and not all zero")
    return weights


class Sample(NamedTuple):
    """The rows to learn from. Copies are one row with their weights added up, so no fold learns what it is asked."""

    rows: Any
    targets: Floats
    importance: Array
    y: Any  # of the given rows whose weight is not zero
    weights: Array | None  # of those rows, if the user gave any
    places: Indices  # of those rows among `rows`

    @classmethod
    def of(cls, X: Any, y: Any, targets: Floats, weights: Array | None) -> "Sample":
        if sparse.issparse(X):
            X = sparse.csr_array(X, dtype=np.float64, copy=True)
            X.sum_duplicates()
            X.eliminate_zeros()
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            X, y, targets, weights = X[kept], y[kept], targets[kept], weights[kept]
        copies = number_copies(X, targets)
        places = np.arange(len(y)) if copies is None else copies
        first = np.unique(places, return_index=True)[1]
        return cls(X[first], targets[first], np.bincount(places, weights).astype(float), y, weights, places)
