# yaml-language-server: $schema=schema.json
title: In a wrong family the bias is not k, and TIC and EIC see it
description: >
  A normal distribution is fitted to 200 uniform, normal or Laplace draws. The bias is the mean excess of the
  maximised log-likelihood over that of a fresh sample. A normal model has two parameters, so AIC always subtracts 2.
  Under a truth with kurtosis κ the bias tends to (1 + κ)/2 instead: 1.4 for the uniform and 3.5 for the Laplace. TIC
  and the bootstrap (EIC) estimate it from the sample.
study: distribution
seed: 1
replicates: 30_000
design:
  n: 200
  truth: {uniform data: uniform, normal data: normal, Laplace data: laplace}
methods:
  - fit: {family: normal}
  - penalty: {family: normal, criterion: [aic, tic, eic], resamples: 20}
measures:
  - mean: {name: actual_bias, of: loglik_bias}
  - mean: {of: estimated_bias}
findings:
  - {text: "With {n} draws of {truth}, the bias is {value}.", of: actual_bias, at: {truth: Laplace data}}
  - {text: "{criterion} puts it at {value}.", of: estimated_bias, at: {truth: Laplace data}, each: criterion}
claims:
  - {text: For Laplace data the bias is above AIC's 2, of: actual_bias, filter: {truth: Laplace data}, above: 2}
  - {text: For uniform data it is below 2, of: actual_bias, filter: {truth: uniform data}, below: 2}
  - {text: TIC and EIC find about 3.5 for Laplace data, of: estimated_bias, filter: {criterion: [tic, eic], truth: Laplace data}, equals: 3.5, within: 0.3}
  - {text: They find about 1.4 for uniform data, of: estimated_bias, filter: {criterion: [tic, eic], truth: uniform data}, equals: 1.4, within: 0.1}
figures:
  - point:
      title: TIC and EIC follow the actual bias; AIC does not
      of: [actual_bias, estimated_bias]
      x: truth
      ylabel: bias of the log-likelihood
labels:
  truth: true distribution
  fit: actual bias
  penalty: estimate
  aic: AIC
  tic: TIC
  eic: EIC
  actual_bias: bias of the log-likelihood
  estimated_bias: estimate of the bias
