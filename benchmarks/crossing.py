"""How well `crossing` finds exact roots from coarse brackets: the figures in docs/measures.md.

Usage: python crossing.py [SEARCHES]
"""

import json
import math
import sys
import tempfile
from pathlib import Path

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


def coverage(root, rows):
    return ((rows.mc_low <= root) & (root <= rows.mc_high)).mean()


def rmse(root, rows):
    return math.sqrt(((rows.value - root) ** 2).mean())


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 400
    precise = {"replicates": 10**5, "precision": {"of": "crossing", "mcse": 0.55}}
    for case, more in [*((case, {}) for case in CASES), ("n for 80% power", precise)]:
        with tempfile.TemporaryDirectory() as scratch:
            root, rows, spent = searches(scratch, case, count, **more)
        errors = f"RMSE {rmse(root, rows):.3g}, median MCSE {rows.mcse.median():.3g}"
        print(
            f"{case}: root {root:.4g}, {len(rows)} found, coverage {coverage(root, rows):.1%}, {errors}, {spent:,.0f}"
        )
