"""A value with its Monte Carlo error, and the error of a weighted sum of such values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.measure.sample import Inputs, Sample
from simulator.store.parts import GROUP_ROWS

Z = 1.959963984540054
CANCELLED = 1e-14  # a variance that is this small a part of those it was made from is rounding


class Contradiction(Exception):
    """The replicates rule out what a measure's settings say."""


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
    sample: Sample | None = None
    influence: Callable[[Inputs], Any] | None = None  # each replicate's part of the value minus its limit

    def __post_init__(self) -> None:
        if self.is_share and self.used and self.value in (0, 1):
            self.mcse = unseen_share(self.used)

    def interval(self, z: float = Z) -> tuple[float, float]:
        """Value ± z MCSE, or for a share the Wilson interval, which does not collapse at 0 or 1."""
        if not (self.is_share and self.used):
            return self.value - z * self.mcse, self.value + z * self.mcse
        p, n = self.value, self.used
        centre, half = p + z**2 / (2 * n), z * math.sqrt(max(p * (1 - p), 0) / n + z**2 / (4 * n**2))
        return max(0, min(p, (centre - half) / (1 + z**2 / n))), min(1, max(p, (centre + half) / (1 + z**2 / n)))


def unseen_share(n: int) -> float:
    """The MCSE of a share of which n replicates showed no case. Z times it spans the Wilson interval."""
    return Z / (n + Z**2)


def weighted_sum(weighted: list[tuple[float, Estimate]], same_draws: bool) -> Estimate:
    """A weighted sum of estimates, paired by replicate where they share their random numbers."""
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
    if not all(map(_can_be_paired, estimates)):
        total.mcse = sum(abs(weight) * estimate.mcse for weight, estimate in weighted)  # holds for any correlation
    elif (variance := _paired_variance(weighted)) > CANCELLED * total.mcse**2:
        total.mcse = math.sqrt(variance)
    else:  # the pairs never disagreed, or always by the same amount
        units = (abs(w) * (1 if e.is_share else e.mcse * math.sqrt(e.used)) for w, e in weighted)
        total.mcse = unseen_share(total.used) * max(units)
        total.has_spread = abs(total.value) > total.mcse
    return total


def _can_be_paired(estimate: Estimate) -> bool:
    is_at_an_end = estimate.is_share and estimate.value in (0, 1)
    return bool(estimate.influence) and estimate.has_spread and estimate.mcse > 0 and not is_at_an_end


def _paired_variance(weighted: list[tuple[float, Estimate]]) -> float:
    paired = [(weight, e.sample, e.influence) for weight, e in weighted if e.sample and e.influence]
    squares, size = 0.0, max(sample.size for _, sample, _ in paired)
    for start in range(0, size, GROUP_ROWS):
        total = np.zeros(min(GROUP_ROWS, size - start))
        for weight, sample, influence in paired:
            if start < sample.size:
                chunk = sample.chunk(start, min(start + GROUP_ROWS, sample.size))
                total[: len(chunk.is_used)][chunk.is_used] += weight * influence(chunk.inputs)
        squares += float(total @ total)
    return squares * size / (size - 1)
