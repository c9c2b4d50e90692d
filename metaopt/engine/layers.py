"""An operator learns from its own rows, in its own order, whatever a layer has made of them."""

from collections import defaultdict, deque
from collections.abc import Generator

import numpy as np

from metaopt.dispatch import direct, manager
from metaopt.errors import UsageError
from metaopt.hookspecs import StageHooks, hookimpl
from metaopt.problem.points import Points
from metaopt.strategy.algebra import Operator
from metaopt.strategy.population import Population
from metaopt.strategy.proposal import Proposal, Trial
from metaopt.strategy.run import Run
from metaopt.toolkit.arrays import Indices


class OwnProposal:
    """The innermost layer, which notes what the operator proposed."""

    @hookimpl(wrapper=True, trylast=True)
    def propose(self, run: Run) -> Generator[None, Proposal | None, Proposal | None]:
        run._offered = proposal = yield
        return proposal


class OwnUpdate:
    """A layered operator's `update`, which gets the rows that the operator proposed."""

    def __init__(self, operator: Operator) -> None:
        self._hook = manager(StageHooks, [operator]).hook
        self._stage = operator.spec

    @hookimpl
    def update(self, run: Run, trial: Trial) -> bool | None:
        offered = run._offered
        if offered is None:
            offered = trial.proposal
        elif offered.tied or offered.keep == "never":  # any others are a sample, of which a part is one too
            trial = as_offered(offered, trial, run.population)
        try:
            placed: bool | None = self._hook.update(run=run, trial=trial)
        except (ValueError, IndexError) as error:
            if len(trial) == len(offered.x):
                raise
            raise untraceable(self._stage, offered, trial) from error
        return placed


class AllLearn:
    """The `update`s of a stage, outermost first. Once one has placed the points, the rest see the old members."""

    def __init__(self, learners: list[object]) -> None:
        self._updates = [direct(manager(StageHooks, [one]).hook.update) for one in learners]

    @hookimpl
    def update(self, run: Run, trial: Trial) -> bool | None:
        members, has_arrays = run.population, bool(run.per_member)
        before = members.copy(np.arange(len(members)), [])
        updates = iter(self._updates)
        if all(update(run, trial) is None for update in updates):
            return None
        rest = list(updates)
        if rest and has_arrays and len(members) != len(before):
            raise UsageError(
                f"{run._stage.hooks.spec}: a layer's update changed the number of members before the operator had "
                "learnt from them; change it in end_iteration"
            )
        run._search.population = before
        try:
            for update in rest:
                update(run, trial)
        finally:
            run._search.population = members
        return True


def as_offered(offered: Proposal, trial: Trial, population: Population) -> Trial:
    """Return the trial with a row for each that was offered, if they can be traced. A dropped one gains nothing."""
    count, final = len(offered.x), trial.proposal
    if final.x is offered.x and final.members is offered.members:
        return trial
    sources = _by_place(offered, final)
    if sources is None and offered.tied and final.tied:
        sources = _by_rival(offered, trial)
    if sources is None or np.array_equal(sources, np.arange(len(trial))):
        return trial
    spare = population[offered.rivals] if offered.tied else Points.failures(np.asarray(offered.x, float))
    whole = Points.join([trial, spare])[np.where(sources < 0, len(trial) + np.arange(count), sources)]
    return Trial(whole, offered._replace(keep=final.keep), population.ranking)


def untraceable(stage: str, offered: Proposal, trial: Trial) -> UsageError:
    """Return the error for a trial whose rows cannot be traced to those that were offered."""
    return UsageError(
        f"'{stage}' needs an outcome for each of its {len(offered.x)} points, and a layer made {len(trial)} others of "
        "them; a layer that drops or adds rows must leave the rest unchanged, or name their members"
    )


def _by_place(offered: Proposal, final: Proposal) -> Indices | None:
    """Return for each offered row the final one that equals it, or -1; None if a layer has moved points."""
    rows: dict[bytes, deque[int]] = defaultdict(deque)
    for row, x in enumerate(final.x):
        rows[x.tobytes()].append(row)
    matches = [rows[x.tobytes()] for x in np.asarray(offered.x, float)]
    sources = np.array([equal.popleft() if equal else -1 for equal in matches])
    return sources if (sources >= 0).sum() == min(len(sources), len(final.x)) else None


def _by_rival(offered: Proposal, trial: Trial) -> Indices | None:
    """Return for each offered row the best one with the same rival, or -1; None if a layer has named others."""
    mine, theirs = offered.rivals.tolist(), trial.proposal.rivals.tolist()
    best = {theirs[row]: row for row in trial.order[::-1].tolist()}
    return np.array([best.get(member, -1) for member in mine]) if best.keys() <= set(mine) else None
