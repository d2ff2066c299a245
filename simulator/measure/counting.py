"""The measures that are not functions of a few means: quantiles and frequencies. Both are exact, in bounded memory."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from simulator.measure.estimate import Estimate, Influence, Z, unseen_share
from simulator.measure.reader import Reader
from simulator.measure.rows import Mistake, Row
from simulator.measure.sample import Chunk, Sample
from simulator.values import grouped, plain

PILOT = 2**21
MAX_DISTINCT = 1000


def quantiles(rows: list[Row], reader: Reader) -> list[Row]:
    """Fill in rows whose points are probabilities."""
    return [replace(row, estimate=quantile(row.sample(reader), float(row.point or 0.5))) for row in rows]


def quantile(sample: Sample, q: float) -> Estimate:
    """NumPy's default quantile. Its error is the width of the distribution-free 95% interval over 2 Z."""

    def wanted(n: int) -> np.ndarray:
        return q * (n - 1) + Z * math.sqrt(n * q * (1 - q)) * np.array([-1, 0, 1])

    def ranks(n: int) -> np.ndarray:
        return np.array([np.floor(wanted(n)), np.ceil(wanted(n))], int).clip(0, n - 1)

    (below, above), n, failed = order_statistics(sample, ranks)
    if n == 0:
        return Estimate(failed=failed)
    positions = wanted(n).clip(0, n - 1)
    between = np.where(np.isinf(below), below, below + (positions - ranks(n)[0]) * (above - below))
    low, value, high = map(float, np.where(below == above, below, between))
    found = Estimate(value=value, mcse=(high - low) / (2 * Z), used=n, failed=failed)
    if (wanted(n) != positions).any():
        found.caution = "too few replicates lie beyond this quantile to trust its MCSE"
    if low == high and math.isfinite(value):
        found.mcse = _error_among_ties(sample, value, q, n)
        found.has_spread = found.mcse > 0
        if not found.has_spread and value in (0, 1):
            found.mcse = unseen_share(n)
    elif math.isfinite(found.mcse):
        share, scale = sample.mean(lambda x: x["of"] <= value)[0], found.mcse / math.sqrt(n)
        if 0 < share < 1:
            scale /= math.sqrt(share * (1 - share))
            found.influences = (Influence(sample, lambda x: (share - (x["of"] <= value)) * scale),)
    return found


def order_statistics(sample: Sample, ranks: Callable[[int], np.ndarray]) -> tuple[np.ndarray, int, int]:
    """The values at the ranks that are wanted of so many replicates, and the numbers of used and failed replicates."""
    kept, n, failed = [], 0, 0
    for chunk in sample.map(lambda chunk: chunk):
        if n < PILOT:
            kept.append(chunk.inputs["of"])
        n, failed = n + chunk.used, failed + chunk.failed
    if n == 0:
        return np.full(ranks(1).shape, np.nan), 0, failed
    return _at_ranks(sample, np.sort(np.concatenate(kept)), n, ranks(n)), n, failed


def _at_ranks(sample: Sample, pilot: np.ndarray, n: int, ranks: np.ndarray) -> np.ndarray:
    """The values at some ranks. The sorted first replicates bracket them; one more pass keeps what lies inside."""
    if len(pilot) == n:
        return pilot[ranks]
    margin = 3 / math.sqrt(len(pilot))  # six standard errors of a pilot's rank
    while True:
        first, last = ranks.min() / n - margin, ranks.max() / n + margin
        low = pilot[int(first * len(pilot))] if first > 0 else -np.inf
        high = pilot[int(last * len(pilot))] if last < 1 else np.inf

        def inside(chunk: Chunk, low: float = low, high: float = high) -> tuple[Any, ...]:
            x = chunk.inputs["of"]
            return np.count_nonzero(x < low), *np.unique(x[(low <= x) & (x <= high)], return_counts=True)

        before, values, counts = zip(*sample.map(inside), strict=True)
        order = np.argsort(distinct := np.concatenate(values))
        ends = sum(before) + np.cumsum(np.concatenate(counts)[order])
        if sum(before) <= ranks.min() and ranks.max() < ends[-1]:
            return distinct[order[np.searchsorted(ends, ranks, "right")]]
        margin *= 8


def _error_among_ties(sample: Sample, value: float, q: float, n: int) -> float:
    """The step to the next value, over the number of standard errors by which the rank would have to move.

    So value ± z MCSE reaches the next value just when the distribution-free interval for that z does.
    """

    def sides(chunk: Chunk) -> list[tuple[int, float]]:
        gaps = chunk.inputs["of"] - value
        return [(len(side), side.min(initial=np.inf)) for side in (-gaps[gaps < 0], gaps[gaps > 0])]

    found = np.array(list(sample.map(sides)))
    counts, steps = found[:, :, 0].sum(axis=0), found[:, :, 1].min(axis=0)
    distances = (np.array([q, 1 - q]) * n - counts) / math.sqrt(n * q * (1 - q))
    return float(max((steps / np.maximum(distances, Z))[np.isfinite(steps)], default=0))


def frequencies(rows: list[Row], reader: Reader) -> list[Row]:
    """A row for each value in place of each of these. A value that occurs anywhere gets a row everywhere."""
    found = []
    for alike in grouped(rows, lambda row: row.outcome).values():
        counted = [_count_values(row.sample(reader)) for row in alike]
        values = {*plain(alike[0].settings.values), *(value for counts, _ in counted for value in counts)}
        if len(values) > MAX_DISTINCT:
            raise Mistake(f"'{alike[0].outcome}' takes over {MAX_DISTINCT:,} values. Use `quantile` instead.")
        for row, (counts, failed) in zip(alike, counted, strict=True):
            is_boolean = reader.catalog.types[row.cell.method][row.outcome] == pa.bool_()
            for value in sorted(values, key=lambda value: (isinstance(value, str), value)):
                estimate = _frequency(row.sample(reader), counts, failed, value)
                found.append(replace(row, point=bool(value) if is_boolean else value, estimate=estimate))
    return found


def _count_values(sample: Sample) -> tuple[Counter[Any], int]:
    """How often each value occurs, and how many replicates failed. Stops early past MAX_DISTINCT values."""

    def count(chunk: Chunk) -> tuple[Any, int]:
        if chunk.inputs["of"].dtype == object:
            return Counter(chunk.inputs["of"].tolist()), chunk.failed
        values, counts = np.unique(chunk.inputs["of"], return_counts=True)
        return dict(zip(plain(values[: MAX_DISTINCT + 1]), counts.tolist(), strict=False)), chunk.failed

    total: Counter[Any] = Counter()
    failed = 0
    for counts, missing in sample.map(count):
        total.update(counts)
        failed += missing
        if len(total) > MAX_DISTINCT:
            break
    return total, failed


def _frequency(sample: Sample, counts: Counter[Any], failed: int, value: Any) -> Estimate:
    n = counts.total()
    p = counts[value] / n if n else math.nan
    return Estimate(
        value=p,
        mcse=math.sqrt(p * (1 - p) / (n - 1)) if n > 1 else math.nan,
        used=n,
        failed=failed,
        is_share=True,
        influences=(Influence(sample, lambda inputs: ((inputs["of"] == value) - p) / n),),
    )
