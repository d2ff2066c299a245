"""The error of a statistic: any function of whole columns of replicates."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from simulator.measure.estimate import Estimate, Resampled
from simulator.measure.sample import Inputs, Sample

RESAMPLES = 256
MOST_BOOTSTRAPPED = 2**16  # replicates; beyond this, resamples are short stretches of them
MOST_KEPT = 2**12  # replicates, whose resamples are drawn once for all rows
STRETCHES = 128  # that would fit end to end
UNSTEADY = "the statistic is not finite in some resamples, so the MCSE cannot be trusted"

Statistic = Callable[[Inputs], Any]


def estimate(sample: Sample, statistic: Statistic) -> Estimate:
    """A statistic of the replicates that count, with the error that resampling shows.

    The resamples depend only on the number of replicates, so the error is the same on any schedule, and rows that
    share their random numbers are paired.
    """
    inputs, is_used, used, failed = sample.chunk(0, sample.size)
    if not used:
        return Estimate(failed=failed)
    found = Estimate(value=float(statistic(inputs.map(np.copy))), used=used, failed=failed)
    if used < 2 or not math.isfinite(found.value):
        return found
    positions = None if used == sample.size else np.where(is_used, np.cumsum(is_used) - 1, -1)

    def values(resamples: Iterator[np.ndarray]) -> np.ndarray:
        if positions is not None:
            resamples = ((chosen := positions[drawn])[chosen >= 0] for drawn in resamples)
        return np.array(
            [statistic(inputs.map(itemgetter(drawn))) if len(drawn) else np.nan for drawn in resamples], float
        )

    scheme, errors = "bootstrap", None
    if used > MOST_BOOTSTRAPPED:
        short = values(_stretches(sample.size))
        if (
            abs(short.mean() - found.value) < short.std() / 2
        ):  # else it depends on their number, as a sum or a maximum does
            scheme, errors = "stretches", (short - short.mean()) / math.sqrt(STRETCHES - 1)
    if errors is None:
        errors = values(_bootstrap(sample.size)) - found.value
    if not (is_finite := np.isfinite(errors)).all():
        found.caution, errors = UNSTEADY, np.where(is_finite, errors, 0)
    found.mcse, found.resampled = float(errors.std(ddof=1)), Resampled((scheme, sample.size), errors)
    if found.mcse <= 1e-14 * abs(found.value):
        found.mcse, found.has_spread = 0.0, False
    return found


def _bootstrap(size: int) -> Iterator[np.ndarray]:
    return iter(_kept_resamples(size)) if size <= MOST_KEPT else _resamples(size)


@lru_cache(maxsize=4)
def _kept_resamples(size: int) -> list[np.ndarray]:
    return list(_resamples(size))


def _resamples(size: int) -> Iterator[np.ndarray]:
    rng = np.random.Generator(np.random.SFC64(size))
    return (rng.integers(size, size=size) for _ in range(RESAMPLES))


def _stretches(size: int) -> Iterator[np.ndarray]:
    """Overlapping stretches of the replicates, taken as a circle. Together they cost two passes."""
    stretch = np.arange(size // STRETCHES)
    return ((stretch + size * number // RESAMPLES) % size for number in range(RESAMPLES))
