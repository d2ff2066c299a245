"""Compare two computations of the same replicates."""

import numpy as np
import pyarrow as pa

from simulator.store import arrow
from simulator.store.index import Span
from simulator.store.parts import Rows

TIMING = "seconds"  # the one outcome that may differ


def differing(rows: Rows, again: Rows, is_exact: bool = True) -> str | None:
    """The first outcome that differs in the replicates that both hold, or None.

    A replicate that failed in `rows` is left out: only `--retry-failed` tries it again. Unless `is_exact`, numbers may
    differ by as much as rounding might become in an optimiser.
    """
    start, stop = max(rows.start, again.start), min(rows.stop, again.stop)
    compared = ~failed(rows, start, stop)
    for name in dict.fromkeys([*rows.outcomes, *again.outcomes]):
        first, second = (values_of(own, name, start, stop)[..., compared] for own in (rows, again))
        if name != TIMING and not _are_alike(first, second, is_exact):
            return name
    return None


def failed(rows: Rows | Span, start: int, stop: int) -> np.ndarray:
    """Which of the replicates start..stop failed."""
    mask = np.zeros(max(0, stop - start), bool)
    for incident in rows.incidents:
        for first, last in incident.ranges if incident.kind == "error" else ():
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
    return np.hstack([_padded(run, max(map(len, runs))) for run in runs])


def _padded(values: np.ndarray, elements: int) -> np.ndarray:
    return np.vstack([values, np.full((elements - len(values), values.shape[1]), np.nan)])


def _are_alike(first: np.ndarray, second: np.ndarray, is_exact: bool) -> bool:
    elements = max(len(first), len(second))
    first, second = _padded(first, elements), _padded(second, elements)
    if is_exact or object in (first.dtype, second.dtype):
        return bool(((first == second) | ((first != first) & (second != second))).all())
    scale = np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=1e-4, atol=1e-6 * scale + 1e-12, equal_nan=True))
