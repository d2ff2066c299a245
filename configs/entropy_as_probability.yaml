# yaml-language-server: $schema=schema.json
title: Entropy is the log-probability of seeing g under f
description: >
  Each sample is n draws from three categories with the chances f. The chance that n draws from f show the frequencies
  g falls exponentially, and its logarithm over n tends to −KL(g‖f) (Akaike, section 3.2). Counting works for small n;
  beyond that only importance sampling sees the event. KL(g‖f) = Σ g log(g/f) is the Kullback-Leibler divergence.
study: entropy
seed: 1
replicates: 200_000
design:
  n: [10, 20, 50, 100, 200, 500, 1000]
  f: [0.5, 0.3, 0.2]
  g: [0.4, 0.4, 0.2]
methods:
  - importance_sampling
  - counting: {only: {n: [10, 20, 50, 100]}}
measures: [mean, log_chance_per_draw, gap_to_entropy]
findings:
  - {text: "At n = {n}, the log-probability per draw is {value}.", of: log_chance_per_draw, at: {n: 1000}}
  - {text: "It differs from −KL(g‖f) by {value}.", of: gap_to_entropy, at: {n: 1000}}
claims:
  - {text: Both methods find the exact log-probability, of: log_chance_per_draw, equals: exact}
  - {text: The gap to the entropy closes as n grows, of: gap_to_entropy, rises: n}
  - {text: At n = 1000 the gap is under 0.01, of: gap_to_entropy, filter: {n: 1000}, equals: 0, within: 0.01}
figures:
  - line: {title: The log-probability per draw approaches the entropy, of: gap_to_entropy, x: n, log: x, reference: 0}
labels:
  n: number of draws n
  importance_sampling: importance sampling
  log_chance_per_draw: log-probability per draw
  gap_to_entropy: log-probability per draw + KL(g‖f)
