"""Compare two computations of the same replicates."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from simulator.runner.work import Work
from simulator.store import arrow
from simulator.store.index import Span
from simulator.store.parts import Rows

# Relative differences that count as rounding: as it arises, and as an optimiser or another processor may enlarge it.
TIGHT, LOOSE = 1e-10, 1e-4


class Sampled(NamedTuple):
    """A block of one cell, and what it gave before."""

    work: Work
    rows: Rows
    tolerance: float = LOOSE

    @property
    def seconds(self) -> float:
        """About how long it takes."""
        return self.rows.cost.replicate * max(self.work.size, min(self.rows.largest_block, 128))


class Difference(NamedTuple):
    replicate: int
    first: Any
    second: Any


def differences(rows: Rows, again: Rows, tolerance: float) -> dict[str, Difference]:
    """The first difference in each outcome, among the replicates that both hold.

    A replicate that failed in `rows` is left out, since only `--retry-failed` tries it again. So is one that stopped
    its worker in `again`.
    """
    start, stop = max(rows.start, again.start), min(rows.stop, again.stop)
    compared = np.flatnonzero(~failed(rows, start, stop) & ~failed(again, start, stop, only_stops=True))
    found = {}
    for name in dict.fromkeys([*rows.outcomes, *again.outcomes]):
        first, second = _same_height([values_of(side, name, start, stop)[:, compared] for side in (rows, again)])
        for element, place in np.argwhere(~_are_alike(first, second, tolerance))[:1]:
            found[name] = Difference(start + int(compared[place]), first[element, place], second[element, place])
    return found


def failed(rows: Rows | Span, start: int, stop: int, only_stops: bool = False) -> np.ndarray:
    """Which of the replicates start..stop failed; or which did so by a crash or a timeout."""
    mask = np.zeros(max(0, stop - start), bool)
    for incident in rows.incidents:
        if incident.kind == "error" and (incident.cause or not only_stops):
            for first, last in incident.ranges:
                mask[max(0, first - start) : max(0, last - start)] = True
    return mask


def values_of(rows: Rows, name: str, start: int, stop: int) -> np.ndarray:
    """An outcome with a row for each element, and a column for each replicate."""
    position, runs = rows.start, [np.empty((1, 0))]
    for chunk in rows.outcomes.get(name) or [pa.nulls(rows.stop - rows.start)]:
        first, last = max(start, position), min(stop, position + len(chunk))
        if first < last:
            runs.append(np.atleast_2d(arrow.to_numpy(chunk.slice(first - position, last - first))))
        position += len(chunk)
    return np.hstack(_same_height(runs))


def _same_height(tables: list[np.ndarray]) -> list[np.ndarray]:
    height = max(map(len, tables))
    return [np.vstack([table, np.full((height - len(table), table.shape[1]), np.nan)]) for table in tables]


def _are_alike(first: np.ndarray, second: np.ndarray, tolerance: float) -> np.ndarray:
    are_equal = (first == second) | ((first != first) & (second != second))
    if are_equal.all() or object in (first.dtype, second.dtype):
        return are_equal
    scale = np.abs(first[np.isfinite(first)]).max(initial=0)
    return are_equal | np.isclose(first, second, rtol=tolerance, atol=tolerance * scale / 100 + 1e-12)
