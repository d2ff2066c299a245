"""A user's vectorised study in which arithmetic dominates: a robust location estimate by reweighting."""

import numpy as np


def generate(rng, batch, n):
    return rng.standard_t(3, (batch, n))


def robust(data):
    centre = np.median(data, axis=-1, keepdims=True)
    for _ in range(10):
        weights = np.exp(-np.log1p((data - centre) ** 2))
        centre = (weights * data).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)
    return {"estimate": centre[:, 0]}
