"""Logistic and Poisson regression."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simulator.models import sandwich
from simulator.models.algebra import Array, predict, times, weighted_gram
from simulator.models.batch import Design, Fit, Solution, fit_batch
from simulator.models.newton import maximise


class Family(NamedTuple):
    moments: Callable[[Array], tuple[Array, Array]]  # the mean and the variance, from a linear predictor that it reuses
    guess: Callable[[Array], Array]  # of the linear predictor, from y
    logliks: Callable[[Array, Array], Array]  # of each row, from y and the linear predictor
    largest: float


def _binomial_moments(eta: Array) -> tuple[Array, Array]:
    mean = np.exp(np.negative(eta, out=eta), out=eta)
    mean += 1
    np.reciprocal(mean, out=mean)
    return mean, mean * (1 - mean)


def _poisson_moments(eta: Array) -> tuple[Array, Array]:
    return np.exp(eta, out=eta), eta


def _poisson_logliks(y: Array, eta: Array) -> Array:
    from scipy.special import gammaln

    counts = y.astype(np.intp)
    is_tabulated = y.max() < y.size and (counts == y).all()
    return (
        y * eta - np.exp(eta) - (gammaln(np.arange(counts.max() + 1) + 1.0)[counts] if is_tabulated else gammaln(y + 1))
    )


BINOMIAL = Family(
    _binomial_moments,
    lambda y: 4.4 * (y - 0.5),
    lambda y, eta: y * eta - np.maximum(eta, 0) - np.log(1 + np.exp(-abs(eta))),
    1,
)
POISSON = Family(_poisson_moments, lambda y: np.log(y + 0.55), _poisson_logliks, np.inf)
FAMILIES = {"binomial": BINOMIAL, "poisson": POISSON}


def glm(
    x: ArrayLike,
    y: ArrayLike,
    family: Literal["binomial", "poisson"] = "binomial",
    offset: ArrayLike | None = None,
    se: sandwich.Se = "model",
    groups: ArrayLike | None = None,
) -> Fit:
    """Fit logistic or Poisson regressions by maximum likelihood.

    Args:
        x: The columns, with one of ones for an intercept.
        y: The responses: 0 or 1, or counts.
        family: "binomial" with the logit link, or "poisson" with the log link.
        offset: A known part of the linear predictor.
        se: "model", "hc0" to "hc3", or "cluster".
        groups: Each row's cluster, for cluster SEs.

    Returns:
        The `Fit`.
    """
    if family not in FAMILIES:
        raise ValueError(f'family must be "binomial" or "poisson", but it is {family!r}. For a normal one, use ols.')
    sandwich.check(se, groups)
    if offset is not None and np.ndim(offset) == 0:
        offset = np.full(np.shape(y)[-1], offset)
    return fit_batch(partial(_solve, FAMILIES[family], se), x, y=y, offset=offset, groups=groups)


def derivatives(family: Family, coefficients: Array, x: Array, y: Array, *offset: Array) -> tuple[Array, Array]:
    """The score and the information."""
    mean, variance = family.moments(sum(offset, predict(coefficients, x)))
    return times(x, y - mean), weighted_gram(x, variance)


def _solve(family: Family, se: str, design: Design) -> Solution:
    x, y = design.x, design.arrays["y"]
    if y.min() < 0 or y.max() > family.largest:
        raise ValueError(f"y must lie between 0 and {family.largest}, but it runs from {y.min():g} to {y.max():g}.")
    offset = [design.arrays["offset"]] if "offset" in design.arrays else []
    start = design.regress(family.guess(y) - design.arrays.get("offset", 0))
    estimate, covariance = maximise(partial(derivatives, family), start, design.gram, x, y, *offset)
    eta = sum(offset, predict(estimate, x))
    loglik = np.vecdot(family.logliks(y, eta), design.kept.astype(float))
    if se != "model":
        mean, variance = family.moments(eta)
        if se == "cluster":
            covariance, _ = sandwich.clustered(design, covariance, y - mean)
        else:
            covariance = sandwich.robust(design, se, covariance, y - mean, variance)
    return Solution(estimate, covariance, loglik)
