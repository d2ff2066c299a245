"""Families of distributions, each fitted by maximum likelihood.

A family's mean log-likelihood depends on the data through a few means. A sample and a true law both offer them, so
one formula gives `loglik` and `expected_loglik`, and fitting the law itself gives the member nearest to it in KL.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, Protocol

import numpy as np
from scipy import special

from _criteria import Array
from _laws import Law
from _least_squares import shared

type FamilyName = Literal["normal", "laplace", "exponential", "gamma", "lognormal", "poisson", "geometric"]
type Values = Array | float


@dataclass
class Samples:
    """A batch of samples x (batch, n), with the same summaries as the law that they came from."""

    x: Array
    lowest: float

    @cached_property
    def mean(self) -> Array:
        return shared(self.x.mean(axis=1))

    @cached_property
    def variance(self) -> Array:
        return shared(self.x.var(axis=1))

    @cached_property
    def median(self) -> Array:
        return shared(np.median(self.x, axis=1))

    @cached_property
    def log(self) -> Array:
        with np.errstate(divide="ignore"):
            return shared(np.log(self.x))

    @cached_property
    def mean_log(self) -> Array:
        return shared(self.log.mean(axis=1))

    @cached_property
    def variance_log(self) -> Array:
        return shared(self.log.var(axis=1))

    @cached_property
    def mean_log_factorial(self) -> Array:
        return shared(special.gammaln(self.x + 1).mean(axis=1))

    def mean_distance(self, m: Values) -> Array:
        return abs(self.x - np.asarray(m)[..., None]).mean(axis=1)


type Source = Samples | Law


class Family(Protocol):
    """The member of a family that maximises the mean log-likelihood of a source."""

    parameters: ClassVar[int]
    support: ClassVar[Literal["real", "positive", "counts"]]
    mean: Values
    sd: Values

    def __init__(self, x: Source) -> None: ...
    def mean_loglik(self, x: Source) -> Values: ...


class Normal(Family):
    parameters, support = 2, "real"

    def __init__(self, x: Source) -> None:
        self.mean, self.sd = x.mean, np.sqrt(x.variance)

    def mean_loglik(self, x: Source) -> Values:
        return _normal(x.mean, x.variance, self.mean, self.sd**2)


class Laplace(Family):
    parameters, support = 2, "real"

    def __init__(self, x: Source) -> None:
        self.mean, self.scale = x.median, x.mean_distance(x.median)
        self.sd = np.sqrt(2) * self.scale

    def mean_loglik(self, x: Source) -> Values:
        return -np.log(2 * self.scale) - x.mean_distance(self.mean) / self.scale


class Exponential(Family):
    parameters, support = 1, "positive"

    def __init__(self, x: Source) -> None:
        self.mean = self.sd = x.mean

    def mean_loglik(self, x: Source) -> Values:
        return -np.log(self.mean) - x.mean / self.mean


class Gamma(Family):
    parameters, support = 2, "positive"

    def __init__(self, x: Source) -> None:
        """Solve log a - ψ(a) = s. The start is within 1.5%, so four Newton steps in 1/a reach rounding."""
        s = np.log(x.mean) - x.mean_log
        a = (3 - s + np.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s)
        for _ in range(4):
            a = 1 / (1 / a + (np.log(a) - special.digamma(a) - s) / (a - a**2 * special.zeta(2, a)))
        self.shape, self.mean, self.sd = a, x.mean, x.mean / np.sqrt(a)

    def mean_loglik(self, x: Source) -> Values:
        a, rate = self.shape, self.shape / self.mean
        return a * np.log(rate) - special.gammaln(a) + (a - 1) * x.mean_log - rate * x.mean


class Lognormal(Family):
    parameters, support = 2, "positive"

    def __init__(self, x: Source) -> None:
        self.mean_log, self.variance_log = x.mean_log, x.variance_log
        self.mean = np.exp(x.mean_log + x.variance_log / 2)
        self.sd = self.mean * np.sqrt(np.expm1(x.variance_log))

    def mean_loglik(self, x: Source) -> Values:
        return _normal(x.mean_log, x.variance_log, self.mean_log, self.variance_log) - x.mean_log


class Poisson(Family):
    parameters, support = 1, "counts"

    def __init__(self, x: Source) -> None:
        self.mean, self.sd = x.mean, np.sqrt(x.mean)

    def mean_loglik(self, x: Source) -> Values:
        return special.xlogy(x.mean, self.mean) - self.mean - x.mean_log_factorial


class Geometric(Family):
    """Starts at 1, as scipy's does, unless the truth can give 0."""

    parameters, support = 1, "counts"

    def __init__(self, x: Source) -> None:
        self.start, self.mean = min(x.lowest, 1), x.mean
        self.p = 1 / (1 + x.mean - self.start)
        self.sd = np.sqrt(1 - self.p) / self.p

    def mean_loglik(self, x: Source) -> Values:
        return np.log(self.p) + special.xlog1py(x.mean - self.start, -self.p)


FAMILIES: dict[str, type[Family]] = {
    family.__name__.lower(): family for family in (Normal, Laplace, Exponential, Gamma, Lognormal, Poisson, Geometric)
}


def objection(name: str, truth: Law) -> str | None:
    """Why a family cannot be scored against a truth, if there is a reason."""
    support = FAMILIES[name].support
    if truth.discrete != (support == "counts"):
        return "a density cannot be compared with a mass function"
    if support != "real" and truth.lowest < 0:
        return "the truth gives negative values, which the family rules out"
    if truth.discrete and truth.lowest % 1:
        return "the truth gives values that are not whole numbers"
    if not np.isfinite(least_kl(name, truth)):
        return "the truth's tails are too heavy for a finite expected log-likelihood"
    return None


def least_kl(name: str, truth: Law) -> float:
    """The divergence of the family's nearest member from the truth, for one draw."""
    with np.errstate(all="ignore"):
        return float(-truth.entropy - FAMILIES[name](truth).mean_loglik(truth))


def _normal(mean: Values, variance: Values, fitted_mean: Values, fitted_variance: Values) -> Values:
    return -(np.log(2 * np.pi * fitted_variance) + (variance + (mean - fitted_mean) ** 2) / fitted_variance) / 2
