# yaml-language-server: $schema=schema.json
title: The entropy estimate has the wrong sign at the fitted values
description: >
  The d = 2L + 1 coefficients a of a curve with L harmonics have independent normal estimates â of variance 1. The
  entropy of the truth relative to a model with means θ is −Σ(a − θ)²/2. B = (d − Σ(â − θ)²)/2 estimates the entropy
  of the truth relative to a model with means θ, without bias if θ is fixed beforehand. At θ = â it equals d/2, while
  the true entropy there averages −d/2 (Akaike, section 4.1).
study: stein
seed: 1
replicates: 20_000
design:
  harmonics: [2, 5, 10, 20]
  amplitude: 0.7
methods:
  - entropy: {theta: [zero, estimate]}
findings:
  - {text: "With {harmonics} harmonics and {theta}, B averages {value}.", of: entropy_estimate, at: {harmonics: 10, theta: estimate}}
  - {text: "The true entropy there averages {value}.", of: true_entropy, at: {harmonics: 10, theta: estimate}}
claims:
  - {text: Both agree with their exact means, of: [entropy_estimate, true_entropy], equals: exact}
  - {text: At θ = â the estimate is positive, of: entropy_estimate, filter: {theta: estimate}, above: 0}
  - {text: The true entropy is negative, of: true_entropy, below: 0}
figures:
  - line:
      title: B is right for a fixed θ and has the wrong sign for a fitted one
      of: [entropy_estimate, true_entropy]
      x: harmonics
      colour: quantity
      column: theta
      reference: 0
      ylabel: mean entropy
labels:
  harmonics: number of harmonics L
  entropy: entropy of a model with means θ
  entropy_estimate: estimate B
  true_entropy: true entropy
  zero: θ fixed at 0
  estimate: θ fitted to the data
