"""A child that runs side by side with others."""

import math

import numpy as np

from metaopt.engine.children.lodger import Lodger, new_to
from metaopt.problem.points import Point, Points
from metaopt.strategy.composite import Leg
from metaopt.strategy.view import seen


class Island(Lodger):
    """It starts from the best member and its share of the others, and then takes in only the points that it is sent."""

    _migrants: Points | None = None

    def welcome(self, points: Points) -> None:
        self._migrants = Points.join([points] if self._migrants is None else [self._migrants, points])

    def take_members(self) -> None:
        host, ranking, known = self.host, self.ranking, self._known.point
        leg = Leg(
            self.strategy,
            view=host.leg.view,
            population=host.leg.population,
            growth=host.leg.growth,
            goal=host.leg.goal,
        )
        if self._itinerary is None:
            self._set_out(self._share(), leg._replace(spread=host.leg.spread), self._record())
        part, migrants = self._part_at_work(), self._migrants
        if part is not None and not part.started:
            return
        self._migrants = None
        is_news = migrants is not None and self._known.offer(migrants, ranking)
        if part is None and (is_news or not self.is_settled):
            groups: list[Points | Point] = [group for group in (known, migrants) if group is not None]
            self._set_out(Points.join(groups) if groups else None, leg)
        elif part is not None and migrants and (new := migrants[new_to(part.population, migrants)]):
            part.welcome(seen(self._view, new))

    def _share(self) -> Points | None:
        members, siblings = self.offered(), self.run.children
        order = self.host.ranking.order(members)
        share = members[np.append(order[:1], order[1 + siblings.index(self) :: len(siblings)])]
        share = share[share.values < math.inf]
        if share:
            self._known.offer(share, self.ranking)
        return share or None

    def _record(self) -> Point | None:
        """Only the first counts as the run's first part, or local searches would all start at the centre."""
        is_first = self is self.run.children[0]
        return self.host.record or (None if is_first else Point(self.host.box.centre, math.inf, math.inf))
