# yaml-language-server: $schema=schema.json
title: Selection ruins coverage
description: >
  A linear regression with normal noise has four orthogonal columns, with effects of 0, 1, 2 and 6 standard errors
  (SE). A criterion chooses among all subsets, and the chosen model's intervals are reported as if it had been fixed
  in advance. A useless column is kept only when its estimate is far from 0, so its interval often misses. Coverage is
  the share of 95% intervals that hold the true coefficient, among the samples that keep its column. The other samples
  give no interval, so they count as failed here.
study: regression
seed: 1
replicates: 20_000
design:
  n: 100
  x: orthogonal
  coefficients: {useless to strong: [1, 0, 0.1, 0.2, 0.6]}
methods:
  - after_selection: {criterion: [loglik, aic, bic]}
measures: [coverage, bias]
findings:
  - {text: "Where {criterion} keeps the useless column, its interval covers {percent}.", of: coverage, filter: {element: x1}, each: criterion}
claims:
  - {text: Without selection the intervals cover, of: coverage, filter: {criterion: loglik}, equals: 0.95}
  - {text: "After AIC the useless column's covers 1 - 0.05/0.1573", of: coverage, filter: {criterion: aic, element: x1}, equals: 0.6821}
  - {text: A weak effect that is kept is overrated, of: bias, filter: {criterion: [aic, bic], element: x2}, above: 0}
figures:
  - point: {title: Coverage among the samples that keep a column, of: coverage, x: element, xlabel: coefficient}
labels: {after_selection: the chosen model, aic: AIC, bic: BIC, loglik: the full model, x1: useless, x2: 1 SE, x3: 2 SE, x4: 6 SE}
