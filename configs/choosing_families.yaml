# yaml-language-server: $schema=schema.json
title: Choosing between different families is easy
description: >
  Several families of distributions are fitted to exponential or lognormal draws, and a criterion picks one. When the
  candidates have different shapes, one of them usually fits far better, and the fine detail of the penalty does not
  matter (Akaike, section 3.5). The config flat_minimum shows the hard case.
study: distribution
seed: 1
replicates: 5000
design:
  n: [20, 50, 200]
  truth: {exponential data: exponential, lognormal data: {distribution: lognormal, s: 0.5}}
methods:
  - select: {criterion: aic, families: [normal, exponential, lognormal]}
measures:
  - frequency: {of: family_selected, values: [normal, exponential, lognormal]}
findings:
  - {text: "With {n} draws of {truth}, AIC picks the {point} family in {percent} of samples.", of: frequency, at: {n: 200}, each: truth, pick: highest}
claims:
  - text: At n = 200, exponential data are recognised in over 95% of samples
    of: frequency
    filter: {n: 200, truth: exponential data, point: exponential}
    above: 0.95
  - {text: So are lognormal data, of: frequency, filter: {n: 200, truth: lognormal data, point: lognormal}, above: 0.95}
figures:
  - bar: {title: The family that AIC picks, of: frequency, colour: n, column: truth}
labels:
  select: selection
  aic: AIC
  family_selected: family picked
