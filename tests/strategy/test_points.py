import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metaopt
from metaopt import Batch, Outcomes, Point, Points, Ranking
from metaopt.strategy.ranking import Best, ByValue
from metaopt.toolkit import clamp


def points(values, violations=None, **details):
    violations = np.zeros(len(values)) if violations is None else np.array(violations, float)
    return Points(np.arange(len(values), dtype=float)[:, None], np.array(values, float), violations, details)


def test_details_follow_their_rows_through_slices_and_joins():
    some = points([1, 2, 3], slopes=np.array([[10.0], [20], [30]]))
    joined = Points.join([Point(np.zeros(1), 0, 0), some[[2, 0]], points([4])])
    assert joined.values.tolist() == [0, 3, 1, 4]
    np.testing.assert_array_equal(joined.details["slopes"], [[math.nan], [30], [10], [math.nan]])
    assert not points([4]).details


def test_a_batch_gains_the_columns_that_it_is_told():
    batch = Batch(np.zeros((3, 1)), 0)
    batch.tell([0], 5.0)
    batch.tell([2], Outcomes(np.array([7.0]), np.array([0.5]), {"mass": np.array([[9.0]])}))
    told = batch[batch.told]
    assert (told.values.tolist(), told.violations.tolist(), batch.pending.tolist()) == ([5, 7], [0, 0.5], [1])
    np.testing.assert_array_equal(told.details["mass"], [[math.nan], [9]])


SCORES = st.lists(st.tuples(st.sampled_from([0, 1, 2]), st.sampled_from([-1, 0, 3, math.inf])), min_size=1, max_size=8)


@given(SCORES, st.booleans())
def test_every_question_to_a_ranking_gets_the_same_order(scores, constrained):
    scores = [(violation * constrained, value) for violation, value in scores]
    ranking = Ranking() if constrained else ByValue()
    group, best = points(*reversed(list(zip(*scores, strict=True)))), Best()
    scores = [(math.inf if value == math.inf else violation, value) for violation, value in scores]
    expected = sorted(range(len(scores)), key=scores.__getitem__)
    assert ranking.order(group).tolist() == expected
    for row, score in enumerate(scores):
        best.offer(group[[row]], ranking)
        assert ranking.score(group.point(row)) == score
        assert ranking.better(group, group.point(row)).tolist() == [other < score for other in scores]
    assert best.point.x[0] == expected[0]


@pytest.mark.parametrize("limits", [(0.0, 1.0), (np.zeros(4), np.ones(4))])
def test_clamp_puts_nan_at_the_low_end(limits):
    x = np.array([[0.5, math.nan, math.inf, -3]])
    assert clamp(x, *limits).tolist() == [[0.5, 0, 1, 0]]
    assert clamp(x - 0.25, *limits).tolist() == [[0.25, 0, 0.75, 0]]


def test_an_evaluator_can_be_written_with_public_names():
    class Backwards:
        @metaopt.hookimpl
        def evaluate(self, objective: metaopt.Objective, batch: metaopt.Batch):
            for row in batch.pending[::-1, None]:
                batch.tell(row, objective.outcomes(batch.points[row], batch.with_gradients))
            return True

    runs = [metaopt.solve("welded-beam", "de", max_evals=200, seed=1, plugins=more) for more in ([], [Backwards()])]
    assert runs[0].history == runs[1].history != []
