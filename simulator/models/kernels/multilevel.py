"""The linear model with a random intercept.

Let r be the ratio of the groups' variance to the residual one, z a row's columns and response, and s the sum of z over
a group of m rows. Everything follows from A(r) = Σ z z' - Σ s s' r/(1 + r m). With q the squares that A leaves of the
response, the deviance is ν log q + Σ log(1 + r m), up to a constant. For maximum likelihood ν is n. For REML it is
n - columns, and log |A of the columns| is added.

The deviance may have several minima. q falls with r and the rest rises, so a scan from r = 0 can stop where the rest
alone rules out anything better. It goes in u = log(1 + r × the largest m), and Newton's method refines each dip.
"""

import math
from typing import NamedTuple

import numpy as np

from simulator.models.compiling import kernel, loops
from simulator.models.kernels.algebra import (
    corner,
    dot,
    filled,
    invert,
    predict,
    product,
    quadratic,
    sandwich,
    scale,
    times,
    weighted_gram,
)
from simulator.models.kernels.design import Design, as_given, regress, report
from simulator.models.kernels.result import LOGLIK, NO_GROUP_VARIANCE, NO_RESIDUAL_VARIANCE, Result, fail

Array = np.ndarray

SPACING, POINTS = 0.4, 60  # of the scan
PRECISION = 1e-7  # in u
FLAT = 1e-8
RESIDUAL_DF = 3  # among the result's scalars


class Groups(NamedTuple):
    """All that the deviance depends on."""

    within: Array  # Σ z z' about the groups' means
    between: Array  # for each size m, Σ s s'/m over the groups of that size
    sizes: Array
    counts: Array  # of the groups of each size
    largest: float
    df: float  # ν
    is_reml: bool


class Profile(NamedTuple):
    """The deviance's derivatives in r, and what they were made from."""

    slope: float
    curvature: float
    inverse: Array  # of A's block for the columns
    shift: Array  # the coefficients of the response in A
    squares: float  # q
    fall: Array  # minus the derivative of A
    rate: float  # minus that of log q


@kernel
def fit(design: Design, settings: Array, result: Result) -> None:
    """Its one setting is whether to use REML."""
    p, n = len(design.x), len(design.rows.y)
    estimate = regress(design, design.rows.y)  # fitting its residuals keeps a large mean from cancelling
    groups = _groups(design, estimate, settings[0] > 0)
    if not 1 < dot(groups.counts, design.rows.weights) < n or n <= p + 1:
        fail(result, NO_GROUP_VARIANCE)
        return
    u, at, failure = _lowest(groups)
    if failure:
        fail(result, failure)
        return
    ratio, variance = math.expm1(u) / groups.largest, at.squares / groups.df
    for j in range(p):
        estimate[j] += at.shift[j]
    # Satterthwaite: for a contrast l, 1/df = 1/ν + (l' change l / l' covariance l)².
    change, covariance = sandwich(at.inverse, corner(at.fall, p, p)), at.inverse
    for j in range(p):
        for k in range(p):
            change[j, k] -= at.rate * covariance[j, k]
    scale(change, variance / math.sqrt(at.curvature) if ratio > 0 else 0.0)
    scale(covariance, variance)
    report(design, estimate, covariance, np.nan, result)
    change = as_given(design, change)
    for j in range(len(change)):
        result.df[j] = 1 / (1 / groups.df + (change[j, j] / result.covariance[j, j]) ** 2)
        for k in range(len(change)):
            result.change[j, k] = change[j, k]
    deviance = _deviance(groups, u, np.empty((p + 1, p + 1)))[0] + groups.df * (1 + math.log(2 * math.pi / groups.df))
    result.scalars[LOGLIK] = -deviance / 2 + (_log_determinant(design.back) if groups.is_reml else 0.0)
    result.scalars[1], result.scalars[2], result.scalars[RESIDUAL_DF] = variance, ratio * variance, groups.df


