import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, log_softmax

from metaopt import UsageError
from metaopt_problems.fnn import cost, losses, network
from metaopt_problems.fnn.cost import Cost
from metaopt_problems.fnn.goal import Goal
from metaopt_problems.fnn.model import Classes
from metaopt_problems.fnn.network import Network

FUNCTIONS = {
    "identity": lambda z: z,
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "step": lambda z: 1.0 * (z > 0),
}
LOSSES = {
    losses.sse: lambda sums, y: ((sums - y) ** 2).sum(),
    losses.logistic_sse: lambda sums, y: ((expit(sums) - y) ** 2).sum(),
    losses.cross_entropy: lambda sums, y: -(log_softmax(sums, axis=1) * y).sum(),
}
sizes = st.lists(st.integers(1, 5), min_size=2, max_size=4)


def plain_forward(sizes, activation, vector, rows):
    numbers = iter(vector)
    layers = [np.fromiter(numbers, float, a * b).reshape(b, a) for a, b in itertools.pairwise(sizes)]
    for depth, weights in enumerate(layers):
        rows = (FUNCTIONS[activation](rows) if depth else rows) @ weights.T + np.fromiter(numbers, float, len(weights))
    return rows


def sample(net, rows=9, candidates=3):
    rng = np.random.default_rng(0)
    targets = np.eye(net.sizes[-1])[rng.integers(net.sizes[-1], size=rows)]
    return rng.normal(size=(candidates, net.n_parameters)), rng.normal(size=(rows, net.sizes[0])), targets


def differences(function, x, step=1e-6):
    return np.array([function(x + shift) - function(x - shift) for shift in step * np.eye(x.shape[1])]).T / (2 * step)


def test_a_forward_pass_by_hand():
    # [iw, hw, hb, ob]: the hidden sums are 1*1 + 2*2 - 5 = 0 and 3*1 + 4*2 - 11 + ln 3, which give 1/2 and 3/4.
    vector = np.array([1, 2, 3, 4, 10, 100, -5, math.log(3) - 11, 0.5])
    assert Network((2, 2, 1), "logistic").predict(vector, np.array([[1.0, 2.0]])) == pytest.approx(80.5)


@settings(max_examples=40)
@given(sizes, st.sampled_from(list(FUNCTIONS)), st.sampled_from(list(LOSSES)))
def test_values_agree_with_a_plain_loop(sizes, activation, loss):
    net = Network(sizes, activation)
    x, rows, targets = sample(net)
    expected = [LOSSES[loss](plain_forward(sizes, activation, vector, rows), targets) for vector in x]
    assert Cost(net, loss, rows, targets)(x) == pytest.approx(expected, rel=1e-10)


@settings(max_examples=40)
@given(sizes, st.sampled_from(list(FUNCTIONS)[:-1]), st.sampled_from(list(LOSSES)), st.sampled_from([1.0, 3.0]))
def test_gradients_agree_with_finite_differences(sizes, activation, loss, sharpness):
    net = Network(sizes, activation, sharpness)
    x, rows, targets = sample(net)
    function = Cost(net, loss, rows, targets)
    values, gradients = function.value_and_gradient(x)
    assert values.tolist() == function(x).tolist()
    assert gradients == pytest.approx(differences(function, x), abs=1e-6 * (1 + values.max()))


def test_several_groups_of_classes_with_weight_decay():
    net = Network((3, 4, 5), "tanh")
    x, rows, _ = sample(net)
    targets = np.hstack([np.eye(2)[np.arange(9) % 2], np.eye(3)[np.arange(9) % 3]])

    def expected(x):
        sums = [plain_forward(net.sizes, "tanh", vector, rows) for vector in x]
        logs = np.array([np.hstack([log_softmax(s[:, :2], axis=1), log_softmax(s[:, 2:], axis=1)]) for s in sums])
        return -(logs * targets).sum(axis=(1, 2)) / 9 + 0.7 * (x[:, :32] ** 2).sum(axis=1) / (2 * 9)

    values, gradients = Goal(net, Classes((2, 3)), rows, targets, np.ones(9), alpha=0.7).value_and_gradient(x)
    assert values == pytest.approx(expected(x), rel=1e-5)
    assert gradients == pytest.approx(differences(expected, x), abs=1e-5)


def test_blocks_do_not_change_the_result(monkeypatch):
    net = Network((3, 4, 2), "relu")
    x, rows, targets = sample(net, rows=23)
    values, gradients = Cost(net, losses.sse, rows, targets).value_and_gradient(x)
    for module in (cost, network):
        monkeypatch.setattr(module, "BLOCK", 40)
    chunked = Cost(net, losses.sse, rows, targets).value_and_gradient(x)
    assert chunked[0] == pytest.approx(values)
    assert chunked[1] == pytest.approx(gradients)
    assert net.predict(x[0], rows) == pytest.approx(plain_forward(net.sizes, "relu", x[0], rows))


def test_a_cost_serves_threads_and_travels_without_its_scratch():
    net = Network((4, 14, 3), "logistic")
    x, rows, targets = sample(net, rows=100, candidates=2000)
    function = Cost(net, losses.logistic_sse, rows, targets)
    expected = function(x).tolist()
    with ThreadPoolExecutor(4) as pool:
        assert np.concatenate(list(pool.map(function, np.split(x, 40)))).tolist() == expected
    assert len(pickle.dumps(function)) < 20_000
    assert pickle.loads(pickle.dumps(function))(x).tolist() == expected


def test_a_huge_network_is_refused_at_once():
    with pytest.raises(UsageError, match="at most 1,000,000 weights"):
        Network((10**6, 10**6, 1), "relu")
