"""Exact answers for nested least squares, at the given n."""

from collections.abc import Iterator

import numpy as np

from _criteria import Array, Criterion, fixed_bias, needs_residuals
from _least_squares import NORMAL_ENTROPY, Design

GRID = 0.004  # spacing of the walk's grid, which puts the chances within about 2e-5
LONGEST_WALK = 1000  # the total penalty beyond which that grid takes too long


def means(loglik: float, bias: float) -> dict[str, float]:
    return {"loglik": float(loglik), "expected_loglik": float(loglik - bias), "loglik_bias": float(bias)}


def true_means(n: int, sigma: float) -> dict[str, float]:
    return means(-n * (NORMAL_ENTROPY + np.log(sigma)), 0)


def fit_means(n: int, k: int, delta: float, sigma: float, estimated: bool) -> dict[str, float]:
    """The mean outcomes of model k, whose squared distance from the true mean is δσ².

    With a known variance they hold for any noise. With an estimated one the noise must be normal: then rss is
    noncentral χ²(n - k, δ), and independent of a fresh sample's squared distance from the fit, of mean n + k + δ.
    """
    truth = true_means(n, sigma)["loglik"]
    if not estimated:
        return means(truth + (k - delta) / 2, k)
    log_rss, inverse_rss = _chi_square_moments(n - k, delta)
    loglik = truth - n / 2 * (log_rss - np.log(n))
    if n - k <= 2:  # 1/rss has no finite mean
        return {"loglik": float(loglik)}
    return means(loglik, n / 2 * ((n + k + delta) * inverse_rss - 1))


def penalty_means(criterion: Criterion, n: int, parameters: int) -> dict[str, float]:
    return {} if needs_residuals(criterion) else {"estimated_bias": float(fixed_bias(criterion, n, parameters))}


def selection_chances(design: Design, criterion: Criterion, normal: bool) -> dict[str, float]:
    """How often each k is chosen.

    With normal noise of known variance, twice the score is a walk with independent steps (θⱼ + eⱼ)² - penaltyⱼ.
    It peaks at k if no stretch that ends at k falls and no stretch that starts at k rises: two independent events.
    """
    ks = np.arange(design.max_k + 1)
    if criterion in ("loglik", 0):
        chances = (ks == design.max_k).astype(float)
    elif needs_residuals(criterion) or design.estimated or not normal:
        return {}
    else:
        total = 2 * fixed_bias(criterion, design.n, ks)
        if total[-1] > LONGEST_WALK:
            return {}
        steps = list(zip(design.theta[: design.max_k, 0], np.diff(total), strict=True))
        before, after = list(_at_zero(steps, -1, total[-1])), list(_at_zero(steps[::-1], 1, total[-1]))
        chances = np.multiply(before, after[::-1]).clip(0, 1)
        chances /= chances.sum()
    return {"k_selected": float(ks @ chances)} | {f"k_selected = {k}": round(float(chances[k]), 9) for k in ks}


def _chi_square_moments(df: int, delta: float) -> tuple[float, float]:
    """E log X = ∫ (e⁻ᵗ - M)/t dt and E 1/X = ∫ M dt, for X noncentral χ² with M(t) = E exp(-tX)."""
    step = 0.2
    t = np.exp(np.arange(-100, 100, step))
    with np.errstate(under="ignore"):
        m = np.exp(-df / 2 * np.log1p(2 * t) - delta * t / (1 + 2 * t))
        return step * np.sum(np.exp(-t) - m), step * (m @ t)


def _at_zero(steps: list[tuple[float, float]], sign: int, top: float) -> Iterator[float]:
    """P(W = 0) at the start and after each step of Lindley's recursion W ← max(0, W + sign × step).

    W is kept on a grid up to the total penalty: a falling walk cannot pass it, and a rising one cannot return from it.
    """
    from scipy import fft, special

    def cdf(x: Array, theta: float, penalty: float) -> Array:
        root = np.sqrt(np.maximum(penalty + sign * x, 0))
        below = special.ndtr(root - theta) - special.ndtr(-root - theta)
        return below if sign > 0 else 1 - below

    size = int(top / GRID) + 2
    length = fft.next_fast_len(2 * size, real=True)
    mass = np.eye(1, size)[0]
    yield 1.0
    for step in steps:
        yield float(mass @ cdf(-GRID * np.arange(size), *step))
        moves = cdf(GRID * (np.arange(-size, size) + 0.5), *step)
        below = fft.irfft(fft.rfft(mass, length) * fft.rfft(moves, length), length)[size : 2 * size - 1]
        mass = np.diff(below, prepend=0, append=1)
