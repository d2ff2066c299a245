"""Robust and cluster-robust covariances, with the corrections that R's sandwich package makes."""

import numpy as np

from simulator.models.compiling import kernel
from simulator.models.kernels.algebra import corner, filled, product, sandwich, scale, weighted_gram, zeros
from simulator.models.kernels.design import Design, as_given
from simulator.models.kernels.result import NO_SE, Result

Array = np.ndarray

MODEL, HC0, HC1, HC2, HC3, CLUSTER = range(6)
NOTHING = 1e-10  # a share of a variance that is only rounding


@kernel
def robust_covariance(
    design: Design, se: int, bread: Array, scores: Array, weights: Array, dispersion: float, result: Result
) -> tuple[Array, int]:
    """A robust covariance, and the number of clusters. Marks the coefficients for which there is none.

    `bread` is the inverse of X'WX for these `weights`, and a row's score is its x times its entry of `scores`.
    """
    x, n, columns = design.x, len(scores), len(design.x)
    meat, unknown, count = np.empty((columns, columns)), zeros(columns, columns), n
    if se == CLUSTER:
        sums = cluster_sums(x, scores, design.rows.key)
        meat, count = product(sums, sums), sums.shape[1]
        scale(meat, count / (count - 1))
    else:
        squares, lone = np.empty(n), filled(n, 0.0)
        leverage = leverages(x, bread, weights) if se >= HC2 else filled(n, 0.0)
        for i in range(n):
            rest = 1 - leverage[i]
            if rest > NOTHING:
                squares[i] = scores[i] ** 2 / (rest if se == HC2 else rest**2) * (n / (n - columns) if se == HC1 else 1)
            else:  # the fit passes through this row, so nothing shows its variance
                squares[i], lone[i] = 0.0, weights[i]
        weighted_gram(x, squares, meat)
        if np.any(lone):
            weighted_gram(x, lone, unknown)
    covariance = sandwich(bread, meat)
    robust, model = as_given(design, covariance), as_given(design, bread)
    unknown = as_given(design, sandwich(bread, unknown))
    for j in range(len(model)):
        if unknown[j, j] > NOTHING * model[j, j] or not robust[j, j] > NOTHING * dispersion * model[j, j]:
            result.failures[j] = max(result.failures[j], NO_SE)
    return covariance, count


@kernel
def leverages(x: Array, inverse: Array, weights: Array) -> Array:
    """The diagonal of the hat matrix, where `inverse` is that of X'WX."""
    out = filled(len(weights), 0.0)
    for j in range(len(x)):
        for k in range(j + 1):
            entry = inverse[j, k] * (1 if j == k else 2)
            for i in range(len(out)):
                out[i] += entry * x[j, i] * x[k, i] * weights[i]
    return out


@kernel
def cluster_sums(x: Array, values: Array, key: Array) -> Array:
    """For each column and each run of equal keys, the sum of the column times the values."""
    sums, count, start = np.empty(x.shape), 0, 0
    for stop in range(1, len(key) + 1):
        if stop == len(key) or key[stop] != key[start]:
            for j in range(len(x)):
                total = 0.0
                for i in range(np.uintp(start), np.uintp(stop)):
                    total += x[j, i] * values[i]
                sums[j, count] = total
            count, start = count + 1, stop
    return corner(sums, len(x), count)
