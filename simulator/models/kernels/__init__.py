"""Each model's fit of one replicate, in plain loops that numba compiles. `driver.py` runs one over a batch."""
