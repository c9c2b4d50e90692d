import attrs
import numpy as np

from metaopt import Array, Brief, Indices, Numeric, Operator, Proposal, Run, Strategy, Trial, hookimpl, option
from metaopt_plugins.shared.genetic import polynomial_mutation, sbx, tournaments
from metaopt_plugins.shared.orders import MOVE_OPTIONS, OrderMoves, check_move, crossed, orders_in


@attrs.frozen
class GA(Operator):
    """Real-coded genetic algorithm: a child for each member; the best of parents and children stay.

    Parents win binary tournaments. A pair crosses with probability `pc`, by simulated binary crossover:
    c = mean -+ beta * gap / 2. Each variable then mutates with probability `pm`, by default 1 / dim, by a
    polynomial step: c + delta * width. The larger `eta_c` and `eta_m`, the nearer beta is to 1 and delta to 0.
    It is NSGA-II for one objective, with the settings of Deb, Pratap, Agarwal and Meyarivan (2002).
    An integer that mutates moves by 1 at least, and a choice without an order is drawn anew.

    A permutation takes a stretch from one parent, and its other items in the other's order. It then mutates by one
    `move`, as in `anneal`, with probability `pm` for each item; a child whose orders are a parent's always does, unless
    `pm` is 0. `learn` prefers the moves whose children beat their parents; `keys` treats sort keys as real variables.
    """

    is_memoryless = True
    pc: Numeric = option(0.9, at_least=0, at_most=1, search=(0.3, 1))
    pm: Numeric | None = option(None, at_least=0, at_most=1, search=(0.01, 0.5))
    eta_c: Numeric = option(20.0, at_least=0, search=(1, 50))
    eta_m: Numeric = option(20.0, at_least=0, search=(2, 100))
    move: str = option("learn", choices=MOVE_OPTIONS)

    def resolve(self, brief: Brief) -> Strategy:
        check_move(self, self.move, brief)
        return self

    @hookimpl
    def start(self, run: Run) -> None:
        run.state.moves = OrderMoves(run.box, self.move) if run.box.permutations and self.move != "keys" else None

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        rng, box, x = run.rng, run.box, run.population.x
        pm = 1 / box.dim if self.pm is None else run.now(self.pm)
        parents = x[winners := tournaments(rng, run.population.order(), len(x) + len(x) % 2)]
        bounded = run.boundary is None
        children = sbx(rng, box, parents[::2], parents[1::2], run.now(self.pc), run.now(self.eta_c), bounded)[: len(x)]
        children = polynomial_mutation(rng, box, children, pm, run.now(self.eta_m), bounded)
        if run.state.moves is not None:
            run.state.mothers = run.population[np.concatenate([winners[::2], winners[1::2]])[: len(x)]]
            run.state.keys = self._bred_orders(run, parents, pm)[:, box.keys]
            children[:, box.keys] = run.state.keys
        return Proposal(children, tied=False)

    @hookimpl
    def update(self, run: Run, trial: Trial) -> None:
        state = run.state
        if state.moves is None:
            return
        places = _places(state.keys, trial.x[:, run.box.keys])
        rows = np.array([row for row in state.ways if places[row] >= 0], int)
        gained = run.ranking.better(trial[places[rows]], state.mothers[rows])
        for row, has_gained in zip(rows.tolist(), gained.tolist(), strict=True):
            state.moves.learn(state.ways[row], float(has_gained))

    def _bred_orders(self, run: Run, parents: Array, pm: float) -> Array:
        rng, box = run.rng, run.box
        children = crossed(rng, box, parents, run.now(self.pc))[: len(run.population)]
        known = {orders_in(box, parent) for parent in parents}
        mutates = rng.random(len(children)) < pm * box.keys.sum()
        run.state.ways = {
            row: run.state.moves.draw(rng, child)
            for row, child in enumerate(children)
            if mutates[row] or (pm and orders_in(box, child) in known)
        }
        return children


def _places(bred: Array, evaluated: Array) -> Indices:
    """Return the row of each child's keys among the evaluated ones, or -1 if a layer has dropped it."""
    if np.array_equal(bred, evaluated):
        return np.arange(len(bred))
    rows = {keys.tobytes(): row for row, keys in enumerate(evaluated)}
    return np.array([rows.get(keys.tobytes(), -1) for keys in bred])
