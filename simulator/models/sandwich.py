"""Robust and cluster-robust covariances, with the corrections that R's sandwich package makes."""

from typing import Any, Literal, get_args

import numpy as np

from simulator.models.algebra import Array, group_sums, weighted_gram
from simulator.models.batch import Design

Se = Literal["model", "hc0", "hc1", "hc2", "hc3", "cluster"]


def check(se: str, groups: Any) -> None:
    """Refuse an unknown kind of SE, and groups that are missing or would be ignored."""
    if se not in get_args(Se):
        raise ValueError(f"se must be one of {', '.join(get_args(Se))}, but it is {se!r}.")
    if (se == "cluster") != (groups is not None):
        raise ValueError('se="cluster" and groups= go together. Give both or neither.')


def robust(design: Design, se: str, bread: Array, residuals: Array, weights: Array | float = 1.0) -> Array:
    """One of the covariances hc0 to hc3. `bread` is the inverse of X'WX."""
    x, squares = design.x, residuals**2
    if se == "hc1":
        squares *= (design.n / (design.n - x.shape[1]))[:, None]
    elif se != "hc0":
        rest = 1 - weights * ((bread @ x) * x).sum(axis=1)
        squares /= np.where(rest > 1e-10, rest if se == "hc2" else rest**2, np.nan)
    return bread @ weighted_gram(x, squares) @ bread


def clustered(design: Design, bread: Array, residuals: Array) -> tuple[Array, Array]:
    """The cluster-robust covariance, times G/(G - 1), and the number G of clusters."""
    scores = group_sums(design.x * residuals[:, None], design.arrays["groups"].astype(np.intp))
    count = (group_sizes(design) > 0).sum(axis=1)
    correction = np.where(count > 1, count / (count - 1), np.nan)
    return bread @ (scores @ scores.mT) @ bread * correction[:, None, None], count


def group_sizes(design: Design) -> Array:
    """The number of kept rows in each group, (1 or batch, groups)."""
    kept, codes = np.broadcast_arrays(design.kept, design.arrays["groups"])
    return group_sums(kept[:, None].astype(float), codes.astype(np.intp))[:, 0]
