"""A value with its Monte Carlo error, and the error of a weighted sum of such values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simulator.measure.sample import Inputs, Sample
from simulator.store.parts import GROUP_ROWS
from simulator.values import grouped

Z = 1.959963984540054
CANCELLED = 1e-14  # a variance that is this small a part of those it was made from is rounding


class Contradiction(Exception):
    """The replicates rule out what a measure's settings say."""


class Undefined(Exception):
    """A measure has no value for a row. The message says where, as in "the truth is 0"."""


class Influence(NamedTuple):
    """Each replicate's part of an estimate's error."""

    sample: Sample
    part: Callable[[Inputs], Any]


class Resampled(NamedTuple):
    """An estimate's errors in resamples. Estimates with the same `scheme` had the same resamples of replicates."""

    scheme: tuple[str, int]
    errors: np.ndarray


@dataclass(kw_only=True)
class Estimate:
    value: float = math.nan
    mcse: float = math.nan
    used: int = 0
    failed: int = 0
    is_share: bool = False
    has_spread: bool = True  # False if no replicate differed, so that nothing shows how far a rare one might
    gain: float | None = None  # from control variates
    caution: str | None = None
    absence: str | None = None  # why there is no such value; the row is then left out, and the notes say so
    influences: tuple[Influence, ...] = ()  # these two let it be paired with other estimates
    resampled: Resampled | None = None
    limits: Callable[[float], tuple[float, float]] | None = None  # its interval for a z, if that has a rule of its own

    def __post_init__(self) -> None:
        if self.is_share and self.used and self.value in (0, 1):
            self.mcse = unseen_share(self.used)

    def interval(self, z: float = Z) -> tuple[float, float]:
        """Value ± z MCSE, or for a share the Wilson interval, which does not collapse at 0 or 1."""
        if self.limits:
            return self.limits(z)
        if not (self.is_share and self.used):
            return self.value - z * self.mcse, self.value + z * self.mcse
        p, n = self.value, self.used
        centre, half = p + z**2 / (2 * n), z * math.sqrt(max(p * (1 - p), 0) / n + z**2 / (4 * n**2))
        return max(0, min(p, (centre - half) / (1 + z**2 / n))), min(1, max(p, (centre + half) / (1 + z**2 / n)))


def unseen_share(n: int) -> float:
    """The MCSE of a share of which n replicates showed no case. Z times it spans the Wilson interval."""
    return Z / (n + Z**2)


def weighted_sum(weighted: list[tuple[float, Estimate]], same_draws: bool) -> Estimate:
    """A weighted sum of estimates, paired by replicate if some of them have the `same_draws`."""
    estimates = [estimate for _, estimate in weighted]
    total = Estimate(
        value=sum(weight * estimate.value for weight, estimate in weighted),
        mcse=math.hypot(*(weight * estimate.mcse for weight, estimate in weighted)),
        used=min(estimate.used for estimate in estimates),
        failed=max(estimate.failed for estimate in estimates),
        has_spread=any(estimate.has_spread for estimate in estimates),
        caution=next((estimate.caution for estimate in estimates if estimate.caution), None),
    )
    if not same_draws:
        return total
    paired = [(weight, estimate) for weight, estimate in weighted if _can_be_paired(estimate)]
    if (variance := _paired_variance(paired)) is None:
        paired, variance = [], 0.0
    rest = sum(abs(w) * part.mcse for w, part in weighted if not any(part is other for _, other in paired))
    if rest or variance > CANCELLED * total.mcse**2:
        total.mcse = math.sqrt(variance) + rest  # which holds for any correlation
    elif paired:  # the pairs never disagreed, or always by the same amount
        units = (abs(w) * (1 if e.is_share else e.mcse * math.sqrt(e.used)) for w, e in weighted)
        total.mcse = unseen_share(total.used) * max(units)
        total.has_spread = abs(total.value) > total.mcse
    return total


def _can_be_paired(estimate: Estimate) -> bool:
    is_at_an_end = estimate.is_share and estimate.value in (0, 1)
    has_errors = bool(estimate.influences or estimate.resampled)
    return has_errors and estimate.has_spread and estimate.mcse > 0 and not is_at_an_end


def _paired_variance(weighted: list[tuple[float, Estimate]]) -> float | None:
    if all(estimate.influences for _, estimate in weighted):
        return influence_variance([(weight, part) for weight, estimate in weighted for part in estimate.influences])
    resampled = [(weight, estimate.resampled) for weight, estimate in weighted if estimate.resampled]
    if len(resampled) < len(weighted) or len({part.scheme for _, part in resampled}) > 1:
        return None
    return float(np.var(sum(weight * part.errors for weight, part in resampled), ddof=1))


def influence_variance(weighted: list[tuple[float, Influence]]) -> float:
    """The variance of a weighted sum of influences. Those of one stream are added replicate by replicate."""
    variance = 0.0
    for alike in grouped(weighted, lambda pair: pair[1].sample.stream).values():
        squares, size = 0.0, max(sample.size for _, (sample, _) in alike)
        for start in range(0, size, GROUP_ROWS):
            total = np.zeros(min(GROUP_ROWS, size - start))
            for weight, (sample, part) in alike:
                if start < sample.size:
                    chunk = sample.chunk(start, min(start + GROUP_ROWS, sample.size))
                    total[: len(chunk.is_used)][chunk.is_used] += weight * part(chunk.inputs)
            squares += float(total @ total)
        variance += squares * size / max(1, size - 1)
    return variance


def influence_covariance(estimates: list[Estimate]) -> np.ndarray:
    """The covariance of some estimates whose replicates have the same random numbers."""
    size = max(sample.size for estimate in estimates for sample, _ in estimate.influences)
    products = np.zeros((len(estimates), len(estimates)))
    for start in range(0, size, GROUP_ROWS):
        parts = np.zeros((len(estimates), min(GROUP_ROWS, size - start)))
        for total, estimate in zip(parts, estimates, strict=True):
            sample, part = estimate.influences[0]
            if start < sample.size:
                chunk = sample.chunk(start, min(start + GROUP_ROWS, sample.size))
                total[: len(chunk.is_used)][chunk.is_used] = part(chunk.inputs)
        products += parts @ parts.T
    np.fill_diagonal(products, [estimate.mcse**2 for estimate in estimates])
    return products
