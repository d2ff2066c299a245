# yaml-language-server: $schema=schema.json
title: Maximum likelihood finds the nearest model, also in a wrong family
description: >
  Draws come from a gamma distribution. In every family, the fit's Kullback-Leibler divergence from the truth tends
  to the least that the family allows, which is 0 only for the right family (Akaike, section 3.3).
study: distribution
seed: 1
replicates: 4000
design:
  n: [20, 50, 150, 400, 1000]
  truth: {skewed: {distribution: gamma, a: 4}}
methods:
  - estimate: {family: [gamma, lognormal, normal, exponential]}
measures:
  - mean: {of: [kl_per_draw, excess_kl_per_draw], best: lowest}
findings:
  - {text: "At n = {n}, every family's fit is within {value} per draw of its own nearest member.", of: excess_kl_per_draw, at: {n: 1000}, pick: highest}
claims:
  - {text: Every fit approaches its family's nearest member, of: excess_kl_per_draw, falls: n}
  - {text: At n = 1000 it is within 0.002 of it, of: excess_kl_per_draw, filter: {n: 1000}, equals: 0, within: 0.002}
  - {text: A wrong family stays farther from the truth, of: kl_per_draw, filter: {n: 1000}, above: {family: gamma}}
figures:
  - line:
      title: Wrong families level off, each at its own nearest member
      of: [kl_per_draw, excess_kl_per_draw]
      x: n
      log: [x, y]
      ylabel: Kullback-Leibler divergence per draw
labels:
  n: sample size n
  skewed: gamma truth with shape 4
  gamma: gamma family
  lognormal: lognormal family
  normal: normal family
  exponential: exponential family
  estimate: maximum likelihood
  kl_per_draw: divergence from the truth
  excess_kl_per_draw: excess over the nearest member
