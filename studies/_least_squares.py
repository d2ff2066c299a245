"""Nested least-squares fits under a normal likelihood, in orthonormal coordinates and units of σ.

Let the true mean have coordinates θ and the noise e. Model k keeps the first k coordinates of the data, so

    rss(k)   = Σ_{j≥k} (θⱼ + eⱼ)² + rest      where rest is the squared length of the noise outside the basis
    error(k) = Σ_{j<k} eⱼ² + δ(k)             where δ(k) = Σ_{j≥k} θⱼ²

and a fresh sample's squared distance from the fit averages n + error(k).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal, Protocol

import numpy as np
from annotated_types import Ge, Le

from _criteria import (
    Array,
    Criterion,
    choose,
    fixed_bias,
    needs_residuals,
    normal_loglik,
    outcomes,
    project,
    residual_bias,
)

type Variance = Literal["known", "estimated"]
type Sigma = Annotated[float, Ge(1e-100), Le(1e100)]
type Coefficient = Annotated[float, Ge(-1e100), Le(1e100)]

NORMAL_ENTROPY = float(np.log(2 * np.pi * math.e) / 2)
CHUNK = 2**15  # values of y handled at once, few enough to stay in the cache


@dataclass
class Design:
    """Models k = 0..max_k and the truth. The basis is orthonormal, (vectors, 1 or batch, n), and spans the mean."""

    basis: Array
    theta: Array
    max_k: int
    sigma: float
    estimated: bool
    noise_entropy: float
    x: Array  # a regression's columns (1 or batch, n, columns), or a polynomial's n points

    @property
    def n(self) -> int:
        return self.basis.shape[-1]

    @cached_property
    def delta(self) -> Array:
        return shared(tail_sums(self.theta**2)[: self.max_k + 1])

    @property
    def mean(self) -> Array:
        return combine(self.basis, self.theta)

    def part(self, rows: slice) -> Design:
        """The design of some replicates of the batch."""
        if self.basis.shape[1] == 1:
            return self
        return replace(self, basis=self.basis[:, rows], theta=self.theta[:, rows], x=self.x[rows])


def make_design(
    x: Array, basis: Array, mean: Array, sigma: float, estimated: bool, noise_entropy: float = NORMAL_ENTROPY
) -> Design:
    """The design for a true mean (1 or batch, n). What no model can reach of the mean becomes one more vector."""
    max_k, mean = len(basis), mean / sigma
    gap = outside(basis, outside(basis, mean))
    length = np.linalg.norm(gap, axis=1, keepdims=True)
    if (length > 1e-13 * np.linalg.norm(mean, axis=1, keepdims=True)).all():
        basis = np.concatenate([basis, [gap / length]])
    return Design(shared(basis), shared(project(basis, mean)), max_k, sigma, estimated, noise_entropy, shared(x))


@dataclass
class LeastSquares:
    """A batch of samples, and every model's fit to each."""

    design: Design
    n: int
    max_k: int
    estimated: bool
    e: Array
    rest: Array
    noise: Array | int  # the noise itself, or the seed that completes it from e and rest
    places: Array  # in the batch as it was drawn, so that a part of the batch is completed as the whole would be

    @classmethod
    def from_noise(cls, design: Design, noise: Array) -> LeastSquares:
        """Fit samples whose noise (batch, n) has mean 0 and variance 1."""
        e = project(design.basis, noise)
        rest = noise - combine(design.basis, e)
        return cls._of(design, e, np.vecdot(rest, rest), shared(noise))

    @classmethod
    def draw_normal(cls, design: Design, rng: np.random.Generator, batch: int) -> LeastSquares:
        """Under normal noise e is standard normal and rest is an independent χ², so the cost is free of n."""
        vectors = len(design.basis)
        e = rng.standard_normal((vectors, batch))
        rest = rng.gamma((design.n - vectors) / 2, 2, batch)
        return cls._of(design, e, rest, int(rng.integers(2**63)))

    @classmethod
    def _of(cls, design: Design, e: Array, rest: Array, noise: Array | int) -> LeastSquares:
        places = shared(np.arange(len(rest)))
        return cls(design, design.n, design.max_k, design.estimated, shared(e), shared(rest), noise, places)

    @property
    def x(self) -> Array:
        return for_each(self.design.x, self.rest)

    @cached_property
    def y(self) -> Array:
        y = np.concatenate([y for _, y in self._batched().samples()])
        return shared(self.design.sigma * y.reshape(*np.shape(self.rest), self.n))

    def judge(self, fitted: Array) -> dict[str, Array]:
        """loglik, expected_loglik, loglik_bias and kl of any fitted values (batch, n)."""
        sigma = self.design.sigma
        residuals, errors = (self.y - fitted) / sigma, fitted / sigma - self.design.mean
        return self.judge_squares(np.vecdot(residuals, residuals), np.vecdot(errors, errors))

    def judge_squares(self, rss: Array, error: Array) -> dict[str, Array]:
        """The same from a fit's squared distances to the sample and to the true mean, in units of σ²."""
        n, sigma = self.n, self.design.sigma
        loglik, expected = (fitted_loglik(squares, rss, n, sigma, self.estimated) for squares in (rss, n + error))
        return outcomes(loglik, expected) | {"kl": -n * (self.design.noise_entropy + np.log(sigma)) - expected}

    @cached_property
    def rss(self) -> Array:
        z = self.design.theta + self.e
        return shared(tail_sums(np.square(z, out=z), self.rest)[: self.max_k + 1])

    @cached_property
    def loglik(self) -> Array:
        return shared(fitted_loglik(self.rss, self.rss, self.n, self.design.sigma, self.estimated))

    @cached_property
    def expected_loglik(self) -> Array:
        squares = running_sums(self.e[: self.max_k] ** 2, self.n)
        squares += self.design.delta
        return shared(fitted_loglik(squares, self.rss, self.n, self.design.sigma, self.estimated))

    @cached_property
    def kl(self) -> Array:
        return shared(-self.n * (self.design.noise_entropy + np.log(self.design.sigma)) - self.expected_loglik)

    def at_truth(self) -> dict[str, Array]:
        """The outcomes of the normal likelihood at the true mean and σ."""
        return true_outcomes((self.e**2).sum(axis=0) + self.rest, self.n, self.design.sigma)

    def samples(self) -> Iterator[tuple[Array, Array]]:
        """The models' basis and the samples y/σ, a few replicates at a time."""
        for design, noise in self._noises():
            yield design.basis[: self.max_k], design.mean + noise

    def parts(self) -> Iterator[LeastSquares]:
        """The batch in parts whose y is small."""
        return (LeastSquares.from_noise(design, noise) for design, noise in self._noises())

    def _noises(self) -> Iterator[tuple[Design, Array]]:
        rng = np.random.default_rng(self.noise) if isinstance(self.noise, int) else None
        if rng:
            for _ in range(self.places[0]):  # the draws of the replicates that were cut off
                rng.standard_normal(self.n)
        for rows in chunks(len(self.rest), self.n):
            design = self.design.part(rows)
            yield design, self._complete(design.basis, rows, rng) if rng else np.asarray(self.noise)[rows]

    def _batched(self) -> LeastSquares:
        """These data with a batch axis, which those of one replicate lack."""
        if np.ndim(self.rest):
            return self
        design, vectors = self.design, len(self.e)
        design = replace(design, basis=design.basis.reshape(vectors, 1, -1), theta=design.theta.reshape(vectors, 1))
        noise = self.noise if isinstance(self.noise, int) else self.noise[None]
        e, rest, places = self.e[:, None], self.rest[None], self.places[None]
        return replace(self, design=design, e=e, rest=rest, noise=noise, places=places)

    def _complete(self, basis: Array, rows: slice, rng: np.random.Generator) -> Array:
        """Given its length, normal noise outside the basis points in a uniformly random direction."""
        noise, rest = combine(basis, self.e[:, rows]), self.rest[rows]
        if len(basis) < self.n:
            direction = outside(basis, rng.standard_normal(noise.shape))
            noise += direction * np.sqrt(rest / np.vecdot(direction, direction))[:, None]
        return noise


