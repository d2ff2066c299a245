# yaml-language-server: $schema=schema.json
title: What ignoring clusters does to a test
description: >
  Thirty clusters of ten are randomised, and the treatment does nothing. A test that takes the people as independent
  rejects far more often than 5%. Cluster-robust errors and a random intercept both repair it. Responses are normal,
  and the intraclass correlation is the share of their variance that lies between clusters.
study: trial
seed: 1
replicates: 10_000
design:
  clusters: 30
  icc: [0.02, 0.05, 0.1, 0.2, 0.3]
methods:
  - linear: {se_type: [model, cluster]}
  - mixed
measures: [rejection]
findings:
  - {text: "At an intraclass correlation of {icc}, {method} rejects {percent}.", of: rejection, at: {icc: 0.2}, pick: highest}
claims:
  - {text: The naive test rejects too often, of: rejection, filter: {method: linear, se_type: model}, above: 0.05}
  - {text: Robust errors come near 5%, of: rejection, filter: {se_type: cluster}, equals: 0.05, within: 0.02}
  - {text: So does the mixed model, of: rejection, filter: {method: mixed}, equals: 0.05, within: 0.02}
figures:
  - line: {title: False rejections, of: rejection, x: icc}
labels:
  icc: intraclass correlation
  linear: least squares
  mixed: random intercept
  se_type.model: independent errors
  se_type.cluster: cluster-robust errors
