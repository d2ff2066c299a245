"""Autoregressions of rising order are fitted to a stationary time series, and a criterion chooses the order. In short
series AIC chooses too high an order, and AICc corrects it.

The truth is y(t) = φ₁ y(t-1) + ... + φₚ y(t-p) + σ ε(t), with standard normal ε. Model k regresses y(t) on k lags,
without a constant. All models are scored on the same n values, given the max_k values before them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import _exact
from _criteria import RESAMPLES, Array, Count, Criterion, Size, check_criterion, outcomes
from _least_squares import (
    Coefficient,
    Sigma,
    Variance,
    chunks,
    estimate_bias,
    fitted_loglik,
    orthonormal,
    select_order,
    shared,
    tail_sums,
    true_outcomes,
)


@dataclass
class Process:
    """φ, padded with zeros to at least max_k lags, and R with R Rᵀ = Γ, the covariance of that many values over σ²."""

    phi: Array
    root: Array


@dataclass
class Series:
    """A batch of series in units of σ, each n values after its start, and the fits of orders k = 0..max_k."""

    process: Process
    y: Array
    n: int
    max_k: int
    sigma: float
    estimated: bool

    @cached_property
    def triangle(self) -> Array:
        """R from the QR decomposition of [y(t-1), ..., y(t-max_k), y(t)]. It holds every order's fit."""
        order = np.roll(np.arange(self.max_k + 1), -1)
        parts = (_lagged(self.y[rows], self.n, self.max_k)[..., order] for rows in chunks(len(self.y), self.n))
        return shared(np.concatenate([np.linalg.qr(part, mode="r") for part in parts]))

    @cached_property
    def rss(self) -> Array:
        return shared(tail_sums(self.triangle[:, :, -1].T ** 2)[:-1])

    @cached_property
    def loglik(self) -> Array:
        return shared(fitted_loglik(self.rss, self.rss, self.n, self.sigma, self.estimated))

    @cached_property
    def expected_loglik(self) -> Array:
        """A fit φ̂ predicts a fresh stationary series with mean squared error 1 + (φ̂ - φ)ᵀ Γ (φ̂ - φ)."""
        phi, root = self.process.phi, self.process.root
        # Order k solves the leading k × k corner of R, whose inverse is the same corner of R's inverse.
        terms = np.linalg.inv(self.triangle[:, :-1, :-1]) * self.triangle[:, None, :-1, -1]
        estimates = np.insert(terms.cumsum(axis=2), 0, 0.0, axis=2).transpose(2, 0, 1)
        miss = estimates @ root[: self.max_k] - phi @ root
        squares = self.n * (1 + np.vecdot(miss, miss))
        return shared(fitted_loglik(squares, self.rss, self.n, self.sigma, self.estimated))

    @cached_property
    def kl(self) -> Array:
        return shared(_exact.true_means(self.n, self.sigma)["expected_loglik"] - self.expected_loglik)

    def samples(self) -> Iterator[tuple[Array, Array]]:
        for rows in chunks(len(self.y), self.n):
            lags = _lagged(self.y[rows], self.n, self.max_k)
            yield orthonormal(lags[..., 1:]), lags[..., 0]


def prepare(coefficients: list[Coefficient], max_k: Count = 10) -> Process:
    """The stationary covariances, from the Yule-Walker equations γ(h) = Σ φⱼ γ(h - j) + [h = 0]."""
    phi = np.pad(np.array(coefficients, dtype=float), (0, max(0, max_k - len(coefficients))))
    lags = np.arange(len(phi) + 1)
    distance = abs(lags[:, None] - lags)
    equations = np.eye(len(lags))
    np.subtract.at(equations, (lags[:, None], distance[:, 1:]), phi)
    gamma = np.linalg.solve(equations, lags == 0)
    return Process(shared(phi), shared(np.linalg.cholesky(gamma[distance[1:, 1:]])))


