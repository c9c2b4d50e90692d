"""What `metaopt train` shows: a summary, JSON, and a picture."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.toolkit import replacing
from metaopt_problems.fnn.tabular.features import Feature, NumberFeature, TextFeature
from metaopt_problems.fnn.tabular.train import Training

_LISTED = 12  # names on one line, and classes with numbers in the picture
_WIDEST = 40  # a longer name pushes only its own row out of line
_BLUE = "#0072B2"


def facts(training: Training) -> dict[str, Any]:
    trained, estimator = training.trained, training.estimator
    return {
        "task": training.labels.task,
        "label": trained.label,
        "classes": trained.classes,
        "log_scale": trained.log_scale is not None,
        "train_rows": len(training.labels.values) - len(training.truth),
        "test_rows": len(training.truth),
        "unlabelled_rows": training.unlabelled,
        "numbers": [feature.name for feature in trained.features if isinstance(feature, NumberFeature)],
        "categories": [feature.name for feature in trained.features if isinstance(feature, TextFeature)],
        "left_out": training.left_out,
        "columns": _columns(training),
        "repeated_rows": training.copies,
        "leaks": training.leaks,
        "layers": trained.model.network.sizes,
        "activation": estimator.activation,
        "alpha": estimator.alpha_,
        "linear_share": estimator.linear_share_,
        "evaluations": estimator.n_evals_,
        "seed": estimator.random_state,
        "scores": training.scores.get("network", {}),
        "linear": training.scores.get("linear", {}),
        "baseline": training.scores.get("trivial", {}),
        "class_scores": training.by_class,
    }


def _columns(training: Training) -> dict[str, str]:
    """How each column was taken, in the file's order."""
    taken = {feature.name: _describe(feature) for feature in training.trained.features}
    taken |= {name: f"left out: {reason}" for name, reason in training.left_out.items()}
    taken[training.trained.label] = "the label"
    return {name: taken[name] for name in training.columns if name in taken}


def _describe(feature: Feature) -> str:
    if isinstance(feature, TextFeature):
        return f"categories: {_listing([name[:20] or '(missing)' for name in feature.categories], 5)}"
    gaps = f"; a gap is {feature.fill:.6g}" if feature.flagged else ""
    return f"numbers from {feature.low:.6g} to {feature.high:.6g} {feature.unit}".rstrip() + gaps


def summary(training: Training, saved: Path) -> str:
    fact = facts(training)
    unlabelled = f", {training.unlabelled:,} left out for want of a label" if training.unlabelled else ""
    decay = f"weight decay {fact['alpha']:g}"
    linear = f"; a linear model gives {fact['linear_share']:.0%} of its output" if fact["linear_share"] else ""
    rows = [
        ("task", f"{fact['task']} of {fact['label']} ({training.labels.reason})"),
        ("classes", _listing(fact["classes"] or [], _LISTED)),
        ("scale", "the label has a long tail, so the models learn its logarithm" if fact["log_scale"] else ""),
        ("rows", f"{fact['train_rows']:,} to train, {fact['test_rows']:,} held out{unlabelled}"),
        ("repeats", f"{training.copies:,} of the rows; equal rows stay on one side" if training.copies else ""),
        ("network", f"{'-'.join(map(str, fact['layers']))} {fact['activation']}, {decay}{linear}"),
        ("evaluations", f"{fact['evaluations']:,}, seed {fact['seed']}"),
        ("saved", str(saved)),
    ]
    tables = [[row for row in rows if row[1]], [("column", "taken as"), *fact["columns"].items()]]
    if training.scores:
        trivial = "always the mean" if fact["classes"] is None else "always the commonest class"
        tables.append([("held-out score", *(trivial if model == "trivial" else model for model in training.scores))])
        for name in fact["scores"]:
            tables[-1].append((name.replace("_", " "), *(_figure(own[name]) for own in training.scores.values())))
    if training.by_class:
        tables.append([("class", "precision", "recall", "f1", "rows")])
        for name, own in training.by_class.items():
            tables[-1].append((name, *(_figure(own[score]) for score in tables[-1][0][1:-1]), f"{own['rows']:,}"))
    leaks = [
        _printable(f"Note: {name!r} alone gives the label away. If new rows lack it, pass --ignore {shlex.quote(name)}")
        for name in training.leaks
    ]
    return "\n\n".join([*map(_aligned, tables), *leaks])


