# yaml-language-server: $schema=schema.json
title: Maximum likelihood overfits the order of a polynomial, and AIC corrects it
description: >
  Polynomials with k coefficients are fitted to noisy points. The maximised log-likelihood rises with every
  coefficient, so on its own it always picks the largest model. The expected log-likelihood of a fresh sample peaks
  and then falls. The two differ by k on average, and subtracting k gives AIC.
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
  - text: With {n} points and true coefficients {coefficients}, {criterion} most often picks k = {point}, in {percent} of samples.
    of: frequency
    at: {n: 50}
    each: [coefficients, criterion]
    pick: highest
  - text: The maximised log-likelihood of the model with k = {k} is too high by {value}.
    of: adjusted_bias
    filter: {method: fit}
    at: {n: 50, k: 3}

claims:
  - {text: "With a known variance, the bias is exactly k", of: adjusted_bias, filter: {variance: known}, equals: k}
  - {text: The maximised log-likelihood rises with every coefficient, of: loglik, rises: k}
  - {text: "Where theory gives the chance of an order, it is picked that often", of: frequency, equals: exact}
  - text: AIC's choice predicts better than maximum likelihood's
    of: kl
    filter: {criterion: aic}
    below: {criterion: loglik}

figures:
  - bar:
      title: How often each order is picked
      of: frequency
      colour: criterion
  - example_fits: {title: Fits to one sample}
  - line:
      title: The log-likelihood keeps rising; less k, it tracks prediction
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
      caption: The dashed line is y = k. The true model's own bias serves as a control variate.
      of: adjusted_bias
      filter: {method: fit}
      x: k
      reference: k

labels:
  k: number of coefficients k
  k_selected: number of coefficients picked
  fit: least squares
  select: selection
  true_model: true model
  criterion.loglik: maximum likelihood
  aic: AIC
  aicc: AICc
  bic: BIC
  loglik: maximised log-likelihood
  expected_loglik: expected log-likelihood
  penalised_loglik: maximised log-likelihood − k
  loglik_bias: bias of the log-likelihood
  adjusted_bias: mean bias of the log-likelihood
  kl: Kullback-Leibler divergence
