"""Regression models that fit a whole batch of replicates at once. They import nothing from the engine.

`x` is (batch, n, columns), or (n, columns) if replicates share it. Other arrays are (batch, n) or (n,). Rows with a
missing value are dropped for their replicate. A fit that fails gets NaN, and says why.
"""

from simulator.models.fit import Fit
from simulator.models.regressions import Se, cox, glm, mixed, ols, penalised, weibull

__all__ = ["Fit", "Se", "cox", "glm", "mixed", "ols", "penalised", "weibull"]
