"""How well `crossing` finds exact roots from coarse brackets: the figures in docs/measures.md.

Usage: python crossing.py [SEARCHES [SEED]]
"""

import json
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import simulator

STUDY = str(Path(__file__).parent / "studies" / "t_test.py")


def power(n, shift):
    df, centre = 2 * n - 2, shift * math.sqrt(n / 2)
    return stats.nct.sf(stats.t.isf(0.025, df), df, centre) + stats.nct.sf(stats.t.isf(0.025, df), df, -centre)


def width(n):
    df = 2 * n - 2
    mean_sd = math.sqrt(2 / df) * math.exp(special.gammaln((df + 1) / 2) - special.gammaln(df / 2))
    return 2 * stats.t.isf(0.025, df) * mean_sd * math.sqrt(2 / n)


# Each has a design, the measure, the factor, the target and the exact curve.
CASES = {
    "n for 80% power": ({"n": [10, 500], "shift": 0.5}, "rejection", "n", 0.8, lambda n: power(n, 0.5)),
    "shift for 80% power": ({"n": 30, "shift": [0.05, 1.5]}, "rejection", "shift", 0.8, lambda d: power(30, d)),
    "n for a width of 0.8": ({"n": [5, 400], "shift": 0}, "width", "n", 0.8, width),
}


def searches(folder, case, count, replicates=2000, **more):
    """The exact root, a row for each of some independent searches, and the mean replicates of one."""
    design, measure, factor, value, curve = CASES[case]
    config = {
        "study": STUDY,
        "seed": 1,
        "replicates": replicates,
        "design": design | {"copy": range(count)},
        "methods": ["student"],
        "measures": [{measure: {"df": "df"}}, {"crossing": {"of": measure, "factor": factor, "value": value}}],
    }
    summary = simulator.run(config | more, folder, 2, report=False, quiet=True).summary
    cells = json.loads((Path(folder) / "_simulator" / "cells.json").read_text())
    spent = sum({cell["key"]: cell["replicates"] for cell in sorted(cells, key=lambda c: c["replicates"])}.values())
    root = optimize.brentq(lambda x: curve(x) - value, design[factor][0], design[factor][1] / 2)
    return root, summary[summary.measure == "crossing"], spent / count


FAMILIES = {"power": (0.3, 3), "reciprocal": (-2, -0.5), "exponential": (-3, 3), "power curve": (0.5, 1)}


def random_curve(rng, family):
    """The parameters of a curve, and a bracket of 3 to 1,000 fold with the root anywhere in it."""
    low, ratio, shape = 10 ** rng.uniform(-2, 1), 10 ** rng.uniform(0.5, 3), rng.uniform(*FAMILIES[family])
    if family == "exponential":
        shape = math.copysign(max(abs(shape), 0.5), shape)
    parameters = {
        "family": family,
        "root": low * ratio ** rng.uniform(),
        "shape": shape,
        "target": float(rng.choice([0.5, 0.8, 0.9, 0.95])),
        "noise": str(rng.choice(["exponential", "normal"])),
        "scale": 10 ** rng.uniform(-1.5, 0.3),
    }
    return parameters | {"x": [low, low * ratio]}


def random_searches(folder, count, seed):
    """For each of some random curves: its family, whether a crossing was found, and whether its interval holds."""
    rng = np.random.default_rng(seed)
    curves = pd.DataFrame([random_curve(rng, list(FAMILIES)[i % 4]) for i in range(count)])
    found = []
    for target, alike in curves.groupby("target"):
        config = {
            "study": str(Path(STUDY).with_name("curves.py")),
            "seed": seed,
            "replicates": 2000,
            "design": alike.to_dict("records"),
            "methods": ["value"],
            "measures": ["mean", {"crossing": {"of": "mean", "factor": "x", "value": target}}],
        }
        summary = simulator.run(config, Path(folder, str(target)), 2, report=False, quiet=True).summary
        found.append(summary[summary.measure == "crossing"][["root", "value", "mcse", "mc_low", "mc_high"]])
    rows = curves.merge(pd.concat(found), "left", on="root")
    return rows.assign(is_found=rows.value.notna(), holds=rows.root.between(rows.mc_low, rows.mc_high))


def coverage(root, rows):
    return ((rows.mc_low <= root) & (root <= rows.mc_high)).mean()


def rmse(root, rows):
    return math.sqrt(((rows.value - root) ** 2).mean())


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 400
    with tempfile.TemporaryDirectory() as scratch:
        rows = random_searches(scratch, count * 5 // 2, int(sys.argv[2]) if sys.argv[2:] else 1)
    for family, alike in [("all random curves", rows), *rows.groupby("family")]:
        print(f"{family}: {alike.is_found.sum()} of {len(alike)} found, and {alike.holds.mean():.1%} hold the root")
    precise = {"replicates": 10**5, "precision": {"of": "crossing", "mcse": 0.55}}
    for case, more in [*((case, {}) for case in CASES), ("n for 80% power", precise)]:
        with tempfile.TemporaryDirectory() as scratch:
            root, rows, spent = searches(scratch, case, count, **more)
        errors = f"RMSE {rmse(root, rows):.3g}, median MCSE {rows.mcse.median():.3g}"
        print(
            f"{case}: root {root:.4g}, {len(rows)} found, coverage {coverage(root, rows):.1%}, {errors}, {spent:,.0f}"
        )
