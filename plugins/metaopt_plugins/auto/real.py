"""Compositions for real variables without constraints."""

from metaopt import Part, Strategy
from metaopt_plugins.auto.plan import FEW_EVALS, QUADRATIC_DIM, Plan
from metaopt_plugins.coordinate import Coordinate
from metaopt_plugins.lbfgs import LBFGS
from metaopt_plugins.levenberg_marquardt import LevenbergMarquardt
from metaopt_plugins.rescale import Rescale
from metaopt_plugins.restart import Restart
from metaopt_plugins.trust_region import TrustRegion
from metaopt_plugins.uniform import Uniform

_MODELLED_EVALS = 400
_TO_SETTLE = 1000  # evaluations for each variable, at most


def real(plan: Plan) -> Strategy:
    dim, evals, has_gradient = plan.brief.dim, plan.evals, plan.brief.has_gradient
    if not plan.affords_slopes:  # evaluate the centre, and take small steps from there
        return Part(plan.near(LBFGS()), evals=1) >> Restart(Part(plan.nearby(0.25), population=4), patience=None)
    cap = None if has_gradient else 200 * dim
    if plan.brief.wide:
        return _wide(plan, cap)
    # A model pays while all of a quadratic is soon known, or while there would be few gradients by differences.
    most = min(100 * dim, _MODELLED_EVALS) if dim <= QUADRATIC_DIM else min(8 * dim, FEW_EVALS)
    if not has_gradient and 2 * dim + 3 <= evals <= most:
        first = Part(TrustRegion(), share=0.98) >> Part(Coordinate(), share=0.01)
        return first >> Restart(TrustRegion(), patience=None, inherit=False)
    first = Part(LBFGS(), share=0.9, evals=cap) >> Part(Coordinate(), share=0.05)
    if plan.brief.may_stop_early:  # if more descents all agree, the rest can be spared
        descents = Restart(LBFGS(), patience=None, inherit=False, unanimous=True)
        first >>= Part(descents, share=0.005, evals=_TO_SETTLE * dim)
    return first >> Part(plan.nearby(), share=0.04) >> plan.restarts(LBFGS())


def _wide(plan: Plan, cap: int | None) -> Strategy:
    """A few steps show the size of the answer. Then come a descent for each kind of scale, and some from elsewhere."""
    elsewhere = Restart(plan.anywhere(LBFGS()), patience=None, inherit=False)
    return (
        Part(Rescale(LBFGS()), share=0.2, evals=3 * plan.brief.dim + 15)
        >> Part(plan.near(LBFGS()), share=0.7, evals=cap)
        >> Part(Rescale(LBFGS()), share=0.03, evals=cap)
        >> Part(plan.near(Coordinate()), share=0.02)
        >> Part(plan.nearby(), share=0.02)
        >> Part(Uniform(), share=0.005, evals=max(plan.evals // 40, 1))
        >> Part(elsewhere, share=0.02, evals=max(plan.evals // 4, 1))
        >> plan.restarts(LBFGS())
    )


def fit(plan: Plan) -> Strategy:
    dim, descents = plan.brief.dim, Restart(plan.anywhere(LevenbergMarquardt()), patience=None)
    rest = Part(plan.nearby(), share=0.05) >> plan.restarts(LevenbergMarquardt())
    if not plan.brief.wide:
        return Part(descents, share=0.9, evals=1000 * dim) >> rest
    return Part(plan.first_fit(), share=0.7, evals=50 * dim + 50) >> Part(descents, share=0.2, evals=1000 * dim) >> rest
