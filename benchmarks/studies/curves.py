"""Curves whose root is known. Each rises or falls through its target at `root`."""

import numpy as np
from scipy.special import ndtr, ndtri


def curve(x, family, root, shape, target):
    if family == "power curve":  # of a two-sided z test, in the sample size or in the effect
        shift = (1.959964 + ndtri(target)) * (x / root) ** shape
        return ndtr(shift - 1.959964)
    if family == "exponential":
        return target * np.exp(np.clip(shape * (x / root - 1), -300, 300))
    return target * (x / root) ** shape


def generate(rng, batch, x: float, family, root, shape, target, noise, scale):
    mean = curve(x, family, root, shape, target)
    if family == "power curve":
        return 1.0 * (rng.random(batch) < mean)
    return rng.exponential(mean, batch) if noise == "exponential" else rng.normal(mean, scale * target, batch)


def value(data):
    return {"y": data}
