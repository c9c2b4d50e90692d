import attrs

from metaopt import Brief, Strategy
from metaopt_plugins.auto.by_hand import by_hand
from metaopt_plugins.auto.conditional import conditional
from metaopt_plugins.auto.constrained import constrained
from metaopt_plugins.auto.costly import has_few_evaluations, with_models
from metaopt_plugins.auto.discrete import discrete
from metaopt_plugins.auto.noisy import noisy
from metaopt_plugins.auto.plan import Plan
from metaopt_plugins.auto.real import fit, real
from metaopt_plugins.auto.settling import settling
from metaopt_plugins.distinct import Distinct
from metaopt_plugins.until_noise import UntilNoise

_ASSUMED_EVALS_PER_DIM = 2000  # where only iterations or time are limited


@attrs.frozen
class Auto(Strategy):
    """The default: a composition picked from the dimension, budget, bounds, kinds of variable and constraints.

    With a few hundred evaluations or fewer, the models of `bayes` lead, and a descent adds the last digits. With more:
    a descent, a search along the coordinates, CMA-ES from the best point, and then restarts of CMA-ES with a large
    population and of the descent. The descent is `lbfgs`; `trust_region` at small budgets, `sqp` under constraints,
    `levenberg_marquardt` in a fit, and `flips` on discrete variables. It finds out whether the objective is noisy, and
    then changes to another composition. With `parallel` above 1 it fills the workers with larger batches, and with
    other searches on `islands`. The result's `strategy` shows what it chose.
    With no stated budget it stops once its restarts agree. For `suggest` it is `bayes`, or `ga` in many variables.
    An objective that yields, or has a `Fidelity`, gets `halving`.
    Permutations go to `anneal`, which learns its moves, with descents in between for real variables beside them.
    With more evaluations, several objectives get descents to weighted goals, and then a growing population.
    """

    def resolve(self, brief: Brief) -> Strategy:
        evals = brief.max_evals or _ASSUMED_EVALS_PER_DIM * brief.dim
        plan = Plan(brief, int(min(evals, brief.size)))
        if brief.by_hand:
            return by_hand(plan).resolve(brief)
        if brief.has_looks and not brief.is_child:
            from metaopt_plugins.auto.looks import with_looks

            if (looking := with_looks(brief, self)) is not None:
                return looking.resolve(brief)
        if brief.objectives > 1:
            return _for_front(plan, evals).resolve(brief)
        if brief.keys:
            from metaopt_plugins.auto.orders import orders

            return orders(plan).resolve(brief)
        kind = constrained if brief.constrained else fit if plan.can_fit else discrete if brief.integers else real
        exact, rough = kind(plan), noisy(Plan(brief, evals))
        exact = conditional(plan, exact) if brief.conditional else exact
        if brief.parallel > 1 and not brief.is_child:
            from metaopt_plugins.auto.parallel import parallel

            exact, rough = parallel(plan, exact), rough.widened(brief)
        if not brief.conditional:
            exact = with_models(plan, exact)
        if brief.size >= evals:  # models never repeat a point
            rough = with_models(plan, rough, is_noisy=True)
        exact = settling(plan, exact)
        if brief.is_child:
            return (rough if brief.noisy else exact).resolve(brief)
        return _until_noise(plan, exact, rough).resolve(brief)


def _for_front(plan: Plan, evals: int) -> Strategy:
    """Under noise the same composition begins anew, and pays for repeated points."""
    from metaopt_plugins.auto.front import front

    usual = front(plan)
    search = with_models(plan, usual)
    rough = search if plan.brief.size >= evals else usual  # models never repeat a point
    return search if plan.brief.is_child else _until_noise(plan, search, rough)


def _until_noise(plan: Plan, exact: Strategy, rough: Strategy) -> Strategy:
    """Return `exact` until noise is found, and then `rough`. With few evaluations, a repeat shares its round."""
    brief = plan.brief
    exact = Distinct(exact) if brief.integers or brief.keys else exact
    return UntilNoise(exact, then=rough, overlap=brief.parallel > 1 and has_few_evaluations(plan))
