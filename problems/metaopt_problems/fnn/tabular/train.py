"""The work of `metaopt train`: split, fit, and score on the rows that were held out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from metaopt import Array, Indices, UsageError
from metaopt.toolkit.cells import Columns
from metaopt_problems.fnn.copies import number_copies
from metaopt_problems.fnn.estimators import FNNClassifier, FNNRegressor
from metaopt_problems.fnn.network import MAX_PARAMETERS, count_parameters
from metaopt_problems.fnn.tabular.features import encode, learn_features
from metaopt_problems.fnn.tabular.labels import Labels, read_labels
from metaopt_problems.fnn.tabular.leaks import gives_away
from metaopt_problems.fnn.tabular.log_scale import LogScale, choose_scale
from metaopt_problems.fnn.tabular.model_file import TableModel
from metaopt_problems.fnn.tabular.scores import amount_scores, class_scores, each_class

MIN_ROWS = 5

Estimator = FNNClassifier | FNNRegressor


class Training(NamedTuple):
    trained: TableModel
    estimator: Estimator
    labels: Labels  # of the rows that have one
    unlabelled: int
    columns: list[str]  # the names in the file's order
    left_out: dict[str, str]  # columns, with the reason
    copies: int  # rows that repeat another, and went to its side of the split
    leaks: list[str]  # columns that alone give the label away
    truth: Array  # of the held-out rows
    predicted: Array
    # Of the "network", a "linear" model, and the "trivial" one: the training rows' commonest class, or their mean.
    scores: dict[str, dict[str, float]]
    by_class: dict[str, dict[str, Any]]


class _Fit(NamedTuple):
    """A fitted estimator, with the log scale of its targets if they have one."""

    estimator: Estimator
    log_scale: LogScale | None

    def predict(self, inputs: Array) -> Array:
        outputs: Array = self.estimator.predict(inputs)
        return outputs if self.log_scale is None else self.log_scale.amounts(outputs)


def train_table(
    columns: Columns,
    label: str,
    task: str | None,
    ignore: Sequence[str],
    text: Sequence[str],
    test_size: float,
    seed: int,
    **settings: Any,
) -> Training:
    """`settings` go to the estimator."""
    table = columns.table
    target, as_text = table.find(label), set(map(table.find, text))
    ignored = set(map(table.find, ignore)) - {target}
    skip = {target, *ignored}
    if len(table.cells) < MIN_ROWS:
        raise UsageError(f"{table.path} has {len(table.cells)} rows below its header; training needs {MIN_ROWS}")
    labels = read_labels(columns, target, task, target in as_text)
    known = ~np.isnan(labels.values)
    if known.sum() < MIN_ROWS:
        raise UsageError(f"{table.path} has {known.sum()} rows with a label; training needs {MIN_ROWS}")
    labels = labels._replace(values=labels.values[known])
    if not known.all():
        columns = attrs.evolve(columns, table=attrs.evolve(table, cells=table.cells[known]))

    # Rows are equal if they are so in the columns that count, whatever their ids.
    y, everything = labels.values, np.arange(known.sum())
    usable = learn_features(columns, everything, skip, as_text)[0]
    values = {feature.name: feature.values(columns) for feature in usable}
    originals = _originals(np.column_stack(list(values.values())), y)
    distinct = np.unique(originals)
    is_held = np.isin(originals, distinct[_held_out(labels._replace(values=y[distinct]), test_size, seed)])
    train, test = everything[~is_held], everything[is_held]

    features, left_out = learn_features(columns, train, skip, as_text)
    inputs, kind = encode(features, columns), FNNRegressor if labels.classes is None else FNNClassifier
    log_scale = choose_scale(inputs[train], y[train]) if labels.classes is None else None
    fit = _fit(kind(random_state=seed, **settings), inputs[train], y[train], log_scale)
    predicted = fit.predict(inputs[test]) if len(test) else np.empty(0)
    trained = TableModel(
        label=table.names[target],
        classes=labels.classes,
        missing=list(columns.missing),
        features=features,
        model=fit.estimator.model_,
        places=0 if table.has_header else len(table.names),
        log_scale=fit.log_scale,
    )
    return Training(
        trained=trained,
        estimator=fit.estimator,
        labels=labels,
        unlabelled=int((~known).sum()),
        columns=[name or f"column {place + 1}" for place, name in enumerate(table.names)],
        left_out=left_out | {table.names[column]: "as asked" for column in sorted(ignored)},
        copies=len(y) - len(distinct),
        leaks=[name for name in values if gives_away(values[name][distinct], y[distinct], bool(labels.classes))],
        truth=y[test],
        predicted=predicted,
        scores=_scores(fit, inputs, y, train, test) if len(test) else {},
        by_class=each_class(y[test], predicted, labels.classes) if labels.classes and len(test) else {},
    )


def _originals(rows: Array, y: Array) -> Indices:
    """For each row, the first that it is a copy of, or itself."""
    # A counter, under whatever name, would make every row differ.
    is_counter = np.array([not (column % 1).any() and len(np.unique(column)) == len(y) for column in rows.T])
    copies = number_copies(rows if is_counter.all() else rows[:, ~is_counter], y[:, None])
    if copies is None or copies.max() + 1 < MIN_ROWS:
        return np.arange(len(y))
    first: Indices = np.unique(copies, return_index=True)[1]
    return first[copies]


def _held_out(labels: Labels, test_size: float, seed: int) -> Indices:
    """The test rows. Each class is split in the same proportion, and keeps a row to train on."""
    order = np.random.default_rng(seed).permutation(len(labels.values))
    groups = np.zeros(len(order)) if labels.classes is None else labels.values[order]
    # A row's turn is its place within its class, from 0 up to 1. The last turns are held out.
    turns = np.empty(len(order))
    for group in np.unique(groups):
        members = groups == group
        turns[members] = (np.arange(members.sum()) + 0.5) / members.sum()
        turns[members.argmax()] = 0
    held = min(max(2, round(test_size * len(order))), int(np.count_nonzero(turns))) if test_size else 0
    return order[np.argsort(turns, kind="stable")][len(order) - held :]


def _fit(estimator: Estimator, inputs: Array, y: Array, log_scale: LogScale | None) -> _Fit:
    if log_scale is None:
        return _Fit(estimator.fit(inputs, y), None)
    estimator.fit(inputs, log_scale.logs(y))
    return _Fit(estimator, log_scale.calibrated(y, estimator.predict(inputs)))


def _scores(fit: _Fit, inputs: Array, y: Array, train: Indices, test: Indices) -> dict[str, dict[str, float]]:
    network, fits = fit.estimator, {"network": fit}
    if count_parameters([inputs.shape[1], network.model_.network.sizes[-1]]) <= MAX_PARAMETERS:
        # Without hidden layers it is ridge or logistic regression, with its decay cross-validated.
        linear = type(network)((), random_state=network.random_state)
        fits["linear"] = _fit(linear, inputs[train], y[train], fit.log_scale)
    if isinstance(network, FNNRegressor):
        outputs = {name: own.predict(inputs[test]) for name, own in fits.items()}
        outputs["trivial"] = np.full(len(test), y[train].mean())
    else:
        outputs = {name: own.estimator.predict_proba(inputs[test]) for name, own in fits.items()}
        outputs["trivial"] = np.tile(np.bincount(y[train].astype(int)), (len(test), 1))
    score = amount_scores if isinstance(network, FNNRegressor) else class_scores
    return {name: score(y[test], output) for name, output in outputs.items()}
