"""The two-sample t test, drawn from its sufficient statistics. Each `copy` has its own random numbers."""

import numpy as np


def generate(rng, batch, n, shift, copy):
    df = 2 * n - 2
    return rng.normal(shift, np.sqrt(2 / n), batch), rng.chisquare(df, batch) / df


def student(data, n):
    difference, variance = data
    return {"estimate": difference, "se": np.sqrt(2 * variance / n), "df": np.full(len(variance), 2 * n - 2)}
