# yaml-language-server: $schema=schema.json
title: Intervals for the mean of skewed data
description: >
  For small exponential samples, neither the t interval nor the percentile bootstrap covers the mean 95% of the time.
  The bootstrap-t interval comes close, at the price of being wider. Coverage is the share of intervals that hold the
  true mean of 1.
study: intervals
seed: 1
replicates: 4000
design:
  n: [10, 20, 50]
  mean: 1
methods:
  - student
  - percentile: {resamples: 499}
  - bootstrap_t: {resamples: 499}
measures:
  - coverage: {truth: mean}
  - width
findings:
  - {text: "At n = {n}, {method} covers the mean in {percent} of samples.", of: coverage, at: {n: 10}, each: method}
claims:
  - {text: The t and percentile intervals cover too rarely in small samples, of: coverage, filter: {n: [10, 20], method: [student, percentile]}, below: 0.95}
  - {text: The bootstrap-t interval covers more often than the percentile one, of: coverage, filter: {method: bootstrap_t}, above: percentile}
  - {text: It is also wider, of: width, filter: {method: bootstrap_t}, above: percentile}
figures:
  - line: {title: Coverage of 95% intervals, of: coverage, x: n, log: x}
  - zip: {title: The misses are nearly all too low, at: {n: 10}}
  - bland_altman: {title: The upper limits of the two bootstrap intervals, of: upper, filter: {method: bootstrap_t}, versus: percentile, at: {n: 20}, ylabel: bootstrap-t minus percentile}
labels:
  n: sample size n
  student: t interval
  percentile: percentile bootstrap
  bootstrap_t: bootstrap-t
  upper: upper limit
