"""A user's vectorised study in which memory and storage dominate: simple statistics of normal samples."""


def generate(rng, batch, n, copy=0):
    return rng.standard_normal((batch, n))


def moments(data):
    centred = data - data.mean(axis=-1, keepdims=True)
    return {"estimate": data.mean(axis=-1), "variance": (centred**2).mean(axis=-1), "top": data.max(axis=-1)}
