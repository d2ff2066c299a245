# yaml-language-server: $schema=schema.json
title: After shrinking or searching, what takes the place of k?
description: >
  A linear regression has an intercept and ten orthogonal columns, of which three matter. The maximised log-likelihood
  of a fixed model with k coefficients overrates it by k. That excess over the expected log-likelihood, which is that of
  a fresh sample, is its bias. After ridge, the bias is the effective number of parameters, the trace of the matrix
  that turns responses into fitted values. After the lasso, it is the mean number of coefficients that are not 0. A
  search among all subsets costs more than the coefficients that it keeps, so AIC overrates the subset that it picks.
study: regression
seed: 1
replicates: 40_000
design:
  n: 50
  x: orthogonal
  coefficients: {three of ten: [1, 0.5, 0.4, 0.3, 0, 0, 0, 0, 0, 0, 0]}
methods:
  - ridge: {strength: [10, 50]}
  - lasso: {strength: [5, 10]}
  - select_subset: {criterion: [aic, bic]}
  - true_model
measures:
  - mean:
      name: bias
      of: loglik_bias
      controls: [{of: loglik_bias, method: true_model, mean: 0}]
  - mean: {of: [k_selected, k_effective]}
findings:
  - text: With strength {strength}, ridge keeps all 11 coefficients, but its bias is {value}. The trace is {exact.k_effective}.
    of: bias
    filter: {method: ridge}
    at: {strength: 50}
  - text: With strength {strength}, the lasso keeps {exact.k_selected} coefficients on average, and its bias is {value}.
    of: bias
    filter: {method: lasso}
    at: {strength: 10}
  - text: The best subset by {criterion} keeps {exact.k_selected} coefficients on average, but its bias is {value}.
    of: bias
    filter: {method: select_subset}
    at: {criterion: aic}
claims:
  - {text: The bias of ridge is its effective number of parameters, of: bias, filter: {method: ridge}, equals: exact}
  - {text: The bias of the lasso is the mean number of coefficients that it keeps, of: bias, filter: {method: lasso}, equals: exact}
  - {text: The bias of the best subset is that number plus the exact cost of the search, of: bias, filter: {method: select_subset}, equals: exact}
  - {text: The numbers kept are those of theory, of: k_selected, filter: {method: [lasso, select_subset]}, equals: exact}
  - text: AIC keeps the same columns as the lasso of strength 10, with a larger bias
    of: bias
    filter: {method: select_subset, criterion: aic}
    above: {method: lasso, strength: 10}
figures:
  - point:
      title: The bias is the number of coefficients kept only for the lasso
      of: [bias, k_selected]
      filter: {method: [ridge, lasso, select_subset]}
      x: method
      colour: quantity
      ylabel: mean
      ylim: [0, null]
tables:
  - {title: The bias and the number of coefficients, filter: {method: [ridge, lasso, select_subset]}, rows: method, columns: measure}
labels:
  n: number of rows n
  select_subset: best subset
  true_model: true model
  aic: AIC
  bic: BIC
  bias: bias of the log-likelihood
  loglik_bias: bias of the log-likelihood
  k_selected: number of coefficients kept
  k_effective: effective number of parameters
