# yaml-language-server: $schema=schema.json
title: The lasso, ridge and minimum AIC each win somewhere
description: >
  A linear regression has an intercept and ten orthogonal columns, and normal noise. The lasso and ridge shrink the
  coefficients, by the strength that AIC rates best when it counts their effective number of parameters. The best
  subset by AIC keeps or drops each column whole. How badly a fit predicts is measured by its Kullback-Leibler
  divergence from the truth, which is 0 for a perfect fit and averages 5.5 for the full least-squares fit.
study: regression
seed: 1
replicates: 4000
design:
  n: 50
  x: orthogonal
  coefficients:
    ten small effects: [1, 0.15, 0.15, 0.15, 0.15, 0.15, 0.15, 0.15, 0.15, 0.15, 0.15]
    two moderate effects: [1, 0.4, 0.4, 0, 0, 0, 0, 0, 0, 0, 0]
    five large effects: [1, 2, 2, 2, 2, 2, 0, 0, 0, 0, 0]
methods:
  - ridge: {strength: aic}
  - lasso: {strength: aic}
  - select_subset: {criterion: aic}
measures:
  - mean: {of: kl, best: lowest}
findings:
  - {text: "With {coefficients}, {method} predicts best: its divergence is {value}.", of: kl, each: coefficients, pick: lowest}
claims:
  - {text: The best subset has its exact divergence, of: kl, filter: {method: select_subset}, equals: exact}
  - text: Ridge wins when all effects are small
    of: kl
    filter: {method: [lasso, select_subset], coefficients: ten small effects}
    above: ridge
  - text: The lasso wins when a few are moderate
    of: kl
    filter: {method: [ridge, select_subset], coefficients: two moderate effects}
    above: lasso
  - text: Minimum AIC wins when they are either large or absent
    of: kl
    filter: {method: [ridge, lasso], coefficients: five large effects}
    above: select_subset
figures:
  - point: {title: Each method predicts best somewhere, of: kl, x: coefficients}
labels:
  n: number of rows n
  coefficients: true coefficients
  select_subset: best subset
  aic: AIC
  kl: Kullback-Leibler divergence
