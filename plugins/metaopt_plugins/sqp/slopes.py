"""The slopes of the objective and of every constraint, from one batch."""

import numpy as np

from metaopt import Array, Points, Proposal, Run, Trial
from metaopt_plugins.shared.differences import Differences
from metaopt_plugins.shared.probes import Probes
from metaopt_plugins.sqp.figures import Figures

_FAR = 1e5  # times a fine difference: about a wide one
_ROUGH = 0.1  # of what a difference is meant to measure


class Slopes:
    """The first batch has two more points, which show whether differences must be wide, or say nothing at all."""

    def __init__(self, run: Run) -> None:
        self._run, self._integers = run, np.flatnonzero(run.box.integer)
        self._differences, self._tests = Differences(run.box), 0 if run.box.integer.all() else 2
        self.are_noise = False
        self._limits: Figures | None = None

    def ask(self, at: Points) -> Proposal:
        run, x, limits = self._run, at.x[0], self._limits_at(at)
        # A point that was handed on may have lost its constraints' values. It is then evaluated again.
        is_known = not run.constrained or limits.are_known(at)
        self._again = 0 if is_known else 1
        may_be_linear = not limits.measured and (is_known or run.linear is not None)
        if run.has_gradient and may_be_linear:
            return Proposal(at.x, tied=False, keep="never", gradients=True)
        whole = x[self._integers]
        self._ways = np.where(whole + 1 > run.box.high[self._integers], -1, 1)
        reals = self._differences.probes(x).rows()
        tests = x + np.outer([1, _FAR][: self._tests], (reals - x).sum(axis=0))
        points = [at.x[: self._again], tests, Probes(x, self._integers, whole + self._ways).rows(), reals]
        return Proposal(np.concatenate(points), tied=False, keep="never")

    def tell(self, at: Points, trial: Trial) -> tuple[Points, Figures, Array | None]:
        """The point with all its figures, their limits, and the slopes for each width; None to be asked again."""
        box, is_exact = self._run.box, trial.proposal.gradients
        at = trial[:1] if self._again else at
        limits = self._limits_at(at)
        if is_exact and limits.measured:  # the point's new values show constraints that need differences
            return at, limits, None
        if is_exact:
            slopes = np.zeros((1, box.dim)) if trial.gradients is None else trial.gradients * box.width
        else:
            rises = np.column_stack([trial.values - at.values, limits.of(trial) - limits.of(at)])
            rises = rises[self._again :, : 1 + limits.measured]
            tests, others = rises[: self._tests], rises[self._tests :]
            integers, reals = others[: len(self._ways)], others[len(self._ways) :]
            self._tests = 0
            if len(tests) and self._are_too_fine(reals, *tests):
                self._differences.widen()
                return at, limits, None
            slopes = self._differences.slopes(reals)
            slopes[:, self._integers] = integers.T * self._ways * box.width[self._integers]
        return at, limits, np.vstack([np.where(np.isfinite(slopes), slopes, 0), limits.matrix * box.width])

    def _limits_at(self, at: Points) -> Figures:
        if self._limits is None or not self._limits.suit(at):
            self._limits = Figures(self._run, at)
        return self._limits

    def _are_too_fine(self, rises: Array, together: Array, far: Array) -> bool:
        """The rises of a smooth function add up to that of all moves together, which is in step with a far one."""
        mismatch, total, far = np.abs(together - rises.sum(axis=0)), np.abs(rises).sum(axis=0), np.abs(far)
        is_rough = (mismatch > _ROUGH * total / len(rises)) & (mismatch > _ROUGH * far / _FAR)
        self.are_noise = bool((is_rough & (np.maximum(mismatch, total / len(rises)) > _ROUGH * far)).any())
        return bool((is_rough | ((total == 0) & (far > 0))).any())
