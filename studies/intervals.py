"""95% intervals for the mean of exponential data. A model for a study written one replicate at a time."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt
from scipy.special import stdtrit

Resamples = Annotated[int, Ge(39)]
TAILS = [0.025, 0.975]


def generate(rng: np.random.Generator, n: Annotated[int, Ge(8)], mean: Annotated[float, Gt(0)] = 1) -> np.ndarray:
    """n exponential values with this mean."""
    return rng.exponential(mean, n)


def _se(samples: np.ndarray) -> np.ndarray:
    return samples.std(axis=-1, ddof=1) / np.sqrt(samples.shape[-1])


def student(data: np.ndarray) -> dict[str, float]:
    """The mean ± a t quantile times its standard error. Returns estimate, lower and upper."""
    lower, upper = data.mean() + stdtrit(len(data) - 1, TAILS) * _se(data)
    return {"estimate": data.mean(), "lower": lower, "upper": upper}


def percentile(data: np.ndarray, rng: np.random.Generator, resamples: Resamples) -> dict[str, float]:
    """The middle 95% of the means of resamples. Returns estimate, lower and upper."""
    lower, upper = np.quantile(rng.choice(data, (resamples, len(data))).mean(axis=-1), TAILS)
    return {"estimate": data.mean(), "lower": lower, "upper": upper}


def bootstrap_t(data: np.ndarray, rng: np.random.Generator, resamples: Resamples) -> dict[str, float]:
    """The t interval, with quantiles from the t statistics of resamples. Returns estimate, lower and upper."""
    samples = rng.choice(data, (resamples, len(data)))
    with np.errstate(divide="ignore"):  # a resample of one repeated value has an infinite t
        t = (samples.mean(axis=-1) - data.mean()) / _se(samples)
    upper, lower = data.mean() - np.quantile(t, TAILS) * _se(data)
    return {"estimate": data.mean(), "lower": lower, "upper": upper}
