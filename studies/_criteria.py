"""Information criteria, each as an estimate b of the bias of the maximised log-likelihood.

A criterion is -2 loglik + 2b, so the model that it chooses has the largest loglik - b.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, TypeAlias

import numpy as np
from annotated_types import Ge, Lt
from numpy.typing import ArrayLike

Array: TypeAlias = np.ndarray
Criterion: TypeAlias = (
    Literal["loglik", "aic", "aicc", "bic", "hq", "tic", "eic", "loo"] | Annotated[float, Ge(0), Lt(float("inf"))]
)
Count: TypeAlias = Annotated[int, Ge(0)]
Size: TypeAlias = Annotated[int, Ge(1)]

FROM_RESIDUALS = ("tic", "eic", "loo")
RESAMPLES = 100


def outcomes(loglik: Array, expected: Array | float) -> dict[str, Array]:
    """What every `fit` and `true_model` returns."""
    expected = np.full_like(loglik, expected) if np.shape(expected) != loglik.shape else np.asarray(expected)
    return {"loglik": loglik, "expected_loglik": expected, "loglik_bias": loglik - expected}


def fixed_bias(criterion: Criterion, n: int, parameters: ArrayLike) -> Array:
    """b for a criterion that depends only on n and the number of free parameters, p."""
    p = np.asarray(parameters, dtype=float)
    if criterion == "aicc":
        return np.where(p < n - 1, n * p / np.maximum(n - p - 1, 1), np.inf)
    if criterion == "hq":
        return p * np.log(np.log(n))
    if isinstance(criterion, str):
        return p * {"loglik": 0, "aic": 1, "bic": np.log(n) / 2}[criterion]
    return p * criterion / 2


def residual_bias(
    criterion: Criterion,
    basis: Array,
    y: Array,
    ks: Sequence[int],
    estimated: bool,
    rng: np.random.Generator,
    resamples: int,
) -> Array:
    """b by TIC, EIC or leave-one-out for the normal regression of y on the first k vectors of a basis.

    y is (batch, n), in units of σ if the variance is known. The basis is orthonormal, and (vectors, 1 or batch, n).
    """
    fits = _residuals(basis, y, ks)
    if criterion == "eic":
        # Every model meets the same resamples, so that their noise mostly cancels in a comparison.
        seed = int(rng.integers(2**63))
        return np.array([_eic(e, basis[:k], estimated, seed, resamples) for k, e, _ in fits])
    estimate = _tic if criterion == "tic" else _loo
    return np.array([estimate(e, h, estimated) for _, e, h in fits])


def choose(loglik: Array, bias: Array, kl: Array) -> tuple[Array, Array]:
    """The chosen row of each column, and its kl. That is NaN if any candidate's fit failed."""
    scores = loglik - bias
    best = scores.argmax(axis=0)
    return best, np.where(np.isnan(scores).any(axis=0), np.nan, kl[best, np.arange(len(best))])


def check_criterion(criterion: Criterion | None, n: int, k: int, estimated: bool) -> None:
    """Refuse a criterion that is undefined at n points when the largest model has k coefficients."""
    fewest = {"hq": 3, "aicc": 2 + estimated, "loo": k + 1 + estimated, "eic": 10 if estimated else 2}
    if n < fewest.get(str(criterion), 0):
        raise ValueError(
            f"criterion {criterion} needs n of at least {fewest[str(criterion)]} here, but n is {n}. "
            "Raise n or use another criterion."
        )


def project(basis: Array, y: Array) -> Array:
    """The coordinates (vectors, batch) of y (batch, n) on a basis (vectors, 1 or batch, n)."""
    return basis[:, 0] @ y.T if basis.shape[1] == 1 else np.vecdot(basis, y)


def normal_loglik(squares: Array, variance: Array | float, n: int) -> Array:
    """The log-likelihood of n normal errors with this sum of squares."""
    loglik = squares * (-0.5 / variance)
    loglik -= n / 2 * np.log(2 * np.pi * variance)
    return loglik


def _residuals(basis: Array, y: Array, ks: Sequence[int]) -> Iterator[tuple[int, Array, Array]]:
    """Each k, in rising order, with the residuals e and leverages h of its model."""
    z = project(basis[: max(ks)], y)
    e, h = y, np.zeros(basis.shape[1:])
    for k in range(max(ks) + 1):
        if k:
            e, h = e - z[k - 1, :, None] * basis[k - 1], h + basis[k - 1] ** 2
        if k in ks:
            yield k, e, h


def _tic(e: Array, h: Array, estimated: bool) -> Array:
    """Takeuchi's tr(J⁻¹I): Σ h e²/s², plus (kurtosis - 1)/2 for an estimated variance."""
    squares = e**2
    if not estimated:
        return np.vecdot(h, squares)
    squares /= squares.mean(axis=1, keepdims=True)
    return np.vecdot(h, squares) + (np.mean(squares**2, axis=1) - 1) / 2


def _loo(e: Array, h: Array, estimated: bool) -> Array:
    """loglik - Σ log p(yᵢ | the fit without point i). That fit misses yᵢ by eᵢ/(1 - hᵢ)."""
    n, rss = e.shape[1], np.vecdot(e, e)
    # A point with leverage 1 cannot be predicted from the others, which rules the model out.
    predictable = h.max(axis=1) < 1 - 1e-10
    miss = e / (1 - h * predictable[:, None])
    if estimated:
        variance = np.maximum(rss[:, None] - e * miss, 1e-16 * rss[:, None]) / (n - 1)
        bias = normal_loglik(rss, rss / n, n) - normal_loglik(miss**2, variance, 1).sum(axis=1)
    else:
        bias = (np.vecdot(miss, miss) - rss) / 2
    return np.where(predictable, bias, np.inf)


def _eic(e: Array, basis: Array, estimated: bool, seed: int, resamples: int) -> Array:
    """The mean loglik_bias in a world where the fit is true and the noise is drawn from its centred residuals.

    That world's loglik_bias at its true parameters has mean 0, and is subtracted to cut the variance.
    """
    rng, (batch, n) = np.random.default_rng(seed), e.shape
    e = e - e.mean(axis=1, keepdims=True)
    rss, starts = np.vecdot(e, e), n * np.arange(batch)[:, None]
    total = np.zeros(batch)
    for _ in range(resamples):
        noise = e.take(starts + rng.integers(n, size=e.shape, dtype=np.uint32))
        squares, fitted = np.vecdot(noise, noise), (project(basis, noise) ** 2).sum(axis=0)
        variance, true_variance = ((squares - fitted) / n, rss / n) if estimated else (1, 1)
        total += (rss - squares + 2 * fitted) / (2 * variance) - (rss - squares) / (2 * true_variance)
    return total / resamples
