# yaml-language-server: $schema=schema.json
title: The mean against the median
study: ../studies/NAME.py  # relative to this file
seed: 1
replicates: 10_000         # raise it later: only the new ones are computed

design:                    # every combination of levels is a condition; the study gets them by name
  n: [10, 20, 40, 80]
  df: {heavy: 4, light: 30}  # named levels: code gets the value, tables show the name

methods: [mean, median]    # functions of the study

measures:                  # each comes with its Monte Carlo standard error
  - rmse: {of: estimate, truth: 0}
  - bias: {of: estimate, truth: 0}

claims:                    # optional: the run confirms or refutes these
  - {text: With light tails the mean beats the median, of: rmse, filter: {method: mean, df: light}, below: median}
