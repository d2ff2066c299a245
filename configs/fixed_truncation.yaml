# yaml-language-server: $schema=schema.json
title: With coefficients of size 1 to 2, no fixed truncation beats the full model
description: >
  A curve is a constant and ten harmonics, whose 21 coefficients have independent normal estimates of variance 1. A
  truncation keeps the first harmonics, and sets the rest to 0. Dropping a coefficient saves its variance, 1, and
  costs its square. When every coefficient is at least 1, keeping all ten harmonics is therefore best, and choosing
  among truncations can only lose (Akaike, section 4.1). The risk of a method is the mean of its squared errors,
  summed over the coefficients.
study: stein
seed: 1
replicates: 20_000
design:
  amplitude: [0.5, 1, 1.5, 2]
methods:
  - truncated: {keep: 0..10}
  - maice
measures:
  - mean: {of: loss, best: lowest}
findings:
  - {text: "With coefficients of size {amplitude}, the lowest risk is {value}, for {method}.", of: loss, at: {amplitude: 1.5}, pick: lowest}
claims:
  - {text: The risks agree with the exact ones, of: loss, equals: exact}
  - {text: "Above size 1, every harmonic kept lowers the risk", of: loss, filter: {amplitude: [1.5, 2]}, falls: keep}
  - {text: "At size 1, every truncation has the full model's risk", of: loss, filter: {amplitude: 1, method: truncated}, equals: 21}
  - text: Minimum AIC loses to the full model
    of: loss
    filter: {method: maice, amplitude: [1, 1.5, 2]}
    above: {method: truncated, keep: 10}
figures:
  - line: {title: The risk of each truncation, of: loss, x: keep, column: amplitude, log: y, ylabel: risk (mean squared error)}
labels:
  amplitude: size
  loss: squared error
  keep: harmonics kept
  truncated: fixed truncation
  maice: minimum AIC
