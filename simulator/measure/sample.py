"""The replicates behind one number, read in chunks of fixed size so that no sum depends on the schedule."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simulator.plan.design import Cell
from simulator.store.index import Index
from simulator.store.parts import GROUP_ROWS

T = TypeVar("T")
Chunk = dict[str, Any]
Terms = Callable[[Chunk], list[Any]]


class Column(NamedTuple):
    cell: Cell
    outcome: str
    element: int | None = None


class Where(NamedTuple):
    """Which replicates count, besides having every input."""

    true: tuple[Column, ...] = ()
    present: tuple[Column, ...] = ()
    finite: bool = False


class Moments(NamedTuple):
    """Means and centred cross-products of some terms. They merge without loss (Chan, Golub and LeVeque)."""

    n: int
    failed: int
    mean: np.ndarray
    products: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, terms: list[Any], n: int, failed: int) -> "Moments":
        if n == 0:
            return cls(0, failed, *(np.full((len(terms),) * ndim, np.nan) for ndim in (1, 2, 1, 1)))
        terms = [np.asarray(term, float) if np.ndim(term) else np.full(n, term, float) for term in terms]
        low, high = np.array([t.min() for t in terms]), np.array([t.max() for t in terms])
        mean = np.where(low == high, low, [term.sum() / n for term in terms])
        centred = [term - centre for term, centre in zip(terms, mean, strict=True)]
        return cls(n, failed, mean, np.array([[a @ b for a in centred] for b in centred]), low, high)

    def merge(self, other: "Moments") -> "Moments":
        n, failed = self.n + other.n, self.failed + other.failed
        if not (self.n and other.n):
            return (self if self.n else other)._replace(failed=failed)
        step = other.mean - self.mean
        mean = np.where(np.isfinite(step), self.mean + step * (other.n / n), self.mean + other.mean)
        products = self.products + other.products + np.outer(step, step) * (self.n * other.n / n)
        return Moments(n, failed, mean, products, np.minimum(self.low, other.low), np.maximum(self.high, other.high))


class Sample(NamedTuple):
    """Inputs by role (`of`, `truth`, `se`, ...), each a stored column or a constant."""

    stored: Index
    threads: Executor
    size: int
    inputs: dict[str, Column | float]
    where: Where

    def read(self, column: Column, start: int, stop: int) -> np.ndarray:
        return self.stored.read(*column, start, stop)

    def chunk(self, start: int, stop: int) -> tuple[Chunk, np.ndarray, int]:
        """The inputs of the replicates that count, a mask of those, and how many had an input missing."""
        read = {role: self.read(c, start, stop) for role, c in self.inputs.items() if isinstance(c, Column)}
        used = reduce(np.logical_and, (values == values for values in read.values()))
        failed = len(used) - int(np.count_nonzero(used))
        for values in (self.read(column, start, stop) for column in self.where.true):
            used &= values == 1
        for values in (self.read(column, start, stop) for column in self.where.present):
            used &= values == values
        for values in read.values() if self.where.finite else ():
            used &= np.isfinite(values) if values.dtype == float else True
        if not used.all():
            read = {role: values[used] for role, values in read.items()}
        return self.inputs | read, used, failed

    def map(self, function: Callable[[Chunk, int, int], T]) -> Iterator[T]:
        """Apply a function of (chunk, used, failed) to each chunk, in order."""

        def apply(start: int) -> T:
            chunk, used, failed = self.chunk(start, min(start + GROUP_ROWS, self.size))
            with np.errstate(all="ignore"):
                return function(chunk, int(np.count_nonzero(used)), failed)

        starts = range(0, self.size, GROUP_ROWS)
        for first in range(0, len(starts), 64):
            yield from (self.threads.map if len(starts) > 2 else map)(apply, starts[first : first + 64])

    def moments(self, terms: Terms) -> Moments:
        return reduce(Moments.merge, self.map(lambda chunk, used, failed: Moments.of(terms(chunk), used, failed)))
