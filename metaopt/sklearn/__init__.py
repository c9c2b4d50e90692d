"""`SearchCV`: hyperparameter search for scikit-learn estimators, by any strategy."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from sklearn.model_selection import RandomizedSearchCV

from metaopt.optimizer import Optimizer
from metaopt.sklearn.parameters import ParameterSpace, Setting, identity
from metaopt.sklearn.trials import Trials
from metaopt.strategy.algebra import Strategy


class SearchCV(RandomizedSearchCV):  # type: ignore[misc]
    """Search an estimator's parameters by cross-validation, choosing each setting by the scores so far.

    param_distributions: a dict from each parameter's name to a `Real`, `Integer`, `Choice`, list of options
        or distribution; or a list of such dicts.
    n_iter: how many distinct settings to try; all of them, if there are fewer.
    strategy: a spec. Each of its batches is fitted in parallel, and `n_jobs` never changes the search.
    random_state: seeds the search. With None a seed is drawn, and kept as `seed_`.

    The other arguments, and the attributes after `fit`, are those of `RandomizedSearchCV`. Of several
    metrics, the search follows the one that `refit` names, or else the first.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 50,
        strategy: str | Strategy = "bayes(batch=2)",
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: int | np.random.RandomState | None = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.strategy = strategy
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
            random_state=random_state,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]], *, callback_ctx: Any = None) -> None:
        """Try `n_iter` distinct settings. scikit-learn's `fit` calls this."""
        budget = int(self.n_iter)
        space = ParameterSpace(self.param_distributions, budget)
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        search = Optimizer(space.variables, self.strategy, maximize=True, max_evals=budget, seed=seed, noisy=False)
        self.seed_ = search.result.seed
        context = callback_ctx.subcontext("search", max_subtasks=None) if callback_ctx else None
        if context:
            context.call_on_fit_task_begin(estimator=self)
        trials = Trials(self, evaluate_candidates, context)

        while not search.done:
            asked = [space.setting_at(point) for point in search.ask()]
            trials.fit(asked)
            search.tell([trials.score(setting) for setting in asked])

        # What the strategy left of the budget, or spent on repeats, goes to random settings.
        trials.fit(_untried_settings(space, trials, budget, np.random.default_rng(self.seed_)))
        trials.finish()
        if context:
            context.call_on_fit_task_end(estimator=self)


def _untried_settings(space: ParameterSpace, trials: Trials, budget: int, rng: np.random.Generator) -> list[Setting]:
    """Return random settings that are new, enough to bring the trials up to `budget` if there are so many."""
    untried: dict[Hashable, Setting] = {}
    for setting in space.random_settings(rng, budget):
        if len(trials.settings) + len(untried) == budget:
            break
        if identity(setting) not in trials.settings:
            untried[identity(setting)] = setting
    return list(untried.values())
