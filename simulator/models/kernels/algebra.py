"""Linear algebra on one replicate. `x` is (columns, n), so that each sum over the rows runs along memory."""

import numpy as np

from simulator.models.compiling import kernel, loops

Array = np.ndarray


@loops
def dot(first: Array, second: Array) -> float:
    """The sum of the products."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@loops
def times(matrix: Array, vector: Array, out: Array) -> None:
    """A matrix times a vector; for x, X'v."""
    for j in range(len(matrix)):
        total = 0.0
        for i in range(matrix.shape[1]):
            total += matrix[j, i] * vector[i]
        out[j] = total


@loops
def predict(x: Array, coefficients: Array, offset: Array, out: Array) -> None:
    """The linear predictor. The offset may be empty."""
    for i in range(len(out)):
        out[i] = offset[i] if len(offset) else 0.0
    for j in range(len(x)):
        coefficient = coefficients[j]
        for i in range(len(out)):
            out[i] += coefficient * x[j, i]


@loops
def weighted_gram(x: Array, weights: Array, out: Array) -> None:
    """X'WX. Each pass gives three entries, which saves reading the rows again."""
    last = len(x) - 1
    for j in range(len(x)):
        for k in range(j, len(x), 3):
            second, third = min(k + 1, last), min(k + 2, last)
            a = b = c = 0.0
            for i in range(x.shape[1]):
                weighted = weights[i] * x[j, i]
                a += weighted * x[k, i]
                b += weighted * x[second, i]
                c += weighted * x[third, i]
            out[j, third] = out[third, j] = c
            out[j, second] = out[second, j] = b
            out[j, k] = out[k, j] = a


@loops
def invert(matrix: Array, pivots: Array) -> None:
    """Invert a positive definite matrix in place, by Gauss-Jordan steps.

    `pivots` comes with the least that each may be, and gets what each was.
    """
    size = len(matrix)
    for k in range(size):
        if not matrix[k, k] <= pivots[k]:
            pivots[k] = matrix[k, k]
        scale, matrix[k, k] = 1 / pivots[k], 1.0
        for j in range(size):
            matrix[k, j] *= scale
        for i in range(size):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[k, j]


@kernel
def product(first: Array, second: Array) -> Array:
    """The first matrix times the transpose of the second."""
    out = np.empty((len(first), len(second)))
    for j in range(len(first)):
        for k in range(len(second)):
            total = 0.0
            for i in range(first.shape[1]):
                total += first[j, i] * second[k, i]
            out[j, k] = total
    return out


@kernel
def sandwich(outer: Array, inner: Array) -> Array:
    """A B A', for a symmetric B."""
    return product(product(outer, inner), outer)


@loops
def quadratic(matrix: Array, vector: Array) -> float:
    """v'Av."""
    total = 0.0
    for j in range(len(matrix)):
        for k in range(len(matrix)):
            total += vector[j] * matrix[j, k] * vector[k]
    return total


@loops
def scale(matrix: Array, factor: float) -> None:
    """Multiply a matrix in place."""
    for j in range(len(matrix)):
        for k in range(matrix.shape[1]):
            matrix[j, k] *= factor


@kernel
def corner(matrix: Array, rows: int, columns: int) -> Array:
    """A copy of the first rows and columns."""
    out = np.empty((rows, columns))
    for j in range(rows):
        for k in range(columns):
            out[j, k] = matrix[j, k]
    return out


@kernel
def filled(size: int, value: float) -> Array:
    """A vector of one value."""
    out = np.empty(size)
    for i in range(size):
        out[i] = value
    return out


@kernel
def zeros(rows: int, columns: int) -> Array:
    """A matrix of zeros."""
    out = np.empty((rows, columns))
    for j in range(rows):
        for k in range(columns):
            out[j, k] = 0.0
    return out
