# yaml-language-server: $schema=schema.json
title: A flat AIC minimum is hard
description: >
  Polynomials with k coefficients are fitted to 100 noisy points on a curve, and AIC picks k. For a quadratic, AIC is
  smallest at k = 3 and rises steadily from there. For a curve with a kink, each further coefficient helps a little,
  AIC is nearly flat over many orders, and its choice scatters (Akaike, section 3.5).
study: polynomial
seed: 1
replicates: 50_000
design:
  - {n: 100, coefficients: {quadratic: [1, 2, -3]}, max_k: 12}
  - {n: 100, curve: absolute, amplitude: 7, max_k: 12}
methods:
  - fit: {k: 3..12}
  - select: {criterion: aic}
measures:
  - frequency: {of: k_selected, values: 0..12}
  - sd: {of: k_selected}
  - penalised_loglik
findings:
  - {text: "For {curve}, AIC's commonest choice is k = {point}, in {percent} of samples.", of: frequency, each: curve, pick: highest}
claims:
  - {text: "For the quadratic, AIC picks k = 3 in over 70% of samples", of: frequency, filter: {curve: none, point: 3}, above: 0.7}
  - {text: "For the kink, no order is picked in even 45%", of: frequency, filter: {curve: absolute}, below: 0.45}
  - {text: The frequencies agree with theory, of: frequency, equals: exact}
figures:
  - bar: {title: AIC's choice scatters when its minimum is flat, of: frequency, column: curve}
  - line: {title: A clear and a flat optimum, of: penalised_loglik, x: k, colour: curve}
labels:
  k: number of coefficients k
  k_selected: number of coefficients picked
  none: a quadratic
  absolute: a curve with a kink
  fit: least squares
  select: selection
  aic: AIC
  penalised_loglik: mean log-likelihood − k, or −AIC/2
