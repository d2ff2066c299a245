"""Ridge and the lasso, at a given strength or at the one that a criterion picks from a path.

Under a normal likelihood with known σ, the mean bias of any fit is Σ cov(ŷᵢ, yᵢ)/σ², its effective number of
parameters. For ridge that is tr(H(H + λI)⁻¹) with H = X'X, and for the lasso the mean number of coefficients not at 0.
"""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Lt

from _criteria import Array, fixed_bias, normal_loglik
from _glm import FAMILIES, Glm, kernel
from _least_squares import LeastSquares

type Penalty = Literal["ridge", "lasso"]
type Strength = Literal["loglik", "aic", "aicc", "bic", "hq", "loo"] | Annotated[float, Ge(0), Lt(float("inf"))]

PATHS = {"ridge": np.geomspace(1e3, 1e-4, 50), "lasso": np.geomspace(1, 1e-3, 50)}  # in the units of `_scale`


def penalised(data: LeastSquares | Glm, penalty: Penalty, strength: Strength) -> dict[str, Array]:
    """The outcomes of one penalised fit to each sample."""
    found = []
    for part in data.parts():
        chosen = _chosen_strength(part, penalty, strength) if isinstance(strength, str) else np.array(strength)
        estimate = _fit(part, penalty, chosen)
        sizes = {"k_selected": _count(estimate), "k_effective": _effective_size(part, penalty, chosen, estimate)}
        found.append(part.judge(np.vecdot(part.x, estimate[:, None])) | sizes)
    return {name: np.concatenate([outcomes[name] for outcomes in found]) for name in found[0]}


def _columns(data: LeastSquares | Glm) -> Array:
    return data.columns if isinstance(data, Glm) else data.design.x


def _is_penalised(x: Array) -> Array:
    return (x[0] != x[0, 0]).any(axis=0)


def _fit(data: LeastSquares | Glm, penalty: Penalty, strength: Array, rows: Array | slice = slice(None)) -> Array:
    """The coefficients (batch, columns) for some rows of the samples."""
    from simulator import models  # here, so that workers load numba only if they fit

    family = data.family if isinstance(data, Glm) else "gaussian"
    return models.penalised(_columns(data)[:, rows], data.y[:, rows], family, **{penalty: strength}).estimate


def _count(estimate: Array) -> Array:
    return abs(np.sign(estimate)).sum(axis=1)  # NaN for a fit that failed


def _effective_size(data: LeastSquares | Glm, penalty: Penalty, strength: Array, estimate: Array) -> Array:
    """A fit's estimate of its effective number of parameters. For a GLM, H is X'WX at the fit."""
    if penalty == "lasso":
        return _count(estimate)
    x = weighted = _columns(data)
    if isinstance(data, Glm):
        weighted = x * FAMILIES[data.family].variance(np.vecdot(x, estimate[:, None]))[..., None]
    return np.broadcast_to(ridge_size(x, weighted, strength), len(estimate))


def ridge_size(x: Array, weighted: Array, strength: Array) -> Array:
    """tr(H(H + λI)⁻¹), where a constant column has no λ."""
    hessian = x.mT @ weighted
    shrunk = hessian + strength[..., None, None] * np.diag(_is_penalised(x))
    return np.linalg.solve(shrunk, hessian).trace(axis1=1, axis2=2)


def _chosen_strength(data: LeastSquares | Glm, penalty: Penalty, criterion: str) -> Array:
    path = PATHS[penalty][:, None] * _scale(data, penalty)
    scores = np.array([_score(data, penalty, strength, criterion) for strength in path])
    best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
    return np.take_along_axis(path, best[None], axis=0)[0]


def _scale(data: LeastSquares | Glm, penalty: Penalty) -> Array:
    """For the lasso, a strength that just leaves out every column; for ridge, about one that halves a coefficient."""
    x, y, is_penalised = _columns(data), data.y, _is_penalised(_columns(data))
    if is_penalised.all():
        at_zero = FAMILIES[data.family].mean(np.zeros(1)) if isinstance(data, Glm) else 0
    else:
        x, at_zero = x - x.mean(axis=1, keepdims=True), y.mean(axis=1, keepdims=True)
    if penalty == "lasso":
        return abs((y - at_zero)[:, None] @ x).max(axis=(1, 2)) * (1 + 1e-9)
    return np.broadcast_to((x**2).sum(axis=1).max(axis=1), len(y))


def _score(data: LeastSquares | Glm, penalty: Penalty, strength: Array, criterion: str) -> Array:
    """A criterion's estimate of the expected log-likelihood, up to a constant."""
    x, n = _columns(data), data.y.shape[1]
    if criterion == "loo":
        return sum(_left_out_loglik(data, penalty, strength, row) for row in range(n))  # type: ignore[return-value]
    estimate = _fit(data, penalty, strength)
    parameters = _effective_size(data, penalty, strength, estimate) + (not isinstance(data, Glm) and data.estimated)
    return data.judge(np.vecdot(x, estimate[:, None]))["loglik"] - fixed_bias(criterion, n, parameters)


def _left_out_loglik(data: LeastSquares | Glm, penalty: Penalty, strength: Array, row: int) -> Array:
    """The log-likelihood of one row under the fit to the others."""
    y, others = data.y, np.arange(data.y.shape[1]) != row
    fitted = np.vecdot(_columns(data), _fit(data, penalty, strength, others)[:, None])
    if isinstance(data, Glm):
        return kernel(data.family, y[:, [row]], fitted[:, [row]])
    squares = (y - fitted) ** 2
    return normal_loglik(
        squares[:, row], squares[:, others].mean(axis=1) if data.estimated else data.design.sigma**2, 1
    )


def gaussian_means(
    x: Array, beta: Array, sigma: float, penalty: str, strength: float, is_orthogonal: bool
) -> dict[str, float]:
    """Exact means under a known variance: of ridge on any x (1, n, columns), and of the lasso on orthogonal ones."""
    from scipy import stats

    is_penalised, n = _is_penalised(x), x.shape[1]
    if penalty == "ridge":
        hessian = x[0].T @ x[0]
        smoother = np.linalg.solve(hessian + strength * np.diag(is_penalised), hessian)
        size, miss = smoother.trace(), x[0] @ (smoother @ beta - beta) / sigma
        return {"loglik_bias": size, "k_effective": size, "kl": ((smoother @ smoother).trace() + miss @ miss) / 2}
    if not is_orthogonal:
        return {}
    mu, t = beta * np.sqrt(n) / sigma, is_penalised * strength / (sigma * np.sqrt(n))  # z ~ N(μ, 1) moves t towards 0
    kept = stats.norm.cdf(mu - t) + stats.norm.cdf(-mu - t)
    risk = (
        kept * (1 + t**2) + (1 - kept) * mu**2 - (t + mu) * stats.norm.pdf(t - mu) - (t - mu) * stats.norm.pdf(t + mu)
    )
    return dict.fromkeys(["loglik_bias", "k_selected", "k_effective"], kept.sum()) | {"kl": risk.sum() / 2}
