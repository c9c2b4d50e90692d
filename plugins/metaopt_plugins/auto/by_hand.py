"""The composition for `suggest`, which must do without whole batches and without a memory of its own."""

from metaopt import Part, Strategy
from metaopt_plugins.auto.plan import MODEL_DIM, Plan
from metaopt_plugins.bayes import Bayes
from metaopt_plugins.ga import GA

_GENERATIONS = 20
_POPULATIONS = 6, 30  # the least and the most


def by_hand(plan: Plan) -> Strategy:
    """Return models where they can tell something, and else breeding from the best points."""
    if plan.brief.dim <= MODEL_DIM and not plan.brief.keys:
        return Bayes()
    least, most = _POPULATIONS
    return Part(plan.held(GA()), population=min(max(plan.evals // _GENERATIONS, least), most))
