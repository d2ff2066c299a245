"""Fits of many sets of the same columns: to choose one by a criterion, or to average them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from _criteria import Array, Criterion, fixed_bias, loo_bias
from _glm import Glm, kernel
from _least_squares import LeastSquares, fitted_loglik, shared

type Candidates = Literal["subsets", "nested"]

MAX_COLUMNS = 14  # that may be in or out, for all subsets
CHUNK = 2**19  # coefficients that are held at once


@dataclass
class Models:
    """Some sets of the columns of x."""

    x: Array  # (n, columns)
    kept: Array  # (models, columns), true or false
    inverses: Array  # of each model's X'X, with 0 for the columns that it leaves out

    @classmethod
    def of(cls, x: Array, candidates: Candidates, intercept: bool) -> Models:
        """All the subsets of the columns, each with the intercept if there is one; or the first k for each k."""
        columns = x.shape[1]
        if candidates == "nested":
            kept = np.arange(columns + 1)[:, None] > np.arange(columns)
        else:
            kept = (np.arange(2**columns)[:, None] >> np.arange(columns)) % 2 == 1
            kept = kept[kept[:, 0]] if intercept else kept
        both = kept[:, None] & kept[:, :, None]
        return cls(x, shared(kept), shared(np.linalg.inv(np.where(both, x.T @ x, np.eye(columns))) * both))

    @cached_property
    def leverages(self) -> Array:
        """(models, n)"""
        products = self.x[:, :, None] * self.x[:, None]
        return shared(self.inverses.reshape(len(self.kept), -1) @ products.reshape(len(self.x), -1).T)


class Combined(NamedTuple):
    """The chosen or the averaged fit of each replicate."""

    kept: Array  # (batch, columns): the weight of the models that have each column
    estimate: Array
    se: Array  # as if the model had been fixed in advance
    loglik: Array
    expected_loglik: Array
    kl: Array


def combine(data: LeastSquares | Glm, candidates: Models, criterion: Criterion, is_averaged: bool) -> Combined:
    """Give each model the weight exp(-criterion/2) or, unless it `is_averaged`, all weight to the best."""
    step = max(1, CHUNK // candidates.kept.size)
    if isinstance(data, Glm):
        found = [_glms(data, candidates, criterion, is_averaged, max(step, 128))]
    else:
        found = [
            _least_squares(part, slice(start, start + step), candidates, criterion, is_averaged)
            for part in (data.parts() if criterion == "loo" else [data])
            for start in range(0, len(part.rest), step)
        ]
    return Combined(*map(np.concatenate, zip(*found, strict=True)))


def _weights(scores: Array, is_averaged: bool) -> Array:
    """Each model's weight (batch, models), which is NaN if any fit failed."""
    best = scores.max(axis=1, keepdims=True)
    weights = np.exp(scores - best) if is_averaged else np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    return np.where(np.isnan(best), np.nan, weights / weights.sum(axis=1, keepdims=True))


def _least_squares(
    data: LeastSquares, rows: slice, candidates: Models, criterion: Criterion, is_averaged: bool
) -> Combined:
    design, (count, columns), n = data.design, candidates.kept.shape, data.n
    triangle, theta = design.basis[:, 0] @ candidates.x, design.theta.T  # x and the mean, on the orthonormal basis
    z = theta + data.e[:, rows].T
    products = z @ triangle
    estimates = (products @ candidates.inverses.reshape(-1, columns).T).reshape(-1, count, columns)
    rss = (np.vecdot(z, z) + data.rest[rows])[:, None] - (estimates @ products[..., None])[..., 0]
    if criterion == "loo":
        samples = zip(data.y[rows] / design.sigma, estimates, strict=True)
        bias = np.array(
            [loo_bias(y - fits @ candidates.x.T, candidates.leverages, data.estimated) for y, fits in samples]
        )
    else:
        bias = fixed_bias(criterion, n, candidates.kept.sum(axis=1) + data.estimated)
    weights = _weights(fitted_loglik(rss, rss, n, design.sigma, data.estimated) - bias, is_averaged)
    estimate, kept, left = (weights[:, None] @ estimates)[:, 0], weights @ candidates.kept, np.vecdot(weights, rss)
    variance = left / (n - kept.sum(axis=1)) if data.estimated else np.ones(len(z))
    se = np.sqrt(variance[:, None] * (weights @ candidates.inverses.diagonal(axis1=1, axis2=2)))
    error = estimate @ triangle.T - theta
    judged = data.judge_squares(left, np.vecdot(error, error))
    return Combined(
        kept, design.sigma * estimate, design.sigma * se, judged["loglik"], judged["expected_loglik"], judged["kl"]
    )


def _glms(data: Glm, candidates: Models, criterion: Criterion, is_averaged: bool, step: int) -> Combined:
    bias = fixed_bias(criterion, len(candidates.x), candidates.kept.sum(axis=1))
    pieces = (data.y[start : start + step] for start in range(0, len(data.y), step))
    found = [_weighted_glms(data.family, y, candidates, bias, is_averaged) for y in pieces]
    kept, estimate, se = map(np.concatenate, zip(*found, strict=True))
    judged = data.judge(estimate @ candidates.x.T)
    return Combined(kept, estimate, se, judged["loglik"], judged["expected_loglik"], judged["kl"])


def _weighted_glms(
    family: Literal["binomial", "poisson"], y: Array, candidates: Models, bias: Array, is_averaged: bool
) -> tuple[Array, Array, Array]:
    """The weight of each column, the estimates and their SEs."""
    from simulator import models  # here, so that workers load numba only if they fit

    estimates, errors = np.zeros((2, len(y), *candidates.kept.shape))
    for model, kept in enumerate(candidates.kept):
        if kept.any():
            fit = models.glm(candidates.x[:, kept], y, family)
            estimates[:, model, kept], errors[:, model, kept] = fit.estimate, fit.se
    logliks = np.array([kernel(family, y, fits @ candidates.x.T) for fits in estimates.transpose(1, 0, 2)]).T
    weights = _weights(logliks - bias, is_averaged)
    return weights @ candidates.kept, (weights[:, None] @ estimates)[:, 0], (weights[:, None] @ errors)[:, 0]


def orthogonal_means(theta: Array, fixed: int, bias: float, is_averaged: bool) -> dict[str, float]:
    """Exact means for all subsets of orthogonal columns under a known variance, where each column is judged alone.

    Column j has the estimate z ~ N(θⱼ, 1), and gains z²/2 for its `bias`. The first `fixed` columns are always kept.
    """
    from scipy import integrate, special, stats

    free, cut = theta[fixed:], np.sqrt(2 * bias)
    if is_averaged:

        def loss(e: float) -> Array:
            return ((free + e) * special.expit((free + e) ** 2 / 2 - bias) - free) ** 2 * stats.norm.pdf(e)

        return {"kl": (fixed + integrate.quad_vec(loss, -10, 10)[0].sum()) / 2}
    low, high = -cut - free, cut - free
    dropped = stats.norm.cdf(high) - stats.norm.cdf(low)
    risk = 1 - dropped + high * stats.norm.pdf(high) - low * stats.norm.pdf(low) + dropped * free**2
    return {
        "loglik_bias": fixed + (1 - dropped + cut * (stats.norm.pdf(low) + stats.norm.pdf(high))).sum(),
        "kl": (fixed + risk.sum()) / 2,
        "k_selected": fixed + (1 - dropped).sum(),
        "true_subset": np.where(free == 0, dropped, 1 - dropped).prod(),
    }
