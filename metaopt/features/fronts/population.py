"""Which members survive where there are several objectives."""

import numpy as np

from metaopt.problem.points import Points
from metaopt.strategy.population import Population
from metaopt.strategy.proposal import Proposal, Trial
from metaopt.toolkit.arrays import Indices, Mask


class FrontPopulation(Population):
    """A population in which the best of the members and the new points stay, by the ranking's `survivors`."""

    __slots__ = ()

    def place(self, trial: Trial) -> None:
        proposal = trial.proposal
        if proposal.keep == "never" or (proposal.keep == "always" and proposal.tied):
            super().place(trial)
            return
        rivals = proposal.rivals if proposal.tied else np.full(len(trial), -1)
        survivors = self._survivors(trial, rivals)
        places = _places(np.flatnonzero(survivors[: len(trial)]), rivals, np.flatnonzero(~survivors[len(trial) :]))
        if places:
            self.replace(np.array(list(places.values())), trial[np.array(list(places))])

    def merge(self, members: Indices, found: Points) -> None:
        """Let the new ones of `found` compete with all members, as a front has no order to pair them by."""
        new = found[self.lacks(found)]
        if new:
            self.place(Trial(new, Proposal(new.x, tied=False), self.ranking))

    def _survivors(self, trial: Trial, rivals: Indices) -> Mask:
        """Return which of the trial's points, and then of the members, stay. One that its rival beats is out (GDE3)."""
        count = len(trial)
        in_race = np.ones(count + len(self), bool)
        if trial.proposal.tied:
            in_race[:count] = ~self.ranking.better(self[rivals], trial)
            in_race[count + rivals[self.ranking.better(trial, self[rivals])]] = False
        rows = np.flatnonzero(in_race)
        survivors = np.zeros(count + len(self), bool)
        survivors[rows[self.ranking.survivors(Points.join([trial, self])[rows], len(self))]] = True
        return survivors


def _places(newcomers: Indices, rivals: Indices, vacant: Indices) -> dict[int, int]:
    """Return a vacant place for each newcomer: its rival's if it can, so that per-member state stays with its line."""
    free = dict.fromkeys(vacant.tolist())
    places: dict[int, int] = {}
    for row in newcomers.tolist():
        if rivals.item(row) in free:
            places[row] = rivals.item(row)
            del free[places[row]]
    places.update(zip([row for row in newcomers.tolist() if row not in places], free, strict=True))
    return places
