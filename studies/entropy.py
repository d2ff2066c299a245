"""How likely are n draws from f to show the frequencies g? The logarithm of that chance, divided by n, tends to the
entropy -KL(g‖f). The chance soon becomes too small to count, but importance sampling still measures it.
"""

from math import lgamma
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le, MinLen

from _criteria import Array, Size

type Chances = Annotated[list[Annotated[float, Ge(0), Le(1)]], MinLen(2)]

LARGEST_EXPONENT = 300  # the MCSE squares the outcomes, and exp(-600) is near the smallest float


def generate(rng: np.random.Generator, batch: int, n: Size, f: Chances) -> Array:
    """The counts of each category in n draws from f."""
    return rng.multinomial(n, np.divide(f, sum(f)), batch)


def counting(data: Array, n: Size, g: Chances) -> dict[str, Array]:
    """Count the samples whose frequencies are exactly g. Returns chance."""
    return {"chance": (data == _counts(n, g)).all(axis=1).astype(float)}


def importance_sampling(data: Array, rng: np.random.Generator, n: Size, f: Chances, g: Chances) -> dict[str, Array]:
    """Draw from g instead, and weight each hit by its likelihood ratio, exp(-n KL(g‖f)). Returns chance."""
    counts = _counts(n, g)
    hits = (rng.multinomial(n, counts / n, len(data)) == counts).all(axis=1)
    return {"chance": hits * np.exp(-n * _kl(counts / n, f))}


def log_chance_per_draw(chance: float, n: int) -> float:
    """log(chance)/n, which tends to -KL(g‖f). It is -inf if no replicate hit."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(chance) / n


def gap_to_entropy(chance: float, n: int, f: list[float], g: list[float]) -> float:
    """log(chance)/n + KL(g‖f), which rises to 0."""
    return log_chance_per_draw(chance, n) + _kl(_counts(n, g) / n, f)


def validate(n: int, f: list[float], g: list[float]) -> None:
    if len(f) != len(g):
        raise ValueError(f"f and g must have the same length, not {len(f)} and {len(g)}. Give each category a value.")
    for name, chances in (("f", f), ("g", g)):
        if abs(sum(chances) - 1) > 1e-6:
            raise ValueError(f"{name} must sum to 1, but sums to {sum(chances):.7g}. Rescale it.")
    counts = _counts(n, g)
    if counts.sum() != n or not np.allclose(counts / n, g, rtol=0, atol=1e-6):
        raise ValueError(f"n × g must be whole numbers, but {n} × {g} is not. Choose an n that makes them whole.")
    if any(count and not chance for count, chance in zip(counts, f, strict=True)):
        raise ValueError("g must be 0 wherever f is 0, or the event is impossible. Give that category a chance in f.")
    kl = _kl(counts / n, f)
    if n * kl > LARGEST_EXPONENT:
        raise ValueError(
            f"n is too large: the chance is below exp(-{n * kl:.0f}), and its MCSE would underflow. "
            f"Keep n at most {int(LARGEST_EXPONENT / kl)}, or move g nearer to f."
        )


def exact_values(n: int, f: list[float], g: list[float]) -> dict[str, float]:
    counts = _counts(n, g)
    terms = (count * np.log(p / sum(f)) - lgamma(count + 1) for count, p in zip(counts, f, strict=True) if count)
    chance = float(np.exp(lgamma(n + 1) + sum(terms)))
    return {
        "chance": chance,
        "log_chance_per_draw": float(log_chance_per_draw(chance, n)),
        "gap_to_entropy": float(gap_to_entropy(chance, n, f, g)),
    }


def _counts(n: int, g: list[float]) -> Array:
    return np.rint(np.multiply(n, g)).astype(np.int64)


def _kl(g: Array, f: list[float]) -> float:
    seen = g > 0
    return float(g[seen] @ np.log(g[seen] * sum(f) / np.asarray(f)[seen]))
