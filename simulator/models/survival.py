"""Proportional hazards: Cox's model, and the Weibull and exponential ones."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from simulator.models.algebra import Array, predict, times, weighted_gram
from simulator.models.batch import Design, Fit, Solution, fit_batch
from simulator.models.generalised import POISSON, derivatives
from simulator.models.newton import maximise


def cox(x: ArrayLike, time: ArrayLike, event: ArrayLike) -> Fit:
    """Fit Cox regressions, with Efron's method for ties.

    Args:
        x: The columns, without one of ones.
        time: The time of each event or censoring.
        event: 1 or true for an event, and 0 or false for censoring.

    Returns:
        The `Fit`: log hazard ratios, with the partial log-likelihood.
    """
    return fit_batch(_solve_cox, x, is_centred=True, time=time, event=event)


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
    return fit_batch(partial(_solve_weibull, shape), x, time=time, event=event)


def _arrays(design: Design) -> tuple[Array, Array, Array]:
    """x, the times and the events, each with the whole batch."""
    x, time, event = design.x, design.arrays["time"], design.arrays["event"]
    if ((event != 0) & (event != 1)).any():
        raise ValueError("event must be 1 or true for an event, and 0 or false for censoring.")
    batch = max(len(x), len(time), len(event))
    x, time, event = (np.broadcast_to(own, (batch, *own.shape[1:])) for own in (x, time, event))
    return x, time, event


def _solve_weibull(shape: float | None, design: Design) -> Solution:
    x, time, event = _arrays(design)
    log_time, events, columns = np.log(np.where(design.kept, time, 1)), event.sum(axis=1), x.shape[1]
    offset = np.where(design.kept, (shape or 1) * log_time, -np.inf)
    start = design.regress(np.log(events / np.exp(offset).sum(axis=1))[:, None] * design.kept)
    if shape:
        estimate, covariance = maximise(partial(derivatives, POISSON), start, design.gram, x, event, offset)
        shapes = np.full(len(x), shape)
    else:
        z, start = np.concatenate([x, log_time[:, None]], axis=1), np.column_stack([start, np.ones(len(x))])
        both, covariance = maximise(_weibull_derivatives, start, z @ z.mT, z, event, events)
        estimate, shapes, covariance = both[:, :-1], both[:, -1], covariance[:, :columns, :columns]
    log_total = predict(estimate, x) + shapes[:, None] * log_time
    loglik = np.vecdot(event, log_total - log_time) + events * np.log(shapes)
    loglik -= np.vecdot(np.exp(log_total), design.kept.astype(float))
    return Solution(estimate, covariance, loglik, nuisance={"shape": shapes})


def _weibull_derivatives(parameters: Array, z: Array, event: Array, events: Array) -> tuple[Array, Array]:
    """Those of a Poisson regression with log time as its last column, and of the further term events × log shape."""
    score, information = derivatives(POISSON, parameters, z, event)
    shape = np.where(parameters[:, -1] > 0, parameters[:, -1], np.nan)
    score[:, -1] += events / shape
    information[:, -1, -1] += events / shape**2
    return score, information


def _solve_cox(design: Design) -> Solution:
    """Rows go from the last time to the first, with censoring before events, so that a risk set is a running sum."""
    x, time, event = _arrays(design)
    (batch, columns, n), key = x.shape, np.where(design.kept, -time, np.inf)
    order = _order(key, event)
    flat = order + n * np.arange(batch)[:, None]
    key, event = key.take(flat), event.take(flat)
    x = x.take(order[:, None] + n * np.arange(batch * columns).reshape(batch, columns, 1))
    ties = _ties(key, event)
    estimate, covariance = maximise(_cox_derivatives, np.zeros((batch, columns)), design.gram, x, event, *ties)
    eta = predict(estimate, x)
    eta -= eta.max(axis=1, keepdims=True)
    at_risk = _risk_sums(np.exp(eta)[:, None], ties)[:, 0]
    return Solution(estimate, covariance, np.where(event == 1, eta - np.log(at_risk), 0).sum(axis=1))


def _order(key: Array, event: Array) -> Array:
    """The order of the keys, with events last among equals. The quick sort does unless an event is tied."""
    order = key.argsort(axis=1)
    ordered, events = (np.take_along_axis(own, order, 1) for own in (key, event))
    is_tied = ((ordered[:, 1:] == ordered[:, :-1]) & (events[:, :-1] == 1)).any(axis=1)
    if is_tied.any():
        order[is_tied] = np.lexsort((event[is_tied], key[is_tied]))
    return order


def _ties(key: Array, event: Array) -> tuple[Array, ...]:
    """For each row: the first and the last of the events that are tied with it, and its rank as a share of them."""
    follows = np.zeros(key.shape, bool)
    follows[:, 1:] = (key[:, 1:] == key[:, :-1]) & (event[:, :-1] == 1)
    if not follows.any():
        return ()
    n, rows = key.shape[1], np.arange(key.shape[1])
    first = np.maximum.accumulate(np.where(follows, 0, rows), axis=1)
    last = np.minimum.accumulate(np.where(np.roll(follows, -1, axis=1), n, rows)[:, ::-1], axis=1)[:, ::-1]
    return first, last, (rows - first) / (last + 1 - first)


def _risk_sums(values: Array, ties: tuple[Array, ...]) -> Array:
    """The sums of values (batch, columns, n) over each row's risk set, less Efron's share of the tied events."""
    sums = values.cumsum(axis=2)
    if not ties:
        return sums
    first, last, share = (own[:, None] for own in ties)
    before = np.where(first > 0, np.take_along_axis(sums, first - 1, 2), 0)
    return (1 - share) * np.take_along_axis(sums, last, 2) + share * before


def _later_sums(values: Array) -> Array:
    return values[:, ::-1].cumsum(axis=1)[:, ::-1]


def _cox_derivatives(coefficients: Array, x: Array, event: Array, *ties: Array) -> tuple[Array, Array]:
    eta = predict(coefficients, x)
    eta -= eta.max(axis=1, keepdims=True)
    risk = np.exp(eta, out=eta)
    weighted = x * risk[:, None]
    jumps = event / np.maximum(_risk_sums(risk[:, None], ties)[:, 0], 1e-300)
    hazard = _later_sums(jumps)
    if ties:
        first, last, share = ties
        spared = np.pad(_later_sums(jumps * share), [(0, 0), (0, 1)])
        within = np.take_along_axis(spared, first, 1) - np.take_along_axis(spared, last + 1, 1)
        hazard = np.take_along_axis(hazard, first, 1) - within
    means = _risk_sums(weighted, ties)
    means *= jumps[:, None]
    expected = risk * hazard
    return times(x, event - expected), weighted_gram(x, expected) - means @ means.mT
