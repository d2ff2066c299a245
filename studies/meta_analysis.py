"""The results of k studies are pooled by a random-effects meta-analysis, to give an interval for their mean effect.

Study i has the effect μ + τ uᵢ, where u has mean 0 and variance 1. It reports an estimate with the variance 4/nᵢ, and
an estimate of that variance. τ is set so that heterogeneity is the share I² of a typical study's total variance.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Lt

Array = np.ndarray
STEPS, SETTLED = 200, 1e-8


@dataclass
class Studies:
    y: Array  # (batch, k): the estimates
    v: Array  # their estimated variances

    def pooled(self, tau2: Array) -> tuple[Array, Array, Array]:
        """The weights 1/(v + τ²), the weighted mean, and the squared deviations from it."""
        w = 1 / (self.v + tau2[:, None])
        mean = np.vecdot(w, self.y) / w.sum(axis=1)
        return w, mean, (self.y - mean[:, None]) ** 2

    @cached_property
    def dl(self) -> Array:
        """DerSimonian and Laird's τ², which equates Cochran's Q to its expectation."""
        w, _, squares = self.pooled(np.zeros(len(self.y)))
        excess = np.vecdot(w, squares) - (self.y.shape[1] - 1)
        return np.maximum(0, excess / (w.sum(axis=1) - np.vecdot(w, w) / w.sum(axis=1)))

    @cached_property
    def pm(self) -> Array:
        """Paule and Mandel's τ², at which Σ w (y − mean)² = k − 1."""
        return self._solve(np.zeros(len(self.y)), is_reml=False)

    @cached_property
    def reml(self) -> Array:
        """The τ² at which the restricted likelihood has a peak."""
        return self._solve(self.dl, is_reml=True)

    def _solve(self, tau2: Array, is_reml: bool) -> Array:
        tau2, moving = tau2.copy(), np.arange(len(tau2))
        for _ in range(STEPS):
            old = tau2[moving]
            w, _, squares = Studies(self.y[moving], self.v[moving]).pooled(old)
            if is_reml:
                new = np.vecdot(w**2, squares - self.v[moving]) / np.vecdot(w, w) + 1 / w.sum(axis=1)
            else:
                new = old + (np.vecdot(w, squares) - (self.y.shape[1] - 1)) / np.vecdot(w**2, squares)
            tau2[moving] = np.maximum(0, new)
            if not len(moving := moving[abs(tau2[moving] - old) > SETTLED]):
                break
        return tau2


def generate(
    rng: np.random.Generator,
    batch: int,
    k: Annotated[int, Ge(2)],
    i2: Annotated[float, Ge(0), Lt(1)] = 0.0,
    sizes: Literal["equal", "varied", "one_large"] = "equal",
    effects: Literal["normal", "skewed"] = "normal",
    size: Annotated[int, Ge(20)] = 100,
    mu: float = 0.0,
) -> Studies:
    """The studies all have the same size, or sizes from a fifth to twice that; or one is ten times as large."""
    n = size * {"equal": np.ones(k), "varied": np.linspace(0.2, 2, k), "one_large": np.r_[10, np.ones(k - 1)]}[sizes]
    w = n / 4
    tau2 = i2 / (1 - i2) * (k - 1) * w.sum() / (w.sum() ** 2 - w @ w)
    u = rng.standard_normal((batch, k)) if effects == "normal" else rng.standard_exponential((batch, k)) - 1
    y = mu + np.sqrt(tau2) * u + rng.standard_normal((batch, k)) / np.sqrt(w)
    return Studies(y, rng.chisquare(n - 2, (batch, k)) / (n - 2) / w)


def pool(
    data: Studies, estimator: Literal["DL", "PM", "REML"] = "DL", interval: Literal["Wald", "HK"] = "Wald"
) -> dict[str, Array]:
    """The weighted mean, with τ² by DerSimonian and Laird (DL), Paule and Mandel (PM) or restricted maximum likelihood
    (REML). The Wald interval takes the weights as known. Hartung and Knapp's (HK) rescales the variance by the observed
    spread, and uses t with k − 1 degrees of freedom. Returns estimate, se, df and tau2."""
    tau2, (batch, k) = getattr(data, estimator.lower()), data.y.shape
    w, mean, squares = data.pooled(tau2)
    scale, df = (np.vecdot(w, squares) / (k - 1), k - 1.0) if interval == "HK" else (1, np.inf)
    return {"estimate": mean, "se": np.sqrt(scale / w.sum(axis=1)), "df": np.full(batch, df), "tau2": tau2}
