"""Awkward data for the models. As a script, it writes the tables that reference.R reads."""

import sys

import numpy as np
import pandas as pd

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
    if case == "ties":
        frame["time"] = np.ceil(3 * frame.time)
    if case == "missing":
        frame = frame.mask(rng.random_sample(frame.shape) < 0.04).assign(group=group)
    if case == "scales":
        frame = frame.assign(a=2000 + a, b=1e-4 * b, time=1e4 * frame.time, y=1e4 + frame.y)
    if case == "no_group_variance":
        frame["y"] = eta + noise - pd.Series(noise).groupby(group).transform("mean")
    return frame


if __name__ == "__main__":
    for name in CASES:
        table(name).to_csv(f"{sys.argv[1]}/{name}.csv", index=False)
