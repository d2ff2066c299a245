"""Families of distributions are fitted to draws from a truth that need not belong to any of them. Maximum likelihood
finds the member nearest to the truth in Kullback-Leibler divergence. In a wrong family the bias of the log-likelihood
is no longer the number of parameters.
"""

from typing import Annotated

import numpy as np
from annotated_types import Ge, MinLen
from scipy import special

import _exact
from _criteria import (
    RESAMPLES,
    Array,
    Criterion,
    Size,
    check_criterion,
    choose,
    fixed_bias,
    needs_residuals,
    outcomes,
    residual_bias,
)
from _families import FAMILIES, FamilyName, Samples, least_kl, objection
from _glm import constant_model_means
from _laws import Law, Spec, parse_law
from _least_squares import shared

type Families = Annotated[list[FamilyName], MinLen(1)]

LEAST_SQUARES = ("normal", "lognormal")


def generate(rng: np.random.Generator, batch: int, n: Annotated[int, Ge(2)], truth: Spec) -> Samples:
    """n independent draws from the true distribution."""
    law = parse_law("truth", truth)
    return Samples(shared(law.draw(rng, (batch, n))), law.lowest)


def fit(data: Samples, truth: Spec, family: FamilyName) -> dict[str, Array]:
    """Fit a family by maximum likelihood. Returns loglik, expected_loglik and loglik_bias."""
    return outcomes(*_logliks(data, parse_law("truth", truth), family))


def true_model(data: Samples, truth: Spec) -> dict[str, Array]:
    """Fit nothing: the likelihood of the true distribution, whose bias has mean 0.
    Returns loglik, expected_loglik and loglik_bias."""
    law = parse_law("truth", truth)
    return outcomes(law.log_density(data.x).sum(axis=1), -data.x.shape[1] * law.entropy)


def estimate(data: Samples, truth: Spec, family: FamilyName) -> dict[str, Array]:
    """The fitted member of a family, and how much farther it is from the truth than the family's nearest member.
    Returns fitted_mean, fitted_sd, kl_per_draw and excess_kl_per_draw."""
    law = parse_law("truth", truth)
    with np.errstate(all="ignore"):
        member = FAMILIES[family](data)
        kl = np.asarray(-law.entropy - member.mean_loglik(law))
    return {
        "fitted_mean": np.asarray(member.mean),
        "fitted_sd": np.asarray(member.sd),
        "kl_per_draw": kl,
        "excess_kl_per_draw": kl - least_kl(family, law),
    }


def select(
    data: Samples,
    rng: np.random.Generator,
    truth: Spec,
    criterion: Criterion,
    families: Families | None = None,
    resamples: Size = RESAMPLES,
) -> dict[str, Array]:
    """Choose a family by a criterion, by default among all that suit the truth. Returns family_selected and kl."""
    law = parse_law("truth", truth)
    names = _candidates(law, families)
    loglik, expected = np.stack([_logliks(data, law, name) for name in names], axis=1)
    bias = np.array([_bias(data, name, criterion, rng, resamples) for name in names])
    best, kl = choose(loglik, bias, -data.x.shape[1] * law.entropy - expected)
    return {"family_selected": np.array([*names, None], dtype=object)[np.where(np.isnan(kl), -1, best)], "kl": kl}


def penalty(
    data: Samples, rng: np.random.Generator, criterion: Criterion, family: FamilyName, resamples: Size = RESAMPLES
) -> dict[str, Array]:
    """A criterion's estimate of the bias of a family's fit, which is half its penalty. Returns estimated_bias."""
    return {"estimated_bias": _bias(data, family, criterion, rng, resamples)}


