"""Check a model's arrays, and have its kernel fit each replicate."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from simulator.models.fit import Array, Fit

_ABSENT, _NO_ORDER = np.empty((1, 0)), np.empty((1, 0), np.intp)

while_loading: Callable[[], AbstractContextManager[None]] = nullcontext  # a worker sets this, to stop its clock


class Rows(NamedTuple):
    """What a model takes besides x, with a value for each row."""

    y: Array
    weights: Array | None = None
    offset: Array | None = None
    trials: Array | None = None
    key: Array | None = None  # the groups or the times, by which the rows are sorted


def numbers(values: ArrayLike) -> Array:
    """An array of floats, with NaN for what is masked, None or pandas' NA."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan)
    try:
        return np.asarray(values, float)
    except TypeError:
        objects = np.asarray(values, object)
        return np.where(pd.isna(objects), np.nan, objects).astype(float)


def group_numbers(groups: ArrayLike) -> Array:
    """A number for each label, and NaN for a missing one."""
    if getattr(getattr(groups, "dtype", None), "kind", "O") in "biuf" and abs(found := numbers(groups)).max() < 2**53:
        return found
    labels = np.ma.asarray(groups, object).filled(np.nan) if np.ma.isMA(groups) else np.asarray(groups, object)
    codes = pd.factorize(labels.ravel())[0].reshape(labels.shape)
    return np.where(codes < 0, np.nan, codes)


@cache
def _driver(model: str) -> Any:
    with while_loading():
        from simulator.models.kernels.driver import driver

        return driver(model)


def fit_batch(
    model: str,
    x: ArrayLike,
    rows: Rows,
    settings: ArrayLike = (),
    nuisance: tuple[str, ...] = (),
    names: tuple[str, ...] = ("y", "weights", "offset", "trials", "groups"),
) -> Fit:
    """Fit a model to each replicate.

    `settings` are the kernel's, for all replicates or for each. `names` are those of the rows, for messages.
    """
    x, options = numbers(x), np.array(settings, float, ndmin=2)
    if x.ndim not in (2, 3) or 0 in x.shape:
        raise ValueError(f"x must be (batch, n, columns) or (n, columns), but its shape is {x.shape}.")
    has_batch, (n, columns) = x.ndim == 3 or np.ndim(settings) == 2, x.shape[-2:]
    x, arrays = np.ascontiguousarray((x if x.ndim == 3 else x[None]).mT), []
    batch = max(len(x), len(options))
    for name, values in zip(names, rows, strict=True):
        if values is None:
            arrays.append(_ABSENT)
            continue
        has_batch |= values.ndim == 2
        each = np.full(n, values) if values.ndim == 0 else np.ascontiguousarray(values)
        arrays.append(each if each.ndim == 2 else each[None])
        if arrays[-1].shape[1:] != (n,) or (batch > 1 and len(arrays[-1]) not in (1, batch)) or not values.size:
            raise ValueError(f"x has {batch} × {n} rows, so {name} cannot have the shape {values.shape}.")
        batch = max(batch, len(arrays[-1]))
    if len(options) not in (1, batch) or len(x) not in (1, batch):
        raise ValueError(f"There are {len(x)} replicates, but {len(options)} values of a setting.")
    key = arrays[-1]
    order = _NO_ORDER if key is _ABSENT or (key[:, 1:] >= key[:, :-1]).all() else key.argsort(axis=1)
    by_column, scalars = np.empty((3, batch, columns)), np.empty((4, batch))
    matrices = np.empty((1 + (model == "mixed"), batch, columns, columns))
    failures = np.zeros((batch, columns), np.int8)
    _driver(model)(x, *arrays, order, options, by_column, matrices, scalars, failures)
    at: Any = slice(None) if has_batch else 0
    return Fit(
        estimate=by_column[0, at],
        se=by_column[1, at],
        df=by_column[2, at],
        covariance=matrices[0, at],
        loglik=scalars[0, at],
        nuisance={name: scalars[i, at] for i, name in enumerate(nuisance, 1)},
        _failures=failures[at],
        _satterthwaite=(scalars[3, at], matrices[1, at]) if model == "mixed" else None,
    )
