"""Polynomials of rising order are fitted to noisy points on a curve. Each extra coefficient improves the fit to the
sample, but past the right order it worsens the prediction of a fresh one.

Model k has k coefficients and a normal likelihood; k = 0 is the zero function.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

import _exact
from _criteria import RESAMPLES, Array, Count, Criterion, Size, check_criterion, outcomes
from _laws import Spec, parse_law
from _least_squares import (
    NORMAL_ENTROPY,
    Coefficient,
    Design,
    LeastSquares,
    Sigma,
    Variance,
    check_order,
    estimate_bias,
    make_design,
    outside,
    select_order,
)

type Curve = Literal["none", "sine", "exponential", "runge", "absolute", "step"]

CURVES: dict[str, Callable[[Array], Array]] = {
    "none": np.zeros_like,
    "sine": lambda x: np.sin(np.pi * x),
    "exponential": np.exp,
    "runge": lambda x: 1 / (1 + 25 * x**2),
    "absolute": np.abs,
    "step": lambda x: np.sign(x.round(12)),
}


def prepare(
    n: Size,
    coefficients: list[Coefficient] | None = None,
    curve: Curve = "none",
    amplitude: Coefficient = 1.0,
    sigma: Sigma = 1.0,
    noise: Spec = "normal",
    variance: Variance = "known",
    max_k: Count = 10,
) -> Design:
    """The orthonormal polynomials at the n points, and the true curve's coordinates on them."""
    x = np.linspace(-1, 1, n)
    mean = _true_curve(x, coefficients, curve, amplitude)
    entropy = NORMAL_ENTROPY
    if noise != "normal":
        law = parse_law("noise", noise)
        entropy = law.entropy - np.log(law.variance) / 2
    return make_design(x, _basis(n, min(max_k, n)), mean[None], sigma, variance == "estimated", entropy)


def generate(rng: np.random.Generator, batch: int, prepared: Design, noise: Spec = "normal") -> LeastSquares:
    """A sample is the true curve at n equally spaced points on [-1, 1], plus noise with standard deviation sigma."""
    if noise == "normal":
        return LeastSquares.draw_normal(prepared, rng, batch)
    law = parse_law("noise", noise)
    return LeastSquares.from_noise(prepared, (law.draw(rng, (batch, prepared.n)) - law.mean) / np.sqrt(law.variance))


def fit(data: LeastSquares, k: Count) -> dict[str, Array]:
    """Fit the polynomial with k coefficients by maximum likelihood. Returns loglik, expected_loglik and loglik_bias."""
    if k <= data.max_k:
        return outcomes(data.loglik[k], data.expected_loglik[k])
    return outcomes(*np.hstack([(part.loglik[k], part.expected_loglik[k]) for part in _refits(data, k)]))


def true_model(data: LeastSquares) -> dict[str, Array]:
    """Fit nothing, and take the log-likelihood at the true curve and sigma. Its bias is 0.
    Returns loglik, expected_loglik and loglik_bias."""
    return data.at_truth()


def select(
    data: LeastSquares, rng: np.random.Generator, criterion: Criterion, resamples: Size = RESAMPLES
) -> dict[str, Array]:
    """Fit each k from 0 to max_k, and pick the one that the criterion rates best. Returns k_selected and kl."""
    return select_order(data, criterion, rng, resamples)


def penalty(
    data: LeastSquares, rng: np.random.Generator, criterion: Criterion, k: Count, resamples: Size = RESAMPLES
) -> dict[str, Array]:
    """A criterion's estimate of the bias of model k, which is half its penalty. Returns estimated_bias."""
    parts = [data] if k <= data.max_k else _refits(data, k)
    return {"estimated_bias": np.hstack([estimate_bias(part, criterion, [k], rng, resamples)[0] for part in parts])}


def penalised_loglik(loglik: float, k: int) -> float:
    """The maximised log-likelihood minus k, which is −AIC/2. It estimates the expected log-likelihood."""
    return loglik - k


def loss_per_point(expected_loglik: float, n: int, sigma: float = 1.0) -> float:
    """How much worse than the true model a fit predicts each fresh point: k/2n for a model that is large enough."""
    return -expected_loglik / n - NORMAL_ENTROPY - np.log(sigma)


