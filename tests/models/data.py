"""Awkward data for the models. As a script, it writes the tables that reference.R reads."""

import sys

import numpy as np
import pandas as pd

from simulator import models

CASES = ("plain", "ties", "missing", "scales", "no_group_variance")


def table(case, seed=0, n=90):
    rng = np.random.RandomState(seed)  # whose numbers never change
    group, a, b = np.minimum(rng.geometric(0.2, n), 12), rng.normal(size=n), rng.normal(size=n)
    eta, noise = 0.6 * a - 0.3 * b, rng.normal(size=n)
    time, limit = rng.weibull(1.5, n) * np.exp(-eta / 1.5), rng.exponential(2, n)
    frame = pd.DataFrame({"a": a, "b": b, "group": group, "exposure": rng.normal(0, 0.3, n)})
    frame["y"] = eta + noise + rng.normal(size=13)[group]
    frame["yes"], frame["count"] = 1 * (rng.logistic(size=n) < eta), rng.poisson(np.exp(eta + frame.exposure))
    frame["time"], frame["event"] = np.minimum(time, limit), 1 * (time < limit)
    frame["weight"], frame["trials"] = rng.randint(1, 9, n) / 4, rng.randint(1, 9, n)
    frame["successes"] = rng.binomial(frame.trials, 1 / (1 + np.exp(-eta)))
    if case == "ties":
        frame["time"] = np.ceil(3 * frame.time)
    if case == "missing":
        frame = frame.mask(rng.random_sample(frame.shape) < 0.04).assign(group=group)
    if case == "scales":
        frame = frame.assign(a=2000 + a, b=1e-4 * b, time=1e4 * frame.time, y=1e4 + frame.y)
    if case == "no_group_variance":
        frame["y"] = eta + noise - pd.Series(noise).groupby(group).transform("mean")
    return frame


def fit(model, d):
    """One of the fits of reference.R, by its name there."""
    name, *settings = model.split()
    x = np.stack([np.ones_like(d["a"]), d["a"], d["b"]], axis=-1)
    errors = {"se": settings[0], "groups": d["group"] if settings == ["cluster"] else None} if settings else {}
    trials = {"trials": d["trials"], "weights": d["weight"]}
    if name == "penalised":
        response = {"gaussian": "y", "binomial": "yes", "poisson": "count"}[settings[0]]
        return models.penalised(x, d[response], settings[0], *map(float, settings[1:]))
    return {
        "ols": lambda: models.ols(x, d["y"], **errors),
        "weighted_ols": lambda: models.ols(x, d["y"], weights=d["weight"], **errors),
        "binomial": lambda: models.glm(x, d["yes"], **errors),
        "trials": lambda: models.glm(x, d["successes"], **trials, **errors),
        "poisson": lambda: models.glm(x, d["count"], "poisson", d["exposure"], **errors),
        "weighted_poisson": lambda: models.glm(x, d["count"], "poisson", weights=d["weight"], **errors),
        "firth_binomial": lambda: models.glm(x, d["yes"], firth=True),
        "firth_trials": lambda: models.glm(x, d["successes"], firth=True, **trials),
        "firth_poisson": lambda: models.glm(x, d["count"], "poisson", d["exposure"], firth=True),
        "mixed": lambda: models.mixed(x, d["y"], d["group"]),
        "mixed_ml": lambda: models.mixed(x, d["y"], d["group"], reml=False),
        "cox": lambda: models.cox(x[..., 1:], d["time"], d["event"]),
        "weibull": lambda: models.weibull(x, d["time"], d["event"]),
        "exponential": lambda: models.weibull(x, d["time"], d["event"], shape=1),
    }[name]()


if __name__ == "__main__":
    for name in CASES:
        table(name).to_csv(f"{sys.argv[1]}/{name}.csv", index=False)
