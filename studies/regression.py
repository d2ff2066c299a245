"""Linear, logistic or Poisson regressions with more and more columns are fitted to the same data. A useless column
still raises the log-likelihood of the sample, and lowers that of a fresh sample by about as much.

Model k uses the first k columns. With an intercept, the first column is a column of ones.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from annotated_types import Gt, Lt, MinLen

import _exact
from _criteria import (
    RESAMPLES,
    Array,
    Count,
    Criterion,
    Size,
    check_criterion,
    choose,
    fixed_bias,
    needs_residuals,
    outcomes,
)
from _glm import FAMILIES, Glm, constant_model_means
from _least_squares import (
    Coefficient,
    LeastSquares,
    Sigma,
    Variance,
    check_order,
    estimate_bias,
    make_design,
    orthonormal,
    select_order,
    shared,
)
from _penalised import Strength, gaussian_means, penalised
from _subsets import MAX_COLUMNS, Candidates, Models, combine, orthogonal_means

type Family = Literal["gaussian", "binomial", "poisson"]
type Coefficients = Annotated[list[Coefficient], MinLen(1)]
type X = Literal["fixed", "redrawn", "orthogonal"] | np.ndarray  # the path of a table arrives as its numbers
type Correlation = Annotated[float, Gt(-1), Lt(1)]

LARGEST_LOG_MEAN = 20  # larger counts lose the log-likelihood's decimals to rounding


@dataclass
class Columns:
    """An orthonormal basis (columns, 1 or batch, n) for the nested models, and the true linear predictor."""

    basis: Array
    eta: Array
    x: Array
    intercept: bool

    @cached_property
    def subsets(self) -> Models:
        return Models.of(self.x[0], "subsets", self.intercept)

    @cached_property
    def nested(self) -> Models:
        return Models.of(self.x[0], "nested", self.intercept)

    def named(self, values: Array) -> dict[str, Array]:
        """Values (batch, columns) by the column's name."""
        names = [f"x{j + 1 - self.intercept}".replace("x0", "intercept") for j in range(values.shape[1])]
        return dict(zip(names, values.T, strict=True))


def prepare(
    rng: np.random.Generator,
    coefficients: Coefficients,
    n: Size | None = None,
    intercept: bool = True,
    x: X = "fixed",
    correlation: Correlation = 0.0,
) -> Columns | None:
    """The columns that every replicate shares, or None if each draws its own."""
    if isinstance(x, np.ndarray):
        return _columns(x[None], coefficients, intercept)
    if x == "redrawn":
        return None
    drawn = _draw_x(rng, 1, n, len(coefficients) - intercept, correlation)
    if x == "orthogonal":
        drawn = np.linalg.qr(_with_intercept(drawn, intercept))[0][..., intercept:] * np.sqrt(drawn.shape[1])
    return _columns(drawn, coefficients, intercept)


def generate(
    rng: np.random.Generator,
    batch: int,
    prepared: Columns | None,
    coefficients: Coefficients,
    n: Size | None = None,
    family: Family = "gaussian",
    intercept: bool = True,
    correlation: Correlation = 0.0,
    sigma: Sigma = 1.0,
    variance: Variance = "known",
) -> LeastSquares | Glm:
    """n responses whose linear predictor is the columns of x times the coefficients."""
    columns = prepared or _columns(
        _draw_x(rng, batch, n, len(coefficients) - intercept, correlation), coefficients, intercept
    )
    if family == "gaussian":
        design = make_design(columns.x, columns.basis, columns.eta, sigma, variance == "estimated")
        return LeastSquares.draw_normal(design, rng, batch)
    mean = np.broadcast_to(FAMILIES[family].mean(columns.eta), (batch, columns.eta.shape[1]))
    return Glm(family, columns.basis, columns.eta, shared(FAMILIES[family].draw(rng, mean)), columns.x)


def fit(data: LeastSquares | Glm, k: Count) -> dict[str, Array]:
    """Fit the first k columns by maximum likelihood. Returns loglik, expected_loglik and loglik_bias."""
    return outcomes(data.loglik[k], data.expected_loglik[k])


def true_model(data: LeastSquares | Glm) -> dict[str, Array]:
    """Fit nothing: the likelihood at the true parameters, whose bias has mean 0.
    Returns loglik, expected_loglik and loglik_bias."""
    return data.at_truth()


def select(
    data: LeastSquares | Glm, rng: np.random.Generator, criterion: Criterion, resamples: Size = RESAMPLES
) -> dict[str, Array]:
    """Choose the number of leading columns by a criterion. Returns k_selected and kl."""
    if isinstance(data, Glm):
        ks = np.arange(len(data.kl))[:, None]
        k, kl = choose(data.kernels[0], fixed_bias(criterion, data.y.shape[1], ks), data.kl)
    else:
        k, kl = select_order(data, criterion, rng, resamples).values()
    return {"k_selected": np.where(np.isnan(kl), np.nan, k), "kl": kl}


