"""The replicates behind one number, read in chunks of fixed size so that no sum depends on the schedule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from simulator.measure.catalog import Column
from simulator.measure.reader import Reader
from simulator.store.parts import GROUP_ROWS

HEAD = 256


@dataclass
class Inputs:
    """What a measure takes, by name: `of`, `truth`, `se` and so on.

    In a row of the summary each is a Column or a constant. In a chunk, each Column has become an array.
    """

    own: dict[str, Any] = field(default_factory=dict)
    rival: dict[str, Any] = field(default_factory=dict)  # the same for the method that is compared against
    controls: list[Any] = field(default_factory=list)

    def __getitem__(self, name: str) -> Any:
        return self.own[name]

    def __contains__(self, name: str) -> bool:
        return name in self.own

    def of_rival(self) -> Inputs:
        """The rival's inputs as its own."""
        return Inputs(self.rival)

    def varying(self) -> list[Any]:
        """The inputs that are not constants."""
        return [
            value for value in (*self.own.values(), *self.rival.values(), *self.controls) if type(value) is not float
        ]

    def map(self, function: Callable[[Any], Any]) -> Inputs:
        """The inputs with a function applied to those that are not constants."""
        mapped = {name: value if type(value) is float else function(value) for name, value in self.own.items()}
        if not (self.rival or self.controls):
            return Inputs(mapped, self.rival, self.controls)
        return Inputs(mapped, self.of_rival().map(function).own, list(map(function, self.controls)))


Terms = Callable[[Inputs], list[Any]]


class Chunk(NamedTuple):
    """Some consecutive replicates."""

    inputs: Inputs  # of those that count
    is_used: np.ndarray
    used: int
    failed: int  # how many had an input missing


class Moments(NamedTuple):
    """Means and centred cross-products of some terms. They merge without loss (Chan, Golub and LeVeque)."""

    n: int
    failed: int
    mean: np.ndarray
    products: np.ndarray
    low: np.ndarray
    high: np.ndarray
    head: Inputs  # of the first few replicates

    @classmethod
    def of(cls, terms: list[Any], chunk: Chunk) -> Moments:
        """The moments of the terms of one chunk."""
        n, head = chunk.used, chunk.inputs
        if n > HEAD:
            head = head.map(lambda values: values[:HEAD].copy())
        if n == 0:
            nothing = np.full(len(terms), np.nan)
            return cls(0, chunk.failed, nothing, np.outer(nothing, nothing), nothing, nothing, head)
        terms = [np.asarray(term, float) if np.ndim(term) else np.full(n, term, float) for term in terms]
        low, high = np.array([term.min() for term in terms]), np.array([term.max() for term in terms])
        mean = np.where(low == high, low, [term.sum() / n for term in terms])
        centred = [term - centre for term, centre in zip(terms, mean, strict=True)]
        return cls(n, chunk.failed, mean, np.array([[a @ b for a in centred] for b in centred]), low, high, head)

    def merge(self, other: Moments) -> Moments:
        """The moments of both sets of replicates together."""
        n, failed = self.n + other.n, self.failed + other.failed
        if not (self.n and other.n):
            return (self if self.n else other)._replace(failed=failed)
        step = other.mean - self.mean
        return Moments(
            n=n,
            failed=failed,
            mean=np.where(np.isfinite(step), self.mean + step * (other.n / n), self.mean + other.mean),
            products=self.products + other.products + np.outer(step, step) * (self.n * other.n / n),
            low=np.minimum(self.low, other.low),
            high=np.maximum(self.high, other.high),
            head=self.head,
        )


class Sample(NamedTuple):
    """The first `size` replicates of some inputs."""

    reader: Reader
    size: int
    inputs: Inputs
    where: tuple[Column, ...]  # a replicate counts if these are true and it has every input
    counts_failures: bool = False  # it counts without them too; all its method's inputs are then NaN

    @property
    def stream(self) -> str:
        """Samples with the same stream share their random numbers."""
        return self.inputs.varying()[0].cell.stream

    def chunk(self, start: int, stop: int) -> Chunk:
        """Read some replicates."""
        inputs = self.inputs.map(lambda column: self.reader.read(column, start, stop))
        is_used = reduce(np.logical_and, (values == values for values in inputs.varying()))
        failed = len(is_used) - int(np.count_nonzero(is_used))
        is_failed = ~is_used
        if self.counts_failures and failed:
            inputs, is_used = Inputs(_blanked(inputs.own), _blanked(inputs.rival), inputs.controls), is_used | True
        for column in self.where:
            is_met = self.reader.read(column, start, stop)
            is_used &= (is_met == 1) | (is_failed & (is_met != is_met))
        used = int(np.count_nonzero(is_used))
        if used < len(is_used):
            inputs = inputs.map(lambda values: values[is_used])
        return Chunk(inputs, is_used, used, failed)

    def map[T](self, function: Callable[[Chunk], T]) -> Iterator[T]:
        """Apply a function to each chunk, in order."""

        def apply(start: int) -> T:
            with np.errstate(all="ignore"):
                return function(self.chunk(start, min(start + GROUP_ROWS, self.size)))

        starts = range(0, max(1, self.size), GROUP_ROWS)
        for first in range(0, len(starts), 64):
            yield from (self.reader.threads.map if len(starts) > 2 else map)(apply, starts[first : first + 64])

    def moments(self, terms: Terms) -> Moments:
        """The moments of some terms over all the replicates that count."""
        if self.size <= GROUP_ROWS:
            chunk = self.chunk(0, self.size)
            return Moments.of(terms(chunk.inputs), chunk)
        return reduce(Moments.merge, self.map(lambda chunk: Moments.of(terms(chunk.inputs), chunk)))

    def mean(self, term: Callable[[Inputs], Any]) -> tuple[float, int]:
        """The mean of one term, and the number of replicates that count."""
        moments = self.moments(lambda inputs: [term(inputs)])
        return moments.mean[0], moments.n


def _blanked(inputs: dict[str, Any]) -> dict[str, Any]:
    """One method's inputs, all missing wherever one is."""
    is_failed = reduce(np.logical_or, (values != values for values in inputs.values()), False)
    return {name: x if type(x) is float else np.where(is_failed, np.nan, x) for name, x in inputs.items()}
