import numpy as np
import pytest

from metaopt.toolkit import hypervolume
from metaopt_plugins.hypervolume import Hypervolume


@pytest.mark.parametrize("objectives", [6, 26, 27, 28, 29, 30])
def test_the_volume_of_one_box_in_many_objectives(objectives):
    front = np.vstack([np.zeros(objectives), np.ones(objectives)])
    point = np.full((1, objectives), 0.11)  # a tenth of the way to the reference point at 1.1
    assert hypervolume(point, front) == pytest.approx(0.9**objectives, rel=0.3)


def test_a_sampled_volume_is_the_same_each_time():
    front = np.random.default_rng(0).random((5, 28))
    assert hypervolume(front, front) == hypervolume(front, front) > 0


@pytest.mark.parametrize("at_once", [0, 0.4, 1])
@pytest.mark.parametrize("objectives", [2, 3, 4])
def test_copies_do_not_change_which_points_survive(objectives, at_once):
    front = np.random.default_rng(objectives).dirichlet(np.ones(objectives), 12)
    with_copies = np.vstack([front[:7], front[:2], front])
    rule = Hypervolume(at_once=at_once)
    kept = with_copies[rule.survivors(with_copies, 6)]
    assert sorted(kept.tolist()) == sorted(front[rule.survivors(front, 6)].tolist())


def test_copies_only_fill_the_places_that_are_left():
    points = np.array([[0, 2], [0, 2], [0, 2], [1, 1], [1, 1], [2, 0], [2, 0]], float)
    rows = Hypervolume(at_once=1).survivors(points, 4)
    assert len(set(rows)) == 4
    assert np.unique(points[rows], axis=0).tolist() == [[0, 2], [1, 1], [2, 0]]