class Regressions(Protocol):
    """Fits of the nested models k = 0..max_k to a batch of samples. Arrays have a row for each k."""

    n: int
    max_k: int
    estimated: bool

    @property
    def loglik(self) -> Array: ...
    @property
    def kl(self) -> Array: ...
    def samples(self) -> Iterator[tuple[Array, Array]]: ...


def estimate_bias(
    fits: Regressions, criterion: Criterion, ks: Sequence[int], rng: np.random.Generator, resamples: int
) -> Array:
    """A criterion's estimate of the bias, (ks, batch). An estimated variance counts as a parameter."""
    if needs_residuals(criterion):
        return np.hstack(
            [residual_bias(criterion, q, y, ks, fits.estimated, rng, resamples) for q, y in fits.samples()]
        )
    bias = fixed_bias(criterion, fits.n, np.add(ks, fits.estimated))
    return np.broadcast_to(bias[:, None], (len(ks), fits.loglik.shape[1]))


def select_order(fits: Regressions, criterion: Criterion, rng: np.random.Generator, resamples: int) -> dict[str, Array]:
    k, kl = choose(fits.loglik, estimate_bias(fits, criterion, range(fits.max_k + 1), rng, resamples), fits.kl)
    return {"k_selected": k, "kl": kl}


def fitted_loglik(squares: Array, rss: Array, n: int, sigma: float, estimated: bool) -> Array:
    """The log-likelihood of errors with this sum of squares under a fit that left rss, both in units of σ²."""
    if estimated:
        return normal_loglik(squares, rss / n, n) - n * np.log(sigma)
    loglik = squares * -0.5
    loglik -= n * np.log(np.sqrt(2 * np.pi) * sigma)
    return loglik


