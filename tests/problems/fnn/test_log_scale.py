import numpy as np
import pytest

from metaopt_problems.fnn.tabular.log_scale import LogScale, choose_scale

X, NOISE = np.random.default_rng(0).normal(size=(2, 300))


@pytest.mark.parametrize(
    ("inputs", "labels", "is_log"),
    [
        (X, np.exp(X + NOISE), True),
        (X, np.floor(np.exp(X + NOISE)), True),
        (X, np.exp(X + NOISE) - 5, True),
        (X, 1e90 * np.exp(X + NOISE), True),
        (X, 10 + X + NOISE, False),
        (np.exp(1.5 * X), np.exp(1.5 * X + 0.1 * NOISE), False),
        (X, 1.0 * (X > 2), False),
        (X, np.ones(300), False),
    ],
    ids=["lognormal", "zeros", "negative", "huge", "symmetric", "linear in a skewed input", "two values", "constant"],
)
def test_the_log_scale_is_for_a_long_tail_that_it_predicts_better(inputs, labels, is_log):
    assert (choose_scale(inputs[:, None], labels) is not None) == is_log


def test_the_factor_turns_the_median_of_a_lognormal_into_its_mean():
    logs, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    scale = LogScale(origin=-1.0, high=1e9).calibrated(np.exp(logs + noise) - 1, logs)
    assert scale.amounts(np.zeros(1)) == pytest.approx([np.exp(0.5) - 1], abs=0.05)


def test_no_prediction_exceeds_the_largest_label():
    assert LogScale(origin=0.0, high=50.0, factor=2.0).amounts(np.array([0, 4, 1e4])).tolist() == [2, 50, 50]
