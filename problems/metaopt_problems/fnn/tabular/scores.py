"""Scores on the held-out rows."""

from typing import Any

import numpy as np
from sklearn import metrics

from metaopt import Array


def amount_scores(truth: Array, predicted: Array) -> dict[str, float]:
    return {
        "r2": float(metrics.r2_score(truth, predicted)),
        "rmse": float(metrics.root_mean_squared_error(truth, predicted)),
        "mae": float(metrics.mean_absolute_error(truth, predicted)),
    }


def class_scores(truth: Array, chances: Array) -> dict[str, float]:
    """Means are over the classes that occur. So is the AUC, of each against the rest, if several do."""
    present, predicted = np.unique(truth).astype(int), chances.argmax(axis=1)
    macro = {"labels": present, "average": "macro", "zero_division": 0}
    scores = {
        "accuracy": float(metrics.accuracy_score(truth, predicted)),
        "balanced_accuracy": float(metrics.recall_score(truth, predicted, **macro)),
        "macro_f1": float(metrics.f1_score(truth, predicted, **macro)),
    }
    if len(present) > 1:
        scores["auc"] = float(np.mean([metrics.roc_auc_score(truth == code, chances[:, code]) for code in present]))
    return scores


def each_class(truth: Array, predicted: Array, classes: list[str]) -> dict[str, dict[str, Any]]:
    """The scores of each class that has held-out rows."""
    columns = metrics.precision_recall_fscore_support(
        truth, predicted, labels=range(len(classes)), average=None, zero_division=0
    )
    return {
        name: {"precision": float(precision), "recall": float(recall), "f1": float(f1), "rows": int(rows)}
        for name, precision, recall, f1, rows in zip(classes, *columns, strict=True)
        if rows
    }
