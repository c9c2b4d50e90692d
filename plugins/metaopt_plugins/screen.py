from collections.abc import Generator

import attrs
import numpy as np

import metaopt
from metaopt import Array, Indices, Operator, Points, Proposal, Run, Trial, UsageError, hookimpl, option
from metaopt_plugins.shared.memory import Memory

_LEAST_EVALUATED = 4  # of a proposal, for the models' order to be checked
_DOUBTFUL, _TRUSTED = 0.2, 0.6  # the agreement up to which all points are evaluated, and from which only `share`
_FIRST_AGREEMENT = 0.5
_LEARNING_RATE = 0.3  # of the agreement
_MAX_MEMORY = 150  # points


@attrs.define
class _State:
    memory: Memory
    surrogate: "metaopt.Surrogate"
    agreement: float = _FIRST_AGREEMENT  # between the expected order and the true one, lately
    expected: Points | None = None  # for the points that are out


@attrs.frozen
class Screen(Operator):
    """A layer that evaluates only the best of a stage's points, as models of the run's evaluations see them.

    Write it as `cmaes @ screen`. The models are those of `bayes`, so they know limits, failures and several objectives.
    Of each proposal it evaluates `share`, and at least four points. The worse the models have lately predicted the
    order of those, by Kendall's tau, the more it evaluates, up to all. With `guess`, the last of them gives way to the
    lowest point of the models, as in Hansen's lq-CMA-ES (2019). It takes some milliseconds for each proposal.
    """

    needs_value = False
    share: float = option(0.25, above=0, at_most=1, schedule=False, search=(0.1, 0.8))
    guess: bool = option(True)

    def check_beneath(self, operator: Operator) -> None:
        if operator.population_size(2) == 1:
            raise UsageError(f"screen picks among a population's points, and '{operator}' searches from one point")

    @hookimpl
    def start(self, run: Run) -> None:
        memory = Memory(run, min(30 + 8 * run.box.dim, _MAX_MEMORY))
        run.state.screen = _State(memory, metaopt.Surrogate(run))

    @hookimpl(wrapper=True)
    def propose(self, run: Run) -> Generator[None, Proposal | None, Proposal | None]:
        from metaopt_plugins.shared.threads import one_thread

        proposal = yield
        run.state.screen.expected = None
        if proposal is None or proposal.keep == "never" or len(proposal.x) <= _LEAST_EVALUATED:
            return proposal
        with one_thread():
            return self._screened(run, proposal)

    @hookimpl
    def update(self, run: Run, trial: Trial) -> None:
        state: _State = run.state.screen
        state.memory.learn(trial)
        if state.expected is not None and len(trial) >= len(state.expected):
            agreement = _agreement(run, state.expected, trial[: len(state.expected)])
            state.agreement += _LEARNING_RATE * (agreement - state.agreement)

    def _screened(self, run: Run, proposal: Proposal) -> Proposal:
        state: _State = run.state.screen
        state.memory.catch_up()
        low, high = _extent(run, state.memory.points.x)
        if not state.surrogate.fit(state.memory.points, low, high):
            return proposal
        expected = state.surrogate.expected(state.memory.tried.snap(proposal.x))
        share = np.interp(state.agreement, (_DOUBTFUL, _TRUSTED), (1, self.share))
        rows = _best_first(run, proposal, expected)[: max(round(share * len(expected)), _LEAST_EVALUATED)]
        x = proposal.x[rows]
        state.expected = expected[rows]
        if self.guess and state.agreement > _DOUBTFUL and len(guess := _guess(run, state, low, high)):
            x[-1] = guess[0]
            state.expected = state.expected[:-1]
        return proposal._replace(x=x, members=proposal.rivals[rows] if proposal.tied else None)


def _extent(run: Run, x: Array) -> tuple[Array, Array]:
    """Return the corners of a box around these points, a little wider than they reach."""
    low, high, box = x.min(axis=0), x.max(axis=0), run.box
    least = np.maximum(1e-9 * box.width + 4 * np.spacing(np.abs(low)), box.integer)
    slack = np.maximum(0.1 * (high - low), least)
    return np.maximum(low - slack, box.limits.low), np.minimum(high + slack, box.limits.high)


def _best_first(run: Run, proposal: Proposal, expected: Points) -> Indices:
    """Return the rows in the expected order. Those that are expected to beat their rivals come first."""
    order = run.population.order(expected)
    if not proposal.tied:
        return order
    wins = run.population.better(expected, run.population[proposal.rivals])
    return order[np.argsort(~wins[order], kind="stable")]


def _guess(run: Run, state: _State, low: Array, high: Array) -> Array:
    """Return as a row the lowest point of the models, if it is new."""
    from metaopt_plugins.shared.model_descent import descend

    memory = state.memory
    end = memory.tried.snap(descend(run, state.surrogate, memory.points.x[state.surrogate.order[0]], low, high))
    new: Array = end[memory.tried.new(end)]
    return new


def _agreement(run: Run, expected: Points, found: Points) -> float:
    """Return Kendall's tau between the expected order and the true one, of at most 100 points."""
    first, second = np.triu_indices(min(len(found), 100), 1)
    better = run.population.better
    signs = [1.0 * better(one[first], one[second]) - better(one[second], one[first]) for one in (expected, found)]
    return float(signs[0] @ signs[1] / max(np.count_nonzero(signs[0] * signs[1]), 1))