def penalty(
    data: LeastSquares | Glm, rng: np.random.Generator, criterion: Criterion, k: Count, resamples: Size = RESAMPLES
) -> dict[str, Array]:
    """A criterion's estimate of the bias of model k, which is half its penalty. Returns estimated_bias."""
    if isinstance(data, Glm):
        return {"estimated_bias": np.full(len(data.y), fixed_bias(criterion, data.y.shape[1], k))}
    return {"estimated_bias": estimate_bias(data, criterion, [k], rng, resamples)[0]}


def select_subset(
    data: LeastSquares | Glm,
    prepared: Columns,
    coefficients: Coefficients,
    criterion: Criterion,
    candidates: Candidates = "subsets",
) -> dict[str, Array]:
    """Choose a set of columns by a criterion.
    Returns loglik, expected_loglik, loglik_bias, k_selected, true_subset and kl."""
    chosen = combine(data, getattr(prepared, candidates), criterion, is_averaged=False)
    is_needed = np.not_equal(coefficients, 0)
    is_needed[0] |= prepared.intercept
    is_true = np.where(np.isnan(chosen.kl), np.nan, (chosen.kept == is_needed).all(axis=1))
    choice = {"k_selected": chosen.kept.sum(axis=1), "true_subset": is_true, "kl": chosen.kl}
    return choice | outcomes(chosen.loglik, chosen.expected_loglik)


def ridge(data: LeastSquares | Glm, strength: Strength) -> dict[str, Array]:
    """Shrink all coefficients towards 0, by adding strength × Σβ²/2 to half the deviance. A criterion may pick the
    strength. Returns loglik, expected_loglik, loglik_bias, kl, k_selected and k_effective."""
    return penalised(data, "ridge", strength)


def lasso(data: LeastSquares | Glm, strength: Strength) -> dict[str, Array]:
    """Shrink coefficients and set some to 0, by adding strength × Σ|β| to half the deviance. A criterion may pick the
    strength. Returns loglik, expected_loglik, loglik_bias, kl, k_selected and k_effective."""
    return penalised(data, "lasso", strength)


def after_selection(
    data: LeastSquares | Glm,
    prepared: Columns,
    coefficients: Coefficients,
    criterion: Criterion,
    candidates: Candidates = "subsets",
) -> dict[str, dict[str, Array]]:
    """The chosen model's coefficients, which are missing for the other columns. Returns estimate, se and truth."""
    chosen = combine(data, getattr(prepared, candidates), criterion, is_averaged=False)
    found = {"estimate": chosen.estimate, "se": chosen.se, "truth": np.array(coefficients)}
    return {name: prepared.named(np.where(chosen.kept == 1, values, np.nan)) for name, values in found.items()}


def average(
    data: LeastSquares | Glm,
    prepared: Columns,
    coefficients: Coefficients,
    criterion: Criterion,
    candidates: Candidates = "subsets",
) -> dict[str, Array | dict[str, Array]]:
    """Average the models' coefficients with the weights exp(-criterion/2). Returns estimate, truth and kl."""
    mean = combine(data, getattr(prepared, candidates), criterion, is_averaged=True)
    truth = np.broadcast_to(coefficients, mean.estimate.shape)
    return {"estimate": prepared.named(mean.estimate), "truth": prepared.named(truth), "kl": mean.kl}


def validate(
    method: str,
    coefficients: list[float],
    n: int | None = None,
    family: Family = "gaussian",
    intercept: bool = True,
    x: X = "fixed",
    correlation: float = 0.0,
    sigma: float = 1.0,
    variance: Variance = "known",
    k: int | None = None,
    criterion: Criterion | None = None,
    candidates: Candidates | None = None,
    strength: Strength | None = None,
) -> None:
    columns, estimated = len(coefficients), variance == "estimated"
    if candidates and isinstance(x, str) and x == "redrawn":
        raise ValueError(f"x cannot be redrawn for {method}. Use fixed or orthogonal.")
    if candidates and criterion in ("tic", "eic"):
        raise ValueError(f"criterion {criterion} cannot choose among subsets. Use aic, aicc, bic, hq or loo.")
    if candidates == "subsets" and columns - intercept > MAX_COLUMNS:
        raise ValueError(f"coefficients may have at most {MAX_COLUMNS} values besides the intercept for all subsets.")
    if isinstance(x, str) and x == "orthogonal" and correlation:
        raise ValueError("correlation cannot apply to orthogonal columns. Use `x: fixed`, or leave correlation out.")
    if isinstance(x, str):
        if n is None:
            raise ValueError(f"n is needed when x is {x}. Add it to the design.")
        # No standard normal draw in a run of any feasible length lies 7 deviations out.
        spread = np.linalg.norm(coefficients[intercept:] @ _mixing(columns - intercept, correlation))
        highest = intercept * coefficients[0] + 7 * spread
    else:
        eta = _check_table(x, coefficients, n, intercept, correlation).eta
        n, highest = eta.shape[1], eta.max()
    if k is not None and k > columns:
        raise ValueError(
            f"k must be at most the number of coefficients, {columns}, but it is {k}. Append zeros to them."
        )
    check_order("the number of coefficients", columns, n, estimated)
    check_criterion(criterion, n, columns if method == "select" or candidates else k or 0, estimated)
    check_criterion(strength, n, 0, estimated)
    if family != "gaussian" and (estimated or sigma != 1):
        raise ValueError(f"variance and sigma belong to the gaussian family. Leave them out for {family}.")
    if family != "gaussian" and needs_residuals(criterion):
        raise ValueError(f"criterion {criterion} needs the gaussian family. For {family} use aic, aicc, bic or hq.")
    if family == "poisson" and highest > LARGEST_LOG_MEAN:
        raise ValueError(
            f"coefficients allow Poisson means up to exp({highest:.0f}), and the limit is exp({LARGEST_LOG_MEAN}). "
            "They are on the log scale: make them smaller."
        )


