"""A scipy.stats distribution named in a config, and the expectations that the studies need from it."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from _criteria import Array

type Spec = str | dict[str, str | int | float]

ALIASES = {"normal": "norm", "exponential": "expon", "lognormal": "lognorm", "geometric": "geom"}


@dataclass
class Law:
    """A distribution. It holds only a name and numbers, so it is cheap to copy."""

    name: str
    parameters: tuple[tuple[str, Any], ...]

    @property
    def scipy(self) -> Any:
        return _freeze(self.name, self.parameters)

    @cached_property
    def discrete(self) -> bool:
        return hasattr(self.scipy.dist, "pmf")

    @cached_property
    def lowest(self) -> float:
        return float(self.scipy.support()[0])

    @cached_property
    def mean(self) -> float:
        return float(self.scipy.mean())

    @cached_property
    def variance(self) -> float:
        return float(self.scipy.var())

    @cached_property
    def median(self) -> float:
        return float(self.scipy.median())

    @cached_property
    def entropy(self) -> float:
        return -self.expect(self.log_density) if self.discrete else float(self.scipy.entropy())

    @cached_property
    def mean_log(self) -> float:
        return self.expect(np.log)

    @cached_property
    def variance_log(self) -> float:
        return self.expect(lambda x: (np.log(x) - self.mean_log) ** 2)

    @cached_property
    def mean_log_factorial(self) -> float:
        from scipy.special import gammaln

        # Taking out a line of mean 0 keeps the rounding of the masses from growing with the counts.
        return self.expect(lambda x: gammaln(x + 1) - np.log1p(self.mean) * (x - self.mean))

    def mean_distance(self, m: Array | float) -> Array:
        """E|X - m| = E|X - median| + ∫ (2F - 1) from the median to m."""
        nodes, weights = np.polynomial.legendre.leggauss(24)
        half = (np.asarray(m) - self.median) / 2
        cdf = self.scipy.cdf(self.median + half[..., None] * (nodes + 1))
        return self._least_distance + half * ((2 * cdf - 1) @ weights)

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        return np.asarray(self.scipy.rvs(size=shape, random_state=rng), dtype=float)

    def log_density(self, x: Array) -> Array:
        return self.scipy.logpmf(x) if self.discrete else self.scipy.logpdf(x)

    def expect(self, g: Callable[[Array], Array]) -> float:
        """E g(X): a sum, or ∫ g(F⁻¹(u)) du on each side of the median by a rule that copes with singular ends."""
        from scipy.integrate import tanhsinh

        with np.errstate(all="ignore"):
            if self.discrete:
                x, masses = self._atoms()
                return float(g(x) @ masses)
            lower = tanhsinh(lambda u: g(self.scipy.ppf(u)), 0, 0.5, maxlevel=5)
            upper = tanhsinh(lambda u: g(self.scipy.isf(u)), 0, 0.5, maxlevel=5)
        return float(lower.integral + upper.integral)

    @cached_property
    def _least_distance(self) -> float:
        return self.expect(lambda x: abs(x - self.median)) if np.isfinite(self.mean) else np.inf

    def _atoms(self) -> tuple[Array, Array]:
        for reach in 4 ** np.arange(3, 11):
            x = self.median + np.arange(-reach, reach + 1)
            mass = self.scipy.pmf(x)
            if mass.sum() > 1 - 1e-8 and mass[abs(x - self.median) > reach / 2].sum() < 1e-10:
                return x[mass > 0], mass[mass > 0] / mass.sum()
        raise ValueError(f"{self.name} spreads over more than a million values. Choose one with a shorter tail.")


def parse_law(argument: str, spec: Spec) -> Law:
    """The law for `laplace` or `{distribution: t, df: 5}`. Errors name the argument that gave the spec."""
    parameters = {"distribution": spec} if isinstance(spec, str) else dict(spec)
    if "distribution" not in parameters:
        raise ValueError(f"{argument} needs the key distribution, as in {{heavy: {{distribution: t, df: 5}}}}.")
    name = str(parameters.pop("distribution"))
    return _checked_law(argument, ALIASES.get(name, name), tuple(sorted(parameters.items())))


@cache
def _checked_law(argument: str, name: str, parameters: tuple[tuple[str, Any], ...]) -> Law:
    from scipy import stats

    known = {
        key: value for key, value in vars(stats).items() if isinstance(value, stats.rv_continuous | stats.rv_discrete)
    }
    if name not in known:
        nearest = difflib.get_close_matches(name, [*known, *ALIASES], n=1, cutoff=0)[0]
        raise ValueError(f"{argument} must name a scipy.stats distribution, not {name}. Did you mean {nearest}?")
    needed = (known[name].shapes or "").replace(",", " ").split()
    optional = ["loc"] if hasattr(known[name], "pmf") else ["loc", "scale"]
    given = dict(parameters)
    if not set(needed) <= set(given) <= {*needed, *optional} or any(isinstance(v, str) for v in given.values()):
        raise ValueError(
            f"{argument}: {name} takes the numbers {', '.join(needed + [f'{key} (optional)' for key in optional])}, "
            f"but got {given}. Write {argument}: {{LEVEL_NAME: {{distribution: {name}, PARAMETER: VALUE}}}}."
        )
    law = Law(name, parameters)
    with np.errstate(all="ignore"):
        if not np.isfinite(list(given.values())).all() or np.isnan(law.lowest):
            raise ValueError(f"{argument}: {given} is outside the range of {name}. See scipy.stats.{name} for it.")
    return law


@cache
def _freeze(name: str, parameters: tuple[tuple[str, Any], ...]) -> Any:
    from scipy import stats

    return getattr(stats, name)(**dict(parameters))