@loops
def _log_determinant(back: Array) -> float:
    """Of the change of columns, in which each new column is last used by the given one that it was made from."""
    total = 0.0
    for k in range(back.shape[1]):
        j = len(back) - 1
        while back[j, k] == 0:
            j -= 1
        total += math.log(abs(back[j, k]))
    return total


@kernel
def _groups(design: Design, ordinary: Array, is_reml: bool) -> Groups:
    x, rows, p = design.x, design.rows, len(design.x)
    n, residuals = len(rows.y), np.empty(len(rows.y))
    predict(x, ordinary, rows.offset, residuals)
    for i in range(n):
        residuals[i] = rows.y[i] - residuals[i]
    room, members = np.empty((p + 1, n)), np.empty(n)
    count = _sum_groups(x, residuals, rows.key, room, members)
    sums, shares, s = corner(room, p + 1, count), np.empty(count), np.empty(p + 1)
    most = min(count, int(math.sqrt(2 * n)) + 1)  # different sizes add up to at most n
    between = np.empty((most, p + 1, p + 1))
    sizes, counts, kinds, largest = np.empty(most), filled(most, 0.0), 0, 0.0
    for group in range(count):
        size = members[group]
        if size == 0:  # it has been taken with an earlier one
            continue
        for other in range(count):
            shares[other] = 0.0
            if members[other] == size:
                shares[other], members[other] = 1 / size, 0.0
                counts[kinds] += 1
        weighted_gram(sums, shares, between[kinds])
        sizes[kinds], largest = size, max(largest, size)
        kinds += 1
    within = np.empty((p + 1, p + 1))
    times(x, residuals, s)
    s[p] = dot(residuals, residuals)
    for j in range(p + 1):
        for k in range(p + 1):
            within[j, k] = design.gram[j, k] if max(j, k) < p else s[min(j, k)]
            for kind in range(kinds):
                within[j, k] -= between[kind, j, k]
    df = float(len(rows.y) - (p if is_reml else 0))
    return Groups(within, between, sizes[:kinds], counts[:kinds], largest, df, is_reml)


@loops
def _sum_groups(x: Array, residuals: Array, key: Array, sums: Array, members: Array) -> int:
    """Fill in each group's s and m. Returns the number of groups."""
    count = 0
    for i in range(len(key)):
        is_new = i == 0 or key[i] != key[i - 1]
        count += is_new
        group = np.uintp(count - 1)
        members[group] = 1 if is_new else members[group] + 1
        for j in range(len(x)):
            sums[j, group] = x[j, i] if is_new else sums[j, group] + x[j, i]
        sums[len(x), group] = residuals[i] if is_new else sums[len(x), group] + residuals[i]
    return count


@kernel
def _lowest(groups: Groups) -> tuple[float, Profile, int]:
    """The u with the lowest deviance and the profile there, or else the failure."""
    work, scan = np.empty(groups.within.shape), np.empty(POINTS)
    least_fit = _deviance(groups, POINTS * SPACING, work)[1]
    count, lowest, highest = 0, np.inf, -np.inf
    while count < POINTS:
        scan[count], fit = _deviance(groups, count * SPACING, work)
        lowest, highest, count = min(lowest, scan[count]), max(highest, scan[count]), count + 1
        if count > 1 and scan[count - 1] - fit + least_fit > lowest:
            break
    best, found, failure = np.inf, 0.0, 0
    for i in range(count - 1):
        if (i == 0 or scan[i] <= scan[i - 1]) and scan[i] < scan[i + 1]:
            vertex = (scan[i - 1] - scan[i + 1]) / (scan[i - 1] - 2 * scan[i] + scan[i + 1]) / 2 if i else 0.0
            u, at = _refined(groups, (i + vertex) * SPACING, max(i - 1, 0) * SPACING, (i + 1) * SPACING)
            deviance = _deviance(groups, u, work)[0]
            if deviance < best:
                best, found, profile = deviance, u, at
    if not abs(scan[min(count - 1, 10)] - scan[0]) + abs(scan[1] - scan[0]) > FLAT:
        failure = NO_GROUP_VARIANCE if scan[0] > -np.inf else NO_RESIDUAL_VARIANCE
    elif not best <= lowest + FLAT or found > (POINTS - 10) * SPACING:
        failure = NO_RESIDUAL_VARIANCE
    return found, _profile(groups, 0.0) if failure else profile, failure