def exact_values(
    method: str,
    prepared: Columns | None,
    coefficients: list[float],
    n: int | None = None,
    family: Family = "gaussian",
    intercept: bool = True,
    sigma: float = 1.0,
    variance: Variance = "known",
    k: int | None = None,
    criterion: Criterion | None = None,
    x: X = "fixed",
    candidates: Candidates | None = None,
    strength: Strength | None = None,
) -> dict[str, float]:
    n, estimated = prepared.eta.shape[1] if prepared else n or 0, variance == "estimated"
    if method == "penalty" and criterion is not None and k is not None:
        return _exact.penalty_means(criterion, n, k + estimated)
    if family != "gaussian":
        if method == "fit" and k == 1 and intercept and prepared and n > 1:
            loglik, bias = constant_model_means(family, FAMILIES[family].mean(prepared.eta[0]))
            return _exact.means(loglik, bias) if np.isfinite(bias) else {}
        return {"loglik_bias": 0.0} if method == "true_model" or k == 0 else {}
    if method == "true_model":
        return _exact.true_means(n, sigma)
    is_orthogonal = isinstance(x, str) and x == "orthogonal"
    if method in ("ridge", "lasso") and isinstance(strength, int | float) and prepared and not estimated:
        return gaussian_means(prepared.x, np.array(coefficients), sigma, method, strength, is_orthogonal)
    if candidates == "subsets" and is_orthogonal and not estimated:
        if criterion is not None and criterion != "aicc" and method != "after_selection":
            theta, bias = np.sqrt(n) * np.array(coefficients) / sigma, float(fixed_bias(criterion, n, 1))
            return orthogonal_means(theta, intercept, bias, is_averaged=method == "average")
    design = make_design(prepared.x, prepared.basis, prepared.eta, sigma, estimated) if prepared else None
    if method == "select" and criterion is not None and design:
        return _exact.selection_chances(design, criterion, normal=True)
    if method != "fit" or k is None:
        return {}
    if design or not any(coefficients[k:]):
        return _exact.fit_means(n, k, design.delta[k, 0] if design else 0, sigma, estimated)
    return {} if estimated else {"loglik_bias": float(k)}


def _columns(x: Array, coefficients: list[float], intercept: bool) -> Columns:
    x = _with_intercept(x, intercept)
    return Columns(shared(orthonormal(x)), shared(x @ coefficients), shared(x.view()), intercept)


def _with_intercept(x: Array, intercept: bool) -> Array:
    return np.insert(x, 0, 1.0, axis=-1) if intercept else x


def _draw_x(rng: np.random.Generator, batch: int, n: int | None, columns: int, correlation: float) -> Array:
    return rng.standard_normal((batch, n or 0, columns)) @ _mixing(columns, correlation).T


def _mixing(columns: int, correlation: float) -> Array:
    """The Cholesky factor that gives every pair of columns the same correlation."""
    if 1 + (columns - 1) * correlation <= 0:
        raise ValueError(f"correlation must be above {-1 / (columns - 1):.3g} for {columns} random columns. Raise it.")
    return np.linalg.cholesky(correlation + (1 - correlation) * np.eye(columns))


def _check_table(
    table: Array, coefficients: list[float], n: int | None, intercept: bool, correlation: float
) -> Columns:
    x = _with_intercept(table, intercept)
    if n not in (None, len(x)):
        raise ValueError(f"n is {n}, but x has {len(x)} rows. Leave n out.")
    if correlation:
        raise ValueError("correlation applies to random columns. Leave it out when x is a file.")
    if x.shape[1] != len(coefficients):
        raise ValueError(
            f"coefficients needs {x.shape[1]} values, one for each column of x and any intercept, "
            f"but has {len(coefficients)}. Give 0 for a useless column."
        )
    if np.linalg.matrix_rank(x / np.linalg.norm(x, axis=0).clip(1e-300)) < x.shape[1]:
        raise ValueError(
            "the columns of x are linearly dependent. Remove one, or if one is constant set intercept: false."
        )
    return _columns(table[None], coefficients, intercept)
