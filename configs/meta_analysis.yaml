# yaml-language-server: $schema=schema.json
title: Intervals for a random-effects meta-analysis
description: >
  A meta-analysis pools k studies whose true effects differ; I² is the share of the variance that this heterogeneity
  makes up. Three estimators of the heterogeneity and two intervals are compared in 360 conditions. Coverage is the share
  of 95% intervals that hold the mean effect, and counts as acceptable from 92.5% to 97.5%.
study: meta_analysis
seed: 1
replicates: 1000
design:
  k: [2, 3, 5, 10, 20, 30]
  i2: [0, 0.25, 0.5, 0.75, 0.9]
  sizes: [equal, varied, one_large]
  effects: [normal, skewed]
  size: [50, 200]
methods:
  - pool: {estimator: [DL, PM, REML], interval: [Wald, HK]}
measures:
  - coverage: {truth: mu}
  - across: {name: average, of: coverage, over: [i2, sizes, effects, size]}
  - across: {name: acceptable, of: coverage, over: [i2, sizes, effects, size], between: [0.925, 0.975]}
  - importance: {name: drivers, of: coverage}
findings:
  - text: "With {k} studies and the {estimator} estimator, the {interval} interval covers {percent} of the time on average."
    of: average
    at: {k: 3, estimator: REML}
    each: interval
claims:
  - {text: Hartung and Knapp's interval covers more often up to ten studies, of: average, filter: {interval: HK, k: [2, 3, 5, 10]}, above: {interval: Wald}}
  - {text: The Wald interval covers too rarely on average, of: average, filter: {interval: Wald}, below: 0.95}
figures:
  - line: {title: Average coverage, of: average, x: k, colour: estimator, dash: interval, log: x, band: [0.925, 0.975]}
  - nested_loop: {title: Coverage in every condition, of: coverage, band: [0.925, 0.975]}
  - box: {title: The spread of coverage over conditions, of: coverage, x: k, colour: interval, filter: {estimator: REML}, band: [0.925, 0.975]}
  - heatmap: {title: What drives coverage, of: drivers, x: method, y: element}
tables:
  - {of: average, rows: [k], columns: [interval, estimator], digits: 3, mcse: false}
  - {of: acceptable, rows: [k], columns: [interval, estimator], digits: 2, mcse: false}
  - {of: drivers, columns: [interval, estimator], digits: 2, mcse: false}
labels:
  k: studies
  i2: I²
  sizes: balance
  pool: the weighted mean
  size: study size
  one_large: one large
  average: average coverage
  acceptable: share of conditions with acceptable coverage
  drivers: share of the variation in coverage
  interval.Wald: Wald
  interval.HK: Hartung-Knapp
  estimator.DL: DL
  estimator.PM: PM
  estimator.REML: REML
