"""Gaussian process regression, with a kernel that can be a smooth landscape, a quadratic or a sum over the variables.

For points u and v in the unit cube, with y = (u - 0.5) / length and z = (v - 0.5) / length, the kernel is

    Matérn 5/2 + linear * y.z + quadratic * (y.z)^2 + bowl * sum(y^2 * z^2)
    + additive * sum(k^-decay * cos(pi k u) * cos(pi k v) / length^2) + noise.

The sums go over the variables, and the last one also over the frequencies k. The overall variance has a closed form.
Rasmussen and Williams (2006), chapters 2, 4 and 5.
"""

import copy
import math
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from metaopt.toolkit.arrays import Array

_WAVES = np.arange(1, 29)
_JITTER = 1e-11  # of the kernel's diagonal, which keeps it positive definite
_LEAST_VARIANCE = 1e-14


class Kernel(NamedTuple):
    """The kernel's parameters. The weights and the noise are relative to the Matérn term."""

    lengths: Array  # for each column
    linear: float = 0.0
    quadratic: float = 0.0
    bowl: float = 0.0  # a quadratic without products of variables
    additive: float = 0.0
    decay: float = 2.0  # of the additive term's waves, with their frequency
    noise: float = 1e-8
    wavy: int = 0  # how many of the first columns the additive term has


class _Inputs(NamedTuple):
    """Points as a kernel sees them."""

    scaled: Array
    squares: Array  # of each row's length
    bowls: Array  # their products are the separable quadratic
    waves: Array  # their products are the additive term


