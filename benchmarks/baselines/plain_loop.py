"""The functions of joblib_loop.py in a loop on one core. Usage: python plain_loop.py REPLICATES OUT"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib_loop import generate, trimmed

rng, rows = np.random.default_rng(1), []
for _ in range(int(sys.argv[1])):
    rows.append(trimmed(generate(rng, 50), 50))
Path(sys.argv[2]).mkdir(exist_ok=True)
pd.DataFrame(rows).to_parquet(Path(sys.argv[2], "rows.parquet"))
