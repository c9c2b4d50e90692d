"""The points that may be the answer of a noisy run, with what local models believe of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metaopt.features.noise.figures import Columns
from metaopt.features.noise.samples import Beliefs, LocalModel, Samples
from metaopt.toolkit.arrays import Array, Indices, Mask
from metaopt.toolkit.fronts import evenly

MARGIN = 2.2  # standard errors by which a noisy limit is to be met: those of the belief and of the fresh mean together
_BAND = 0.2  # standard errors of the fresh mean, within which a noisy equality is to be met
_NEAREST = 300  # evaluated points that one model appraises
_NEW = 300  # points between those
_BROKEN = 1e6  # the least risk of a point that misses an exact constraint
_CAUTION = 1.0  # standard errors that are added to a believed objective


class Candidates(NamedTuple):
    """Rows in the user's units, with what is believed of each."""

    rows: Array
    objectives: Array
    risks: Array  # 0 where all limits are met with their margins; else by how many standard errors they are not
    counts: Array  # of their own evaluations

    def evaluated(self) -> Candidates:
        """Return those that have been evaluated, and so are known to meet the exact constraints or not."""
        return self._take(self.counts > 0) if self.counts.any() else self

    def only(self, row: Array) -> Candidates:
        """Return this one row as a safe candidate, since a plugin's archive has chosen it."""
        return Candidates(row[None], self.objectives[:1], np.zeros(1), np.ones(1))

    def best(self, count: int) -> Array:
        """Return the rows of the best so many that are safe, spread along their front; or else of the safest."""
        safe = self._take(self.risks == 0)
        if not len(safe.rows):
            return self.rows[np.argsort(self.risks, kind="stable")[:count]]
        return safe.rows[_leading(safe.objectives, count)]

    def _take(self, rows: Mask | Indices) -> Candidates:
        return Candidates(*(array[rows] for array in self))


def anchors_among(samples: Samples, count: int, tolerance: float) -> Array:
    """Return the rows of good samples by their own figures, for the first models to stand at."""
    assert samples.columns is not None
    violations = samples.columns.excesses(samples.figures, tolerance).sum(axis=1)
    feasible = np.flatnonzero(violations == 0)
    if not len(feasible):
        return samples.rows[np.argsort(violations, kind="stable")[:count]]
    objectives = samples.figures[feasible, samples.columns.objectives]
    if objectives.shape[1] > 1:
        return samples.rows[feasible[_leading(objectives, count)]]
    # The very best are the luckiest, and so the furthest beyond a limit.
    ranks = np.unique((len(feasible) * np.geomspace(0.01, 0.5, count)).astype(int))
    chosen: Indices = feasible[np.argsort(objectives[:, 0], kind="stable")[ranks]]
    return samples.rows[chosen]


def appraise(
    samples: Samples,
    anchors: Array,
    models: int,
    is_noisy: Mask,
    fresh: int,
    tolerance: float,
    rng: np.random.Generator,
) -> Candidates:
    """Return the points around the anchors, as the nearest one's model sees each. A winner gets `fresh` samples."""
    assert samples.columns is not None
    centres = np.unique(samples.places_of(anchors), axis=0)
    centres = centres[evenly(centres, models)]
    groups = []
    for number, centre in enumerate(centres):
        model = LocalModel(samples, centre, is_noisy)
        rows = _points_near(samples, model, centre, is_noisy, tolerance, rng)
        places = samples.places_of(rows)
        nearest = np.argmin([np.square(samples.offsets(places, other)).sum(axis=1) for other in centres], axis=0)
        rows = rows[(nearest == number) | (np.arange(len(rows)) == 0)]
        beliefs = model.beliefs(rows)
        risks = _risks(beliefs, model.noise / fresh, samples.columns, is_noisy, tolerance)
        objectives = (beliefs.means + _CAUTION * np.sqrt(beliefs.variances))[:, samples.columns.objectives]
        groups.append(Candidates(rows, objectives, risks, beliefs.counts))
    candidates = Candidates(*map(np.concatenate, zip(*groups, strict=True)))
    return candidates._take(np.sort(np.unique(candidates.rows, axis=0, return_index=True)[1]))


def _points_near(
    samples: Samples, model: LocalModel, centre: Array, is_noisy: Mask, tolerance: float, rng: np.random.Generator
) -> Array:
    """Return a model's evaluated points, and new ones between those that meet the exact constraints.

    Such a point meets them too wherever they are convex, and its first evaluation shows whether it does.
    """
    assert samples.columns is not None
    near = model.neighbours
    near = np.append(near[:1], rng.permutation(near[1:])[:_NEAREST])
    excesses = samples.columns.excesses(samples.figures[near], tolerance)
    ends = samples.places[near[~excesses[:, ~is_noisy[samples.columns.limits]].any(axis=1)]]
    if not len(ends):
        return samples.rows[near]
    one, other = ends[rng.integers(len(ends), size=(2, _NEW))]
    towards = one + rng.random((_NEW, 1)) * (other - one)
    places = centre + 10 ** rng.uniform(-1.5, 0, (_NEW, 1)) * (towards - centre)
    equalities = np.arange(samples.columns.width)[samples.columns.equalities]
    if is_noisy[equalities].any():
        places = model.onto_zeros(places, equalities[is_noisy[equalities]])
    return np.vstack([samples.rows[near], samples.rows_at(places)])


def _risks(beliefs: Beliefs, of_fresh: Array, columns: Columns, is_noisy: Mask, tolerance: float) -> Array:
    """Return by how many standard errors each point misses the margins. `of_fresh` has the variances of fresh means."""
    inequalities, equalities, limits = columns.inequalities, columns.equalities, columns.limits
    errors = np.sqrt(beliefs.variances + of_fresh)
    errors[:, equalities] = np.sqrt(of_fresh[equalities])
    # An inequality must hold with a margin. An equality has no safe side, so a vague belief counts as a miss.
    feared = beliefs.means.copy()
    feared[:, inequalities] += (is_noisy * MARGIN * errors)[:, inequalities]
    vagueness = is_noisy * np.maximum(np.sqrt(beliefs.variances) - errors, 0)
    feared[:, equalities] = (np.abs(beliefs.means) + vagueness)[:, equalities]
    misses = columns.excesses(feared, tolerance + _BAND * errors[:, equalities])
    with np.errstate(over="ignore"):
        in_errors = misses / np.maximum(errors[:, limits], np.finfo(float).tiny)
    noisy = in_errors[:, is_noisy[limits]].sum(axis=1)
    exact = misses[:, ~is_noisy[limits]].sum(axis=1) * (beliefs.counts > 0)  # only an evaluation shows those
    risks: Array = np.where(exact > 0, _BROKEN * (1 + exact), np.minimum(noisy, _BROKEN))
    return risks


def _leading(objectives: Array, count: int) -> Indices:
    """Return the rows of the `count` least values, or of points spread evenly along the front."""
    if objectives.shape[1] == 1:
        return np.argsort(objectives[:, 0], kind="stable")[:count]
    import moocore

    front = np.flatnonzero(moocore.is_nondominated(objectives))
    return front[evenly(objectives[front], count)]
