import attrs
import numpy as np

from metaopt import Linear, Numeric, Operator, Proposal, Run, hookimpl, option


@attrs.frozen
class Whale(Operator):
    """Whale optimisation: a step around the best point or random members, or a spiral; always taken.

    Half the time x' = prey - A * |C * prey - x|, where the prey is the best point if |A| < 1, and else a random
    member for each coordinate. Otherwise x' = best + |best - x| * exp(b * t) * cos(2 pi t). A member draws
    A ~ U[-a, a], C ~ U[0, 2] and t ~ U[`t_min`, 1] once for all coordinates. Mirjalili and Lewis (2016), as in
    their program; the paper has t_min=-1. Positions count from the centre of the box, where they have the origin.

    It favours the centre, since its steps shrink as the prey nears it. On the 10-dimensional sphere, 30 members
    and 6,000 evaluations leave a median error of 1e-33 with the optimum at the centre, and 0.3 with it moved.
    """

    a: Numeric = option(Linear(2.0, 0.0), at_least=0, search=(0, 3))
    b: Numeric = option(1.0, search=(0.1, 2))
    t_min: Numeric = option(Linear(-1.0, -2.0), at_most=1, search=(-2, 0))

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        rng, centre, a, b = run.rng, run.box.centre, run.now(self.a), run.now(self.b)
        x, best = run.population.x - centre, run.best.x - centre
        each = (len(x), 1)
        A, C, t = rng.uniform(-a, a, each), rng.uniform(0, 2, each), rng.uniform(run.now(self.t_min), 1, each)
        prey = np.where(np.abs(A) < 1, best, np.take_along_axis(x, rng.integers(len(x), size=x.shape), axis=0))
        encircling = prey - A * np.abs(C * prey - x)
        spiral = best + np.abs(best - x) * np.exp(b * t) * np.cos(2 * np.pi * t)
        return Proposal(centre + np.where(rng.random(each) < 0.5, encircling, spiral), keep="always")