def generate(
    rng: np.random.Generator,
    batch: int,
    prepared: Process,
    n: Size,
    sigma: Sigma = 1.0,
    variance: Variance = "estimated",
    max_k: Count = 10,
) -> Series:
    """A normal autoregression that starts from its stationary law: n values to score, after the lags they need."""
    start, phi = len(prepared.phi), np.trim_zeros(prepared.phi, "b")[::-1].copy()
    y = rng.standard_normal((start + n, batch))
    y[:start] = prepared.root @ y[:start]
    for t in range(start, start + n):
        y[t] += phi @ y[t - len(phi) : t]
    return Series(prepared, shared(y.T.copy()), n, max_k, sigma, variance == "estimated")


def fit(data: Series, k: Count) -> dict[str, Array]:
    """Fit the autoregression of order k by conditional maximum likelihood.
    Returns loglik, expected_loglik and loglik_bias."""
    return outcomes(data.loglik[k], data.expected_loglik[k])


def true_model(data: Series) -> dict[str, Array]:
    """Fit nothing: the likelihood at the true parameters, whose bias has mean 0.
    Returns loglik, expected_loglik and loglik_bias."""
    phi = data.process.phi
    noise = _lagged(data.y, data.n, len(phi)) @ np.append(1, -phi)
    return true_outcomes(np.vecdot(noise, noise), data.n, data.sigma)


def select(
    data: Series, rng: np.random.Generator, criterion: Criterion, resamples: Size = RESAMPLES
) -> dict[str, Array]:
    """Choose among the orders k = 0..max_k by a criterion. Returns k_selected and kl."""
    return select_order(data, criterion, rng, resamples)


def penalty(
    data: Series, rng: np.random.Generator, criterion: Criterion, k: Count, resamples: Size = RESAMPLES
) -> dict[str, Array]:
    """A criterion's estimate of the bias of order k, which is half its penalty. Returns estimated_bias."""
    return {"estimated_bias": estimate_bias(data, criterion, [k], rng, resamples)[0]}


def validate(
    n: int,
    coefficients: list[float],
    variance: Variance = "estimated",
    max_k: int = 10,
    k: int | None = None,
    criterion: Criterion | None = None,
) -> None:
    radius = abs(np.roots([1, *np.negative(coefficients)])).max(initial=0)
    if radius > 1 - 1e-6:
        raise ValueError(
            f"coefficients {coefficients} are not stationary: zᵖ - φ₁zᵖ⁻¹ - ... - φₚ has a root of size {radius:.6g}, "
            "and all must be below 1. Make the coefficients smaller."
        )
    if max_k >= n:
        raise ValueError(f"max_k must be below n, but it is {max_k} and n is {n}. Lower max_k or raise n.")
    if k is not None and k > max_k:
        raise ValueError(f"k must be at most max_k, but it is {k} and max_k is {max_k}. Raise max_k.")
    try:
        prepare(coefficients, max_k)
    except np.linalg.LinAlgError:
        raise ValueError(f"coefficients {coefficients} are too nearly non-stationary. Make them smaller.") from None
    check_criterion(criterion, n, max_k if k is None else k, variance == "estimated")


def exact_values(
    method: str,
    prepared: Process,
    n: int,
    sigma: float = 1.0,
    variance: Variance = "estimated",
    max_k: int = 10,
    k: int | None = None,
    criterion: Criterion | None = None,
) -> dict[str, float]:
    if method == "true_model":
        return _exact.true_means(n, sigma)
    if method == "penalty" and criterion is not None and k is not None:
        return _exact.penalty_means(criterion, n, k + (variance == "estimated"))
    if method == "select" and criterion in ("loglik", 0):
        return {"k_selected": float(max_k), f"k_selected = {max_k}": 1.0}
    if method == "fit" and k == 0 and variance == "known":
        return _exact.fit_means(n, 0, n * np.sum((prepared.phi @ prepared.root) ** 2), sigma, estimated=False)
    return {}


def _lagged(y: Array, n: int, lags: int) -> Array:
    """A view (batch, n, lags + 1) of y(t), y(t-1), ..., y(t-lags) for the last n times."""
    return np.lib.stride_tricks.sliding_window_view(y, lags + 1, axis=1)[:, -n:, ::-1]
