# yaml-language-server: $schema=schema.json
title: How many clusters give 80% power?
description: >
  Clusters of ten people are given to two arms, whose means differ by 0.4 of the standard deviation within a cluster.
  Responses are normal, and a model with a random intercept for each cluster tests the difference at the 5% level. Power
  is the share of trials in which it rejects. The intraclass correlation is the share of the variance that lies between
  clusters: the larger it is, the more clusters the trial needs. Their number counts both arms, so it is even.
study: trial
seed: 1
replicates: 50_000
precision: {of: needed, mcse: 0.5}
design:
  clusters: [6, 200]
  effect: 0.4
  icc: [0.02, 0.05, 0.1, 0.2]
methods: [mixed]
measures:
  - rejection: {name: power}
  - crossing: {name: needed, of: power, factor: clusters, value: 0.8, step: 2}
findings:
  - text: >-
      With an intraclass correlation of {icc}, the trial needs {rounded_up} clusters: power reaches 80% at {value}, with
      the 95% Monte Carlo interval {mc_low:.1f} to {mc_high:.1f}.
    of: needed
    each: icc
claims:
  - {text: Clustering costs clusters, of: needed, rises: icc}
  - {text: "At 0.2 the t test of cluster means needs 70.7", of: needed, filter: {icc: 0.2}, equals: 70.7, within: 4}
figures:
  - line: {title: Clusters for 80% power, of: needed, x: icc}
  - curve: {title: The levels that each search tried}
labels: {icc: intraclass correlation, needed: clusters needed, mixed: random intercept}
