"""A curve is a constant plus some waves, each with a cosine and a sine. Its d coefficients, a, are estimated.

The least-squares estimates â are independent N(a, 1) however many points are observed, so they are drawn directly.
Each method returns loss = Σ(estimate - a)², twice the Kullback-Leibler divergence. For an estimate c â,

    loss = c² Σâ² - 2c Σâa + Σa²,

so every shrinkage method needs only two sums.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

Outcomes = dict[str, np.ndarray]
Pattern = Literal["flat", "leading", "decaying", "late"]
HARMONICS, NONZERO = 10, 3


@dataclass
class Estimates:
    a: np.ndarray  # (d,)
    noise: np.ndarray  # (d, batch): â - a

    @cached_property
    def error(self) -> np.ndarray:
        """Σ(â - a)²."""
        return np.einsum("ij,ij->j", self.noise, self.noise)

    @cached_property
    def cross(self) -> np.ndarray:
        """Σ(â - a) a."""
        return self.a @ self.noise

    @cached_property
    def s(self) -> np.ndarray:
        """Σâ²."""
        return self.error + 2 * self.cross + self.a @ self.a


def prepare(
    coefficients: list[float] | None = None,
    pattern: Pattern | None = None,
    harmonics: Annotated[int, Ge(1), Le(100_000)] | None = None,
    amplitude: float | None = None,
    nonzero: Annotated[int, Ge(0)] | None = None,
) -> np.ndarray:
    """The true coefficients: as listed, or a pattern. A factor that plays no part stays None, and out of reports."""
    if coefficients is not None:
        return np.array(coefficients)
    index, count = np.arange(2 * (harmonics or HARMONICS) + 1), NONZERO if nonzero is None else nonzero
    shapes = {
        "flat": index >= 0,
        "leading": index < count,
        "late": index[::-1] < count,
        "decaying": 1 / ((index + 3) // 2),
    }
    return (1 if amplitude is None else amplitude) * shapes[pattern or "flat"].astype(float)


def validate(
    coefficients: list[float] | None,
    pattern: str | None,
    harmonics: int | None,
    amplitude: float | None,
    nonzero: int | None,
) -> None:
    if (nonzero or 0) > (d := 2 * (harmonics or HARMONICS) + 1):
        raise ValueError(f"nonzero must be at most 2 × harmonics + 1 = {d}.")
    if coefficients is not None and (len(coefficients) < 3 or len(coefficients) % 2 == 0):
        raise ValueError("coefficients needs an odd number of values, at least 3: a constant, then cos and sin pairs.")
    if coefficients is not None and {pattern, harmonics, amplitude, nonzero} != {None}:
        raise ValueError("coefficients lists the truth in full, so remove pattern, harmonics, amplitude and nonzero.")


def generate(rng: np.random.Generator, batch: int, prepared: np.ndarray) -> Estimates:
    """The least-squares estimates â are independent and normal, with means a and variance 1."""
    noise = rng.standard_normal((len(prepared), batch))
    noise.setflags(write=False)  # so that methods share it without a copy
    return Estimates(prepared, noise)


def _shrunk(data: Estimates, c: np.ndarray) -> Outcomes:
    """The loss of c â, written in â - a so that large coefficients lose no digits."""
    return {"loss": c**2 * data.error + 2 * c * (c - 1) * data.cross + (c - 1) ** 2 * (data.a @ data.a)}


def mle(data: Estimates) -> Outcomes:
    """The estimates â as they are. Returns loss."""
    return {"loss": data.error}


def james_stein(data: Estimates) -> Outcomes:
    """Multiply the estimates by 1 − (d − 2)/Σâ². Returns loss."""
    return _shrunk(data, 1 - (len(data.a) - 2) / data.s)


def james_stein_plus(data: Estimates) -> Outcomes:
    """The James-Stein factor, but not below 0. Returns loss."""
    return _shrunk(data, np.maximum(0, 1 - (len(data.a) - 2) / data.s))


def empirical_bayes(data: Estimates) -> Outcomes:
    """Multiply by 1 − d/Σâ², but not below 0. This factor is fitted as if the coefficients were normal draws.
    Returns loss."""
    return _shrunk(data, np.maximum(0, 1 - len(data.a) / data.s))


def maice(data: Estimates) -> Outcomes:
    """Keep as many leading waves as gives the smallest AIC, and set the rest to 0. Returns loss."""
    a, noise = data.a, data.noise
    gain, loss = np.zeros((2, noise.shape[1]))  # of the best choice among the later harmonics: in -AIC, and its loss
    for j in range(len(a) - 2, 0, -2):
        e, true = noise[j : j + 2], a[j : j + 2]
        error = np.einsum("ij,ij->j", e, e)
        gain += error + 2 * true @ e + (true @ true - 4)
        kept = gain > 0
        gain *= kept
        loss = kept * (loss + error) + ~kept * (a[j:] @ a[j:])
    return {"loss": loss + noise[0] ** 2}


def truncated(data: Estimates, keep: Annotated[int, Ge(0)]) -> Outcomes:
    """Keep the harmonics up to a fixed one, whatever the data. Returns loss."""
    k = 2 * keep + 1
    return {"loss": (data.noise[:k] ** 2).sum(0) + data.a[k:] @ data.a[k:]}


def entropy(data: Estimates, theta: Literal["estimate", "truth", "zero"]) -> Outcomes:
    """The entropy −Σ(θ − a)²/2 of the truth relative to N(θ, 1), and its estimate B = (d − Σ(â − θ)²)/2.
    Returns true_entropy and entropy_estimate."""
    zero = np.zeros_like(data.error)
    from_estimate, from_truth = {
        "estimate": (zero, data.error),
        "truth": (data.error, zero),
        "zero": (data.s, zero + data.a @ data.a),
    }[theta]
    return {"true_entropy": -from_truth / 2, "entropy_estimate": (len(data.a) - from_estimate) / 2}


def exact_values(method: str, prepared: np.ndarray, keep: int = 0, theta: str = "") -> dict[str, float]:
    a, d = prepared, len(prepared)
    if method == "entropy":
        true = {"estimate": -d / 2, "truth": 0, "zero": -(a @ a) / 2}[theta]
        return {"true_entropy": true, "entropy_estimate": d / 2 if theta == "estimate" else true}
    if method == "james_stein":
        return {"loss": d - (d - 2) ** 2 * _mean_inverse(d, a @ a)}
    k = min(d, 2 * keep + 1) if method == "truncated" else d
    return {"loss": k + a[k:] @ a[k:]} if method in ("mle", "truncated") else {}


def _mean_inverse(d: int, noncentrality: float) -> float:
    """E[1/S] for S noncentral χ²(d): the mean of 1/(d - 2 + 2J) with J Poisson(noncentrality / 2)."""
    rate = noncentrality / 2
    if rate == 0 or rate > 1e8:
        return 1 / (d - 2 + noncentrality)
    j = np.arange(max(0, int(rate - 12 * math.sqrt(rate))), int(rate + 12 * math.sqrt(rate)) + 40)
    log_weights = np.cumsum(np.log(rate / np.maximum(j, 1)))
    weights = np.exp(log_weights - log_weights.max())
    return float(weights @ (1 / (d - 2 + 2 * j)) / weights.sum())
