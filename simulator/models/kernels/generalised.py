"""Logistic and Poisson regression. The settings are the kind of SE and the family."""

import numpy as np

from simulator.models.compiling import kernel
from simulator.models.kernels import families
from simulator.models.kernels.algebra import corner, filled, invert, predict, times, weighted_gram
from simulator.models.kernels.design import Design, regress, report
from simulator.models.kernels.newton import GAIN, SETTLED, advance, begin, mark_failures
from simulator.models.kernels.result import LOGLIK, Result
from simulator.models.kernels.robust import MODEL, leverages, robust_covariance

Array = np.ndarray


@kernel
def fit(design: Design, settings: Array, result: Result) -> None:
    """Maximum likelihood."""
    x, rows, family, n = design.x, design.rows, int(settings[1]), len(design.rows.y)
    eta, scores, variances = np.empty(n), np.empty(n), np.empty(n)
    newton = begin(regress(design, families.guess(family, rows)), design.gram)
    while True:
        predict(x, newton.point, rows.offset, eta)
        families.moments(family, rows, eta, scores, variances)
        times(x, scores, newton.score)
        weighted_gram(x, variances, newton.information)
        if not advance(newton, SETTLED):
            break
    mark_failures(newton, design, result)
    result.scalars[LOGLIK] = families.loglik(family, rows, eta) + newton.state[GAIN] / 2
    _report(design, settings, newton.point, newton.covariance, result)


@kernel
def fit_firth(design: Design, settings: Array, result: Result) -> None:
    """The maximum of the log-likelihood + log|X'WX|/2."""
    x, rows, family, n = design.x, design.rows, int(settings[1]), len(design.rows.y)
    eta, scores, variances, inverse = np.empty(n), np.empty(n), np.empty(n), np.empty((len(x), len(x)))
    newton = begin(regress(design, families.guess(family, rows)), design.gram)
    while True:
        predict(x, newton.point, rows.offset, eta)
        families.moments(family, rows, eta, scores, variances)
        weighted_gram(x, variances, inverse)
        invert(inverse, filled(len(x), 0.0))
        leverage = leverages(x, inverse, variances)
        for i in range(n):  # as if each row had half its leverage in further successes, and as many failures
            if family == families.BINOMIAL:
                chance = 1 / (1 + np.exp(-eta[i]))
                scores[i] += leverage[i] * (0.5 - chance)
                variances[i] += leverage[i] * chance * (1 - chance)
            else:
                scores[i] += leverage[i] / 2
        times(x, scores, newton.score)
        weighted_gram(x, variances, newton.information)
        if not advance(newton, SETTLED * 1e-5):  # that is not the exact curvature, so the steps shrink slowly
            break
    mark_failures(newton, design, result)
    result.scalars[LOGLIK] = families.loglik(family, rows, eta)
    _report(design, settings, newton.point, corner(inverse, len(x), len(x)), result)


@kernel
def _report(design: Design, settings: Array, estimate: Array, covariance: Array, result: Result) -> None:
    se, n = int(settings[0]), len(design.rows.y)
    if se != MODEL:
        eta, scores, variances = np.empty(n), np.empty(n), np.empty(n)
        predict(design.x, estimate, design.rows.offset, eta)
        families.moments(int(settings[1]), design.rows, eta, scores, variances)
        bread = np.empty(covariance.shape)
        weighted_gram(design.x, variances, bread)
        invert(bread, filled(len(bread), 1e-300))
        covariance, _ = robust_covariance(design, se, bread, scores, variances, 1.0, result)
    report(design, estimate, covariance, np.inf, result)
