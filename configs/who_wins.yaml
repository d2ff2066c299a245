# yaml-language-server: $schema=schema.json
title: Who wins, over sparsity and amplitude
description: >
  Each coefficient of a curve has an independent normal estimate of variance 1. Shrinkage scales them all towards 0,
  and minimum AIC drops the later ones. Some leading coefficients out of 21 have a given size and the rest are 0.
  Shrinkage wins where the signal is weak or spread out, and minimum AIC where a few coefficients stand well above the
  noise (Akaike, section 4.2). The risk of a method is the mean of its squared errors, summed over the coefficients.
study: stein
seed: 1
replicates: 10_000
design:
  pattern: leading
  nonzero: 1..21 by 2
  amplitude: 0.5..4 by 0.5
common: [amplitude, nonzero]
methods: [mle, james_stein_plus, maice]
measures:
  - mean: {of: loss, best: lowest}
  - ratio: {of: loss, versus: james_stein_plus}
findings:
  - text: Minimum AIC does best, with {value} times the risk of shrinkage, at size {amplitude} with {nonzero} nonzero.
    of: ratio
    filter: {method: maice}
    pick: lowest
  - text: It does worst, with {value} times, at size {amplitude} with {nonzero} nonzero.
    of: ratio
    filter: {method: maice}
    pick: highest
claims:
  - text: Minimum AIC wins with a few large coefficients
    of: loss
    filter: {method: maice, nonzero: [1, 3, 5], amplitude: [3, 3.5, 4]}
    below: james_stein_plus
  - {text: Shrinkage wins when all are small, of: loss, filter: {method: james_stein_plus, amplitude: [0.5, 1]}, below: maice}
figures:
  - winner: {title: The estimate with the lowest risk, of: loss, x: nonzero, y: amplitude}
  - heatmap: {title: The risk of minimum AIC over that of shrinkage, of: ratio, filter: {method: maice}, x: nonzero, y: amplitude}
labels:
  amplitude: size of the coefficients
  nonzero: number of nonzero coefficients
  leading: leading coefficients
  loss: squared error
  mle: least squares
  james_stein_plus: positive-part James-Stein
  maice: minimum AIC
