"""Refuse a vectorised study whose replicates share draws with the others of their block."""

import math

import numpy as np

from simulator.errors import InputError
from simulator.plan.cells import Cell
from simulator.plan.streams import FIRST_BLOCK
from simulator.runner.compare import TIMING, values_of
from simulator.runner.dispatch import Dispatcher
from simulator.runner.work import Stopped, Work
from simulator.store.index import Index
from simulator.store.parts import Types

REPLICATES = 16 * FIRST_BLOCK  # that are looked at; their blocks have one size
OUTCOMES = 8
EXTRA_SECONDS = 5  # for the replicates that a short run lacks
SURPRISE = 25  # independent replicates pass the limit with a chance of about exp(-25)


def require_independent(dispatcher: Dispatcher, index: Index, cell: Cell, types: Types) -> None:
    """Compare the blocks of a cell's first replicates, in its first outcomes. A short run gets a second block."""
    spans, names = index.held(cell), [name for name in types if name != TIMING][:OUTCOMES]
    if not spans or (size := min(spans[0].largest_block, FIRST_BLOCK)) == 1:
        return
    columns = (index.read(cell, name, 0, 0, min(cell.replicates, REPLICATES)) for name in names)
    if cell.replicates < (enough := 2 * FIRST_BLOCK) and enough * spans[0].cost.replicate < EXTRA_SECONDS:
        work = Work(dispatcher.plan.generations[cell.condition], (dispatcher.plan.analyses[cell],), 0, enough)
        if not isinstance(rows := dispatcher.call("recompute", [work], False), Stopped):
            columns = (values_of(rows[0], name, 0, rows[0].stop)[0] for name in names)
    for name, values in zip(names, columns, strict=True):
        if values.dtype != float or np.isnan(values).all():
            continue
        blocks = (present := np.flatnonzero(values == values)) // size
        _, position, counts = np.unique(values[present], return_inverse=True, return_counts=True)
        if _repeat_within_blocks(blocks, position, counts):
            raise InputError(
                f"The replicates of {cell} are not independent: values of '{name}' repeat within the batches of "
                "`generate`. Draw each replicate anew, and resample along the axis of its observations."
            )
        if _groups_differ(present % size, position, counts):
            raise InputError(
                f"The replicates of {cell} are not independent: '{name}' depends on a replicate's place in its batch. "
                "Does one of the draws in `generate` have a fixed seed? Draw only from `rng`."
            )
        if _groups_differ(blocks, position, counts):
            raise InputError(
                f"The replicates of {cell} are not independent: '{name}' differs between batches. In `generate` and in "
                "methods, give every draw the `batch` axis, as in rng.normal(size=(batch, n)) or "
                "rng.permuted(x, axis=1). Draw what stays fixed in `prepare`."
            )


def _repeat_within_blocks(blocks: np.ndarray, position: np.ndarray, counts: np.ndarray) -> bool:
    """Whether too many of the values that repeat do so in one block alone, by Hoeffding's bound.

    `counts` says how often each distinct value occurs, and `position` which of them each replicate has.
    """
    if not (repeated := np.count_nonzero(counts > 1)):
        return False
    pairs = np.unique(position * (blocks[-1] + 1) + blocks)
    confined = np.count_nonzero((np.bincount(pairs // (blocks[-1] + 1)) == 1) & (counts > 1))
    chance = ((np.bincount(blocks) / len(blocks)) ** 2).sum()  # that two replicates are in one block
    return bool(confined > repeated * chance + math.sqrt(repeated * SURPRISE / 2))


def _groups_differ(groups: np.ndarray, position: np.ndarray, counts: np.ndarray) -> bool:
    """Kruskal and Wallis' test, with Laurent and Massart's bound on the tail of χ²."""
    if len(groups) - counts.max(initial=0) < 100:  # rare values are far from χ²
        return False
    ranks = (counts.cumsum() - counts / 2)[position] - len(groups) / 2
    sizes = np.bincount(groups)
    statistic = (np.bincount(groups, ranks) ** 2 / np.maximum(sizes, 1)).sum() / np.mean(ranks**2)
    df = np.count_nonzero(sizes) - 1
    return bool(statistic > df + 2 * math.sqrt(df * SURPRISE) + 2 * SURPRISE)
