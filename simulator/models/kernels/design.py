"""What all the models share: dropping incomplete rows, and making the columns well conditioned."""

import math
from typing import NamedTuple

import numpy as np

from simulator.models.compiling import kernel, loops
from simulator.models.kernels.algebra import corner, filled, invert, sandwich, times, weighted_gram, zeros
from simulator.models.kernels.result import INFINITE, NO_ROWS, NO_SE, REDUNDANT, Result

Array = np.ndarray

COLLINEAR = 1e-5  # with a smaller share of a column's squares left by the earlier ones, x is orthogonalised
SINGULAR = 1e-7  # with a smaller share of its length left, a column is redundant, as in R's lm


class Rows(NamedTuple):
    """One replicate's complete rows, in the order of their keys. What was not given is empty, but for the weights."""

    x: Array  # (columns, n)
    y: Array
    weights: Array
    offset: Array
    trials: Array
    key: Array


class Design(NamedTuple):
    """Some rows with columns that are independent and well conditioned."""

    rows: Rows
    x: Array
    gram: Array  # X'WX
    inverse: Array
    back: Array  # times the coefficients of x, those of the given columns; empty if x is those


@kernel
def complete_rows(
    x: Array, y: Array, weights: Array, offset: Array, trials: Array, key: Array, order: Array, b: int
) -> tuple[Rows, int]:
    """The rows of replicate b that have all their values and some weight, and why there are none to fit."""
    columns, n = x.shape[1:]
    copy, given = np.empty((columns + 5, n)), x[b % len(x)]
    for j in range(columns):
        _take(given, j, order, b, copy, j)
    for j, values in enumerate((y, weights, offset, trials, key)):
        _take(values, b % len(values), order, b, copy, columns + j)
    for i in range(n - weights.shape[1]):
        copy[columns + 1, i] = 1.0
    rest = copy[columns:]
    rows = Rows(
        copy[:columns],
        rest[0],
        rest[1],
        rest[2, : offset.shape[1]],
        rest[3, : trials.shape[1]],
        rest[4, : key.shape[1]],
    )
    if _is_complete(rows):
        return rows, 0
    rows = _without_gaps(rows)
    if len(rows.y) == 0:
        return rows, NO_ROWS
    return rows, 0 if _is_complete(rows) else INFINITE


@loops
def _take(values: Array, row: int, order: Array, b: int, out: Array, place: int) -> None:
    if order.shape[1]:
        for i in range(values.shape[1]):
            out[place, i] = values[row, np.uintp(order[b % len(order), i])]
    else:
        for i in range(values.shape[1]):
            out[place, i] = values[row, i]


@loops
def _is_complete(rows: Rows) -> bool:
    """Whether every value is finite, but that a time may be infinite, and every row has some weight."""
    nothing, faults = 0.0, 0  # 0 times a number that is not finite is NaN
    for j in range(len(rows.x)):
        for i in range(len(rows.y)):
            nothing += 0 * rows.x[j, i]
    for values in (rows.y, rows.offset):
        for i in range(len(values)):
            nothing += 0 * values[i]
    for values in (rows.weights, rows.trials):
        for i in range(len(values)):
            faults += not (values[i] > 0) & (values[i] < np.inf)
    for i in range(len(rows.key)):
        faults += rows.key[i] != rows.key[i]
    return nothing == 0 and faults == 0


@kernel
def _without_gaps(rows: Rows) -> Rows:
    x, y, weights, offset, trials, key = rows
    n = 0
    for i in range(len(y)):
        is_kept = weights[i] != 0 and not (len(trials) and trials[i] == 0)
        for j in range(len(x)):
            x[j, n] = x[j, i]
            is_kept &= x[j, i] == x[j, i]
        for values in (y, weights, offset, trials, key):
            if len(values):
                values[n] = values[i]
                is_kept &= values[i] == values[i]
        n += is_kept
    return Rows(corner(x, len(x), n), y[:n], weights[:n], offset[:n], trials[:n], key[:n])


@kernel
def conditioned(rows: Rows) -> Design:
    """The design of some rows. Nearly collinear columns are replaced by orthonormal ones, without redundant ones."""
    columns = len(rows.x)
    gram, pivots = np.empty((columns, columns)), filled(columns, 0.0)
    weighted_gram(rows.x, rows.weights, gram)
    inverse = corner(gram, columns, columns)
    invert(inverse, pivots)
    for j in range(columns):
        if not pivots[j] > COLLINEAR * gram[j, j]:
            return _orthonormal(rows, gram)
    return Design(rows, rows.x, gram, inverse, np.empty((0, 0)))


@kernel
def _orthonormal(rows: Rows, gram: Array) -> Design:
    """Gram-Schmidt steps, each made twice to undo rounding."""
    columns, n, weights = len(rows.x), len(rows.y), rows.weights
    q, back, rank = np.empty((columns, n)), zeros(columns, columns), 0
    for j in range(columns):
        for i in range(n):
            q[rank, i] = rows.x[j, i]
        for k in range(columns):
            back[k, rank] = 1.0 if k == j else 0.0
        for step in range(2 * rank):
            earlier = step % rank
            shared = _weighted_dot(q[rank], q[earlier], weights)
            for i in range(n):
                q[rank, i] -= shared * q[earlier, i]
            for k in range(columns):
                back[k, rank] -= shared * back[k, earlier]
        length = math.sqrt(_weighted_dot(q[rank], q[rank], weights))
        if length > SINGULAR * math.sqrt(gram[j, j]):
            for i in range(n):
                q[rank, i] /= length
            for k in range(columns):
                back[k, rank] /= length
            rank += 1
    identity = zeros(rank, rank)
    for k in range(rank):
        identity[k, k] = 1
    return Design(rows, corner(q, rank, n), identity, corner(identity, rank, rank), corner(back, columns, rank))


@loops
def _weighted_dot(first: Array, second: Array, weights: Array) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += first[i] * second[i] * weights[i]
    return total


@kernel
def regress(design: Design, values: Array) -> Array:
    """The coefficients of some values by weighted least squares."""
    weighted, sums, coefficients = np.empty(len(values)), np.empty(len(design.x)), np.empty(len(design.x))
    for i in range(len(values)):
        weighted[i] = design.rows.weights[i] * values[i]
    times(design.x, weighted, sums)
    times(design.inverse, sums, coefficients)
    return coefficients


@kernel
def as_given(design: Design, covariance: Array) -> Array:
    """A covariance of the design's coefficients, as that of the given columns'."""
    return sandwich(design.back, covariance) if len(design.back) else covariance


@kernel
def report(design: Design, estimate: Array, covariance: Array, df: float, result: Result) -> None:
    """Put the design's coefficients and their covariance into the result, as those of the given columns."""
    if len(design.back):
        times(design.back, estimate, result.estimate)
    covariance = as_given(design, covariance)
    for j in range(len(result.estimate)):
        if not len(design.back):
            result.estimate[j] = estimate[j]
        elif not np.any(design.back[j]):
            result.failures[j] = REDUNDANT
        if not result.failures[j] and not 0 < covariance[j, j] < np.inf:
            result.failures[j] = NO_SE
        result.df[j] = df
        for k in range(len(result.estimate)):
            result.covariance[j, k] = covariance[j, k]