@kernel
def _refined(groups: Groups, u: float, low: float, high: float) -> tuple[float, Profile]:
    """A minimum between two values of u, by Newton's steps, or by halving where those would leave them."""
    for _ in range(60):
        at, stretch = _profile(groups, u), math.exp(u) / groups.largest
        slope = at.slope * stretch
        step = -slope / max(at.curvature * stretch**2 + slope, FLAT)
        if abs(step) < PRECISION or (u == 0 and slope >= 0) or high - low < PRECISION:
            break
        low, high = (u, high) if slope < 0 else (low, u)
        u = u + step if low < u + step < high else (low + high) / 2
    return u, at


@loops
def _combine(groups: Groups, ratio: float, order: int, out: Array) -> None:
    """A(r) for the order 0, minus its derivative for 1, and its second derivative for 2."""
    for j in range(len(out)):
        for k in range(len(out)):
            out[j, k] = 0.0 if order else groups.within[j, k]
    for kind, size in enumerate(groups.sizes):
        factor = shrink = 1 / (1 + ratio * size)
        for power in range(1, order + 1):
            factor *= power * size * shrink
        for j in range(len(out)):
            for k in range(len(out)):
                out[j, k] += factor * groups.between[kind, j, k]


@loops
def _deviance(groups: Groups, u: float, work: Array) -> tuple[float, float]:
    """The deviance, and its part ν log q."""
    ratio, p, rest = math.expm1(u) / groups.largest, len(work) - 1, 0.0
    _combine(groups, ratio, 0, work)
    for k in range(p):
        for i in range(k + 1, p + 1):
            factor = work[i, k] / work[k, k]
            for j in range(k + 1, i + 1):
                work[i, j] -= factor * work[j, k]
        if groups.is_reml:
            rest += np.log(work[k, k])
    for kind, size in enumerate(groups.sizes):
        rest += groups.counts[kind] * math.log1p(ratio * size)
    fit = groups.df * math.log(work[p, p]) if work[p, p] > 0 else -np.inf
    return fit + rest, fit


@kernel
def _profile(groups: Groups, u: float) -> Profile:
    ratio, p = math.expm1(u) / groups.largest, len(groups.within) - 1
    a, fall, bend = np.empty((p + 1, p + 1)), np.empty((p + 1, p + 1)), np.empty((p + 1, p + 1))
    for order, matrix in enumerate((a, fall, bend)):
        _combine(groups, ratio, order, matrix)
    inverse, shift, residual, pulled = corner(a, p, p), np.empty(p), filled(p + 1, 1.0), np.empty(p + 1)
    invert(inverse, filled(p, 0.0))
    times(inverse, a[p], shift)
    for j in range(p):
        residual[j] = -shift[j]
    squares = dot(residual, a[p])
    times(fall, residual, pulled)
    rate = dot(residual, pulled) / squares
    slope = -groups.df * rate
    curvature = groups.df * ((quadratic(bend, residual) - 2 * quadratic(inverse, pulled)) / squares - rate**2)
    for kind, size in enumerate(groups.sizes):
        slope += groups.counts[kind] * size / (1 + ratio * size)
        curvature -= groups.counts[kind] * (size / (1 + ratio * size)) ** 2
    if groups.is_reml:
        turned = product(inverse, corner(fall, p, p))
        for j in range(p):
            slope -= turned[j, j]
            for k in range(p):
                curvature += inverse[j, k] * bend[j, k] - turned[j, k] * turned[k, j]
    return Profile(slope, curvature, inverse, shift, squares, fall, rate)
