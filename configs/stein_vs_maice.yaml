# yaml-language-server: $schema=schema.json
title: James-Stein and minimum-AIC estimates each win somewhere
description: >
  A curve is a sum of waves, and each of their 21 coefficients is estimated with a standard error of 1. A method is
  judged by its risk: the mean of its squared errors, summed over the coefficients. Shrinking all estimates toward 0
  by the James-Stein factor always lowers the risk, and most when the coefficients are small. Dropping the later
  waves, from the point where AIC is smallest, helps when a few leading coefficients are large, and can do harm
  otherwise. Which to use depends on what is known beforehand.


  Three kinds of truth are tried. All the coefficients have the given size, or only the three leading ones, or only
  the three last ones. The rest are 0.
study: stein
seed: 1
replicates: 20_000

design:
  pattern: [flat, leading, late]
  amplitude: 0..5 by 0.5
common: [amplitude]  # the same noise at every amplitude, for smooth curves

methods: [mle, james_stein, james_stein_plus, empirical_bayes, maice]

measures:
  - mean: {of: loss, best: lowest}
  - difference: {of: loss, versus: james_stein}
  - mean: {name: adjusted_risk, of: loss, best: lowest, controls: [{of: loss, method: mle, mean: exact}]}

findings:
  - text: "With {pattern} of size {amplitude}, {method} has the lowest risk, or mean squared error: {value}."
    of: loss
    at: {pattern: flat, amplitude: 1.5}
    pick: lowest
  - text: "With {pattern} of size {amplitude}, {method} has the lowest risk: {value}."
    of: loss
    filter: {pattern: leading}
    at: {amplitude: 5}
    pick: lowest
  - text: On the same samples, the risk of {method} minus that of James-Stein is {value} for {pattern} of size {amplitude}.
    of: difference
    filter: {method: maice}
    at: {pattern: leading, amplitude: 5}

claims:
  - {text: The simulated risks agree with those known from theory, of: adjusted_risk, equals: exact}
  - {text: James-Stein beats least squares everywhere, of: difference, filter: {method: mle}, above: 0}
  - text: Minimum AIC beats James-Stein when a few leading coefficients have a size of 2 to 5
    of: difference
    filter: {method: maice, pattern: leading, amplitude: 2..5 by 0.5}
    below: 0
  - text: With all coefficients of size 1 to 2, minimum AIC loses even to least squares
    of: loss
    filter: {method: maice, pattern: flat, amplitude: [1, 1.5, 2]}
    above: mle

tables:
  - {of: loss, columns: method}
  - {of: difference, columns: method}
  - {of: adjusted_risk, columns: method}

figures:
  - line:
      title: The risk of five estimates
      caption: The thin black lines are the exact risks of least squares and James-Stein.
      of: loss
      x: amplitude
      reference: exact
      ylabel: risk (mean squared error)
  - line:
      title: Minimum AIC against James-Stein, on the same samples
      caption: Below 0, minimum AIC wins.
      of: difference
      filter: {method: maice}
      x: amplitude
      ylabel: difference in risk

labels:
  amplitude: size of the coefficients
  loss: squared error
  mle: least squares
  james_stein: James-Stein
  james_stein_plus: positive-part James-Stein
  empirical_bayes: empirical Bayes
  maice: minimum AIC
  adjusted_risk: risk with a control variate
  pattern: true coefficients
  flat: equal coefficients
  leading: a few leading coefficients
  late: a few last coefficients
