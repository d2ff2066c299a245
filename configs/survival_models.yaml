# yaml-language-server: $schema=schema.json
title: Exponential, Weibull and Cox models of one trial
description: >
  The worked example of Morris, White and Crowther (2019). Three hundred people are randomised, and followed for five
  years. Their survival times are Weibull, with the hazard 0.1 × shape × t^(shape − 1), which treatment multiplies by
  exp(−0.5). So the hazard is constant at shape 1, and rises at 1.5. There the exponential model underrates the
  treatment; the other two are right. Bias is the mean estimate of the log hazard ratio minus the true −0.5.
study: trial
seed: 1
replicates: 5000
design:
  n: 300
  response: survival
  allocation: random
  effect: -0.5
  baseline: -2.302585093  # log 0.1
  shape: [1, 1.5]
  follow_up: 5
methods: [exponential, weibull, cox]
measures:
  - bias: {truth: effect}
  - empirical_se
  - coverage: {truth: effect, df: df}
findings:
  - {text: "With shape {shape}, the bias of {method} is {value}.", of: bias, at: {shape: 1.5}, each: method}
claims:
  - text: The misspecified model has the published bias of 0.049
    of: bias
    filter: {method: exponential, shape: 1.5}
    equals: 0.049
    within: 0.016
  - {text: The others are nearly unbiased, of: bias, filter: {method: [weibull, cox]}, equals: 0, within: 0.02}
  - {text: Their intervals cover, of: coverage, filter: {method: [weibull, cox]}, equals: 0.95, within: 0.025}
figures:
  - lollipop: {title: Bias of the log hazard ratio, of: bias}
  - lollipop: {title: Coverage of 95% intervals, of: coverage}
tables:
  - {of: [bias, empirical_se, coverage], rows: [measure, shape], columns: method}
labels: {exponential: the exponential model, weibull: the Weibull model, cox: the Cox model}
