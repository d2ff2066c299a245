"""Importing this loads the models that have been compiled before, so that forks of the process have them at once."""

from simulator.models.compiling import is_cached
from simulator.models.kernels.driver import MODELS, driver

for _name in MODELS:
    if is_cached(f"the {_name} fit"):
        driver(_name)
