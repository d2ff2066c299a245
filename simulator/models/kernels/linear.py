"""Least squares."""

import math

import numpy as np

from simulator.models.compiling import kernel
from simulator.models.kernels.algebra import predict, scale
from simulator.models.kernels.design import Design, regress, report
from simulator.models.kernels.result import LOGLIK, Result
from simulator.models.kernels.robust import CLUSTER, MODEL, robust_covariance

EXACT = 1e-20  # residuals with this share of the responses' squares are rounding


@kernel
def fit(design: Design, settings: np.ndarray, result: Result) -> None:
    """Its one setting is the kind of SE."""
    y, weights, se = design.rows.y, design.rows.weights, int(settings[0])
    n, estimate, scores = len(y), regress(design, y), np.empty(len(y))
    predict(design.x, estimate, design.rows.offset, scores)
    squares = total = unequal = 0.0
    for i in range(n):
        residual = y[i] - scores[i]
        scores[i] = weights[i] * residual
        squares += scores[i] * residual
        total += weights[i] * y[i] ** 2
        unequal += abs(weights[i] - 1)
    df = float(n - len(estimate))
    squares = squares if squares > EXACT * total else 0.0
    variance, covariance = squares / df if df > 0 else np.nan, design.inverse
    if se == MODEL or not variance > 0:
        scale(covariance, variance)
    else:
        covariance, clusters = robust_covariance(design, se, covariance, scores, weights, variance, result)
        if se == CLUSTER:
            scale(covariance, (n - 1) / df)
            df = clusters - 1
    report(design, estimate, covariance, df, result)
    result.scalars[LOGLIK], result.scalars[1] = -n / 2 * (np.log(2 * math.pi * squares / n) + 1), variance
    for i in range(n if unequal else 0):
        result.scalars[LOGLIK] += math.log(weights[i]) / 2
