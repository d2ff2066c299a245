"""Nested logistic and Poisson regressions, fitted to a whole batch at once.

Both have the log-likelihood Σ yη - b(η) + c(y), where η is the linear predictor, and the mean b'(η).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from _criteria import Array, outcomes
from _least_squares import for_each, shared


class Binomial:
    """One trial for each row, with the logit link."""

    @staticmethod
    def draw(rng: np.random.Generator, mean: Array) -> Array:
        return (rng.random(mean.shape) < mean).astype(float)

    @staticmethod
    def b(eta: Array) -> Array:
        return np.maximum(eta, 0) + np.log1p(np.exp(-abs(eta)))

    @staticmethod
    def mean(eta: Array) -> Array:
        return 1 / (1 + np.exp(-np.maximum(eta, -700)))

    @classmethod
    def variance(cls, eta: Array) -> Array:
        return cls.mean(eta) * cls.mean(-eta)

    @staticmethod
    def c(y: Array) -> Array:
        return np.zeros_like(y)

    expected_c = c


class Poisson:
    """Counts, with the log link."""

    SERIES: ClassVar[list[float]] = [math.lgamma(j + 1) * np.exp(-math.lgamma(j + 1)) for j in reversed(range(90))]

    @staticmethod
    def draw(rng: np.random.Generator, mean: Array) -> Array:
        return rng.poisson(mean).astype(float)

    @staticmethod
    def b(eta: Array) -> Array:
        return np.exp(eta)

    mean = variance = b

    @staticmethod
    def c(y: Array) -> Array:
        from scipy.special import gammaln

        return -gammaln(y + 1)

    @classmethod
    def expected_c(cls, mean: Array) -> Array:
        """-E log Y!, by its series up to a mean of 30 and the entropy's expansion above. The error is about 1e-8."""
        low, high = np.minimum(mean, 30), np.maximum(mean, 30)
        entropy = np.log(2 * np.pi * math.e * high) / 2 - np.polyval([9 / 80, 19 / 360, 1 / 24, 1 / 12, 0], 1 / high)
        return np.where(mean < 30, -np.exp(-low) * np.polyval(cls.SERIES, low), high - high * np.log(high) - entropy)


FAMILIES: dict[str, type[Binomial] | type[Poisson]] = {"binomial": Binomial, "poisson": Poisson}


@dataclass
class Glm:
    """A batch of samples y (batch, n), and the fits of models k = 0..max_k, which are NaN where they failed."""

    family: Literal["binomial", "poisson"]
    basis: Array  # orthonormal, (max_k, 1 or batch, n)
    eta: Array  # the true linear predictor, (1 or batch, n)
    y: Array
    columns: Array  # (1 or batch, n, max_k)

    @property
    def x(self) -> Array:
        return for_each(self.columns, self.y[..., 0])

    def judge(self, fitted: Array) -> dict[str, Array]:
        """loglik, expected_loglik, loglik_bias and kl of any fitted linear predictors (batch, n)."""
        (c, expected_c), mean = self.constants, FAMILIES[self.family].mean(self.eta)
        expected = kernel(self.family, mean, fitted)
        kl = kernel(self.family, mean, self.eta) - expected
        return outcomes(kernel(self.family, self.y, fitted) + c, expected + expected_c) | {"kl": kl}

    def parts(self) -> Iterator[Glm]:
        """The batch in parts whose y is small, as that of the whole is."""
        yield self

    @cached_property
    def kernels(self) -> Array:
        """Σ yη - b(η) at each fit, and its expectation: (2, models, batch)."""
        from simulator import models  # here, so that workers load numba only if they fit

        family, (batch, n) = FAMILIES[self.family], self.y.shape
        mean, kernels = family.mean(self.eta), np.empty((2, len(self.basis) + 1, batch))
        for k in range(len(self.basis) + 1):
            x = self.basis[:k].transpose(1, 2, 0)
            eta = (x @ models.glm(x, self.y, self.family).estimate[..., None])[..., 0] if k else np.zeros((batch, n))
            kernels[:, k] = [np.vecdot(self.y, eta), np.vecdot(mean, eta)] - family.b(eta).sum(axis=1)
        return shared(kernels)

    @cached_property
    def constants(self) -> tuple[Array, Array]:
        """Σ c(y), and its expectation."""
        family = FAMILIES[self.family]
        return shared(family.c(self.y).sum(axis=1)), shared(family.expected_c(family.mean(self.eta)).sum(axis=1))

    @cached_property
    def loglik(self) -> Array:
        return shared(self.kernels[0] + self.constants[0])

    @cached_property
    def expected_loglik(self) -> Array:
        return shared(self.kernels[1] + self.constants[1])

    @cached_property
    def kl(self) -> Array:
        return shared(kernel(self.family, FAMILIES[self.family].mean(self.eta), self.eta) - self.kernels[1])

    def at_truth(self) -> dict[str, Array]:
        return {name: values for name, values in self.judge(self.eta).items() if name != "kl"}


def kernel(family: str, y: Array, eta: Array) -> Array:
    return np.vecdot(y, eta) - FAMILIES[family].b(eta).sum(axis=-1)


def constant_model_means(family: str, mean: Array) -> tuple[float, float]:
    """The mean loglik and bias of the intercept-only model, over the samples in which it has a maximum.

    Its fit depends only on the total S, so both are sums over S. In the samples left out c(y) is 0.
    """
    from scipy import stats

    n, total = len(mean), mean.sum()
    if family == "poisson":
        reach = 10 * np.sqrt(total) + 20
        s = np.arange(max(1, int(total - reach)), total + reach)
        mass, eta, kept = stats.poisson.pmf(s, total), np.log(s / n), -np.expm1(-total)
    else:
        mass = np.ones(1)
        for p in mean:
            mass = np.convolve(mass, [1 - p, p])
        s, mass = np.arange(1, n), mass[1:-1]
        eta, kept = np.log(s / (n - s)), mass.sum()
    if kept == 0:
        return np.nan, np.nan
    mass, c = mass / mass.sum(), FAMILIES[family].expected_c(mean).sum()
    return mass @ (s * eta - n * FAMILIES[family].b(eta)) + c / kept, mass @ ((s - total) * eta) + c / kept - c
