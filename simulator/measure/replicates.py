"""The numbers that plots of raw replicates draw. Replicates are independent, so the first few are a fair sample."""

from typing import NamedTuple

import numpy as np

from simulator.measure.kinds import limits
from simulator.measure.reader import Reader
from simulator.measure.rows import Row
from simulator.measure.sample import Inputs


class Shown(NamedTuple):
    inputs: Inputs
    read: int  # how many replicates were read
    hidden: int  # how many of them cannot be drawn


def first_replicates(row: Row, reader: Reader, most: int, must_be_positive: bool = False) -> Shown:
    """The inputs of a row's first replicates, where they are finite."""
    count = min(most, row.replicates)
    chunk = row.sample(reader).chunk(0, count)
    is_drawn = np.ones(chunk.used, bool)
    for side in (chunk.inputs.own, chunk.inputs.rival):
        for name, values in side.items():
            if name in ("of", "se"):
                is_drawn &= np.isfinite(values)
            if must_be_positive:
                is_drawn &= values > 0
    return Shown(chunk.inputs.map(lambda values: values[is_drawn]), count, count - int(is_drawn.sum()))


def bin_edges(values: np.ndarray, is_log: bool) -> np.ndarray:
    """Bins that suit whole numbers, and that a few wild values cannot stretch."""
    if is_log:
        return np.exp(bin_edges(np.log(values), is_log=False))
    if len(values) == 0:
        return np.array([0.0, 1.0])
    low, first, third, high = np.quantile(values, [0, 0.02, 0.98, 1])
    if third > first:
        low, high = max(low, first - (third - first)), min(high, third + (third - first))
    if (values == np.round(values)).all():
        step = max(1, np.ceil((high - low) / 50))
        return np.arange(np.floor(low) - 0.5, high + step, step)
    return np.histogram_bin_edges(values, min(50, 5 + int(len(values) ** 0.5 / 2)), (low, high))


def histogram(values: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, int]:
    """The share of values in each bin, and how many lie outside them all."""
    counts = np.histogram(values, edges)[0]
    return counts / len(values), len(values) - int(counts.sum())


def agreement(differences: np.ndarray) -> tuple[float, float, float]:
    """The mean of some differences, and the limits of their middle 95%."""
    low, high = np.quantile(differences, [0.025, 0.975])
    return differences.mean(), low, high


def ranked_intervals(inputs: Inputs, level: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Limits less the truth, in the order of how far the intervals are from holding it, and their centiles."""
    lower, upper = np.broadcast_arrays(*(limit - inputs["truth"] for limit in limits(inputs, level)))
    with np.errstate(all="ignore"):
        order = np.argsort(np.abs(lower + upper) / (upper - lower), kind="stable")
    return lower[order], upper[order], 100 * (np.arange(len(order)) + 0.5) / max(len(order), 1)
