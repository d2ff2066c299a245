# yaml-language-server: $schema=schema.json
title: Averaging models against choosing one
description: >
  A linear regression with normal noise is fitted to every subset of its columns. Effects are counted in standard
  errors (SE). Six orthogonal columns have effects of the same size. Where they are near the edge of detection,
  choosing a subset by AIC is a gamble, and averaging all subsets with Akaike weights predicts better. Where they are
  clear, it shrinks them too much. A fit's divergence is its Kullback-Leibler divergence from the truth, which is 0
  for a perfect prediction.
study: regression
seed: 1
replicates: 10_000
design:
  n: 100
  x: orthogonal
  coefficients:
    none: [1, 0, 0, 0, 0, 0, 0]
    1 SE: [1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1]
    2 SE: [1, 0.2, 0.2, 0.2, 0.2, 0.2, 0.2]
    3 SE: [1, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3]
    5 SE: [1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5]
methods:
  - select_subset: {criterion: aic}
  - average: {criterion: aic}
measures:
  - mean: {of: kl, best: lowest}
findings:
  - {text: "With effects of {coefficients}, {method} has a divergence of {value}.", of: kl, at: {coefficients: 2 SE}, each: method}
claims:
  - {text: Both risks are those of theory, of: kl, equals: exact}
  - {text: Averaging wins near the edge, of: kl, filter: {method: average, coefficients: [1 SE, 2 SE]}, below: select_subset}
figures:
  - point: {title: The risk of choosing and of averaging, of: kl, x: coefficients, reference: exact}
labels: {aic: AIC, kl: divergence, coefficients: size of the effects, select_subset: the best subset, average: the average}
