# yaml-language-server: $schema=schema.json
title: The order of an autoregression in small samples
description: >
  Autoregressions of orders 0 to 10 are fitted to a stationary normal series whose true order is 2. With few
  observations AIC's penalty is too light, and it sometimes picks an order far too high, which is costly. The
  corrected AICc does so much less, and predicts better. A fit's divergence is its Kullback-Leibler divergence from
  the truth, which is 0 for a perfect prediction.
study: autoregression
seed: 1
replicates: 20_000
design:
  n: [25, 50, 100]
  coefficients: [0.99, -0.8]
  max_k: 10
methods:
  - select: {criterion: [aic, aicc, bic]}
measures:
  - frequency: {of: k_selected, values: 0..10}
  - mean: {of: kl, best: lowest}
findings:
  - {text: "At n = {n}, {criterion} most often picks order {point}, in {percent} of samples.", of: frequency, at: {n: 25}, each: criterion, pick: highest}
claims:
  - {text: AICc finds the true order more often than AIC, of: frequency, filter: {point: 2, criterion: aicc}, above: {criterion: aic}}
  - {text: AICc predicts better than AIC, of: kl, filter: {criterion: aicc}, below: {criterion: aic}}
figures:
  - bar: {title: The order that each criterion picks, of: frequency, colour: criterion, row: n}
  - line: {title: The cost in prediction, of: kl, x: n, log: [x, y]}
labels:
  n: length of the series n
  max_k: highest order
  k_selected: order picked
  kl: Kullback-Leibler divergence
  select: selection
  aic: AIC
  aicc: AICc
  bic: BIC
