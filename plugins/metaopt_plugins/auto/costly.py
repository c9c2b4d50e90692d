"""The composition for few evaluations: models find the region, a descent the last digits, and models go on."""

import numpy as np

from metaopt import Part, Strategy
from metaopt_plugins.auto.plan import MODEL_DIM, Plan
from metaopt_plugins.bayes import Bayes
from metaopt_plugins.sqp import SQP
from metaopt_plugins.trust_region import TrustRegion

# Evaluations as a function of the budget, by straight lines. They fade out, so that no budget is a cliff.
_MODELLED = (0, 200, 300, 600), (0, 200, 200, 0)
_MODELLED_ON_FRONTS = (0, 200, 500, 1000), (0, 200, 200, 0)
_BEFORE_DESCENT = (0, 40, 60, 100, 300, 600), (0, 40, 54, 60, 80, 0)
_BEFORE_SQP = (0, 60, 150, 300, 600), (0, 60, 80, 80, 0)
_BEFORE_DESCENT_PER_DIM = 15  # at most
_MAX_REALS = 20  # without constraints; with more, a descent does better unless there are earlier points to learn from
_OPENING_STEPS = 6  # of `trust_region`, after its two points along each variable
_AFTER_OPENING = 4  # points of the design that follows
_LEAST_STEPS, _LEAST_GRADIENTS = 5, 3  # for `trust_region` and `sqp` to be worth starting
_SMALL_GAIN = 0.003  # of a typical point's gap, at which the models hand over to the descent
_NEARLY_ALL = 0.999  # as a share; the last part gets what the others do not use


def with_models(plan: Plan, usual: Strategy, is_noisy: bool = False) -> Strategy:
    """Return `usual` after as much search by models as the budget calls for."""
    if not is_modelled(plan):
        return usual
    brief, total = plan.brief, _modelled(plan)
    if brief.parallel > 1:
        search = Bayes().widened(brief)
    elif is_noisy or brief.objectives > 1 or brief.integers == brief.dim:
        search = _bayes(plan)
    elif brief.constrained or brief.integers:
        search = _around_sqp(plan, total)
    else:
        search = _around_trust_region(plan, total)
    return search if total >= plan.evals else Part(search, share=_NEARLY_ALL, evals=total) >> Part(usual)


def is_modelled(plan: Plan) -> bool:
    """Return whether models should lead. Slopes and residuals tell more, and open bounds give them no scale."""
    brief = plan.brief
    if brief.has_gradient or plan.can_fit or brief.wide or brief.keys or brief.has_curved_equality:
        return False
    if _modelled(plan) < min(plan.evals, 2 * Bayes().population_size(brief.dim)):
        return False
    is_plain = not brief.constrained and not brief.integers and brief.objectives == 1
    return brief.dim <= (_MAX_REALS if is_plain and brief.earlier < 2 * brief.dim else MODEL_DIM)


def _modelled(plan: Plan) -> int:
    """Return the evaluations up to the last that models choose, in whole rounds of the workers."""
    total = round(np.interp(plan.evals, *(_MODELLED_ON_FRONTS if plan.brief.objectives > 1 else _MODELLED)))
    return plan.evals if total >= plan.evals else total - total % plan.brief.parallel


def _bayes(plan: Plan) -> Strategy:
    """Return `bayes`, with at most half of the budget for its first points. Those of a warm start count among them."""
    usual = Bayes().population_size(plan.brief.dim)
    size = max(min(usual - plan.brief.earlier, plan.evals // 2), 2)
    return Bayes() if size == usual else Part(Bayes(), population=size)


def _before_descent(plan: Plan, line: tuple[tuple[int, ...], tuple[int, ...]]) -> int:
    """Return the evaluations before the descent. Points of a warm start count toward them."""
    known = plan.evals + min(plan.brief.earlier, plan.evals)
    return round(np.interp(known, *line) * plan.evals / known)


def _around_sqp(plan: Plan, total: int) -> Strategy:
    """Return the search under constraints, or for a mix of real and discrete variables."""
    brief = plan.brief
    before = max(_before_descent(plan, _BEFORE_SQP), Bayes().population_size(brief.dim))
    if total - before < _LEAST_GRADIENTS * (brief.dim + 3):
        return _bayes(plan)
    descent = SQP() if brief.constrained else TrustRegion(recall=True)
    return _in_turn(_bayes(plan), descent, Bayes(), before / total)


def _around_trust_region(plan: Plan, total: int) -> Strategy:
    """Return the search for real variables. It opens with steps along each, which tell much for few evaluations."""
    dim = plan.brief.dim
    opening = 2 * dim + 1 + _OPENING_STEPS if plan.brief.earlier < dim else 0
    if total < opening + _AFTER_OPENING:
        return Part(TrustRegion(), share=_NEARLY_ALL) >> Bayes() if total >= 2 * dim + 3 else _bayes(plan)
    before = min(_before_descent(plan, _BEFORE_DESCENT), _BEFORE_DESCENT_PER_DIM * dim)
    before = max(before - opening, _AFTER_OPENING)
    first, search = (Part(Bayes(tol=tol), population=_AFTER_OPENING) for tol in (_SMALL_GAIN, None))
    if total - opening - before >= _LEAST_STEPS:
        search = Part(_in_turn(first, TrustRegion(recall=True), search, before / (total - opening)))
    return Part(TrustRegion(), share=_NEARLY_ALL, evals=opening) >> search if opening else search


def _in_turn(first: Strategy, descent: Strategy, last: Strategy, share: float) -> Strategy:
    """Return the three in turn. The last gets only what the descent leaves when it converges."""
    share = min(max(round(share, 2), 0.01), 0.98)
    return Part(first, share=share) >> Part(descent, share=round(_NEARLY_ALL - share, 3)) >> last
