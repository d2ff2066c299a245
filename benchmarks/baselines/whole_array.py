"""A study's own functions on one whole array, storing the same table.

Usage: python whole_array.py STUDY.py METHOD N REPLICATES OUT_DIR
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

study, method, n, replicates, out = sys.argv[1:]
names, n, replicates = runpy.run_path(study), int(n), int(replicates)
outcomes = names[method](names["generate"](np.random.default_rng(1), replicates, n))
table = pd.DataFrame({"n": n, "replicate": np.arange(replicates), **outcomes})
Path(out).mkdir(parents=True, exist_ok=True)
table.to_parquet(Path(out, f"{method}.parquet"), index=False)
print(table[list(outcomes)].agg(["mean", "sem"]))