def validate(
    method: str,
    n: int,
    coefficients: list[float] | None = None,
    curve: Curve = "none",
    noise: Spec = "normal",
    variance: Variance = "known",
    max_k: int = 10,
    k: int | None = None,
    criterion: Criterion | None = None,
) -> None:
    if not coefficients and curve == "none":
        raise ValueError(
            "The true curve is missing. Give coefficients, such as [1, 2, -1.5], or a curve, such as sine."
        )
    if noise != "normal":
        law = parse_law("noise", noise)
        if law.discrete or not np.isfinite(law.variance):
            raise ValueError(f"noise must have a density and a finite variance, and this {law.name} does not.")
    name, largest = ("max_k", max_k) if method == "select" else ("k", k or 0)
    check_order(name, largest, n, variance == "estimated")
    check_criterion(criterion, n, largest, variance == "estimated")


def exact_values(
    method: str,
    prepared: Design,
    noise: Spec = "normal",
    k: int | None = None,
    criterion: Criterion | None = None,
    coefficients: list[float] | None = None,
    curve: Curve = "none",
) -> dict[str, float]:
    n, normal = prepared.n, noise == "normal"
    if method == "true_model":
        return _exact.true_means(n, prepared.sigma)
    if method == "select" and criterion is not None:
        order = {"true_k": len(np.trim_zeros(coefficients, "b"))} if coefficients and curve == "none" else {}
        return _exact.selection_chances(prepared, criterion, normal) | order
    if method == "penalty" and criterion is not None and k is not None:
        return _exact.penalty_means(criterion, n, k + prepared.estimated)
    if method == "fit" and k is not None and (normal or not prepared.estimated):
        exact = _exact.fit_means(n, k, _widened(prepared, k).delta[k, 0], prepared.sigma, prepared.estimated)
        if "expected_loglik" in exact:
            exact["loss_per_point"] = loss_per_point(exact["expected_loglik"], n, prepared.sigma)
        return exact | {"penalised_loglik": penalised_loglik(exact["loglik"], k)}
    return {}


def example_fits(
    ax: Any,
    data: LeastSquares,
    coefficients: list[float] | None = None,
    curve: Curve = "none",
    amplitude: float = 1.0,
) -> None:
    """One sample, the true curve, and fits with too few, enough and too many coefficients."""
    n, design = data.n, data.design
    x, fine = np.linspace(-1, 1, n), np.linspace(-1, 1, 401)
    y, truth = design.sigma * next(data.samples())[1][0], _true_curve(fine, coefficients, curve, amplitude)
    if curve == "none" or amplitude == 0:
        right, verdict = len(np.trim_zeros(coefficients or [], "b")), "the true order"
    else:
        delta = _widened(design, min(n, max(data.max_k, 40))).delta[:, 0]
        right, verdict = int(np.argmin(np.arange(len(delta)) + delta)), "predicts best"
    large = min(n, data.max_k if data.max_k > right else right + 5)
    verdicts = {min(right - 1, n): "too small", large: "too large" if large > right else "too small", right: verdict}

    ax.scatter(x, y, s=14, color="0.55", label="sample")
    ax.plot(fine, truth, color="black", linestyle="--", label="true curve")
    for k in sorted(k for k in verdicts if 0 <= k <= n):
        # full=True silences the warning about conditioning, which is harmless in a picture.
        fitted = np.polynomial.Legendre.fit(x, y, k - 1, domain=[-1, 1], full=True)[0](fine) if k else 0 * fine
        ax.plot(fine, fitted, label=f"k = {k}, {verdicts[k]}")
    low, high = min(y.min(), truth.min()), max(y.max(), truth.max())
    ax.set(xlabel="x", ylabel="y", ylim=(low - (high - low) / 8, high + (high - low) / 8))


def _true_curve(x: Array, coefficients: list[float] | None, curve: Curve, amplitude: float) -> Array:
    return np.polyval((coefficients or [0.0])[::-1], x) + amplitude * CURVES[curve](x)


def _basis(n: int, k: int) -> Array:
    """Orthonormal polynomials by Arnoldi's method, which stays accurate up to k = n where raw powers fail."""
    x, basis = np.linspace(-1, 1, n), np.empty((k, 1, n))
    for j in range(k):
        q = outside(basis[:j], outside(basis[:j], x * basis[j - 1])) if j else np.ones(n)
        basis[j] = q / np.linalg.norm(q)
    return basis


def _widened(design: Design, k: int) -> Design:
    if k <= design.max_k:
        return design
    sigma = design.sigma
    return make_design(
        design.x, _basis(design.n, k), sigma * design.mean, sigma, design.estimated, design.noise_entropy
    )


def _refits(data: LeastSquares, k: int) -> Iterator[LeastSquares]:
    """The same samples, a few at a time, fitted up to a model k that lies beyond max_k."""
    design = _widened(data.design, k)
    mean = design.mean
    return (LeastSquares.from_noise(design, y - mean) for _, y in data.samples())
