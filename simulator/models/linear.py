"""Least squares."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from simulator.models import sandwich
from simulator.models.algebra import predict
from simulator.models.batch import Design, Fit, Solution, fit_batch


def ols(x: ArrayLike, y: ArrayLike, se: sandwich.Se = "model", groups: ArrayLike | None = None) -> Fit:
    """Fit linear regressions by least squares.

    Args:
        x: The columns, with one of ones for an intercept.
        y: The responses.
        se: "model", "hc0" to "hc3", or "cluster".
        groups: Each row's cluster, for cluster SEs. Tests then have G - 1 degrees of freedom, not n - columns.

    Returns:
        The `Fit`, with the residual `variance` as a nuisance parameter.
    """
    sandwich.check(se, groups)
    return fit_batch(partial(_solve, se), x, y=y, groups=groups)


def _solve(se: str, design: Design) -> Solution:
    y, n = design.arrays["y"], design.n
    estimate = design.regress(y)
    residuals = y - predict(estimate, design.x)
    squares, df = np.vecdot(residuals, residuals), np.where(n > design.x.shape[1], n - design.x.shape[1], np.nan)
    variance = squares / df
    loglik = np.where(df > 0, -n / 2 * (np.log(2 * np.pi * squares / n) + 1), np.nan)
    if se == "model":
        covariance = design.inverse * variance[:, None, None]
    elif se == "cluster":
        covariance, count = sandwich.clustered(design, design.inverse, residuals)
        covariance, df = covariance * ((n - 1) / df)[:, None, None], count - 1
    else:
        covariance = sandwich.robust(design, se, design.inverse, residuals)
    batch = len(covariance)
    return Solution(
        np.broadcast_to(estimate, (batch, estimate.shape[1])), covariance, loglik, df[:, None], {"variance": variance}
    )
