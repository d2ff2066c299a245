"""Cox's model, with Efron's method for ties. The rows' key is the time, and their response the event."""

import math

import numpy as np

from simulator.models.compiling import kernel, loops
from simulator.models.kernels.algebra import dot, filled, predict, times, weighted_gram, zeros
from simulator.models.kernels.design import Rows, conditioned, report
from simulator.models.kernels.elementary import exp, log
from simulator.models.kernels.newton import GAIN, SETTLED, Newton, advance, begin, mark_failures
from simulator.models.kernels.result import LOGLIK, NO_EVENTS, Result, fail

Array = np.ndarray

TIED = 1.5e-8  # the relative difference of two times that is only rounding
RESCALE = 200  # a risk set gets a scale of its own if its predictors lie this far above those of later ones


@kernel
def fit(rows: Rows, result: Result) -> None:
    """Maximise the partial likelihood."""
    n, events = len(rows.y), int(dot(rows.y, rows.weights))
    if not events:
        fail(result, NO_EVENTS)
        return
    _centre(rows)
    design, starts = conditioned(rows), _ties(rows.key)
    newton, eta = begin(filled(len(design.x), 0.0), design.gram), np.empty(n)
    at_risk = np.empty(events)
    while True:
        predict(design.x, newton.point, rows.offset, eta)
        _derivatives(design.x, rows.y, starts, eta, at_risk, newton)
        if not advance(newton, SETTLED):
            break
    mark_failures(newton, design, result)
    log(at_risk)
    result.scalars[LOGLIK] = dot(rows.y, eta) - dot(at_risk, rows.weights) + newton.state[GAIN] / 2
    report(design, newton.point, newton.covariance, np.inf, result)


@loops
def _centre(rows: Rows) -> None:
    """A constant column becomes exactly 0, since the baseline hazard takes its place."""
    for column in rows.x:
        first = column[0]
        for i in range(len(column)):
            column[i] -= first
        mean = dot(column, rows.weights) / len(column)
        for i in range(len(column)):
            column[i] -= mean


@kernel
def _ties(time: Array) -> Array:
    """Where each run of equal times starts, and then the number of rows."""
    starts, count = np.empty(len(time) + 1, np.uintp), 0
    for i in range(len(time)):
        if i == 0 or time[i] - time[i - 1] > TIED * abs(time[i - 1]):
            starts[count] = i
            count += 1
    starts[count] = len(time)
    return starts[: count + 1]


@kernel
def _derivatives(x: Array, event: Array, starts: Array, eta: Array, at_risk: Array, newton: Newton) -> None:
    """The score and the information. Each row's predictor is left less the scale of its risk set."""
    p, runs = len(x), len(starts) - 1
    carried = _rescale(eta, starts)
    risk = eta.copy()
    exp(risk)
    # From the last time to the first: the sums of the risk and of risk × x over each event's risk set.
    means, jumps, spared = np.empty((p, len(at_risk))), filled(runs, 0.0), filled(runs, 0.0)
    sums, of_events, total, place = filled(p, 0.0), np.empty(p), 0.0, 0
    for run in range(runs - 1, -1, -1):
        if carried[run] != 1:
            total *= carried[run]
            for j in range(p):
                sums[j] *= carried[run]
        deaths = 0
        for i in range(starts[run], starts[run + 1]):
            total += risk[i]
            deaths += event[i] > 0
            for j in range(p):
                sums[j] += risk[i] * x[j, i]
        dying = _of_events(x, event, risk, starts[run], starts[run + 1], of_events) if deaths > 1 else 0.0
        for k in range(deaths):  # Efron takes a growing share of the tied events out of the set
            share = k / deaths if k else 0.0
            at_risk[place] = total - share * dying
            jump = 1 / at_risk[place]
            jumps[run] += jump
            spared[run] += jump * share
            for j in range(p):
                means[j, place] = (sums[j] - share * of_events[j] if k else sums[j]) * jump
            place += 1
    # From the first time to the last: each row's expected number of events.
    residuals, hazard = np.empty(len(risk)), 0.0
    for run in range(runs):
        hazard += jumps[run]
        for i in range(starts[run], starts[run + 1]):
            risk[i] *= hazard - event[i] * spared[run]
            residuals[i] = event[i] - risk[i]
        hazard *= carried[run]
    times(x, residuals, newton.score)
    weighted_gram(x, risk, newton.information)
    squares = zeros(p, p)
    weighted_gram(means, filled(len(at_risk), 1.0), squares)
    for j in range(p):
        for k in range(p):
            newton.information[j, k] -= squares[j, k]


@loops
def _of_events(x: Array, event: Array, risk: Array, start: int, stop: int, sums: Array) -> float:
    """The risk of the events among some rows. `sums` gets that of risk × x."""
    total = 0.0
    for j in range(len(x)):
        sums[j] = 0.0
    for i in range(start, stop):
        total += event[i] * risk[i]
        for j in range(len(x)):
            sums[j] += event[i] * risk[i] * x[j, i]
    return total


@kernel
def _rescale(eta: Array, starts: Array) -> Array:
    """Shift the predictors so that no risk set overflows or vanishes. Returns what later sums are multiplied by."""
    carried, level, extreme = filled(len(starts) - 1, 1.0), -np.inf, 0
    for i in range(len(eta)):
        extreme += abs(eta[i]) > RESCALE
    for run in range(len(carried) - 1 if extreme else -1, -1, -1):
        highest = -np.inf
        for i in range(starts[run], starts[run + 1]):
            highest = max(highest, eta[i])
        if highest > level + RESCALE:
            carried[run], level = math.exp(level - highest), highest
        for i in range(starts[run], starts[run + 1]):
            eta[i] -= level
    return carried
