"""From the outcomes at a coarse level to estimates of the true ones, learnt from the points that have had both."""

import math

import numpy as np

from metaopt.problem.box import Box
from metaopt.problem.points import Points
from metaopt.toolkit.arrays import Array

_MAX_PAIRS = 60  # the best ones
_LENGTH = 0.25  # of the smooth term, in diagonals of the box
# The prior variances of the terms, beside 1 for the linear one.
_OFFSET, _SCALE, _SMOOTH = 10.0, 3.0, 0.3
_DOUBT = 0.01  # the variance of the worst pair's own error; that of the best one is next to 0
_JITTER = 1e-13


class Correction:
    """true = coarse + a + b * coarse + a linear and a smooth function of the point, for the value and each limit.

    It is the mean of a Gaussian process on the differences, after Kennedy and O'Hagan (2000).
    """

    def __init__(self, coarse: Points, true: Points, box: Box, tolerance: float) -> None:
        """`coarse` and `true` are the same usable points, best first, in the coordinates of the box."""
        self._box = box
        self._tolerance = tolerance
        self._coarse, self._true = coarse[:_MAX_PAIRS], true[:_MAX_PAIRS]

    def estimates(self, coarse: Points) -> Points:
        """Return these points with the outcomes that they are expected to have at the true level."""
        is_usable = coarse.values < math.inf
        if not len(self._true) or not is_usable.any():
            return coarse
        good = coarse[is_usable]
        kernels = self._kernel(self._true.x, self._true.x), self._kernel(good.x, self._true.x)
        good.values = self._corrected(good.values, self._coarse.values, self._true.values, *kernels)
        details = dict(good.details)
        for name, table in details.items():
            known = [points.details.get(name, table[:, :0]) for points in (self._coarse, self._true)]
            if known[0].shape[1] == known[1].shape[1] == table.shape[1]:
                columns = zip(table.T, known[0].T, known[1].T, strict=True)
                details[name] = np.column_stack([self._corrected(*three, *kernels) for three in columns])
        good.details = details
        if details:
            excesses = np.hstack([good.inequalities, np.abs(good.equalities) - self._tolerance])
            good.violations = np.fmin(np.maximum(excesses, 0).sum(axis=1), math.inf)
        estimates = Points.join([coarse])
        estimates.put(is_usable, good)
        return estimates

    def _kernel(self, a: Array, b: Array) -> Array:
        """Return the covariance of the terms that depend on the point alone."""
        a, b = ((x - self._true.x[0]) / self._box.width / math.sqrt(self._box.dim) for x in (a, b))
        products = a @ b.T
        squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * products
        kernel: Array = _OFFSET + products + _SMOOTH * np.exp(-squares / (2 * _LENGTH**2))
        return kernel

    def _corrected(self, new: Array, coarse: Array, true: Array, among: Array, between: Array) -> Array:
        """Return the estimates for `new` values of one output. The kernels are of its pairs, and of `new` with them."""
        with np.errstate(all="ignore"):
            unit = np.abs(coarse - coarse[0]).max() or 1.0
            sizes, new_sizes = (coarse - coarse[0]) / unit, (new - coarse[0]) / unit
            covariance = among + _SCALE * np.outer(sizes, sizes) + np.diag(_DOUBT * sizes**2 + _JITTER)
            if not np.isfinite(covariance).all() or not np.isfinite(true).all():
                return new
            gaps = true - coarse
            weights = np.linalg.lstsq(covariance, gaps - gaps[0], rcond=1e-15)[0]
            estimates = new + gaps[0] + (between + _SCALE * np.outer(new_sizes, sizes)) @ weights
        return np.where(np.isfinite(estimates), estimates, new)
