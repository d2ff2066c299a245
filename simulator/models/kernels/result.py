"""Where a kernel puts the fit of one replicate."""

import math
from typing import NamedTuple

import numpy as np

from simulator.models.compiling import loops
from simulator.models.fit import Failure

Array = np.ndarray

NO_SE, REDUNDANT, DIVERGES, NO_ROWS, INFINITE, NO_EVENTS, NO_CONVERGENCE, NO_GROUP_VARIANCE, NO_RESIDUAL_VARIANCE = (
    int(failure) for failure in list(Failure)[1:]
)
LOGLIK = 0  # among the scalars. The nuisance parameters follow it


class Result(NamedTuple):
    estimate: Array
    se: Array
    df: Array
    covariance: Array
    change: Array  # for a mixed model
    scalars: Array
    failures: Array  # of each coefficient


@loops
def fail(result: Result, failure: int) -> None:
    """Mark the whole fit as failed."""
    for j in range(len(result.failures)):
        result.failures[j] = failure


@loops
def blank_failures(result: Result) -> None:
    """Fill in the SEs, and put NaN wherever a value has failed."""
    failures, columns = result.failures, len(result.failures)
    for j in range(columns):
        result.se[j] = math.sqrt(result.covariance[j, j])
        if failures[j]:
            result.se[j] = result.df[j] = np.nan
            for k in range(columns):
                result.covariance[j, k] = result.covariance[k, j] = np.nan
        if failures[j] > NO_SE:
            result.estimate[j] = np.nan
    if failures[0] > DIVERGES:
        for k in range(len(result.scalars)):
            result.scalars[k] = np.nan
