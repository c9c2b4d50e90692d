"""The return to a feasible point, for a descent whose budget ends outside the constraints."""

import numpy as np

from metaopt import Array, Points
from metaopt_plugins.sqp.model import Model

MAX_STEPS = 10


class Landing:
    """Shortest moves to the constraints, at one evaluation each. Broyden's update corrects the slopes on the way."""

    def __init__(self, model: Model, at: Points) -> None:
        """`model` may be that of an earlier point than `at`."""
        self._model = model
        self._steps = 0
        self.at = at
        self.move: Array | None = None  # the one to try next, from `at`; None once the landing is over
        self.tell(at)

    def tell(self, trial: Points) -> None:
        """Take the outcome of `move`, and choose the next."""
        last, x = self._model, trial.x[0]
        figures = last.limits.of(trial)[0]
        moved = (x - last.x) / last.box.width
        self.move = None
        if not np.isfinite(figures).all() or not moved.any():
            return
        self.at = trial
        if not trial.violations[0] or self._steps == MAX_STEPS:
            return
        errors = figures - last.figures - last.slopes @ moved
        slopes = last.slopes + np.outer(errors, moved / (moved @ moved))
        # Without a gradient, the best step is the shortest that meets the constraints.
        self._model = Model(last.box, last.limits, x, figures, np.vstack([np.zeros(len(x)), slopes]))
        self.move = self._model.aim(reach=1.0, leap=0).move
        self._steps += 1
