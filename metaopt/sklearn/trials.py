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

# scikit-learn tells of failed fits only in words: in a warning or, if a whole batch failed, in a ValueError.
_FAILURE = re.compile(r"(\d+) fits failed with the following error:\n(.*?)(?=\n-{80}|\Z)", re.DOTALL)


class Trials:
    """Cross-validates batches of settings on the same folds. Unlike `evaluate`, it outlives a batch that fails."""

    def __init__(self, search: Any, evaluate: Callable[..., dict[str, Any]], context: Any) -> None:
        self.settings: dict[Hashable, Setting] = {}
        self._search, self._evaluate, self._context = search, evaluate, context
        self._cv = _SameFolds(search.cv) if hasattr(search.cv, "split") else None
        self._results: dict[str, Any] = {}  # the last that `evaluate` returned, which becomes `cv_results_`
        self._rows: dict[Hashable, int] = {}  # in those results, which lack the batches that failed
        self._failures: Counter[str] = Counter()

    def fit(self, settings: list[Setting]) -> None:
        """Cross-validate those of `settings` that are new."""
        new = {key: setting for setting in settings if (key := identity(setting)) not in self.settings}
        if not new:
            return
        self.settings |= new
        if self._context:
            task = self._context.subcontext("batch", max_subtasks=None, sequential_subtasks=False)
            task.call_on_fit_task_begin(estimator=self._search)
            self._attempt(new, callback_ctx=task)
            task.call_on_fit_task_end(estimator=self._search)
        else:
            self._attempt(new)

    def merit(self, setting: Setting) -> float:
        """The mean test score that the search follows."""
        if identity(setting) not in self._rows:
            return float(self._search.error_score)
        metrics = [name.removeprefix("mean_test_") for name in self._results if name.startswith("mean_test_")]
        refit = self._search.refit
        if metrics != ["score"] and refit and not callable(refit) and refit not in metrics:
            raise UsageError(f"refit must be False, a function or one of the metrics {metrics}, got {refit!r}")
        means = self._results[f"mean_test_{refit if refit in metrics else metrics[0]}"]
        return float(means[self._rows[identity(setting)]])

    def finish(self) -> None:
        """Tell of all failures at once, and complete the results."""
        details = "".join(
            f"\n{count} fits failed with the following error:\n{error}" for error, count in self._failures.items()
        )
        if not self._rows:
            raise ValueError(f"All the {self._failures.total()} fits failed.{details}")
        if len(self._rows) < len(self.settings):
            self._add_failed_rows()
        if self._failures:
            fits = len(self.settings) * len({name.split("_")[0] for name in self._results if name.startswith("split")})
            counted = f"{self._failures.total()} fits failed out of a total of {fits}"
            warnings.warn(f"{counted}, and score {self._search.error_score}.{details}", FitFailedWarning, stacklevel=2)
        elif not np.isfinite(list(map(self.merit, self.settings.values()))).all():
            warnings.warn("One or more of the test scores are non-finite", stacklevel=2)

    def _attempt(self, new: dict[Hashable, Setting], **options: Any) -> None:
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", FitFailedWarning)
                warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
                self._results = self._evaluate(list(new.values()), cv=self._cv, **options)
            self._rows |= {key: row for row, key in enumerate(new, len(self._rows))}
        except ValueError as error:
            if self._search.error_score == "raise" or not self._count_failures(str(error)):
                raise
        for warning in caught:
            if warning.category is not FitFailedWarning or not self._count_failures(str(warning.message)):
                warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)

    def _count_failures(self, message: str) -> bool:
        found = {error: int(count) for count, error in _FAILURE.findall(message)}
        self._failures.update(found)
        return bool(found)

    def _add_failed_rows(self) -> None:
        results, settings = self._results, list(self.settings.values())
        rows = [self._rows.get(key, -1) for key in self.settings]
        for name, column in results.items():
            if not name.startswith("param"):
                score = self._search.error_score * (0 if name.startswith("std_") else 1)
                results[name] = np.append(column, score if "_test_" in name or "_train_" in name else 0.0)[rows]
        for name in filter(lambda name: name.startswith("rank_"), results):
            means = results[name.replace("rank_", "mean_", 1)]
            results[name] = rankdata(np.where(np.isnan(means), np.inf, -means), method="min").astype(np.int32)
        results["params"] = settings
        for name in dict.fromkeys(name for setting in settings for name in setting):
            values = np.fromiter((setting.get(name) for setting in settings), object)
            results[f"param_{name}"] = np.ma.array(values, mask=[name not in setting for setting in settings])


class _SameFolds:
    """A splitter that repeats its first answer: an unseeded one would give each batch other folds."""

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter
        self._folds: list[Any] | None = None

    def split(self, *data: Any, **params: Any) -> list[Any]:
        if self._folds is None:
            self._folds = list(self._splitter.split(*data, **params))
        return self._folds
