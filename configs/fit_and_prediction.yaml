# yaml-language-server: $schema=schema.json
title: The fit gains k/2 and prediction loses k/2
description: >
  Polynomials with k coefficients are fitted to n noisy points on a quadratic. Against the true model, a large enough
  model with k coefficients fits its own sample better by k/2 and a fresh sample worse by k/2. The loss for each point
  is k/2n, so the ratio k/n governs reliability. A model that is too small falls further behind as n grows (Akaike,
  section 3.5).
study: polynomial
seed: 1
replicates: 20_000
design:
  n: [25, 100, 400]
  coefficients: [1, 2, -1.5]
methods:
  - fit: {k: 2..10}
  - true_model
measures:
  - difference: {name: gain_in_fit, of: loglik, versus: true_model}
  - difference: {name: gain_in_prediction, of: expected_loglik, versus: true_model}
  - loss_per_point
findings:
  - {text: "At n = {n} and k = {k}, the log-likelihood changes from the true model's by {value}.", of: gain_in_fit, at: {n: 100, k: 6}}
  - {text: "That of a fresh sample changes by {value}.", of: gain_in_prediction, at: {n: 100, k: 6}}
claims:
  - {text: "The changes are (k − δ)/2 and −(k + δ)/2, where δ = 0 for a large enough model", of: [gain_in_fit, gain_in_prediction], equals: exact}
  - {text: The loss for each point is k/2n, of: loss_per_point, filter: {k: 3..10}, equals: exact}
  - {text: A model that is too small falls further behind as n grows, of: gain_in_prediction, filter: {k: 2}, falls: n}
figures:
  - line:
      title: Each coefficient gains ½ in fit and loses ½ in prediction
      of: [gain_in_fit, gain_in_prediction]
      filter: {k: 3..10}
      at: {n: 100}
      x: k
      colour: quantity
      reference: 0
      ylabel: log-likelihood minus the true model's
  - line: {title: The loss for each point is k/2n, of: loss_per_point, filter: {k: 3..10}, x: k, colour: n, log: [x, y]}
  - line: {title: A model that is too small falls behind without bound, of: gain_in_prediction, filter: {k: [2, 3, 10]}, x: n}
labels:
  n: sample size n
  k: number of coefficients k
  fit: least squares
  true_model: the true model
  gain_in_fit: gain in fit
  gain_in_prediction: gain in prediction
  loss_per_point: loss in prediction for each point
