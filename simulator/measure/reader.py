"""The outcomes that measures can use: what there is, and how to read it."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from simulator.plan.cells import Cell
from simulator.store import arrow
from simulator.store.index import Index
from simulator.store.parts import Types


class Column(NamedTuple):
    """One value for each replicate of a cell."""

    cell: Cell
    outcome: str
    element: int | None = None


class Catalog:
    """The type of each outcome of each method. `width` gives a vector's length in a cell."""

    def __init__(self, types: dict[str, Types], width: Callable[[Cell, str], int] = lambda cell, outcome: 1) -> None:
        self.types, self._width = types, width
        self.outcomes = list(dict.fromkeys(name for own in types.values() for name in own))

    def elements(self, cell: Cell, outcome: str) -> list[int] | None:
        """The elements of a vector outcome, or None for any other."""
        if self.types[cell.method].get(outcome) != arrow.VECTOR:
            return None
        return list(range(max(1, self._width(cell, outcome))))


class Reader:
    """Reads the stored outcomes of some cells."""

    def __init__(self, index: Index, cells: list[Cell], threads: Executor) -> None:
        self.index, self.threads = index, threads
        self.catalog = Catalog(index.types(cells), index.width)

    def read(self, column: Column, start: int, stop: int) -> np.ndarray:
        """The values of some replicates, with NaN where they are missing."""
        return self.index.read(*column, start, stop)


@contextmanager
def reading(index: Index, cells: list[Cell], cores: int) -> Iterator[Reader]:
    """A reader, in surroundings where sums do not depend on the number of cores."""
    with ThreadPoolExecutor(min(cores, 8)) as threads, threadpool_limits(1), np.errstate(all="ignore"):
        yield Reader(index, cells, threads)
