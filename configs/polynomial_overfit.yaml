# yaml-language-server: $schema=schema.json
title: Maximum likelihood overfits the order of a polynomial, and AIC does so far less
description: >
  Polynomials of order k, which have k coefficients from the constant term up, are fitted to noisy points. The
  maximised log-likelihood rises with every coefficient, so on its own it always picks the largest model. The expected
  log-likelihood, which is that of a fresh sample, peaks and then falls. The first exceeds the second by k on average.
  That is its bias, so AIC = −2 × (maximised log-likelihood − k) takes it off. How badly a fit predicts is measured by
  its Kullback-Leibler divergence from the truth, which is 0 for a perfect fit.
study: polynomial
seed: 1
replicates: 100_000

design:
  n: 50
  coefficients: [1, 2, -1.5]

methods:
  - fit: {k: 1..10}
  - select: {criterion: [loglik, aic]}
  - true_model

measures:
  - mean
  - penalised_loglik
  - frequency: {of: k_selected, values: 0..10}
  - mean:
      name: adjusted_bias
      of: loglik_bias
      controls: [{of: loglik_bias, method: true_model, mean: 0}]

findings:
  - text: >-
      With {n} points and true coefficients {coefficients}, {criterion} most often picks the order k = {point}, in
      {percent} of samples. The true order, counted in coefficients, is k = {exact.true_k}.
    of: frequency
    at: {n: 50}
    each: [coefficients, criterion]
    pick: highest
  - text: With k = {k}, the maximised log-likelihood exceeds that of a fresh sample by {value} on average.
    of: adjusted_bias
    filter: {method: fit}
    at: {n: 50, k: 3}

claims:
  - {text: "With a known variance, the bias is exactly k", of: adjusted_bias, filter: {variance: known}, equals: k}
  - {text: The maximised log-likelihood rises with every coefficient, of: loglik, rises: k}
  - text: >-
      Each order is picked as often as theory predicts, by which each further coefficient raises twice the
      log-likelihood by an independent χ² amount (non-central if the coefficient is needed)
    of: frequency
    equals: exact
  - text: AIC's choice predicts better than maximum likelihood's
    of: kl
    filter: {criterion: aic}
    below: {criterion: loglik}

figures:
  - bar:
      title: How often each order is picked
      of: frequency
      colour: criterion
      mark: exact.true_k
  - example_fits: {title: Fits to one sample}
  - line:
      title: The log-likelihood keeps rising; minus k, it tracks the expected one
      of: [loglik, expected_loglik, penalised_loglik]
      filter: {method: fit}
      x: k
      colour: quantity
      free: true
      ylabel: mean log-likelihood
  - line:
      title: The same curves for the larger models
      of: [loglik, expected_loglik, penalised_loglik]
      filter: {k: 3..10}
      x: k
      colour: quantity
      free: true
      ylabel: mean log-likelihood
  - line:
      title: The bias against the number of coefficients
      caption: The dashed line is y = k. The bias is the maximised log-likelihood minus the expected one.
      of: adjusted_bias
      filter: {method: fit}
      x: k
      reference: k
      ylabel: mean bias of the log-likelihood

labels:
  n: number of points n
  coefficients: true coefficients
  k: number of coefficients k
  k_selected: number of coefficients picked
  true_k: true order
  fit: least squares
  select: selection
  true_model: true model
  criterion.loglik: maximum likelihood
  aic: AIC
  loglik: maximised log-likelihood
  expected_loglik: expected log-likelihood
  penalised_loglik: maximised log-likelihood − k
  loglik_bias: bias of the log-likelihood
  adjusted_bias: mean bias with a control variate
  kl: Kullback-Leibler divergence
