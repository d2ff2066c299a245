# yaml-language-server: $schema=schema.json
title: AIC, AICc, BIC and cross-validation as n grows
description: >
  Polynomials of rising order are fitted to noisy points on a quadratic or on a step, and each criterion picks an
  order. When the truth is among the candidates, BIC finds it ever more surely, while AIC and leave-one-out
  cross-validation keep a chance of about 0.71. When no candidate is true, the roles change and AIC predicts better. A
  fit's divergence is its Kullback-Leibler divergence from the truth, which is 0 for a perfect prediction.
study: polynomial
seed: 1
replicates: 6000
design:
  - {n: &sizes [40, 100, 300, 1000], coefficients: {quadratic: [1, 2, -1.5]}, variance: estimated, max_k: 14}
  - {n: *sizes, curve: step, amplitude: 1.5, variance: estimated, max_k: 14}
methods:
  - select: {criterion: [aic, aicc, bic, loo]}
measures:
  - frequency: {of: k_selected}
  - mean: {of: kl, best: lowest}
findings:
  - text: At n = {n}, {criterion} picks the quadratic's true order in {percent} of samples.
    of: frequency
    filter: {curve: none, point: 3, criterion: [aic, bic]}
    at: {n: 1000}
    each: criterion
  - {text: "For {curve} at n = {n}, the lowest divergence is {value}, from {criterion}.", of: kl, at: {n: 300}, each: curve, pick: lowest}
claims:
  - text: "At n = 1000, AIC, AICc and cross-validation find the true order with a chance of 0.7117, within 0.05"
    of: frequency
    filter: {curve: none, point: 3, n: 1000, criterion: [aic, aicc, loo]}
    equals: 0.7117
    within: 0.05
  - {text: BIC finds it more often as n grows, of: frequency, filter: {curve: none, point: 3, criterion: bic, n: [40, 100, 1000]}, rises: n}
  - {text: BIC predicts better when the truth is a candidate, of: kl, filter: {curve: none, criterion: bic}, below: {criterion: aic}}
  - text: AIC predicts better when it is not
    of: kl
    filter: {curve: step, criterion: aic, n: [100, 300, 1000]}
    below: {criterion: bic}
figures:
  - line:
      title: Only BIC becomes sure of the true order
      caption: The dotted line is 0.7117, AIC's limit with many spare terms.
      of: frequency
      filter: {curve: none, point: 3}
      x: n
      log: x
      reference: 0.7117
      ylabel: share of samples with the true order
  - line: {title: Who predicts better depends on the truth, of: kl, x: n, column: curve, log: [x, y]}
labels:
  n: sample size n
  k_selected: number of coefficients picked
  kl: Kullback-Leibler divergence
  none: a quadratic
  step: a step
  select: selection
  aic: AIC
  aicc: AICc
  bic: BIC
  loo: leave-one-out