class GaussianProcess:
    """The posterior given targets `y` at the rows of `x`, which lie in the unit cube or near it."""

    def __init__(self, x: Array, y: Array, kernel: Kernel, mean: float = 0.0) -> None:
        self.kernel = kernel
        amplitudes = np.sqrt(kernel.additive * _WAVES**-kernel.decay)
        self._amplitudes = amplitudes[:, None, None] / kernel.lengths[: kernel.wavy]
        self._inputs = self._seen(x)
        covariance, self._slopes, self._products = self._covariance(self._inputs, self._inputs)
        self._noise = kernel.noise + _JITTER * covariance.diagonal().max()
        covariance.flat[:: len(x) + 1] += self._noise
        factor = np.linalg.cholesky(covariance)
        self._log_determinant = 2 * np.log(factor.diagonal()).sum()
        self._whitener: Array = lapack.dtrtri(factor.T)[0]  # times its transpose, the kernel's inverse
        self.aim_at(y, mean)

    def aim_at(self, y: Array, mean: float = 0.0) -> None:
        """Take other targets at the same points."""
        self._mean = mean
        self._white = (y - mean) @ self._whitener
        self._weights = self._whitener @ self._white
        self.variance = max(float(self._white @ self._white) / len(y), _LEAST_VARIANCE)
        self.fitted: Array = y - self._noise * self._weights  # the posterior means at the points

    @property
    def noise(self) -> float:
        """The deviation of the noise."""
        return math.sqrt(self.variance * self._noise)

    def log_likelihood(self) -> float:
        """Return the log of the marginal likelihood, apart from a constant."""
        return float(-(len(self._white) * math.log(self.variance) + self._log_determinant) / 2)

    def left_out(self, targets: Array) -> Array:
        """Return the log density of each target given all the others, by Student's t with 4 degrees of freedom.

        A row holds one set of targets, less its mean.
        """
        white = targets @ self._whitener
        variances = np.maximum(np.mean(white**2, axis=1, keepdims=True), _LEAST_VARIANCE)
        precisions = np.einsum("ij,ij->i", self._whitener, self._whitener)
        squares = (white @ self._whitener.T) ** 2 / (precisions * variances)
        densities: Array = (np.log(precisions / variances) - 5 * np.log1p(squares / 4)) / 2
        return densities

    def likelihood_gradient(self) -> tuple[Array, Array]:
        """Return the slopes of `log_likelihood` along the log of each length, and along the other parameters.

        Those are the logs of the four weights, the decay, and the log of the noise.
        """
        kernel, (z, _, bowls, waves) = self.kernel, self._inputs
        pull = np.outer(self._weights, self._weights / self.variance) - self._whitener @ self._whitener.T
        matern = pull * self._slopes
        by_products = pull * self._products
        mixed = matern + kernel.linear * pull + 2 * kernel.quadratic * by_products
        by_length = matern.sum(axis=1) @ (z * z) - np.einsum("ij,ij->j", z, mixed @ z)
        by_wave = np.einsum("ij,ij->j", waves, pull @ waves).reshape(len(_WAVES), kernel.wavy)
        by_length[: kernel.wavy] -= by_wave.sum(axis=0)
        by_bowl = np.einsum("ij,ij->j", bowls, pull @ bowls)
        by_length -= 2 * by_bowl
        others = [
            kernel.linear * by_products.sum(),
            kernel.quadratic * np.vdot(by_products, self._products),
            by_bowl.sum(),
            by_wave.sum(),
            -np.log(_WAVES) @ by_wave.sum(axis=1),
            kernel.noise * pull.trace(),
        ]
        return by_length, np.array(others) / 2

    def predict(self, x: Array) -> tuple[Array, Array]:
        """Return the posterior mean and standard deviation at each row, without the noise."""
        inputs = self._seen(x)
        white = self._covariance(inputs, self._inputs)[0] @ self._whitener
        unexplained = self._prior_variances(inputs) - np.einsum("ij,ij->i", white, white)
        deviations = np.sqrt(self.variance * np.maximum(unexplained, _LEAST_VARIANCE))
        return self._mean + white @ self._white, deviations

    def believing(self, x: Array) -> Self:
        """Return the process as it would be if these rows turned out as predicted: as sure there, and no other mean."""
        new = self._seen(x)
        white = self._covariance(new, self._inputs)[0] @ self._whitener
        unexplained = self._covariance(new, new)[0] - white @ white.T
        spreads, axes = np.linalg.eigh(unexplained)
        own = axes / np.sqrt(np.maximum(spreads, 0) + self._noise)
        believer = copy.copy(self)
        believer._inputs = _Inputs(*map(np.concatenate, zip(self._inputs, new, strict=True)))
        count = len(self._whitener)
        believer._whitener = np.zeros((count + len(x),) * 2)
        believer._whitener[:count, :count] = self._whitener
        believer._whitener[:count, count:] = -self._whitener @ (white.T @ own)
        believer._whitener[count:, count:] = own
        believer._white = np.append(self._white, np.zeros(len(x)))
        return believer

    def _seen(self, x: Array) -> _Inputs:
        scaled = (x - 0.5) / self.kernel.lengths
        waves = np.empty((len(x), 0))
        if self.kernel.wavy:
            turn = np.exp(1j * np.pi * x[:, : self.kernel.wavy])
            cosines = np.cumprod(np.broadcast_to(turn, (len(_WAVES), *turn.shape)), axis=0).real
            waves = (self._amplitudes * cosines).transpose(1, 0, 2).reshape(len(x), -1)
        return _Inputs(scaled, np.einsum("ij,ij->i", scaled, scaled), math.sqrt(self.kernel.bowl) * scaled**2, waves)

    def _covariance(self, a: _Inputs, b: _Inputs) -> tuple[Array, Array, Array]:
        """Return the kernel, the Matérn term's slope along a log length for each squared offset, and z.z'."""
        kernel = self.kernel
        products = a.scaled @ b.scaled.T
        squares = products * -10
        squares += 5 * a.squares[:, None]
        squares += 5 * b.squares
        np.maximum(squares, 0, out=squares)
        np.minimum(squares, 1e4, out=squares)  # further out, products of the kernel are subnormal and slow
        slopes = np.sqrt(squares)
        decay = np.exp(-slopes)
        slopes += 1
        slopes *= decay
        covariance = squares * decay
        covariance *= 1 / 3
        covariance += slopes
        covariance += products * (kernel.linear + kernel.quadratic * products)
        covariance += a.bowls @ b.bowls.T
        if kernel.wavy:
            covariance += a.waves @ b.waves.T
        slopes *= 5 / 3
        return covariance, slopes, products

    def _prior_variances(self, inputs: _Inputs) -> Array:
        polynomial = inputs.squares * (self.kernel.linear + self.kernel.quadratic * inputs.squares)
        bowls, waves = (np.einsum("ij,ij->i", terms, terms) for terms in (inputs.bowls, inputs.waves))
        variances: Array = 1 + polynomial + bowls + waves
        return variances
