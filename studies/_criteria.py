"""Information criteria, each as an estimate b of the bias of the maximised log-likelihood.

A criterion is -2 loglik + 2b, so the model that it chooses has the largest loglik - b. To add one, give it a line in
CRITERIA, at the end of this file.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from annotated_types import Ge, Lt
from numpy.typing import ArrayLike

type Array = np.ndarray
type Count = Annotated[int, Ge(0)]
type Size = Annotated[int, Ge(1)]

RESAMPLES = 100


@dataclass
class Residuals:
    """One least-squares model, fitted to a batch of samples."""

    e: Array  # (batch, n), in units of σ if the variance is known
    h: Array  # the leverages, (1 or batch, n)
    basis: Array  # orthonormal, (k, 1 or batch, n), so the model has len(basis) coefficients
    estimated: bool  # whether the variance is estimated, and not known
    seed: int  # the same for every model, so that the noise of resampling mostly cancels in a comparison
    resamples: int


@dataclass(frozen=True)
class Rule:
    """How a criterion finds b: either from n and the number of free parameters p, or from a model's residuals."""

    from_size: Callable[[int, Array], Array] | None = None
    from_residuals: Callable[[Residuals], Array] | None = None
    fewest: Callable[[int, bool], int] = lambda k, estimated: 0  # the least n, from the largest k and `estimated`


def outcomes(loglik: Array, expected: Array | float) -> dict[str, Array]:
    """What every `fit` and `true_model` returns."""
    expected = np.full_like(loglik, expected) if np.shape(expected) != loglik.shape else np.asarray(expected)
    return {"loglik": loglik, "expected_loglik": expected, "loglik_bias": loglik - expected}


def needs_residuals(criterion: Criterion | None) -> bool:
    """Whether a criterion works only for least squares."""
    return criterion in CRITERIA and CRITERIA[str(criterion)].from_residuals is not None


def fixed_bias(criterion: Criterion, n: int, parameters: ArrayLike) -> Array:
    """b for a criterion that depends only on n and the number of free parameters. A number is the penalty for each."""
    p = np.asarray(parameters, dtype=float)
    if not isinstance(criterion, str):
        return p * criterion / 2
    from_size = CRITERIA[criterion].from_size
    assert from_size, f"{criterion} needs residuals"
    return from_size(n, p)


def residual_bias(
    criterion: Criterion,
    basis: Array,
    y: Array,
    ks: Sequence[int],
    estimated: bool,
    rng: np.random.Generator,
    resamples: int,
) -> Array:
    """b from the residuals of the normal regression of y on the first k vectors of a basis.

    y is (batch, n), in units of σ if the variance is known. The basis is orthonormal, and (vectors, 1 or batch, n).
    """
    from_residuals, seed = CRITERIA[str(criterion)].from_residuals, int(rng.integers(2**63))
    assert from_residuals, f"{criterion} does not use residuals"
    fits = (Residuals(e, h, basis[:k], estimated, seed, resamples) for k, e, h in _residuals(basis, y, ks))
    return np.array([from_residuals(fit) for fit in fits])


def choose(loglik: Array, bias: Array, kl: Array) -> tuple[Array, Array]:
    """The chosen row of each column, and its kl. That is NaN if any candidate's fit failed."""
    scores = loglik - bias
    best = scores.argmax(axis=0)
    return best, np.where(np.isnan(scores).any(axis=0), np.nan, kl[best, np.arange(len(best))])


def check_criterion(criterion: Criterion | None, n: int, k: int, estimated: bool) -> None:
    """Refuse a criterion that is undefined at n points when the largest model has k coefficients."""
    if criterion in CRITERIA and n < (fewest := CRITERIA[str(criterion)].fewest(k, estimated)):
        raise ValueError(
            f"criterion {criterion} needs n of at least {fewest} here, but n is {n}. Raise n or use another criterion."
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


def _tic(fit: Residuals) -> Array:
    """Takeuchi's tr(J⁻¹I): Σ h e²/s², plus (kurtosis - 1)/2 for an estimated variance."""
    squares, h = fit.e**2, fit.h
    if not fit.estimated:
        return np.vecdot(h, squares)
    squares /= squares.mean(axis=1, keepdims=True)
    return np.vecdot(h, squares) + (np.mean(squares**2, axis=1) - 1) / 2


def loo_bias(e: Array, h: Array, estimated: bool) -> Array:
    """loglik - Σ log p(yᵢ | the fit without point i), for each row of e. That fit misses yᵢ by eᵢ/(1 - hᵢ)."""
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


def _eic(fit: Residuals) -> Array:
    """The mean loglik_bias in a world where the fit is true and the noise is drawn from its centred residuals.

    That world's loglik_bias at its true parameters has mean 0, and is subtracted to cut the variance.
    """
    rng, (batch, n) = np.random.default_rng(fit.seed), fit.e.shape
    e = fit.e - fit.e.mean(axis=1, keepdims=True)
    rss, starts = np.vecdot(e, e), n * np.arange(batch)[:, None]
    total = np.zeros(batch)
    for _ in range(fit.resamples):
        noise = e.take(starts + rng.integers(n, size=e.shape, dtype=np.uint32))
        squares, fitted = np.vecdot(noise, noise), (project(fit.basis, noise) ** 2).sum(axis=0)
        variance, true_variance = ((squares - fitted) / n, rss / n) if fit.estimated else (1, 1)
        total += (rss - squares + 2 * fitted) / (2 * variance) - (rss - squares) / (2 * true_variance)
    return total / fit.resamples


def _aicc(n: int, p: Array) -> Array:
    return np.where(p < n - 1, n * p / np.maximum(n - p - 1, 1), np.inf)


CRITERIA = {
    "loglik": Rule(from_size=lambda n, p: 0 * p),
    "aic": Rule(from_size=lambda n, p: p),
    "aicc": Rule(from_size=_aicc, fewest=lambda k, estimated: 3 if estimated else 2),
    "bic": Rule(from_size=lambda n, p: p * (np.log(n) / 2)),
    "hq": Rule(from_size=lambda n, p: p * np.log(np.log(n)), fewest=lambda k, estimated: 3),
    "tic": Rule(from_residuals=_tic),
    "eic": Rule(from_residuals=_eic, fewest=lambda k, estimated: 10 if estimated else 2),
    "loo": Rule(
        from_residuals=lambda fit: loo_bias(fit.e, fit.h, fit.estimated),
        fewest=lambda k, estimated: k + 2 if estimated else k + 1,
    ),
}

if TYPE_CHECKING:
    type Criterion = str | float
else:
    Criterion = Literal[tuple(CRITERIA)] | Annotated[float, Ge(0), Lt(float("inf"))]
