"""The Weibull model: a Poisson regression of the events on the columns and on log time, + events × log shape."""

import math

import numpy as np

from simulator.models.compiling import kernel
from simulator.models.kernels import families
from simulator.models.kernels.algebra import corner, dot, filled, predict, times, weighted_gram
from simulator.models.kernels.design import Design, regress, report
from simulator.models.kernels.newton import GAIN, SETTLED, advance, begin, mark_failures
from simulator.models.kernels.result import LOGLIK, NO_EVENTS, Result, fail


@kernel
def fit(design: Design, settings: np.ndarray, result: Result) -> None:
    """Its one setting is the shape, or 0 to estimate it. The rows' offset is the log time."""
    rows, shape, p, n = design.rows, settings[0], len(design.x), len(design.rows.y)
    log_time, events, size = rows.offset, dot(rows.y, rows.weights), p + (shape == 0)
    if not events and not shape:
        fail(result, NO_EVENTS)
        return
    z, offset, gram, exposure = np.empty((size, n)), np.empty(n), np.empty((size, size)), 0.0
    for i in range(n):
        for j in range(size):
            z[j, i] = design.x[j, i] if j < p else log_time[i]
        offset[i] = shape * log_time[i]
        exposure += math.exp((shape or 1.0) * log_time[i])
    weighted_gram(z, rows.weights, gram)
    start, level = filled(size, 1.0), regress(design, filled(n, math.log(max(events, 0.5) / exposure)))
    for j in range(p):
        start[j] = level[j]
    newton, eta, scores, variances = begin(start, gram), np.empty(n), np.empty(n), np.empty(n)
    while True:
        predict(z, newton.point, offset, eta)
        families.moments(families.POISSON, rows, eta, scores, variances)
        times(z, scores, newton.score)
        weighted_gram(z, variances, newton.information)
        if size > p:
            shape = newton.point[p] if newton.point[p] > 0 else np.nan
            newton.score[p] += events / shape
            newton.information[p, p] += events / shape**2
        if not advance(newton, SETTLED):
            break
    mark_failures(newton, design, result)
    loglik = families.loglik(families.POISSON, rows, eta) - dot(rows.y, log_time) + events * np.log(shape)
    result.scalars[LOGLIK], result.scalars[1] = loglik + newton.state[GAIN] / 2, newton.point[p] if size > p else shape
    report(design, newton.point, corner(newton.covariance, p, p), np.inf, result)
