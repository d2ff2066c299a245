"""The one Monte Carlo error: the delta method for a smooth function of means."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simulator.measure.sample import Chunk, Moments, Sample, Terms
from simulator.store.parts import GROUP_ROWS

Z = 1.959963984540054
HEAVY_TAIL = "a few replicates dominate, so the MCSE cannot be trusted"


class Form(NamedTuple):
    """A measure as a function of the means of some terms."""

    terms: Terms
    function: Callable[..., Any] = float
    share: bool = False


@dataclass
class Estimate:
    value: float = math.nan
    mcse: float = math.nan
    used: int = 0
    failed: int = 0
    share: bool = False
    gain: float | None = None
    caution: str | None = None
    sample: Sample | None = None
    influence: Callable[[Chunk], Any] | None = None  # each replicate's part of value minus its limit

    def __post_init__(self) -> None:
        if self.share and self.used and self.value in (0, 1):
            self.mcse = Z / (self.used + Z**2)  # so that Z errors span the Wilson interval

    def interval(self, z: float = Z) -> tuple[float, float]:
        """Value ± z MCSE, or for a share the Wilson interval, which does not collapse at 0 or 1."""
        if not (self.share and self.used):
            return self.value - z * self.mcse, self.value + z * self.mcse
        p, n = self.value, self.used
        centre, half = p + z**2 / (2 * n), z * math.sqrt(max(p * (1 - p), 0) / n + z**2 / (4 * n**2))
        return max(0, min(p, (centre - half) / (1 + z**2 / n))), min(1, max(p, (centre + half) / (1 + z**2 / n)))


def smooth(sample: Sample, form: Form, controls: Sequence[tuple[str, float]] = ()) -> Estimate:
    """Estimate a form. Controls are inputs with known means, whose errors are regressed out.

    A known mean holds only over all replicates, so controls are dropped if any is missing.
    """

    def terms(chunk: Chunk) -> list[Any]:
        return [*form.terms(chunk), *(chunk[role] for role, _ in controls)]

    moments = sample.moments(terms)
    n, own = moments.n, len(moments.mean) - len(controls)
    if controls and (n < sample.size or n < 10 * len(controls) or not np.isfinite(moments.products).all()):
        inputs = {role: value for role, value in sample.inputs.items() if role not in dict(controls)}
        return smooth(sample._replace(inputs=inputs), form)
    if n == 0:
        return Estimate(failed=moments.failed)
    value = float(form.function(*moments.mean[:own]))
    if n < 2 or not math.isfinite(value):
        return Estimate(value, math.nan, n, moments.failed, form.share)
    covariance = moments.products / (n - 1)
    weights = np.zeros(len(moments.mean))
    weights[:own] = 1 if form.function is float else _gradient(form, moments.mean[:own], covariance.diagonal() / n)
    variance, gain, caution = weights @ covariance @ weights, None, HEAVY_TAIL if _dominated(moments) else None
    if controls:
        weights[own:] = -np.linalg.lstsq(covariance[own:, own:], covariance[own:] @ weights, rcond=None)[0]
        value += weights[own:] @ (moments.mean[own:] - [mean for _, mean in controls])
        adjusted = max(weights @ covariance @ weights, 0) * (n - 1) / (n - 1 - len(controls))
        adjusted *= adjusted > 1e-14 * variance  # a control that is the outcome itself leaves only rounding
        variance, gain = adjusted, float(np.divide(variance, adjusted))

    def influence(chunk: Chunk) -> Any:
        return sum(w * (t - m) for w, t, m in zip(weights, terms(chunk), moments.mean, strict=True)) / n

    mcse, share = math.sqrt(max(variance, 0) / n), form.share and gain is None
    return Estimate(float(value), mcse, n, moments.failed, share, gain, caution, sample, influence)


def _gradient(form: Form, means: np.ndarray, variances: np.ndarray) -> list[float]:
    """Central differences, so that a user's function needs no derivative."""
    slopes = []
    for i, mean in enumerate(means):
        step = 1e-4 * math.sqrt(variances[i]) + 1e-12 * abs(mean)  # small beside the mean's own error
        up, down = means.copy(), means.copy()
        up[i], down[i] = mean + step, mean - step
        slopes.append((form.function(*up) - form.function(*down)) / (up[i] - down[i]) if variances[i] else 0.0)
    return slopes


def _dominated(moments: Moments) -> bool:
    """Whether one replicate, over six standard deviations out, carries a fifth of a term's variance."""
    largest = np.maximum(moments.high - moments.mean, moments.mean - moments.low) ** 2
    binary = (moments.low == 0) & (moments.high == 1)
    return bool(np.any(~binary & (largest > max(0.2, 36 / moments.n) * moments.products.diagonal())))


def combined_mcse(weighted: list[tuple[float, Estimate]], same_draws: bool) -> float:
    """The MCSE of a weighted sum of estimates, paired by replicate where they share their random numbers."""
    if not same_draws:
        return math.hypot(*(weight * estimate.mcse for weight, estimate in weighted))
    paired = [(w, e.sample, e.influence) for w, e in weighted if e.sample and e.influence and e.mcse > 0]
    if len(paired) < len(weighted) or any(e.share and e.value in (0, 1) for _, e in weighted):
        return sum(abs(weight) * estimate.mcse for weight, estimate in weighted)  # holds for any correlation
    squares, size = 0.0, max(sample.size for _, sample, _ in paired)
    for start in range(0, size, GROUP_ROWS):
        total = np.zeros(min(GROUP_ROWS, size - start))
        for weight, sample, influence in paired:
            if start < sample.size:
                chunk, used, _ = sample.chunk(start, min(start + GROUP_ROWS, sample.size))
                total[: len(used)][used] += weight * influence(chunk)
        squares += float(total @ total)
    return math.sqrt(squares * size / (size - 1))
