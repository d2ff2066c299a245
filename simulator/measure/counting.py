"""The measures that are not functions of a few means: quantiles and frequencies. Both are exact, in bounded memory."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from simulator.measure.estimate import Estimate, Z
from simulator.measure.sample import Chunk, Sample
from simulator.values import plain

PILOT = 2**21
MAX_DISTINCT = 1000


def quantile(sample: Sample, q: float) -> Estimate:
    """NumPy's default quantile. Its error is the width of the distribution-free 95% interval over 2 Z."""
    kept, n, failed = [], 0, 0
    for values, used, missing in sample.map(lambda chunk, used, missing: (chunk["of"], used, missing)):
        kept += [values] * (n < PILOT)
        n, failed = n + used, failed + missing
    if n == 0:
        return Estimate(failed=failed)
    reach = Z * math.sqrt(n * q * (1 - q))
    wanted = q * (n - 1) + np.array([-reach, 0, reach])
    positions = wanted.clip(0, n - 1)
    ranks = np.array([np.floor(positions), np.ceil(positions)], int)
    below, above = _order_statistics(sample, np.sort(np.concatenate(kept)), n, ranks)
    between = np.where(np.isinf(below), below, below + (positions - ranks[0]) * (above - below))
    low, value, high = np.where(below == above, below, between)
    caution = None if (wanted == positions).all() else "too few replicates lie beyond this quantile to trust its MCSE"
    return Estimate(float(value), float(high - low) / (2 * Z), n, failed, caution=caution)


def _order_statistics(sample: Sample, pilot: np.ndarray, n: int, ranks: np.ndarray) -> np.ndarray:
    """The sorted first replicates bracket the ranks; one more pass keeps only what lies inside the bracket."""
    if len(pilot) == n:
        return pilot[ranks]
    margin = 3 / math.sqrt(len(pilot))  # six standard errors of a pilot's rank
    while True:
        first, last = ranks.min() / n - margin, ranks.max() / n + margin
        low = pilot[int(first * len(pilot))] if first > 0 else -np.inf
        high = pilot[int(last * len(pilot))] if last < 1 else np.inf

        def inside(chunk: Chunk, *_: int, low: float = low, high: float = high) -> tuple[Any, ...]:
            x = chunk["of"]
            return np.count_nonzero(x < low), *np.unique(x[(low <= x) & (x <= high)], return_counts=True)

        before, values, counts = zip(*sample.map(inside), strict=True)
        order = np.argsort(distinct := np.concatenate(values))
        ends = sum(before) + np.cumsum(np.concatenate(counts)[order])
        if sum(before) <= ranks.min() and ranks.max() < ends[-1]:
            return distinct[order[np.searchsorted(ends, ranks, "right")]]
        margin *= 8


def count_values(sample: Sample) -> tuple[Counter[Any], int]:
    """How often each value occurs, and how many replicates failed. Stops early past MAX_DISTINCT values."""

    def count(chunk: Chunk, used: int, failed: int) -> tuple[Any, int]:
        if chunk["of"].dtype == object:
            return Counter(chunk["of"].tolist()), failed
        values, counts = np.unique(chunk["of"], return_counts=True)
        return dict(zip(plain(values[: MAX_DISTINCT + 1]), counts.tolist(), strict=False)), failed

    total: Counter[Any] = Counter()
    failed = 0
    for counts, missing in sample.map(count):
        total.update(counts)
        failed += missing
        if len(total) > MAX_DISTINCT:
            break
    return total, failed


def frequencies(sample: Sample, counts: Counter[Any], failed: int, values: list[Any]) -> Iterator[Estimate]:
    n = counts.total()
    for value in values:
        p = counts[value] / n if n else math.nan

        def influence(chunk: Chunk, value: Any = value, p: float = p) -> Any:
            return ((chunk["of"] == value) - p) / n

        mcse = math.sqrt(p * (1 - p) / (n - 1)) if n > 1 else math.nan
        yield Estimate(p, mcse, n, failed, share=True, sample=sample, influence=influence)
