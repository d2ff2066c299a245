# yaml-language-server: $schema=schema.json
title: Choosing among all subsets
description: >
  A linear regression with normal noise is fitted to every subset of its columns, and a criterion picks one. The true
  subset has just the columns with an effect. Three of eleven orthogonal columns matter. AIC keeps each useless one
  with chance 0.157 however large the sample is, so it seldom picks the true subset. BIC comes to pick it.
study: regression
seed: 1
replicates: 2000
design:
  n: [30, 100, 300, 1000]
  x: orthogonal
  coefficients: {three of eleven: [1, 0.5, 0.4, 0.3, 0, 0, 0, 0, 0, 0, 0, 0]}
methods:
  - select_subset: {criterion: [aic, bic]}
measures:
  - mean: {of: [true_subset, k_selected]}
findings:
  - {text: "At n = {n}, {criterion} picks the true subset in {percent} of samples.", of: true_subset, at: {n: 1000}, each: criterion}
claims:
  - {text: The chances are those of theory, of: true_subset, equals: exact}
  - {text: So are the sizes, of: k_selected, equals: exact}
  - {text: BIC finds it more often, of: true_subset, filter: {criterion: bic, n: 1000}, above: {criterion: aic}}
figures:
  - line: {title: How often the true subset is picked, of: true_subset, x: n, log: x, reference: exact, ylabel: share of samples}
labels: {aic: AIC, bic: BIC, select_subset: best subset}
