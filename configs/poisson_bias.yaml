# yaml-language-server: $schema=schema.json
title: The Poisson bias, and the cost of a useless covariate
description: >
  Fifty counts have mean 8, as in the experiment in Kubo's book on statistical modelling. A constant mean has a bias
  of about 1, hidden in any one sample by a spread of about 5. A covariate that has no effect improves the fit by
  about ½ and worsens prediction by about ½. The bias is the mean excess of the maximised log-likelihood over that of
  a fresh sample. The constant mean is the model k = 1, and k = 2 adds the covariate.
study: regression
seed: 1
replicates: 50_000
design:
  n: 50
  family: poisson
  coefficients: {mean 8 and no effect: [2.0794415, 0]}
methods:
  - fit: {k: [1, 2]}
  - true_model
measures:
  - mean: {name: adjusted_bias, of: loglik_bias, controls: [{of: loglik_bias, method: true_model, mean: 0}]}
  - sd: {of: loglik_bias}
  - difference: {of: [loglik, expected_loglik], versus: {method: fit, k: 1}}
findings:
  - {text: "With k = {k}, the bias is {value}.", of: adjusted_bias, filter: {method: fit}, each: k}
  - {text: "The useless covariate changes the {outcome} by {value}.", of: difference, filter: {k: 2}, each: outcome}
claims:
  - {text: "The bias is k, within 0.1", of: adjusted_bias, equals: k, within: 0.1}
  - {text: Its spread is about 5, of: sd, filter: {k: 1}, equals: 5, within: 0.3}
  - {text: The useless covariate adds about ½ to the fit, of: loglik, filter: {k: 2}, equals: 0.5, within: 0.05}
  - {text: It takes about ½ from prediction, of: expected_loglik, filter: {k: 2}, equals: -0.5, within: 0.05}
figures:
  - bar:
      title: A useless covariate helps the fit and harms prediction
      of: difference
      filter: {k: 2}
      x: outcome
      xlabel: ""
      ylabel: mean change from adding the covariate
  - histogram: {title: The bias is small beside its spread, of: loglik_bias, filter: {k: 1}, reference: exact}
labels:
  fit: Poisson regression
  true_model: true model
  poisson: Poisson counts
  loglik: maximised log-likelihood
  expected_loglik: expected log-likelihood
  loglik_bias: bias of the log-likelihood
  adjusted_bias: mean bias of the log-likelihood
