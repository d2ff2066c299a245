# yaml-language-server: $schema=schema.json
title: A shrinkage factor chosen by maximum likelihood behaves like James-Stein
description: >
  The d = 21 coefficients of a curve all have the same size, and independent normal estimates â of variance 1, which a
  factor shrinks towards 0. If the estimates â are modelled as N(0, 1 + τ²), maximum likelihood for the one parameter
  τ² gives the factor ρ = max(0, 1 − d/Σâ²). With a single parameter the log-likelihood is a good guide again, and the
  risk is nearly that of James-Stein (Akaike, section 4.1). The risk of a method is the mean of its squared errors,
  summed over the coefficients.
study: stein
seed: 1
replicates: 50_000
design:
  amplitude: 0..3 by 0.25
common: [amplitude]
methods: [mle, james_stein, empirical_bayes]
measures:
  - mean: {of: loss, best: lowest}
  - ratio: {of: loss, versus: james_stein}
findings:
  - text: With coefficients of size {amplitude}, {method} has {value} times the risk of James-Stein.
    of: ratio
    at: {method: empirical_bayes, amplitude: 1}
claims:
  - text: From size 1 on, the two risks agree within 1%
    of: ratio
    filter: {method: empirical_bayes, amplitude: 1..3 by 0.25}
    equals: 1
    within: 0.01
  - {text: The fitted factor beats least squares, of: loss, filter: {method: empirical_bayes}, below: mle}
figures:
  - line: {title: The two shrinkage estimates have nearly the same risk, of: loss, x: amplitude, ylabel: risk (mean squared error)}
  - scatter:
      title: They agree sample by sample too
      of: loss
      filter: {method: empirical_bayes}
      versus: james_stein
      at: {amplitude: 1}
labels:
  amplitude: size of the coefficients
  loss: squared error
  mle: least squares
  james_stein: James-Stein
  empirical_bayes: ρ by maximum likelihood
