"""The models as users call them. Each checks its arguments; `kernels/` has the mathematics."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from simulator.models.batch import Rows, fit_batch, group_numbers, numbers
from simulator.models.fit import Array, Fit

Se = Literal["model", "hc0", "hc1", "hc2", "hc3", "cluster"]
Family = Literal["gaussian", "binomial", "poisson"]
SES, FAMILIES = get_args(Se), get_args(Family)  # the kernels know each by its position
_SURVIVAL = ("event", "", "time", "", "time")


def ols(
    x: ArrayLike, y: ArrayLike, se: Se = "model", groups: ArrayLike | None = None, weights: ArrayLike | None = None
) -> Fit:
    """Fit linear regressions by least squares.

    Args:
        x: The columns, with one of ones for an intercept.
        y: The responses.
        se: "model", "hc0" to "hc3", or "cluster".
        groups: Each row's cluster, for cluster SEs. Tests then have G - 1 degrees of freedom, not n - columns.
        weights: Each row's precision, up to a constant, as in R's lm.

    Returns:
        The `Fit`, with the residual `variance` as a nuisance parameter.
    """
    rows = Rows(numbers(y), _not_negative("weights", weights), key=_clusters(se, groups))
    return fit_batch("ols", x, rows, [SES.index(se)], ("variance",))


def glm(
    x: ArrayLike,
    y: ArrayLike,
    family: Literal["binomial", "poisson"] = "binomial",
    offset: ArrayLike | None = None,
    se: Se = "model",
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    firth: bool = False,
) -> Fit:
    """Fit logistic or Poisson regressions by maximum likelihood.

    Args:
        x: The columns, with one of ones for an intercept.
        y: The responses: 0 or 1, the successes among `trials`, or counts.
        family: "binomial" with the logit link, or "poisson" with the log link.
        offset: A known part of the linear predictor.
        se: "model", "hc0" to "hc3", or "cluster".
        groups: Each row's cluster, for cluster SEs.
        weights: How many times each row counts in the likelihood.
        trials: The number of trials, for all rows or for each.
        firth: Whether to add Firth's penalty, which reduces the bias and keeps every estimate finite.

    Returns:
        The `Fit`.
    """
    if family not in FAMILIES[1:]:
        raise ValueError(f'family must be "binomial" or "poisson", but it is {family!r}. For a normal one, use ols.')
    if trials is not None and family != "binomial":
        raise ValueError("trials belong to the binomial family. For an exposure, give its logarithm as the offset.")
    counts = _not_negative("trials", trials)
    offset = None if offset is None else numbers(offset)
    rows = Rows(_response(y, family, counts), _not_negative("weights", weights), offset, counts, _clusters(se, groups))
    return fit_batch("firth" if firth else "glm", x, rows, [SES.index(se), FAMILIES.index(family)])


def mixed(x: ArrayLike, y: ArrayLike, groups: ArrayLike, reml: bool = True) -> Fit:
    """Fit linear models with a random intercept for each group.

    Args:
        x: The columns, with one of ones for an intercept.
        y: The responses.
        groups: Each row's group.
        reml: Whether to maximise the restricted likelihood. Only the full one can compare models with other columns.

    Returns:
        The `Fit`, with Satterthwaite's df, that log-likelihood, and `variance` and `group_variance`.
    """
    rows = Rows(numbers(y), key=group_numbers(groups))
    return fit_batch("mixed", x, rows, [reml], ("variance", "group_variance"))


def cox(x: ArrayLike, time: ArrayLike, event: ArrayLike) -> Fit:
    """Fit Cox regressions, with Efron's method for ties. Times that differ only by rounding are tied.

    Args:
        x: The columns, without one of ones.
        time: The time of each event or censoring.
        event: 1 or true for an event, and 0 or false for censoring.

    Returns:
        The `Fit`: log hazard ratios, with the partial log-likelihood.
    """
    return fit_batch("cox", x, Rows(_events(event), key=numbers(time)), names=_SURVIVAL)


def weibull(x: ArrayLike, time: ArrayLike, event: ArrayLike, shape: float | None = None) -> Fit:
    """Fit the hazard shape × t^(shape - 1) × exp(x b) by maximum likelihood.

    Args:
        x: The columns, with one of ones for the log of the baseline rate.
        time: The time of each event or censoring, above 0.
        event: 1 or true for an event, and 0 or false for censoring.
        shape: A known shape; 1 is the exponential model. By default it is estimated.

    Returns:
        The `Fit`: log hazard ratios, with the `shape` as a nuisance parameter.
    """
    if shape is not None and not shape > 0:
        raise ValueError(f"shape must be above 0, but it is {shape}.")
    with np.errstate(divide="ignore"):
        log_time = np.log(_not_negative("time", time))  # type: ignore[arg-type]
    return fit_batch("weibull", x, Rows(_events(event), offset=log_time), [shape or 0], ("shape",), _SURVIVAL)


def penalised(
    x: ArrayLike, y: ArrayLike, family: Family = "gaussian", ridge: ArrayLike = 0.0, lasso: ArrayLike = 0.0
) -> Fit:
    """Minimise half the deviance + ridge Σβ²/2 + lasso Σ|β|. A constant column is free, and none is rescaled.

    Args:
        x: The columns, with one of ones for an intercept. There may be more than there are rows.
        y: The responses.
        family: "gaussian", whose deviance is the residual sum of squares; "binomial"; or "poisson".
        ridge: The strength of the penalty on squares, for all replicates or for each.
        lasso: That of the penalty on absolute values.

    Returns:
        The `Fit`, with the log-likelihood at the estimates. It has no SEs.
    """
    if family not in FAMILIES:
        raise ValueError(f"family must be one of {', '.join(FAMILIES)}, but it is {family!r}.")
    settings = np.stack(np.broadcast_arrays(numbers(ridge), numbers(lasso), FAMILIES.index(family)), axis=-1)
    if settings.ndim > 2 or not (np.isfinite(settings) & (settings >= 0)).all():
        raise ValueError("ridge and lasso are numbers of 0 or more: one for all replicates, or one for each.")
    rows = Rows(_response(y, family, None))
    return fit_batch("penalised", x, rows, settings, ("variance",) if family == "gaussian" else ())


def _clusters(se: str, groups: ArrayLike | None) -> Array | None:
    if se not in SES:
        raise ValueError(f"se must be one of {', '.join(SES)}, but it is {se!r}.")
    if (se == "cluster") != (groups is not None):
        raise ValueError('se="cluster" and groups= go together. Give both or neither.')
    return None if groups is None else group_numbers(groups)


def _not_negative(name: str, values: ArrayLike | None) -> Array | None:
    if values is None:
        return None
    if ((found := numbers(values)) < 0).any():
        raise ValueError(f"{name} cannot be negative, but one value is {np.nanmin(found):g}.")
    return found


def _zeros_and_ones(values: ArrayLike, mistake: str) -> Array:
    if (abs((found := numbers(values)) * (found - 1)) > 0).any():
        raise ValueError(mistake)
    return found


def _events(event: ArrayLike) -> Array:
    return _zeros_and_ones(event, "event must be 1 or true for an event, and 0 or false for censoring.")


def _response(y: ArrayLike, family: str, trials: Array | None) -> Array:
    if family == "binomial" and trials is None:
        return _zeros_and_ones(y, "y must be 0 or 1. For counts or shares, give the successes as y, with trials=.")
    found = _not_negative("y", y) if family != "gaussian" else numbers(y)
    assert found is not None
    if trials is not None and ((abs(found - found.round()) > 1e-8) | (found > trials + 1e-8)).any():
        raise ValueError("With trials=, y is the number of successes: a whole number from 0 to trials, not a share.")
    return found
