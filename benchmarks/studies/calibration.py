"""Two correlated estimates of 1 with noisy standard errors, repeated as many independent studies."""

import numpy as np


def generate(rng, batch, law, shift, copy):
    if law == "normal":
        errors = rng.standard_normal((2, batch))
    elif law == "skewed":
        errors = rng.standard_exponential((2, batch)) - 1
    else:  # with σ = 1.5, scaled to variance 1
        errors = (rng.lognormal(-1.125, 1.5, (2, batch)) - 1) / np.sqrt(np.expm1(2.25))
    return 1 + shift + errors, np.sqrt(rng.chisquare(20, batch) / 20)


def first(data):
    return {"estimate": data[0][0], "se": data[1], "rounded": np.round(data[0][0]).clip(0, 2)}


def second(data):
    return {"estimate": 0.7 * data[0][0] + 0.3 * data[0][1], "se": data[1]}


def inverse(estimate):
    return 1 / estimate


def trimmed_mean(estimate):
    cut = len(estimate) // 10
    return np.sort(estimate)[cut : len(estimate) - cut].mean()


def median_error(estimate):
    return np.median(np.abs(estimate - 1))


def correlation(estimate, se):
    return np.corrcoef(estimate, se)[0, 1]
