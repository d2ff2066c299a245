"""A trial with two arms is analysed by regression, with or without adjustment for covariates and clusters. Every method
returns the estimate, se, df and p_value of the arm's coefficient, and the failure of a fit that lacks one.

The linear predictor is baseline + effect × arm + covariate_effect × the sum of the covariates + the cluster's effect.
"""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Lt

from simulator import models
from simulator.models import Se

type Array = np.ndarray
type Response = Literal["normal", "skewed", "binary", "count", "survival"]
type Share = Annotated[float, Ge(0), Lt(1)]
type Positive = Annotated[float, Gt(0)]

RESPONSES = {
    "linear": ("normal", "skewed", "binary", "count"),
    "mixed": ("normal", "skewed", "binary", "count"),
    "logistic": ("binary",),
    "poisson": ("binary", "count"),
    **dict.fromkeys(["cox", "weibull", "exponential"], ("survival",)),
}


class Trial(NamedTuple):
    x: Array  # (batch, n, columns): ones, the arm, and the covariates
    y: Array  # (batch, n), with NaN where it is missing; for survival, the time
    event: Array | None
    cluster: Array  # (n,)

    def columns(self, adjust: bool) -> Array:
        """The columns of a model with the covariates, or without them."""
        return self.x if adjust else self.x[..., :2]


def generate(
    rng: np.random.Generator,
    batch: int,
    n: Annotated[int, Ge(3)] | None = None,
    response: Response = "normal",
    effect: float = 0.0,
    baseline: float = 0.0,
    allocation: Literal["balanced", "random"] = "balanced",
    covariates: Annotated[int, Ge(0)] = 0,
    covariate_effect: float = 0.5,
    correlation: Share = 0.0,
    clusters: Annotated[int, Ge(2)] | None = None,
    cluster_size: Annotated[int, Ge(1)] = 10,
    icc: Share = 0.0,
    shape: Positive = 1.0,
    follow_up: Positive | None = None,
    censoring: Annotated[float, Ge(0)] = 0.0,
    missing: Share = 0.0,
) -> Trial:
    """n people, or whole clusters, are given to the two arms."""
    units, size = (clusters, cluster_size) if clusters else (n or 0, 1)
    arm = np.arange(units) % 2 if allocation == "balanced" else rng.integers(2, size=(batch, units), dtype=np.int8)
    x = np.empty((batch, 2 + covariates, units * size))
    x[:, 0], x[:, 1] = 1, arm.repeat(size, axis=-1)
    x[:, 2:] = rng.standard_normal((batch, covariates, units * size))
    if correlation:
        x[:, 2:] = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(covariates)) @ x[:, 2:]
    eta = np.array([baseline, effect, *[covariate_effect] * covariates]) @ x
    if icc:
        within = np.pi**2 / 3 if response == "binary" else 1
        eta += rng.normal(0, np.sqrt(within * icc / (1 - icc)), (batch, units)).repeat(size, axis=-1)
    y, event = _respond(rng, response, eta, shape), None
    if response == "survival":
        end = np.minimum(follow_up or np.inf, rng.exponential(1 / censoring, y.shape) if censoring else np.inf)
        y, event = np.minimum(y, end), y <= end
    if missing:
        y[rng.random(y.shape) < missing] = np.nan
    for array in (x, y):
        array.setflags(write=False)
    return Trial(x.mT, y, event, np.arange(units).repeat(size))


def _respond(rng: np.random.Generator, response: Response, eta: Array, shape: float) -> Array:
    if response == "normal":
        return eta + rng.standard_normal(eta.shape)
    if response == "skewed":
        return eta + rng.standard_exponential(eta.shape) - 1
    if response == "binary":
        return (rng.random(eta.shape) * (1 + np.exp(-eta)) < 1).astype(float)
    if response == "count":
        return rng.poisson(np.exp(eta)).astype(float)
    return (rng.standard_exponential(eta.shape) * np.exp(-eta)) ** (1 / shape)


def validate(
    method: str,
    n: int | None = None,
    clusters: int | None = None,
    response: Response = "normal",
    icc: float = 0.0,
    shape: float = 1.0,
    censoring: float = 0.0,
) -> None:
    if (n is None) == (clusters is None):
        raise ValueError("give either n, or clusters with their cluster_size.")
    if clusters is None and (icc or method == "mixed"):
        raise ValueError("icc and the mixed model need clusters. Give those in place of n.")
    if response != "survival" and (shape != 1 or censoring):
        raise ValueError("shape and censoring belong to the survival response. Leave them out.")
    if response not in RESPONSES.get(method, [response]):
        raise ValueError(f"the response must be {' or '.join(RESPONSES[method])} for {method}.")


def linear(data: Trial, adjust: bool = False, se_type: Se = "model") -> dict[str, Array]:
    """Least squares."""
    return _arm(models.ols(data.columns(adjust), data.y, se_type, _groups(data, se_type)), 1)


def logistic(data: Trial, adjust: bool = False, se_type: Se = "model") -> dict[str, Array]:
    """Logistic regression, for the log odds ratio."""
    return _arm(models.glm(data.columns(adjust), data.y, "binomial", None, se_type, _groups(data, se_type)), 1)


def poisson(data: Trial, adjust: bool = False, se_type: Se = "model") -> dict[str, Array]:
    """Poisson regression, for the log rate ratio."""
    return _arm(models.glm(data.columns(adjust), data.y, "poisson", None, se_type, _groups(data, se_type)), 1)


def mixed(data: Trial, adjust: bool = False) -> dict[str, Array]:
    """A linear model with a random intercept for each cluster."""
    return _arm(models.mixed(data.columns(adjust), data.y, data.cluster), 1)


def cox(data: Trial, adjust: bool = False) -> dict[str, Array]:
    """Cox regression, for the log hazard ratio."""
    return _arm(models.cox(data.columns(adjust)[..., 1:], data.y, np.asarray(data.event)), 0)


def weibull(data: Trial, adjust: bool = False) -> dict[str, Array]:
    """Weibull regression, for the log hazard ratio."""
    return _arm(models.weibull(data.columns(adjust), data.y, np.asarray(data.event)), 1)


def exponential(data: Trial, adjust: bool = False) -> dict[str, Array]:
    """Exponential regression, for the log hazard ratio."""
    return _arm(models.weibull(data.columns(adjust), data.y, np.asarray(data.event), shape=1), 1)


def _groups(data: Trial, se_type: Se) -> Array | None:
    return data.cluster if se_type == "cluster" else None


def _arm(fit: models.Fit, column: int) -> dict[str, Array]:
    arm = fit.column(column)
    outcomes = {"estimate": arm.estimate, "se": arm.se, "df": arm.df, "p_value": arm.p_value}
    return outcomes | {"failure": arm.failure} if np.isnan(arm.se).any() else outcomes
