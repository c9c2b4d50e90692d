import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from metaopt.models.gaussian_process import GaussianProcess, Kernel

X = np.random.default_rng(0).random((25, 3))
Y = np.sin(5 * X[:, 0]) + X[:, 1]
LENGTHS = np.array([0.4, 1.3, 0.8])
FULL = Kernel(LENGTHS, linear=0.3, quadratic=0.2, bowl=0.5, additive=0.1, decay=1.5, noise=0.01, wavy=3)


def written_out(kernel, a, b):
    """The formula in the module's docstring, without the noise."""
    y, z = (a - 0.5) / kernel.lengths, (b - 0.5) / kernel.lengths
    covariance = Matern(kernel.lengths, nu=2.5)(a, b) + kernel.linear * y @ z.T + kernel.quadratic * (y @ z.T) ** 2
    covariance += kernel.bowl * y**2 @ (z**2).T
    for k in range(1, 29):
        first, second = (np.cos(np.pi * k * u) / kernel.lengths for u in (a, b))
        covariance += kernel.additive * k**-kernel.decay * first @ second.T
    return covariance


def test_the_posterior_agrees_with_scikit_learn():
    peer = GaussianProcessRegressor(Matern(LENGTHS, nu=2.5), alpha=0.01, optimizer=None).fit(X, Y - 2)
    model, at = GaussianProcess(X, Y, Kernel(LENGTHS, noise=0.01), mean=2), X[:6] + 0.07
    mean, deviation = peer.predict(at, return_std=True)
    assert model.predict(at)[0] == pytest.approx(mean + 2)
    assert model.predict(at)[1] == pytest.approx(model.variance**0.5 * deviation)
    assert model.fitted == pytest.approx(peer.predict(X) + 2)


def test_the_posterior_of_the_whole_kernel_is_the_textbook_one():
    model, at = GaussianProcess(X, Y, FULL), X[:6] + 0.07
    across = written_out(FULL, at, X)
    weights = np.linalg.solve(written_out(FULL, X, X) + 0.01 * np.eye(len(X)), across.T)
    variances = (written_out(FULL, at, at) - across @ weights).diagonal()
    assert model.predict(at)[0] == pytest.approx(Y @ weights)
    assert model.predict(at)[1] ** 2 == pytest.approx(model.variance * variances)


def test_the_likelihood_gradient_agrees_with_differences():
    model = GaussianProcess(X, Y, FULL)

    def likelihood(theta):
        *weights, decay, noise = theta[3:]
        kernel = Kernel(np.exp(theta[:3]), *np.exp(weights), decay)
        covariance = written_out(kernel, X, X) + np.exp(noise) * np.eye(len(X))
        return stats.multivariate_normal(cov=model.variance * covariance).logpdf(Y)

    theta = np.array([*np.log([*LENGTHS, 0.3, 0.2, 0.5, 0.1]), 1.5, np.log(0.01)])
    assert np.concatenate(model.likelihood_gradient()) == pytest.approx(approx_fprime(theta, likelihood), rel=1e-3)


def test_a_believed_point_is_one_that_came_out_as_predicted():
    model, out, at = GaussianProcess(X, Y, FULL), X[:3] + 0.1, X[5:12] + 0.05
    told = GaussianProcess(np.vstack([X, out]), np.append(Y, model.predict(out)[0]), FULL)
    mean, deviation = model.believing(out).predict(at)
    assert mean == pytest.approx(told.predict(at)[0])
    assert deviation / model.variance**0.5 == pytest.approx(told.predict(at)[1] / told.variance**0.5)