def true_outcomes(squares: Array, n: int, sigma: float) -> dict[str, Array]:
    """The outcomes at the true parameters, from the noise's sum of squares in units of σ²."""
    expected = -n * (NORMAL_ENTROPY + np.log(sigma))
    return outcomes(expected + (n - squares) / 2, expected)


def check_order(name: str, k: int, n: int, estimated: bool) -> None:
    """Refuse a model with more coefficients than n points can determine."""
    if k > n - estimated:
        rule = "below n when the variance is estimated" if estimated else "at most n"
        raise ValueError(f"{name} must be {rule}, but it is {k} and n is {n}. Lower {name} or raise n.")


def orthonormal(x: Array) -> Array:
    """A basis (columns, batch, n) whose first k vectors span the first k columns of x (batch, n, columns)."""
    return np.ascontiguousarray(np.linalg.qr(x)[0].transpose(2, 0, 1))


def combine(basis: Array, z: Array) -> Array:
    """The vectors (batch, n) that have the coordinates z."""
    return z.T @ basis[:, 0] if basis.shape[1] == 1 else np.einsum("kb,kbn->bn", z, basis)


def outside(basis: Array, y: Array) -> Array:
    return y - combine(basis, project(basis, y))


def running_sums(rows: Array, start: Array | float = 0) -> Array:
    """Row k is start + Σ_{j<k} rows[j]. Adding whole rows is several times faster than cumsum."""
    sums = np.empty((len(rows) + 1, rows.shape[1]))
    sums[0] = start
    for k, row in enumerate(rows):
        np.add(sums[k], row, out=sums[k + 1])
    return sums


def tail_sums(rows: Array, start: Array | float = 0) -> Array:
    """Row k is start + Σ_{j≥k} rows[j]."""
    return running_sums(rows[::-1], start)[::-1]


def for_each(x: Array, replicates: Array) -> Array:
    """A view of x with an entry for each replicate, also where they all share it."""
    shape = x.shape[-2:]
    return np.broadcast_to(x, (np.size(replicates), *shape)).reshape(*np.shape(replicates), *shape)


def chunks(batch: int, n: int) -> Iterator[slice]:
    step = max(1, CHUNK // n)
    return (slice(start, start + step) for start in range(0, batch, step))


def shared(array: Array) -> Array:
    """Make an array read-only, so that methods can share it without a copy."""
    array.setflags(write=False)
    return array
