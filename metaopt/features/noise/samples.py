"""The latest evaluations of a noisy run, and local regressions that average their noise out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metaopt.features.noise.figures import AMPLE, Columns, are_usable, figures_of
from metaopt.problem.points import Points
from metaopt.problem.space import Space
from metaopt.toolkit.arrays import Array, Indices, Mask

_MAX_SAMPLES = 20_000
_MAX_FLOATS = 2_000_000
_LEAST_NEIGHBOURS, _MOST_NEIGHBOURS = 24, 1600
_SAMPLES_A_TERM = 3  # that a regression needs
_MAX_TERMS = 130
_WILD = 300  # times the lower quartile of a limit's sizes
_RIDGE = 1e-6
_DOUBT = 3.0  # standard errors by which the noise may exceed what repeats have shown


class Samples:
    """Usable evaluations: their rows, their places in the unit box, and their figures. The oldest give way."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.is_discrete = space.box.integer | space.box.keys
        self.columns: Columns | None = None
        self.rows = np.empty((0, space.dim))
        self.places = np.empty((0, space.box.dim))
        self.figures = self._raw = np.empty((0, 0))  # the first are `tamed`
        self._caps = np.empty(0)
        self.labels = np.empty(0, np.intp)  # equal for repeats of one point
        self.added = 0  # ever
        self._label_of: dict[bytes, int] = {}
        self._waiting: list[tuple[Array, Array]] = []  # rows and figures that have not been joined to the others

    def add(self, points: Points) -> None:
        figures = figures_of(points)
        usable = are_usable(figures)
        if not usable.any():
            return
        if self.columns is None or figures.shape[1] > self.columns.width:
            self.columns = Columns.of(points)
            self.figures = self._raw = np.empty((0, figures.shape[1]))
            self.rows, self.places, self.labels = self.rows[:0], self.places[:0], self.labels[:0]
            self._waiting = []
        if figures.shape[1] == self.columns.width:
            self._waiting.append((points.x[usable], figures[usable]))
            self.added += int(usable.sum())
        if len(self._waiting) > 1000:
            self.join()

    def join(self) -> None:
        """Bring the arrays up to date."""
        if not self._waiting:
            return
        rows, figures = (np.vstack(arrays) for arrays in zip(*self._waiting, strict=True))
        self._waiting = []
        room = max(min(_MAX_SAMPLES, _MAX_FLOATS // (2 * rows.shape[1] + figures.shape[1])), _LEAST_NEIGHBOURS)
        self.rows = np.vstack([self.rows, rows])[-room:]
        self.places = np.vstack([self.places, self.places_of(rows)])[-room:]
        self._raw = np.vstack([self._raw, figures])[-room:]
        self._caps = self._usual_caps()
        self.figures = self.tamed(self._raw)
        if len(self._label_of) > 2 * room:
            self._label_of = {}
            rows = self.rows
        labels = [self._label_of.setdefault(row.tobytes(), len(self._label_of)) for row in rows]
        self.labels = np.append(self.labels, labels)[-len(self.rows) :]

    def tamed(self, figures: Array) -> Array:
        """Return figures in which no inequality is so far from 0 as to swamp a regression, as a stand-in of 1e9 is."""
        return figures.clip(-self._caps, self._caps)

    def _usual_caps(self) -> Array:
        assert self.columns is not None
        caps = np.full(self.columns.width, np.inf)
        for column in range(self.columns.inequalities.start, self.columns.inequalities.stop):
            sizes = np.abs(self._raw[-_MOST_NEIGHBOURS:, column])
            sizes = np.sort(sizes[(sizes > 0) & (sizes < AMPLE)])
            caps[column] = _WILD * sizes[len(sizes) // 4] if len(sizes) else 1.0
        return caps

    def places_of(self, rows: Array) -> Array:
        box = self._space.box
        places: Array = (self._space.encode(rows) - box.low) / box.width
        return places

    def rows_at(self, places: Array) -> Array:
        box = self._space.box
        return self._space.decode(box.clip(box.low + places * box.width))

    def labels_of(self, rows: Array) -> Indices:
        """Return the label of each point, or -1 for one that is not among the samples."""
        return np.array([self._label_of.get(row.tobytes(), -1) for row in rows], np.intp)

    def offsets(self, places: Array, centre: Array) -> Array:
        """Return the way from the centre to each place. For an unordered choice, it is whether it differs."""
        offsets = places - centre
        unordered = self._space.box.unordered
        return np.where(unordered, np.abs(offsets) > 1e-9, offsets) if unordered.any() else offsets


class Beliefs(NamedTuple):
    """The expected figures of some points, with a row for each."""

    means: Array
    variances: Array
    counts: Array  # of their own evaluations


class LocalModel:
    """A quadratic regression of all figures on the samples nearest to a centre, so many as predict those best.

    A point's figures are the regression's plus a part of their own, as far as the residuals exceed the noise. So
    where a quadratic explains nothing, a point is believed to be the mean of its own evaluations.
    """

    def __init__(self, samples: Samples, centre: Array, is_noisy: Mask) -> None:
        self._samples = samples
        self._centre = centre
        offsets = samples.offsets(samples.places, centre)
        distances = np.einsum("ij,ij->i", offsets, offsets)
        order = np.argsort(distances, kind="stable")
        least = min(max(_LEAST_NEIGHBOURS, _SAMPLES_A_TERM * (offsets.shape[1] + 1)), len(order))
        most = max(min(len(order), _MOST_NEIGHBOURS), least)
        counts = sorted({min(least * 2**step, most) for step in range(8)})
        fits = [_Fit(offsets[order[:count]], samples.figures[order[:count]]) for count in counts]
        errors = np.array([np.mean(fit.held_out[:least, is_noisy] ** 2, axis=0) for fit in fits])
        chosen = int((errors / np.maximum(errors.min(axis=0), np.finfo(float).tiny)).sum(axis=1).argmin())
        self._fit = fits[chosen]
        self.neighbours = order[: counts[chosen]]  # among the samples, nearest first
        self._reach = distances[self.neighbours[-1]]
        scatter = self._fit.variances
        bound = _noise_bound(samples, order, counts[chosen])
        self.noise = np.where(is_noisy, np.minimum(bound, scatter), 0)  # as variances
        self._own = np.maximum(scatter - self.noise, 0)
        labels = samples.labels[self.neighbours]
        self._labels, inverse, self._counts = np.unique(labels, return_inverse=True, return_counts=True)
        self._sums = np.zeros((len(self._labels), len(scatter)))
        np.add.at(self._sums, inverse, samples.figures[self.neighbours])

    def covers(self, places: Array) -> Mask:
        """Return which places lie among its samples."""
        offsets = self._samples.offsets(places, self._centre)
        covered: Mask = np.einsum("ij,ij->i", offsets, offsets) <= self._reach
        return covered

    def onto_zeros(self, places: Array, columns: Indices) -> Array:
        """Return the places moved to where these figures are believed to be 0, by Newton's steps along fixed slopes."""
        step = 1e-6
        around = self._fit.predict(np.vstack([np.zeros(len(self._centre)), step * np.eye(len(self._centre))]))[0]
        slopes = (around[1:] - around[0])[:, columns] / step * ~self._samples.is_discrete[:, None]
        for _ in range(2):
            trend = self._fit.predict(self._samples.offsets(places, self._centre))[0]
            places = (places - trend[:, columns] @ np.linalg.pinv(slopes)).clip(-1, 2)
        return places

    def beliefs(self, rows: Array, latest: Array | None = None) -> Beliefs:
        """Return what is believed of these points. `latest` has figures of each that the model has not seen."""
        trend, leverage = self._fit.predict(self._samples.offsets(self._samples.places_of(rows), self._centre))
        labels = self._samples.labels_of(rows)
        at = np.searchsorted(self._labels, labels).clip(max=len(self._labels) - 1)
        is_seen = (self._labels[at] == labels)[:, None]
        counts = np.where(is_seen, self._counts[at, None], 0) + (latest is not None)
        sums = np.where(is_seen, self._sums[at], 0) + (0 if latest is None else latest)
        # The weight of a point's own mean. It is 1 for a figure without noise.
        total = counts * self._own + self.noise
        trust = np.where(total > 0, counts * self._own / np.where(total > 0, total, 1), counts > 0)
        means = trend + trust * (sums / np.maximum(counts, 1) - trend)
        variances = (1 - trust) * (self._own + (1 - trust) * leverage[:, None] * self._fit.variances)
        return Beliefs(means, variances, counts[:, 0])


class _Fit:
    """A least-squares polynomial with as many terms as the samples can carry: up to all of the second degree."""

    def __init__(self, offsets: Array, figures: Array) -> None:
        self._middle = offsets.mean(axis=0)
        spreads = offsets.std(axis=0)
        self._scales = np.where(spreads > 1e-12, spreads, 1)
        dim = offsets.shape[1]
        room = min(len(offsets) // _SAMPLES_A_TERM, _MAX_TERMS)
        self._is_linear = 1 + dim <= room
        self._pairs: tuple[Indices, Indices] = np.arange(0), np.arange(0)
        if (dim + 1) * (dim + 2) // 2 <= room:
            self._pairs = np.triu_indices(dim)
        elif 1 + 2 * dim <= room:
            self._pairs = np.arange(dim), np.arange(dim)
        terms = self._terms(offsets)
        self._level = figures.mean(axis=0)
        self._inverse = np.linalg.inv(terms.T @ terms + _RIDGE * len(terms) * np.eye(terms.shape[1]))
        self._coefficients = self._inverse @ (terms.T @ (figures - self._level))
        predicted, leverage = self.predict(offsets)
        residuals = figures - predicted
        self.held_out = residuals / np.maximum(1 - leverage, 1e-3)[:, None]  # as if each had been left out
        self.variances = (residuals**2).sum(axis=0) / max(len(terms) - leverage.sum(), 1)

    def predict(self, offsets: Array) -> tuple[Array, Array]:
        """Return the figures at these offsets, and the variance of each prediction as a share of a sample's."""
        terms = self._terms(offsets)
        return self._level + terms @ self._coefficients, np.einsum("ij,ij->i", terms @ self._inverse, terms)

    def _terms(self, offsets: Array) -> Array:
        z = (offsets - self._middle) / self._scales
        first, second = self._pairs
        return np.hstack([np.ones((len(z), 1)), z if self._is_linear else z[:, :0], z[:, first] * z[:, second]])


def _noise_bound(samples: Samples, order: Indices, count: int) -> Array:
    """Return an upper bound on each figure's variance at one point, from the repeats among the nearest samples."""
    _, first_seen = np.unique(samples.labels[order], return_index=True)
    repeats = np.setdiff1d(np.arange(len(order)), first_seen)
    if not len(repeats):
        return np.full(samples.figures.shape[1], np.inf)
    near = order[: max(count, repeats[:3].max() + 1)]  # three repeats at least, however far away
    _, inverse, counts = np.unique(samples.labels[near], return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), samples.figures.shape[1]))
    np.add.at(sums, inverse, samples.figures[near])
    freedom = len(near) - len(counts)
    variances = ((samples.figures[near] - (sums / counts[:, None])[inverse]) ** 2).sum(axis=0) / freedom
    bound: Array = variances * (1 + _DOUBT * np.sqrt(2 / freedom))
    return bound
