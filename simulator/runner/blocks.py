"""Refuse a vectorised study whose replicates share draws with the others of their block."""

import math

import numpy as np

from simulator.errors import InputError
from simulator.plan.cells import Cell
from simulator.plan.streams import FIRST_BLOCK, block_of
from simulator.runner.check import TIMING, Checker
from simulator.runner.compare import values_of
from simulator.runner.tasks import Task, recompute
from simulator.runner.work import Stopped
from simulator.store.index import Index

REPLICATES = 64 * FIRST_BLOCK  # that are looked at
OUTCOMES = 8
EXTRA_SECONDS = {REPLICATES: 0.1, 2 * FIRST_BLOCK: 5}  # that a short run may take, to have so many replicates
SURPRISE = 25  # independent replicates pass the limit with a chance of about exp(-25)


def require_independent(checker: Checker, index: Index, cells: list[Cell]) -> None:
    """Compare the blocks of some cells' first replicates, in their first outcomes."""
    dispatcher = checker.dispatcher
    spans = {cell: index.held(cell)[0] for cell in cells if index.held(cell) and not _takes_replicate(checker, cell)}
    spans = {cell: span for cell, span in spans.items() if span.largest_block > 1}
    short = []
    for cell, span in spans.items():
        affordable = (count for count, seconds in EXTRA_SECONDS.items() if count * span.cost.replicate < seconds)
        if (count := next(affordable, 0)) > cell.replicates and not span.incidents:
            short += [work._replace(stop=count) for work in dispatcher.whole_conditions([cell])]
    [result] = dispatcher.finish([Task(recompute, short)]) if short else [[]]
    longer = {} if isinstance(result, Stopped) else {rows.cell.id: rows for [rows] in result}
    for cell, span in spans.items():
        names = [name for name in span.part.types if name not in (TIMING, *checker.noisy[cell.method])]
        for name in names[:OUTCOMES]:
            if rows := longer.get(cell.id):
                values = values_of(rows, name, 0, rows.stop)[0]
            else:
                values = index.read(cell, name, 0, 0, min(cell.replicates, REPLICATES))
            if values.dtype == float and (reason := _tie(values, span.largest_block)):
                raise InputError(f"The replicates of {cell} are not independent: '{name}' {reason}")


def _takes_replicate(checker: Checker, cell: Cell) -> bool:
    """Whether the study makes its outcomes depend on a replicate's number, on purpose."""
    plan = checker.dispatcher.plan
    calls = (plan.generations[cell.condition].generate, plan.analysis(cell).method, plan.analysis(cell).score)
    return any(call and call.takes("replicate") for call in calls)


def _tie(values: np.ndarray, largest: int) -> str | None:
    """How the values of a cell's first replicates follow their blocks, with the cure; or None if they do not."""
    starts = [0]
    while starts[-1] < len(values):
        starts.append(block_of(starts[-1], largest)[1])
    present = np.flatnonzero(values == values)
    blocks, ranks = np.searchsorted(starts, present, "right") - 1, _ranks(values[present])
    if _groups_differ(present % min(largest, FIRST_BLOCK), ranks):
        return "depends on a replicate's place in its batch. Does one of the draws in `generate` have a fixed seed?"
    if _groups_differ(blocks, ranks) or _groups_differ(blocks, _ranks(np.abs(ranks))):  # in its mean, or its spread
        return (
            "differs between batches. In `generate` and in methods, give every draw the `batch` axis, as in "
            "rng.normal(size=(batch, n)) or rng.permuted(x, axis=1). Draw what stays fixed in `prepare`."
        )
    return None


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks around 0. Equal values share theirs."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[position] - len(values) / 2


def _groups_differ(groups: np.ndarray, ranks: np.ndarray) -> bool:
    """Kruskal and Wallis' test, with Laurent and Massart's bound on the tail of χ²."""
    sizes = np.bincount(groups)
    df = int(np.count_nonzero(sizes)) - 1
    commonest = np.bincount((2 * ranks + len(ranks)).astype(int)).max(initial=0)
    if len(ranks) - commonest < max(100, df):  # rare values are far from χ²
        return False
    statistic = (np.bincount(groups, ranks) ** 2 / np.maximum(sizes, 1)).sum() / np.mean(ranks**2)
    return bool(statistic > df + 2 * math.sqrt(df * SURPRISE) + 2 * SURPRISE)