def validate(
    method: str,
    n: int,
    truth: Spec,
    family: FamilyName | None = None,
    families: list[FamilyName] | None = None,
    criterion: Criterion | None = None,
) -> None:
    law = parse_law("truth", truth)
    if not np.isfinite(law.entropy):
        raise ValueError(f"truth {law.name} has no finite entropy at these parameters. Choose others.")
    if method == "true_model":
        return
    names = _candidates(law, families) if method == "select" else [family or "normal"]
    for name in names or ["poisson" if law.discrete else "laplace"]:
        if reason := objection(name, law):
            suited = ", ".join(_candidates(law, None))
            cure = f"Use {suited}." if suited else "No family suits it: choose another truth."
            raise ValueError(f"family {name} does not suit the truth {law.name}: {reason}. {cure}")
        if needs_residuals(criterion) and name not in LEAST_SQUARES:
            raise ValueError(
                f"criterion {criterion} needs the normal or lognormal family, not {name}. "
                "Name only those, or use aic, aicc, bic or hq."
            )
        check_criterion(criterion, n, 1, estimated=FAMILIES[name].parameters == 2)


def exact_values(
    method: str, n: int, truth: Spec, family: FamilyName | None = None, criterion: Criterion | None = None
) -> dict[str, float]:
    law = parse_law("truth", truth)
    if method == "true_model":
        return _exact.means(-n * law.entropy, 0)
    if family is None or method == "select":
        return {}
    if method == "penalty":
        return {} if criterion is None else _exact.penalty_means(criterion, n, FAMILIES[family].parameters)
    exact = _fit_means(n, law, family)
    if method == "fit":
        return exact
    values = {} if family in ("laplace", "lognormal") else {"fitted_mean": law.mean}
    if "expected_loglik" in exact:
        kl = -law.entropy - exact["expected_loglik"] / n
        values |= {"kl_per_draw": kl, "excess_kl_per_draw": kl - least_kl(family, law)}
    return values


def _candidates(law: Law, families: list[FamilyName] | None) -> list[str]:
    return [name for name in FAMILIES if (name in families if families else not objection(name, law))]


def _logliks(data: Samples, law: Law, family: str) -> Array:
    """loglik and expected_loglik. The second is -inf for a fit on the boundary, such as a Poisson mean of 0."""
    with np.errstate(all="ignore"):
        member = FAMILIES[family](data)
        return data.x.shape[1] * np.array([member.mean_loglik(data), member.mean_loglik(law)])


def _bias(data: Samples, family: str, criterion: Criterion, rng: np.random.Generator, resamples: int) -> Array:
    batch, n = data.x.shape
    if not needs_residuals(criterion):
        return np.full(batch, fixed_bias(criterion, n, FAMILIES[family].parameters))
    # These two families regress x or log x on a constant. The logarithm's Jacobian cancels in a bias.
    y, constant = data.x if family == "normal" else data.log, np.full((1, 1, n), n**-0.5)
    with np.errstate(all="ignore"):
        return residual_bias(criterion, constant, y, [1], True, rng, resamples)[0]


def _fit_means(n: int, law: Law, family: str) -> dict[str, float]:
    """The mean outcomes of `fit`, where the law of the estimates is known."""
    if (family, law.name) == ("normal", "norm"):
        return _exact.fit_means(n, 1, 0, np.sqrt(law.variance), estimated=True)
    if law.lowest != 0:
        return {}
    if (family, law.name) == ("lognormal", "lognorm"):
        exact = _exact.fit_means(n, 1, 0, np.sqrt(law.variance_log), estimated=True)
        return {name: value - (name != "loglik_bias") * n * law.mean_log for name, value in exact.items()}
    if family == "exponential" and law.name in ("expon", "gamma"):
        shape = n * law.mean**2 / law.variance  # the sample mean is gamma with this shape
        loglik = -n * (1 + special.digamma(shape) + np.log(law.mean / shape))
        return _exact.means(loglik, n / (shape - 1)) if shape > 1 else {"loglik": float(loglik)}
    # A sample of zeros has an infinite bias, so the means are given only where no run will meet one.
    if (family, law.name) == ("poisson", "poisson") and n * law.mean > 25:
        return _exact.means(*constant_model_means("poisson", np.full(n, law.mean)))
    return {}
