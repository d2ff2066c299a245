"""Linear algebra on many small matrices, in which one that is singular only gets values that are not finite."""

import numpy as np

Array = np.ndarray


def invert(matrices: Array) -> tuple[Array, Array]:
    """The inverses and the pivots of positive definite matrices, by Gauss-Jordan steps on all of them at once."""
    work = matrices.transpose(1, 2, 0).copy()
    pivots = np.empty(work.shape[1:])
    for k in range(len(work)):
        pivots[k], column = work[k, k], work[:, k].copy()
        work[:, k], work[k, k] = 0, 1
        row = work[k] / pivots[k]
        work -= column[:, None] * row
        work[k] = row
    return work.transpose(2, 0, 1).copy(), pivots.T


def times(matrices: Array, vectors: Array) -> Array:
    """Each matrix times its vector."""
    return (matrices @ vectors[..., None])[..., 0]


def predict(coefficients: Array, x: Array) -> Array:
    """The linear predictor (batch, n), for x of the shape (batch, columns, n)."""
    return (coefficients[:, None] @ x)[:, 0]


def weighted_gram(x: Array, weights: Array) -> Array:
    """X'WX."""
    return (x * weights[:, None]) @ x.mT


def diagonal(matrices: Array) -> Array:
    """Each matrix's diagonal."""
    return matrices.diagonal(axis1=1, axis2=2)


def group_codes(groups: Array) -> Array:
    """Each row's labels as 0, 1, ..."""
    order = groups.argsort(axis=1, kind="stable")
    ordered, codes = np.take_along_axis(groups, order, 1), np.zeros(groups.shape, np.intp)
    np.put_along_axis(codes, order[:, 1:], np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1), 1)
    return codes


def group_sums(values: Array, codes: Array) -> Array:
    """The sums (batch, columns, groups) of values (batch, columns, n), for codes of the shape (1 or batch, n)."""
    (batch, columns, _), count = values.shape, codes.max() + 1
    if len(codes) == 1 and (np.diff(codes[0]) >= 0).all():
        return np.add.reduceat(values, np.searchsorted(codes[0], np.arange(count)), axis=2)
    bins = codes[:, None] + count * np.arange(batch * columns).reshape(batch, columns, 1)
    return np.bincount(bins.ravel(), values.ravel(), batch * columns * count).reshape(batch, columns, count)
