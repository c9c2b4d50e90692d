import attrs
import numpy as np

from metaopt import Indices, Numeric, Operator, Proposal, Run, Trial, hookimpl, option


@attrs.frozen
class ABC(Operator):
    """Artificial bee colony: one variable moves by a share of its distance to another member; kept where better.

    v[j] = x[j] + U[-1, 1] * (x[j] - other[j]). Iterations take turns. Employed bees try each member once. As many
    onlookers try members drawn in proportion to 1 / (1 + rank), where the best has rank 0. A scout then replaces the
    member with most failures in a row by a uniform point, if they are `limit` or more: by default size * dim.
    Karaboga and Basturk (2007), except that a phase is one batch, and that the rank stands where they have the
    value, whose scale and offset would then matter.

    It does a little better with the optimum at the centre. On the 10-dimensional sphere, 30 members and 6,000
    evaluations leave a median error of 6e-6 there, and 1.2e-5 with it moved.
    """

    limit: Numeric | None = option(None, at_least=1, integer=True, search=(5, 1000))

    @hookimpl
    def start(self, run: Run) -> None:
        run.per_member["failures"] = np.zeros(len(run.population), int)
        run.per_member["source"] = run.population.x.copy()
        run.state.phase = "scout"  # the last one

    @hookimpl
    def propose(self, run: Run) -> Proposal:
        x, size, failures = run.population.x, len(run.population), run.per_member["failures"]
        # A member that has moved, by this stage or another, is a new source.
        failures[(x != run.per_member["source"]).any(axis=1)] = 0
        run.per_member["source"][...] = x

        if run.state.phase == "employed":
            run.state.phase = "onlooker"
            fitness = 1 / (1 + np.argsort(run.population.order()))
            return _forage(run, run.rng.choice(size, size, p=fitness / fitness.sum()))
        if run.state.phase == "onlooker" and failures.max() >= (x.size if self.limit is None else run.now(self.limit)):
            run.state.phase = "scout"
            return Proposal(run.box.sample(run.rng, 1), members=np.array([failures.argmax()]), keep="always")
        run.state.phase = "employed"
        return _forage(run, np.arange(size))

    @hookimpl
    def update(self, run: Run, trial: Trial) -> None:
        # Each try counts as failed until the member is seen to have moved.
        run.per_member["failures"] += np.bincount(np.asarray(trial.proposal.members), minlength=len(run.population))


def _forage(run: Run, members: Indices) -> Proposal:
    rng, x, count = run.rng, run.population.x, len(members)
    # A lone member has no other to take a distance from.
    others = x[(members + rng.integers(1, len(x), count)) % len(x)] if len(x) > 1 else run.box.sample(rng, count)
    v, changed = x[members], (np.arange(count), rng.integers(run.box.dim, size=count))
    v[changed] += rng.uniform(-1, 1, count) * (v[changed] - others[changed])
    return Proposal(v, members=members)
