"""A coin is tossed n times and its chance of heads is fitted by maximum likelihood.

    loglik(θ) = log C(n, h) + h log θ + (n - h) log(1 - θ),    θ̂ = h / n

Everything depends on the sample only through the number of heads h, so it is tabulated once for each condition.
With no heads or no tails, θ̂ is 0 or 1: the expected log-likelihood is -∞ and the bias is +∞. That is stored as is.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Outcomes = dict[str, np.ndarray]
_SLOTS = 2**16


def _bernoulli(heads: np.ndarray | float, n: int, theta: np.ndarray | float) -> np.ndarray:
    """h log θ + (n - h) log(1 - θ), with 0 log 0 = 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ups, downs = heads * np.log(theta), (n - heads) * np.log1p(-np.asarray(theta))
    return np.where(heads == 0, 0, ups) + np.where(heads == n, 0, downs)


def _log_choose(n: int, heads: np.ndarray) -> np.ndarray:
    return np.array([math.lgamma(n + 1) - math.lgamma(h + 1) - math.lgamma(n - h + 1) for h in heads.tolist()])


class _Coin:
    """Tables over the numbers of heads that can occur: those within 12 standard deviations and a margin."""

    def __init__(self, n: int, p: float) -> None:
        reach = 12 * math.sqrt(n * p * (1 - p)) + 60
        self.heads = np.arange(max(0, int(n * p - reach)), min(n, int(n * p + reach)) + 1)
        self.theta = self.heads / n
        self.log_choose = _log_choose(n, self.heads)
        weights = np.exp(self.log_choose + _bernoulli(self.heads, n, p))
        self.chance = weights / weights.sum()
        self.loglik = self.log_choose + _bernoulli(self.heads, n, self.theta)
        self.expected = self.chance @ self.log_choose + _bernoulli(n * p, n, self.theta)
        self._cdf = np.append(np.cumsum(self.chance)[:-1], 1)
        edges = np.searchsorted(self._cdf, np.arange(_SLOTS + 1) / _SLOTS, "right")
        self._slots = np.where(edges[:-1] == edges[1:], edges[:-1], -1).astype(np.int32)

    def toss(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Rows of the tables, by inversion. Nearly every slot of the unit interval has only one answer."""
        uniform = rng.random(shape)
        rows = self._slots.take((uniform * _SLOTS).astype(np.intp)).astype(np.intp)
        split = np.flatnonzero(rows < 0)
        rows.flat[split] = np.searchsorted(self._cdf, uniform.flat[split], "right")
        return rows


_coin = lru_cache(maxsize=8)(_Coin)


@dataclass
class Tosses:
    n: int
    p: float
    rows: np.ndarray  # (coins, batch): each coin's row in the tables
    fresh_rows: np.ndarray | None  # (fresh, coins, batch)

    @cached_property
    def heads(self) -> np.ndarray:
        return _coin(self.n, self.p).heads[self.rows]


def generate(
    rng: np.random.Generator,
    batch: int,
    n: Annotated[int, Ge(2), Le(10**9)],
    p: Annotated[float, Gt(0), Lt(1)],
    coins: Annotated[int, Ge(1)] = 1,
    fresh: Annotated[int, Ge(1)] | None = None,
) -> Tosses:
    """Several coins are independent, and each has chance p of heads and a parameter of its own."""
    coin = _coin(n, p)
    return Tosses(n, p, coin.toss(rng, (coins, batch)), coin.toss(rng, (fresh, coins, batch)) if fresh else None)


def mle(data: Tosses) -> Outcomes:
    """Estimate each coin's chance by its share of heads. Returns loglik, expected_loglik and loglik_bias."""
    coin, rows, fresh = _coin(data.n, data.p), data.rows, data.fresh_rows
    if fresh is None:
        expected = coin.expected.take(rows)
    else:
        expected = coin.log_choose[fresh].mean(0) + _bernoulli(coin.heads[fresh].mean(0), data.n, coin.theta[rows])
    loglik, expected = coin.loglik.take(rows).sum(0), expected.sum(0)
    return {"loglik": loglik, "expected_loglik": expected, "loglik_bias": loglik - expected}


def exact_values(n: int, p: float, coins: int, fresh: int | None) -> dict[str, float]:
    """Sums over the binomial distribution. The conditional means leave out 0 and n heads."""
    coin = _coin(n, p)
    exact = {"loglik": coins * coin.chance @ coin.loglik}
    inside = np.isfinite(coin.expected)
    if fresh is None:
        chance = coin.chance[inside] / coin.chance[inside].sum()
        exact["expected_loglik | finite"] = coins * chance @ coin.expected[inside]
        exact["loglik_bias | finite"] = coins * chance @ (coin.loglik - coin.expected)[inside]
    return exact


def _lucky_heads(n: int, p: float) -> int:
    """A sample as lopsided as 40 heads in 50 tosses of a fair coin, which is √18 standard deviations out."""
    return min(n - 1, max(1, round(n * p + math.copysign(math.sqrt(18 * n * p * (1 - p)), 0.5 - p))))


def likelihood_curve(ax: Axes, n: int, p: float) -> None:
    """The log-likelihood of a lucky sample, against θ."""
    heads, theta = _lucky_heads(n, p), np.linspace(0.02, 0.98, 193)
    constant = _log_choose(n, np.array([heads]))[0]
    top = constant + _bernoulli(heads, n, heads / n)
    ax.plot(theta, constant + _bernoulli(heads, n, theta), label=f"{heads} heads in {n} tosses")
    ax.plot(heads / n, top, "D", label=f"maximum {top:.2f} at θ = {heads / n:.2g}".replace("-", "−"))
    ax.axvline(p, color="#222222", linestyle=":", linewidth=1, label=f"true chance {p:g}")
    ax.set(xlabel="chance of heads θ", ylabel="log-likelihood")


def fresh_logliks(ax: Axes, rng: np.random.Generator, n: int, p: float) -> None:
    """The log-likelihoods of fresh samples from the true coin, at the θ that was fitted to a lucky one."""
    coin, heads = _coin(n, p), _lucky_heads(n, p)
    logliks = coin.log_choose + _bernoulli(coin.heads, n, heads / n)
    fitted = _log_choose(n, np.array([heads]))[0] + _bernoulli(heads, n, heads / n)
    values, counts = np.unique(logliks[coin.toss(rng, (1000,))], return_counts=True)
    ax.bar(values, counts, 0.6 * (np.ptp(values) or 1) / len(values), alpha=0.7, label="1,000 fresh samples")
    for value, style, name in ((coin.chance @ logliks, "--", "their expectation"), (fitted, "-", "the fitted sample")):
        ax.axvline(value, color="#222222", linestyle=style, label=f"{name}: {value:.2f}".replace("-", "−"))
    ax.set(xlabel=f"log-likelihood at θ = {heads / n:.2g}", ylabel="fresh samples")


def trials(ax: Axes, data: Tosses) -> None:
    """The maximised and the expected log-likelihood in the first 20 replicates."""
    loglik, expected, _ = (values[:20] for values in mle(data).values())
    number, finite = np.arange(1, len(loglik) + 1), np.isfinite(expected)
    ax.vlines(number[finite], expected[finite], loglik[finite], color="#bbbbbb", linewidth=1)
    ax.plot(number, loglik, "o", label="the sample, at its own θ̂")
    ax.plot(number[finite], expected[finite], "s", label="a fresh sample, in expectation")
    for trial in number[~finite]:
        ax.text(trial, 0.02, "−∞", color="C1", ha="center", transform=ax.get_xaxis_transform())
    ax.set(xlabel="sample", ylabel="log-likelihood", xticks=number)
