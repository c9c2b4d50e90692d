"""The settings that a search has tried, and their table of results."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from metaopt.errors import UsageError
from metaopt.sklearn.parameters import Setting, identity
from metaopt.sklearn.resources import Resource

# scikit-learn tells of failed fits only in words: in a warning or, if a whole batch failed, in a ValueError.
_FAILURE = re.compile(r"(\d+) fits failed with the following error:\n(.*?)(?=\n-{80}|\Z)", re.DOTALL)

Key = tuple[Hashable, float]  # a setting's identity, and the share of the resource that it had


class Trials:
    """Cross-validates batches of settings on the same folds. Unlike `evaluate`, it outlives a batch that fails."""

    def __init__(
        self, search: Any, evaluate: Callable[..., dict[str, Any]], context: Any, resource: Resource | None
    ) -> None:
        self.settings: dict[Key, Setting] = {}
        self._resource = resource
        self._search = search
        self._evaluate = evaluate
        self._context = context  # of scikit-learn's callbacks, or None
        self._cv = _SameFolds(search.cv) if hasattr(search.cv, "split") else None
        self._results: dict[str, Any] = {}  # the last that `evaluate` returned, which becomes `cv_results_`
        self._rows: dict[Key, int] = {}  # in those results, which lack the batches that failed
        self._failures: Counter[str] = Counter()

    @property
    def cost(self) -> float:
        """What has been spent, in whole evaluations."""
        return sum(share for _, share in self.settings)

    def has_tried(self, setting: Setting) -> bool:
        return (identity(setting), 1.0) in self.settings

    def fit(self, settings: list[Setting], share: float = 1.0) -> None:
        """Cross-validate those of `settings` that are new, with this share of the resource."""
        by_key = {(identity(setting), share): setting for setting in settings}
        new = {key: setting for key, setting in by_key.items() if key not in self.settings}
        if not new:
            return
        cv = self._cv
        if self._resource is not None:
            new = {key: self._resource.setting(setting, share) for key, setting in new.items()}
            cv = self._resource.splitter(cv, share)
        self.settings |= new
        if self._context:
            task = self._context.subcontext("batch", max_subtasks=None, sequential_subtasks=False)
            task.call_on_fit_task_begin(estimator=self._search)
            self._cross_validate(new, cv=cv, callback_ctx=task)
            task.call_on_fit_task_end(estimator=self._search)
        else:
            self._cross_validate(new, cv=cv)

    def score(self, setting: Setting, share: float = 1.0) -> float:
        """Return a tried setting's mean test score, by the metric that the search follows."""
        return self._score_of((identity(setting), share))

    def _score_of(self, key: Key) -> float:
        if key not in self._rows:
            return float(self._search.error_score)
        metrics = [name.removeprefix("mean_test_") for name in self._results if name.startswith("mean_test_")]
        refit = self._search.refit
        if metrics != ["score"] and refit and not callable(refit) and refit not in metrics:
            raise UsageError(f"refit must be False, a function or one of the metrics {metrics}, got {refit!r}")
        metric = refit if refit in metrics else metrics[0]
        means = self._results[f"mean_test_{metric}"]
        return float(means[self._rows[key]])

    def finish(self) -> None:
        """Report all failures at once, and complete the results."""
        details = "".join(
            f"\n{count} fits failed with the following error:\n{error}" for error, count in self._failures.items()
        )
        if not self._rows:
            raise ValueError(f"All the {self._failures.total()} fits failed.{details}")
        if len(self._rows) < len(self.settings):
            self._add_failed_rows()
        if self._resource is not None:
            self._resource.complete(self._results, np.array([share for _, share in self.settings]))
        if self._failures:
            splits = {name.split("_")[0] for name in self._results if name.startswith("split")}
            fits = len(self.settings) * len(splits)
            counted = f"{self._failures.total()} fits failed out of a total of {fits}"
            warnings.warn(f"{counted}, and score {self._search.error_score}.{details}", FitFailedWarning, stacklevel=2)
        elif not np.isfinite(list(map(self._score_of, self.settings))).all():
            warnings.warn("One or more of the test scores are non-finite", stacklevel=2)

    def _cross_validate(self, new: dict[Key, Setting], **options: Any) -> None:
        """Evaluate a batch, and count its failed fits instead of passing on their warning or error."""
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", FitFailedWarning)
                warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
                self._results = self._evaluate(list(new.values()), **options)
            self._rows |= {key: row for row, key in enumerate(new, len(self._rows))}
        except ValueError as error:
            if self._search.error_score == "raise" or not self._count_failures(str(error)):
                raise
        for warning in caught:
            if warning.category is not FitFailedWarning or not self._count_failures(str(warning.message)):
                warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)

    def _count_failures(self, message: str) -> bool:
        """Add the failed fits that a message tells of, and return whether there were any."""
        found = {error: int(count) for count, error in _FAILURE.findall(message)}
        self._failures.update(found)
        return bool(found)

    def _add_failed_rows(self) -> None:
        """Put the settings of the batches that failed whole into the results, in the order that they were tried."""
        results = self._results
        rows = [self._rows.get(key, -1) for key in self.settings]  # -1 is the entry appended below
        for name, column in results.items():
            if not name.startswith("param"):
                results[name] = np.append(column, self._failed_entry(name))[rows]
        for name in results:
            if name.startswith("rank_"):
                means = results[name.replace("rank_", "mean_", 1)]
                results[name] = rankdata(np.where(np.isnan(means), np.inf, -means), method="min").astype(np.int32)
        settings = list(self.settings.values())
        results["params"] = settings
        for name in dict.fromkeys(name for setting in settings for name in setting):
            values = np.fromiter((setting.get(name) for setting in settings), object)
            results[f"param_{name}"] = np.ma.array(values, mask=[name not in setting for setting in settings])

    def _failed_entry(self, column: str) -> Any:
        """Return what a failed setting has in this column of the results."""
        is_score = "_test_" in column or "_train_" in column
        if not is_score:
            return 0.0
        error_score = self._search.error_score
        return error_score * 0 if column.startswith("std_") else error_score  # the spread of NaN is NaN


class _SameFolds:
    """A splitter that repeats its first answer: an unseeded one would give each batch other folds."""

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter
        self._folds: list[Any] | None = None

    def split(self, *data: Any, **params: Any) -> list[Any]:
        if self._folds is None:
            self._folds = list(self._splitter.split(*data, **params))
        return self._folds
