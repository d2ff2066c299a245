"""The same values as plain outcomes, and in the forms that `derived`, `where` and named elements start from."""

import numpy as np


def generate(rng, batch):
    return rng.normal(size=(3, batch))


def plain(data):
    a, b, c = data
    return {"a": a, "b": b, "c": c, "error": np.abs(a - b), "kept": np.where(c < 1, a, np.nan)}


def raw(data):
    return dict(zip("abc", data, strict=True))


def named(data):
    return {"estimate": raw(data)}
