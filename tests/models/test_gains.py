import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from metaopt.models.gains import VolumeGain, log_improvement
from metaopt.models.output import Belief
from metaopt.models.warps import tamed, warps_about


@pytest.mark.parametrize(("gain", "deviation"), [(0, 1), (1.5, 0.5), (-2, 0.7)])
def test_expected_improvement_is_its_integral(gain, deviation):
    integral = stats.norm(gain, deviation).expect(lambda g: g, lb=0)
    assert np.exp(log_improvement(np.array([gain]), np.array([deviation]))) == pytest.approx([integral])


def test_hopeless_points_keep_their_order():
    logs = log_improvement(-np.logspace(0, 6, 50), np.ones(50))
    assert np.isfinite(logs).all()
    assert (np.diff(logs) < 0).all()


def unit_front(count):
    """Points on a plane, with 0 as each objective's least value and 1 as its largest."""
    front = np.vstack([np.eye(count), np.random.default_rng(count).dirichlet(np.ones(count), 6)])
    return 1 - front


@pytest.mark.parametrize("count", [2, 3])
def test_the_gain_in_hypervolume_is_the_mean_over_draws(count):
    front, mean = unit_front(count), np.full(count, 0.45)
    beliefs = [Belief(np.array([one]), np.array([0.15]), lambda values: values) for one in mean]
    gain = np.exp(VolumeGain(front, 0.2, np.random.default_rng(0)).log_gain(beliefs))
    draws = np.random.default_rng(1).normal(mean, 0.15, (6000, count))
    volumes = [moocore.hypervolume(np.vstack([front, draw]), ref=1.2) for draw in draws]
    assert gain == pytest.approx([np.mean(volumes) - moocore.hypervolume(front, ref=1.2)], rel=0.05)


def test_points_that_crowd_at_the_end_of_a_front_do_not_close_it():
    front = 5 + np.vstack([unit_front(2), [0, 1], [1e-5, 1 - 1e-5]])
    beyond = [Belief(np.array([one]), np.array([0.01]), lambda values: values) for one in (4.5, 6.2)]
    assert np.exp(VolumeGain(front, None, np.random.default_rng(0)).log_gain(beyond)) == pytest.approx([0.5 * 0.8])


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=12))
def test_warped_values_are_finite_and_keep_their_order(values):
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        values = tamed(np.sort(values), max(min(values), -np.finfo(float).max))
        targets = warps_about(values, [values.min(), values.max()])(values)
    assert np.isfinite(targets).all()
    assert (np.diff(targets) >= 0).all()


def test_a_warp_can_be_undone():
    values = np.array([-3, 0.5, 2, 40, 900])
    warps = warps_about(values, [-3, 0])
    assert warps.inverse(warps(values)) == pytest.approx(np.tile(values, (len(warps.knee), 1)))
