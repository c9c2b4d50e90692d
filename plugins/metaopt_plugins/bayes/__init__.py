import attrs
import numpy as np

from metaopt import Array, Box, Brief, Mask, Operator, Points, Proposal, Run, Strategy, Trial, hookimpl, option
from metaopt_plugins.bayes.acquisition import expected_improvement, pick_batch
from metaopt_plugins.bayes.focus import pick_focus
from metaopt_plugins.bayes.gaussian_process import GaussianProcess, fit, prior_theta
from metaopt_plugins.bayes.model_data import Features, ranks, warp
from metaopt_plugins.bayes.tried import Tried
from metaopt_plugins.shared.designs import latin_hypercube
from metaopt_plugins.shared.workers import with_a_member_for_each_worker

_MAX_FLOATS = 500_000  # in the model's points, and in a round of candidates
_MAX_BATCH = 64
_MAX_EARLIER = 1000
_BATCH_GROWTH = 40  # evaluations for each further point of the default batch
_FIRST_FIT, _REFIT = 12, 2  # steps
_CANDIDATES = 250  # a round
_SHORTLIST = 150  # candidates that a batch is picked from
_PARENTS = 4
# The least and largest step, as shares of the box.
_WIDE_ROUNDS, _AXIS_STEPS = ((0.01, 0.5), (0.003, 0.1)), (0.03, 0.3)
_REDRAWN = 0.25  # the share of moves along axes that go anywhere in the range
_OPTIMISM = 3.0


