"""Ridge, the lasso and both together: Newton's steps, each to the exact minimum of a penalised quadratic."""

import math

import numpy as np

from simulator.models.compiling import kernel, loops
from simulator.models.kernels import families
from simulator.models.kernels.algebra import dot, filled, invert, predict, times, weighted_gram
from simulator.models.kernels.design import Rows
from simulator.models.kernels.result import DIVERGES, LOGLIK, NO_CONVERGENCE, Result, fail

Array = np.ndarray

ITERATIONS, SWEEPS = 100, 1000
SETTLED = 1e-13  # the share of the objective by which it still falls
MOVEMENT = 0.1  # of some row's predictor in the last step, if a coefficient diverges


@kernel
def fit(rows: Rows, settings: Array, result: Result) -> None:
    """The settings are the strengths of ridge and of the lasso, and the family."""
    x, family, p, n = rows.x, int(settings[2]), len(rows.x), len(rows.y)
    ridge, lasso = filled(p, 0.0), filled(p, 0.0)
    for j in range(p):
        for i in range(n):
            if x[j, i] != x[j, 0]:
                ridge[j], lasso[j] = settings[0], settings[1]
                break
    beta, step, gradient, hessian = filled(p, 0.0), np.empty(p), np.empty(p), np.empty((p, p))
    eta, scores, variances = np.empty(n), np.empty(n), np.empty(n)
    objective, has_ended = _objective(family, rows, beta, ridge, lasso, eta), False
    for _ in range(ITERATIONS):
        families.moments(family, rows, eta, scores, variances)
        times(x, scores, gradient)
        weighted_gram(x, variances, hessian)
        for j in range(p):
            gradient[j] -= ridge[j] * beta[j]
            hessian[j, j] += ridge[j]
            step[j] = -beta[j]
        is_solved = _minimise_quadratic(hessian, gradient, lasso, beta, SETTLED**1.5 * (1 + abs(objective)))
        for j in range(p):
            step[j] += beta[j]
        before, objective = objective, _objective(family, rows, beta, ridge, lasso, eta)
        for _ in range(60):
            if objective <= before + SETTLED * abs(before):
                break
            for j in range(p):
                step[j] /= 2
                beta[j] -= step[j]
            objective = _objective(family, rows, beta, ridge, lasso, eta)
        has_ended = is_solved and (family == families.GAUSSIAN or before - objective < SETTLED * (1 + abs(objective)))
        if has_ended:
            break
    _report(family, rows, beta, step, eta, result)
    if not has_ended:
        fail(result, NO_CONVERGENCE)


@kernel
def _objective(family: int, rows: Rows, beta: Array, ridge: Array, lasso: Array, eta: Array) -> float:
    predict(rows.x, beta, rows.offset, eta)
    total = -families.loglik(family, rows, eta)
    for j in range(len(beta)):
        total += ridge[j] * beta[j] ** 2 / 2 + lasso[j] * abs(beta[j])
    return total


@kernel
def _minimise_quadratic(hessian: Array, gradient: Array, lasso: Array, beta: Array, tolerance: float) -> bool:
    """Move beta to the minimum, keeping the smooth part's downhill `gradient` up to date. Returns whether it got there.

    A sweep over single coordinates finds which are not 0. Solving for those together then ends the zigzag that
    correlated columns would cause.
    """
    for _ in range(SWEEPS):
        has_changed, gain = False, 0.0
        for j in range(len(beta)):
            if hessian[j, j] > 0:
                pull = gradient[j] + hessian[j, j] * beta[j]
                new = math.copysign(max(abs(pull) - lasso[j], 0.0), pull) / hessian[j, j] + 0.0
                has_changed |= (new > 0) != (beta[j] > 0) or (new < 0) != (beta[j] < 0)
                gain += hessian[j, j] * (new - beta[j]) ** 2
                _move(hessian, gradient, beta, j, new)
        while _solve_together(hessian, gradient, lasso, beta):
            has_changed = True
        if not has_changed or gain <= tolerance:
            if _is_minimum(gradient, lasso, beta) or gain <= tolerance:
                return True
    return False


@loops
def _is_minimum(gradient: Array, lasso: Array, beta: Array) -> bool:
    """Whether no coordinate that is 0 would gain by leaving it."""
    for j in range(len(beta)):  # noqa: SIM110 (numba has no generators)
        if beta[j] == 0 and abs(gradient[j]) > lasso[j]:
            return False
    return True


@loops
def _move(hessian: Array, gradient: Array, beta: Array, j: int, new: float) -> None:
    change, beta[j] = new - beta[j], new
    for k in range(len(beta) if change else 0):
        gradient[k] -= hessian[j, k] * change


@kernel
def _solve_together(hessian: Array, gradient: Array, lasso: Array, beta: Array) -> bool:
    """Go towards the minimum for the present signs. Returns whether a coordinate reached 0 on the way."""
    active, size = np.empty(len(beta), np.intp), 0
    for j in range(len(beta)):
        active[size] = j
        size += beta[j] != 0
    inverse, downhill, floor, step = np.empty((size, size)), np.empty(size), np.empty(size), np.empty(size)
    for a in range(size):
        j = active[a]
        downhill[a], floor[a] = gradient[j] - math.copysign(lasso[j], beta[j]), 1e-13 * hessian[j, j]
        for b in range(size):
            inverse[a, b] = hessian[j, active[b]]
    invert(inverse, floor)
    times(inverse, downhill, step)
    if not dot(downhill, step) > 0:
        return False
    share, first = 1.0, -1
    for a in range(size):
        if lasso[active[a]] and 0 < -beta[active[a]] / step[a] < share:
            share, first = -beta[active[a]] / step[a], a
    for a in range(size):
        _move(hessian, gradient, beta, active[a], 0.0 if a == first else beta[active[a]] + share * step[a])
    return first >= 0


@kernel
def _report(family: int, rows: Rows, beta: Array, step: Array, eta: Array, result: Result) -> None:
    n, loglik = len(eta), families.loglik(family, rows, eta)
    result.scalars[LOGLIK] = loglik
    if family == families.GAUSSIAN:
        result.scalars[1] = -2 * loglik / n
        result.scalars[LOGLIK] = -n / 2 * (np.log(2 * math.pi * result.scalars[1]) + 1)
    for j in range(len(beta)):
        result.estimate[j], result.df[j] = beta[j], np.nan
        if family != families.GAUSSIAN and step[j] ** 2 * dot(rows.x[j], rows.x[j]) > n * MOVEMENT**2:
            result.failures[j] = DIVERGES
        for k in range(len(beta)):
            result.covariance[j, k] = np.nan
