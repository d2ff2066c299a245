"""Newton's method for a concave log-likelihood, whose maximum may lie at infinity.

A model fills in the score and the information at `point`, and calls `advance` for as long as that is true.
"""

from typing import NamedTuple

import numpy as np

from simulator.models.compiling import kernel, loops
from simulator.models.kernels.algebra import corner, dot, filled, invert, quadratic, times, zeros
from simulator.models.kernels.design import Design, as_given
from simulator.models.kernels.result import DIVERGES, NO_CONVERGENCE, Result, fail

Array = np.ndarray

ITERATIONS = 300
SETTLED, EXHAUSTED = 1e-10, 2e-12  # twice what another step would add to the log-likelihood
STALLED = 1e-4  # the same, where rounding has left no information in some direction and the gain no longer falls
MOVEMENT = 1e-4  # the squared length of that step in the linear predictor. Under separation it stays near 1
GROWTH = 1.01  # of a variance in the last step. That of a coefficient which diverges grows by about e
INFLATION = 1e9  # a variance that is this many times that of least squares is no variance
FLOOR = 1e-14  # the least share of its diagonal, and of that of X'X, that a pivot of the information gets
GAIN, STEPS, IS_MOVING, HAS_ENDED = range(4)


class Newton(NamedTuple):
    point: Array
    score: Array
    information: Array
    covariance: Array
    earlier: Array  # the covariance a step before
    step: Array
    gram: Array
    pivots: Array
    state: Array  # by GAIN, STEPS, IS_MOVING and HAS_ENDED


@kernel
def begin(start: Array, gram: Array) -> Newton:
    """The search from a point. `gram` is X'X."""
    p = len(start)
    score, step, pivots = np.empty(p), filled(p, 0.0), np.empty(p)
    return Newton(start, score, np.empty((p, p)), zeros(p, p), np.empty((p, p)), step, gram, pivots, filled(4, 0.0))


@loops
def advance(newton: Newton, settled: float) -> bool:
    """Take a step, or half of the last one back if that went too far. Returns whether to go on."""
    point, score, information, covariance, earlier, step, gram, pivots, state = newton
    state[STEPS] += 1
    if not dot(score, step) >= -state[GAIN] / 2 - SETTLED or not dot(score, score) < np.inf:
        for j in range(len(point)):
            step[j] /= 2
            point[j] -= step[j]
        state[GAIN] /= 2
        return state[GAIN] > 0 and state[STEPS] < ITERATIONS
    for j in range(len(point)):
        pivots[j] = FLOOR * max(information[j, j], gram[j, j])
        for k in range(len(point)):
            earlier[j, k], covariance[j, k] = covariance[j, k], information[j, k]
    invert(covariance, pivots)
    times(covariance, score, step)
    for j in range(len(point)):
        point[j] += step[j]
    before, state[GAIN] = state[GAIN], dot(score, step)
    for j in range(len(point)):
        if pivots[j] <= FLOOR * max(information[j, j], gram[j, j]) and before / 2 < state[GAIN] < STALLED:
            state[IS_MOVING] = state[HAS_ENDED] = True
            return False
    if state[GAIN] < settled:
        state[IS_MOVING] = quadratic(gram, step) > MOVEMENT
        state[HAS_ENDED] = not state[IS_MOVING] or state[GAIN] < EXHAUSTED
    return not state[HAS_ENDED] and state[STEPS] < ITERATIONS


@kernel
def mark_failures(newton: Newton, design: Design, result: Result) -> None:
    """Mark a search that did not end, or else the coefficients that diverge. The others are at their limits."""
    if not newton.state[HAS_ENDED]:
        fail(result, NO_CONVERGENCE)
        return
    p = len(design.x)
    now, before = as_given(design, corner(newton.covariance, p, p)), as_given(design, corner(newton.earlier, p, p))
    plain = as_given(design, design.inverse)
    for j in range(len(now)):
        is_growing = newton.state[IS_MOVING] and now[j, j] > GROWTH * before[j, j]
        if is_growing or now[j, j] > INFLATION * plain[j, j]:
            result.failures[j] = DIVERGES