def loss_to_baseline(training: Training) -> str:
    """A note if the model loses to a constant prediction on the held-out rows; else ""."""
    if not training.scores:
        return ""
    own, trivial = training.scores["network"], training.scores["trivial"]
    if training.trained.classes is None:
        score, constant = "rmse", "the mean"
        loses = own[score] > trivial[score]
    else:
        score, constant = "accuracy", "the commonest class"
        loses = own[score] < trivial[score]
    if not loses:
        return ""
    cause = "The columns may say little about the label, or the rows or the evaluations may be too few"
    if training.trained.log_scale is not None and own["mae"] < trivial["mae"]:
        cause = "Its mae is the better one; with this label's long tail, a few rows decide the rmse"
    return (
        f"the saved model is worse than always predicting {constant}: on the {len(training.truth):,} held-out rows "
        f"its {score} is {_figure(own[score])} against {_figure(trivial[score])}. {cause}"
    )


def _aligned(rows: list[Any]) -> str:
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*rows, strict=True)]
    return "\n".join(_printable("   ".join(map(str.ljust, row, widths)).rstrip()) for row in rows)


def _figure(value: float) -> str:
    return f"{value:.3f}" if 0.01 <= abs(value) < 1e6 or not value else f"{value:.3g}"


def _listing(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def plot(training: Training, path: Path) -> None:
    """Save the loss curve and, beside it, the held-out predictions against the truth."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    estimator, panels = training.estimator, 2 if len(training.truth) else 1
    with rc_context({"text.parse_math": False, "pdf.fonttype": 42}):
        figure = Figure(figsize=(5.5 * panels, 4.4), dpi=150, layout="constrained")
        curve, *others = figure.subplots(1, panels, squeeze=False)[0]
        spent, losses = [*estimator.loss_curve_evals_, estimator.n_evals_], [*estimator.loss_curve_, estimator.loss_]
        curve.step(spent, losses, where="post", color=_BLUE)
        curve.set(xlabel="evaluations", ylabel="least loss so far", title="The final fit", ylim=(0, None))
        curve.grid(alpha=0.3)
        for axes in others:
            (_scatter if training.trained.classes is None else _confusion)(axes, training)
            label = _printable(training.trained.label)[:30]
            axes.set(
                xlabel=f"predicted {label}", ylabel=f"true {label}", title=f"{len(training.truth):,} held-out rows"
            )
        with replacing(path) as temporary:
            figure.savefig(temporary)


def _scatter(axes: Any, training: Training) -> None:
    axes.scatter(training.predicted, training.truth, s=12, alpha=0.6, color=_BLUE, linewidths=0, rasterized=True)
    axes.axline((training.truth[0], training.truth[0]), slope=1, color="grey", linewidth=1)


def _confusion(axes: Any, training: Training) -> None:
    names = [_printable(name)[:20] for name in training.trained.classes or []]
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (training.truth.astype(int), training.predicted.astype(int)), 1)
    axes.imshow(counts, cmap="Blues")
    ticks = range(0, len(names), 1 + len(names) // (2 * _LISTED))
    axes.set_xticks(ticks, [names[tick] for tick in ticks], rotation=45, ha="right")
    axes.set_yticks(ticks, [names[tick] for tick in ticks])
    for (row, column), count in np.ndenumerate(counts) if len(names) <= _LISTED else []:
        axes.text(column, row, count, ha="center", va="center", color="white" if 2 * count > counts.max() else "black")