@attrs.frozen
class Bayes(Operator):
    """Bayesian optimisation, for 30 to 200 costly evaluations: goes where a model expects most improvement.

    EI = (best - m) * Phi(z) + s * phi(z), z = (best - m) / s, where m and s are the mean and deviation of a
    Gaussian process. Iterations take turns: the greatest EI anywhere; among moves of the best point along
    few axes; and among those with s tripled, in case the model is too sure. The model holds up to `memory`
    points, the best and the latest, and fits their ranks under constraints. `batch` points are proposed
    at a time; by default one, and one more for each 40 evaluations. It starts from all evaluations of the run so
    far, proposes none of them again, and converges when no point is left. A warm start makes room for up to 1,000.
    """

    needs_value = True
    batch: int | None = option(None, at_least=1, at_most=_MAX_BATCH, integer=True, schedule=False, search=False)
    memory: int = option(160, at_least=10, at_most=2000, integer=True, schedule=False, search=(40, 300))

    def population_size(self, dim: int) -> int:
        return min(dim + 6, 20)

    def widened(self, brief: Brief) -> Strategy:
        return with_a_member_for_each_worker(attrs.evolve(self, batch=min(brief.parallel, _MAX_BATCH)), brief)

    @hookimpl
    def populate(self, run: Run, size: int) -> Array:
        """A Latin hypercube, with other points in place of its repeats while the space has any."""
        tried = Tried(run.box, run.rng)
        design = tried.snap(latin_hypercube(run.rng, run.box, size))
        distinct = design[tried.new(design)]
        if len(distinct) == size:
            return design
        tried.add(distinct)
        return np.vstack([distinct, tried.sample(2 * size), design])[:size]

    @hookimpl
    def start(self, run: Run) -> None:
        state = run.state
        usual_dim = run.box.active(run.population.x).sum(axis=1).mean()
        state.tried, state.features = Tried(run.box, run.rng), Features(run.box, usual_dim)
        state.data, state.seen = run.population[:0], 0
        state.prior, state.thetas = prior_theta(state.features.lengths), {}
        warm = len(run.earlier or ())
        state.memory = max(self.memory, min(warm + self.memory // 2, _MAX_EARLIER))
        self._learn(run, _apart_from(run.history, run.population, run.box))
        state.seen = 0
        self._learn(run, run.population)

    @hookimpl
    def propose(self, run: Run) -> Proposal | None:
        state = run.state
        self._learn(run, Points.join([run.best, run.population]))  # what other stages have found
        count = self.batch or min(1 + state.seen // _BATCH_GROWTH, _MAX_BATCH)
        anywhere = state.tried.sample(max(_affordable(run, _CANDIDATES // 2), 2 * count))
        run.converged = not len(anywhere)
        if run.converged:
            return None
        state.focus = pick_focus(run, state.data)
        if state.focus is not None:
            inside = _untried(run, run.box.sample(run.rng, len(anywhere)))
            state.focus, anywhere = (state.focus, inside) if len(inside) >= count else (None, anywhere)
        data, branch = (state.data, None) if state.focus is None else (state.focus.data, state.focus[:2])
        targets = ranks(data, run.population) if run.constrained else warp(data.values)
        if not targets.any():  # a plateau gives a model nothing to go by
            return Proposal(anywhere[:count], tied=False)

        theta, steps = (state.thetas[branch], _REFIT) if branch in state.thetas else (state.prior, _FIRST_FIT)
        features = state.features(data.x)
        model = fit(features, targets, state.features.groups, state.prior, theta, steps)
        state.thetas[branch] = model.theta
        if run.noisy and branch is None:
            run.recommended = data.x[model.predict(features)[0].argmin()]
        leaders, turn = data.x[targets.argsort()[:_PARENTS]], run.iteration % 3
        x = _along_axes(run, leaders[0]) if turn else anywhere[:0]
        if len(x) < count:
            x = _climb(run, model, anywhere, leaders, count)
        optimism = _OPTIMISM if turn == 2 else 1.0
        mean, promise = _appraise(run, model, x, optimism)
        rows = (-promise).argsort()[: 1 if count == 1 else _SHORTLIST]
        covariance = optimism**2 * model.covariance(state.features(x[rows]))
        return Proposal(x[rows[pick_batch(mean[rows], covariance, model.least, count)]], tied=False)

    @hookimpl
    def update(self, run: Run, trial: Trial) -> None:
        self._learn(run, trial)

    def _learn(self, run: Run, points: Points) -> None:
        state = run.state
        x = state.tried.snap(points.x)
        rows = state.tried.new(x)
        if not len(rows):
            return
        state.tried.add(x[rows])
        state.seen += len(rows)
        data = Points.join([state.data, Points(x, points.values, points.violations)[rows]])
        room = _affordable(run, state.memory)
        if len(data) > room:
            priority = np.arange(len(data))
            priority[run.population.order(data)[: room // 2]] = len(data)
            data = data[np.sort(priority.argsort()[-room:])]
        state.data = data


def _apart_from(points: Points, members: Points, box: Box) -> Points:
    """The points that are no members. The history has a member's real coordinates only up to rounding."""
    is_member = np.zeros(len(points), bool)
    slack = np.where(box.integer, 0.5, 1e-9 * box.width)
    for member in map(members.point, range(len(members))):
        rows = np.flatnonzero(points.values == member.value)
        counts = box.active(member.x) & ~box.keys
        is_member[rows] |= (np.abs(points.x[rows] - member.x) <= slack)[:, counts].all(axis=1)
    return points[~is_member]


def _affordable(run: Run, rows: int) -> int:
    return min(rows, max(_MAX_FLOATS // run.box.dim, 10))


def _snapped(run: Run, x: Array) -> Array:
    focus = run.state.focus
    snapped: Array = run.state.tried.snap(x if focus is None else focus.hold(run.box.clip(x), run.box))
    return snapped


def _untried(run: Run, x: Array) -> Array:
    x = _snapped(run, x)
    untried: Array = x[run.state.tried.new(x)]
    return untried


def _awake(run: Run, starts: Array, size: int) -> tuple[Array, Mask | None]:
    """Under conditions: the starts with random values for a move to switch on, and their active coordinates."""
    if not run.box.branches:
        return starts, None
    active = run.box.active(starts)
    return np.where(active, starts, run.box.sample(run.rng, size)), active


def _appraise(run: Run, model: GaussianProcess, x: Array, optimism: float = 1.0) -> tuple[Array, Array]:
    mean, deviation = model.predict(run.state.features(x))
    return mean, expected_improvement(model.least - mean, optimism * deviation)


def _climb(run: Run, model: GaussianProcess, x: Array, parents: Array, count: int) -> Array:
    """Promising untried points: the best of `x`, of those near `parents`, and of those near the best of both."""
    tried, size = run.state.tried, _affordable(run, _CANDIDATES)
    promise = _appraise(run, model, x)[1]
    for steps in _WIDE_ROUNDS:
        starts, active = _awake(run, parents[run.rng.integers(len(parents), size=size)], size)
        chances = run.rng.random((size, 1)) * min(1.5, 30 / run.box.dim)
        moves = _axes(run, size, chances, active) * _steps(run, size, *steps)
        near = starts + moves
        if run.box.unordered.any():
            near = np.where(run.box.unordered & (np.abs(moves) > 0.5), run.box.sample(run.rng, size), near)
        near = _snapped(run, near)
        x = np.vstack([x, near])
        x = x[tried.new(x)]
        promise = np.append(promise, _appraise(run, model, x[len(promise) :])[1])
        parents = x[(-promise).argsort()[: _PARENTS * count]]
    return x[(-promise).argsort()[: 1 if count == 1 else _SHORTLIST]]


def _along_axes(run: Run, start: Array) -> Array:
    """Untried points that differ from `start` in one coordinate, or early in the run in a few."""
    size = _affordable(run, _CANDIDATES)
    start, active = _awake(run, start, size)
    redrawn = run.rng.random((size, 1)) < _REDRAWN
    moved = np.where(
        redrawn | run.box.unordered, run.box.sample(run.rng, size), start + _steps(run, size, *_AXIS_STEPS)
    )
    chance = (1 - run.progress) / (run.box.dim if active is None else active.sum())
    return _untried(run, np.where(_axes(run, size, chance, active), moved, start))


def _axes(run: Run, size: int, chance: Array | float, active: Mask | None) -> Mask:
    """Rows that mark each active coordinate with this chance, and at least one."""
    draws = run.rng.random((size, run.box.dim))
    draws = draws if active is None else np.where(active, draws, np.inf)
    marked: Mask = draws <= np.maximum(chance, draws.min(axis=1, keepdims=True))
    return marked


def _steps(run: Run, size: int, least: float, most: float) -> Array:
    """Normal steps whose sizes are log-uniform, and long enough to change an integer."""
    sizes = least * (most / least) ** run.rng.random((size, 1)) * run.box.width
    steps: Array = np.maximum(sizes, 0.7 * run.box.integer) * run.rng.standard_normal(sizes.shape)
    return steps
