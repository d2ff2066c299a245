"""The linear model with a random intercept, by REML.

Let r be the ratio of the groups' variance to the residual one, z a row's columns and response, and s the sum of z over
a group of m rows. Everything follows from A(r) = Σ z z' - Σ s s' r/(1 + r m). With q the squares that A leaves of the
response and ν = n - columns, the deviance is ν log q + log |A of the columns| + Σ log(1 + r m), up to a constant.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simulator.models.algebra import Array, diagonal, group_sums, invert, predict, times, weighted_gram
from simulator.models.batch import Design, Fit, Solution, fit_batch
from simulator.models.sandwich import group_sizes

ITERATIONS = 50
STEP = 1e-7  # in log(1 + r × the mean size of a group), where the deviance is nearly convex
FLAT = 1e-8


def mixed(x: ArrayLike, y: ArrayLike, groups: ArrayLike) -> Fit:
    """Fit linear models with a random intercept for each group, by REML.

    Args:
        x: The columns, with one of ones for an intercept.
        y: The responses.
        groups: Each row's group.

    Returns:
        The `Fit`, with Satterthwaite's df, the REML log-likelihood, and `variance` and `group_variance`.
    """
    return fit_batch(_solve, x, y=y, groups=groups)


class _Profile(NamedTuple):
    """The deviance at one ratio."""

    inverse: Array  # of A
    pivots: Array
    fall: Array  # minus the derivative of A
    slope: Array
    curvature: Array


def _profile(ratio: Array, within: Array, sums: Array, sizes: Array, df: Array) -> _Profile:
    shrink = 1 / (1 + ratio[:, None] * sizes)
    inverse, pivots = invert(within + weighted_gram(sums, shrink / np.maximum(sizes, 1)))
    fall, bend = weighted_gram(sums, shrink**2), weighted_gram(sums, 2 * sizes * shrink**2 * shrink)
    last, corner, product = inverse[:, -1], inverse[:, -1, -1], inverse @ fall
    pulled = times(fall, last)
    first = np.vecdot(last, pulled) / corner
    second = (2 * np.vecdot(pulled, times(inverse, pulled)) - np.vecdot(last, times(bend, last))) / corner
    slope = np.vecdot(sizes, shrink) - diagonal(product).sum(axis=1) - (df - 1) * first
    traces = (inverse * bend - product * product.mT).reshape(len(ratio), -1).sum(axis=1)
    curvature = traces - (df - 1) * (second - first**2) - np.vecdot(sizes * shrink, sizes * shrink)
    return _Profile(inverse, pivots, fall, slope, curvature)


def _minimise(start: Array, size: Array, *data: Array) -> tuple[Array, _Profile]:
    """The best ratio, which is NaN where the data do not determine it, and the profile there."""
    position, active = start.copy(), np.arange(len(start))
    ratios, low, high = np.full(len(start), np.nan), np.full(len(start), -1.0), np.full(len(start), np.inf)
    found = None
    for _ in range(ITERATIONS):
        ratio, stretch = np.expm1(position) / size, np.exp(position) / size
        profile = _profile(ratio, *data)
        found = found or profile
        slope = profile.slope * stretch
        curvature = profile.curvature * stretch**2 + slope
        step = (-slope / np.maximum(curvature, FLAT)).clip(-3, 3)
        is_done = ((abs(step) < STEP) & (curvature > FLAT)) | ((position == 0) & (slope > FLAT))
        ratios[active[is_done]] = ratio[is_done]
        for whole, own in zip(found, profile, strict=True):
            whole[active[is_done]] = own[is_done]
        low, high = np.where(slope < 0, position, low), np.where(slope > 0, position, high)
        position = np.maximum(position + step, 0)
        position = np.where((low < position) & (position < high), position, (np.maximum(low, 0) + high) / 2)
        if not (goes_on := ~is_done & np.isfinite(position + step)).any():
            break
        if not goes_on.all():
            active, position, low, high, size, *rest = (a[goes_on] for a in (active, position, low, high, size, *data))
            data = tuple(rest)
    assert found
    return ratios, found


def _solve(design: Design) -> Solution:
    x, y, codes = design.x, design.arrays["y"], design.arrays["groups"].astype(np.intp)
    batch, columns = max(len(x), len(y), len(codes)), x.shape[1]
    ordinary = design.regress(y)  # fitting its residuals keeps a large mean from cancelling
    z = np.empty((batch, columns + 1, x.shape[2]))
    z[:, :-1], z[:, -1] = x, y - predict(ordinary, x)
    sums, n = group_sums(z, codes), np.broadcast_to(design.n, batch)
    sizes = np.broadcast_to(group_sizes(design), (batch, sums.shape[2]))
    between, count, df = weighted_gram(sums, 1 / np.maximum(sizes, 1)), (sizes > 0).sum(axis=1), n - columns
    within = z @ z.mT - between
    anova = (between[:, -1, -1] / np.maximum(count - 2, 1)) / (within[:, -1, -1] / (n - count))
    start = np.where((count > 1) & (count < n) & (df > 1), np.log(np.maximum(anova, 1)), np.nan)
    ratio, profile = _minimise(start, n / count, within, sums, sizes, df)

    last, corner = profile.inverse[:, -1, :-1], profile.inverse[:, -1, -1]
    unscaled = profile.inverse[:, :-1, :-1] - last[:, :, None] * last[:, None] / corner[:, None, None]
    variance = 1 / (corner * df)
    # Satterthwaite's df, from how each coefficient's log variance changes with the ratio.
    change = design.variances(unscaled @ profile.fall[:, :-1, :-1] @ unscaled) / design.variances(unscaled)
    change -= (np.vecdot(profile.inverse[:, -1], times(profile.fall, profile.inverse[:, -1])) / corner)[:, None]
    satterthwaite = 1 / (1 / df[:, None] + np.where(ratio[:, None] > 0, change**2 / profile.curvature[:, None], 0))
    deviance = df * (1 + np.log(2 * np.pi * variance)) + np.log(profile.pivots[:, :-1]).sum(axis=1)
    deviance += np.log1p(ratio[:, None] * sizes).sum(axis=1)
    if design.back is not None:
        deviance -= 2 * np.log(abs(diagonal(design.back))).sum(axis=1)
    nuisance = {"variance": variance, "group_variance": ratio * variance}
    estimate = ordinary - last / corner[:, None]
    return Solution(estimate, unscaled * variance[:, None, None], -deviance / 2, satterthwaite, nuisance)
