"""Regression models that fit a whole batch of replicates at once. They import nothing from the engine.

`x` is (batch, n, columns), or (n, columns) if replicates share it. Other arrays are (batch, n) or (n,). Rows with NaN
are dropped for their replicate. A replicate that is singular, separated or does not converge gets NaN.
"""

from simulator.models.batch import Fit
from simulator.models.generalised import glm
from simulator.models.linear import ols
from simulator.models.multilevel import mixed
from simulator.models.survival import cox, weibull

__all__ = ["Fit", "cox", "glm", "mixed", "ols", "weibull"]
