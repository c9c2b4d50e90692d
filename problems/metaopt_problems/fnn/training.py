"""How the estimators train: by the default plan that suits the goal, or by a strategy that the user names."""

import attrs
import numpy as np

from metaopt import Array, Indices, Strategy
from metaopt_problems.fnn import linear
from metaopt_problems.fnn.decay import FALLBACK, Choice, choose
from metaopt_problems.fnn.goal import Goal
from metaopt_problems.fnn.network import Network
from metaopt_problems.fnn.trainer import DESCENT, Trainer, glorot_limits

_SWARM, _SWARM_EVALS = "psocs(population=20)", 300
_SEARCH_EVALS = 4000
_SHARPNESS = (3.0, 6.0, 12.0, 24.0, 48.0)
_SHARPEN_EVALS = 80
_LIKE_A_STEP = 1e6


def train(trainer: Trainer, goal: Goal, strategy: str | Strategy | None, alpha: float | None) -> tuple[Array, Choice]:
    """The trained weights and their weight decay, which is chosen here if `alpha` is None."""
    if alpha is not None:
        choice = Choice(alpha)
    elif strategy is not None and not goal.has_gradient:
        choice = Choice(FALLBACK * float(goal.importance.mean()))
    else:
        roomy = linear.has_room(goal.network) and trainer.max_weight > linear.LIFT
        choice = choose(trainer, _smooth(goal), blend=roomy and strategy is None and goal.has_gradient)
    stand_in = attrs.evolve(goal, alpha=choice.alpha)
    # A loss of the user's has an unknown scale, so decay joins it only on request.
    if alpha is None and goal.user_loss is not None:
        choice = Choice(0.0)
    goal = attrs.evolve(goal, alpha=choice.alpha)
    if strategy is not None:
        return trainer.run(goal, strategy, trainer.first_weights(goal.network), trainer.left), choice
    if not goal.has_gradient:
        return _search(trainer, goal, _head_start(trainer, stand_in)), choice
    if choice.linear_share:
        return _beside_linear(trainer, goal, choice), choice
    return _swarm_then_descend(trainer, goal, trainer.left), choice


def _beside_linear(trainer: Trainer, goal: Goal, choice: Choice) -> Array:
    """Fit a linear model and the other units, each by itself, and put them into one network."""
    plain = attrs.evolve(linear.without_hidden_layers(goal), alpha=choice.linear_alpha)
    slopes = trainer.run(plain, DESCENT, np.zeros(plain.network.n_parameters), trainer.left // 4)
    rest = attrs.evolve(goal, network=linear.other_units(goal.network))
    unused = choice.linear_share == 1
    others = np.zeros(rest.network.n_parameters) if unused else _swarm_then_descend(trainer, rest, trainer.left)
    return linear.blend(goal.network, slopes, others, choice.linear_share).clip(-trainer.max_weight, trainer.max_weight)


def _smooth(goal: Goal, sharpness: float = _SHARPNESS[0]) -> Goal:
    """The nearest goal that has a gradient: the usual loss in place of the user's, logistic units for steps."""
    network = goal.network if goal.network.differentiable else Network(goal.network.sizes, "logistic", sharpness)
    return attrs.evolve(goal, network=network, user_loss=None)


def _swarm_then_descend(trainer: Trainer, goal: Goal, evals: int) -> Array:
    # The swarm picks a start among small weights. From large ones, descent ends in a network that generalises worse.
    limits, end = glorot_limits(goal.network), trainer.spent + evals
    start = trainer.first_weights(goal.network)
    start = trainer.run(goal, _SWARM, start, min(_SWARM_EVALS, evals // 4), limits, centre=np.zeros_like(limits))
    return trainer.run(goal, DESCENT, start, end - trainer.spent)


def _head_start(trainer: Trainer, goal: Goal) -> Array:
    """Weights that descent found on a smooth stand-in for the goal."""
    weights = _swarm_then_descend(trainer, _smooth(goal), trainer.left // 4)
    if goal.network.differentiable:
        return weights
    evals = min(_SHARPEN_EVALS, trainer.left // (2 * len(_SHARPNESS)))
    for sharpness in _SHARPNESS[1:]:
        weights = trainer.run(_smooth(goal, sharpness), DESCENT, weights, evals)
    last_layer = _only(goal.network, goal.network.places[-1], np.inf)
    return trainer.run(_smooth(goal, _LIKE_A_STEP), DESCENT, weights, evals, last_layer)


def _search(trainer: Trainer, goal: Goal, weights: Array) -> Array:
    """Improve on the true goal without gradients, moving the output biases, then the last layer, then all."""
    network, last = goal.network, goal.network.places[-1]
    evals = min(_SEARCH_EVALS, trainer.left) if trainer.thrifty else trainer.left
    end = trainer.spent + evals
    weights = trainer.run(goal, "cmaes", weights, evals // 20, _only(network, last[:, -1], 4.0))
    weights = trainer.run(goal, "cmaes(sigma=0.03)", weights, evals // 4, _only(network, last, 1.0))
    return trainer.run(goal, "cmaes(sigma=0.005)", weights, end - trainer.spent, np.ones(network.n_parameters))


def _only(network: Network, places: Indices, reach: float) -> Array:
    """A reach that holds all other parameters still."""
    reaches = np.zeros(network.n_parameters)
    reaches[places] = reach
    return reaches
