"""The means, variances and log-likelihoods of the responses, each with its canonical link."""

import math

import numpy as np

from simulator.models.compiling import kernel, loops
from simulator.models.kernels.design import Rows
from simulator.models.kernels.elementary import exp, log

Array = np.ndarray

GAUSSIAN, BINOMIAL, POISSON = range(3)
_LOG_FACTORIALS = np.array([math.lgamma(k + 1) for k in range(256)])


@loops
def moments(family: int, rows: Rows, eta: Array, scores: Array, variances: Array) -> None:
    """Each row's weighted residual and weighted variance, at a linear predictor."""
    y, weights, trials = rows.y, rows.weights, rows.trials
    if family == BINOMIAL:
        for i in range(len(y)):
            variances[i] = -abs(eta[i])
        exp(variances)
        for i in range(len(y)):
            count, larger = trials[i] if len(trials) else 1.0, 1 / (1 + variances[i])
            smaller = variances[i] * larger  # the two chances, so that neither is lost to rounding near 1
            scores[i] = weights[i] * (y[i] - count + count * smaller if eta[i] > 0 else y[i] - count * smaller)
            variances[i] = weights[i] * count * smaller * larger
    elif family == POISSON:
        for i in range(len(y)):
            variances[i] = eta[i]
        exp(variances)
        for i in range(len(y)):
            scores[i], variances[i] = weights[i] * (y[i] - variances[i]), weights[i] * variances[i]
    else:
        for i in range(len(y)):
            scores[i], variances[i] = weights[i] * (y[i] - eta[i]), weights[i]


@kernel
def guess(family: int, rows: Rows) -> Array:
    """A linear predictor to start from, less the offset."""
    y, eta = rows.y, np.empty(len(rows.y))
    for i in range(len(y)):
        if family == BINOMIAL:
            eta[i] = 4.4 * ((y[i] / rows.trials[i] if len(rows.trials) else y[i]) - 0.5)
        else:
            eta[i] = y[i] + 0.55
    if family == POISSON:
        log(eta)
    for i in range(len(rows.offset)):
        eta[i] -= rows.offset[i]
    return eta


@kernel
def loglik(family: int, rows: Rows, eta: Array) -> float:
    """The log-likelihood; for the gaussian family, minus half the residual sum of squares."""
    y, weights, trials, terms, total = rows.y, rows.weights, rows.trials, np.empty(len(eta)), 0.0
    if family == GAUSSIAN:
        for i in range(len(y)):
            total -= weights[i] * (y[i] - eta[i]) ** 2 / 2
        return total
    for i in range(len(y)):
        terms[i] = -abs(eta[i]) if family == BINOMIAL else eta[i]
    exp(terms)
    if family == POISSON:
        for i in range(len(y)):
            total += weights[i] * (y[i] * eta[i] - terms[i] - _log_factorial(y[i]))
        return total
    for i in range(len(y)):
        terms[i] += 1
    log(terms)
    for i in range(len(y)):
        count = trials[i] if len(trials) else 1.0
        total += weights[i] * (y[i] * eta[i] - count * (terms[i] + (eta[i] if eta[i] > 0 else 0.0)))
    for i in range(len(trials)):
        total += weights[i] * (_log_factorial(trials[i]) - _log_factorial(y[i]) - _log_factorial(trials[i] - y[i]))
    return total


@loops
def _log_factorial(x: float) -> float:
    return _LOG_FACTORIALS[int(x)] if x < len(_LOG_FACTORIALS) and x == int(x) else math.lgamma(x + 1)
