import attrs
import numpy as np

from metaopt import Linear, Numeric, Operator, Points, Proposal, Run, Trial, hookimpl, option


@attrs.frozen
class GWO(Operator):
    """Grey wolf optimiser: the mean of a step around each of the three best points so far; always taken.

    x' = mean(leader - A * |C * leader - x|), with A ~ U[-a, a] and C ~ U[0, 2] for each leader and coordinate.
    Mirjalili, Mirjalili and Lewis (2014). Positions count from the centre of the box, where they have the origin.

    It favours the centre, since its steps shrink as the leaders near it. On the 10-dimensional sphere, 30 members
    and 6,000 evaluations leave a median error of 1e-27 with the optimum at the centre, and 3e-4 with it moved.
    """

    a: Numeric = option(Linear(2.0, 0.0), at_least=0, search=(0, 3))

    @hookimpl
    def start(self, run: Run) -> None:
        run.state.leaders = _three_best(run, Points.join([run.population]))

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        # Other stages may have found better points since the last turn.
        run.state.leaders = _three_best(run, Points.join([run.state.leaders, run.best, run.population]))
        centre, a = run.box.centre, run.now(self.a)
        x, leaders = run.population.x - centre, run.state.leaders.x[:, None] - centre
        A, C = run.rng.uniform(-a, a, (3, *x.shape)), run.rng.uniform(0, 2, (3, *x.shape))
        return Proposal(centre + (leaders - A * np.abs(C * leaders - x)).mean(axis=0), keep="always")

    @hookimpl
    def update(self, run: Run, trial: Trial) -> None:
        run.state.leaders = _three_best(run, Points.join([run.state.leaders, trial]))


def _three_best(run: Run, points: Points) -> Points:
    """The best three that differ. While there are fewer, they lead in turn."""
    rows: dict[bytes, int] = {}
    for row in run.ranking.order(points):
        rows.setdefault(points.x[row].tobytes(), row)
        if len(rows) == 3:
            break
    return points[np.resize(list(rows.values()), 3)]
