# yaml-language-server: $schema=schema.json
title: The maximised log-likelihood of a coin is too good by about one
description: >
  A coin's chance of heads is fitted to n tosses. The same tosses then judge the fit, so its log-likelihood overrates
  how well it would describe fresh tosses, whose mean log-likelihood is the expected log-likelihood. The excess, or
  bias, is about 1 for each fitted parameter, which is why AIC = −2 × (maximised log-likelihood − k) takes their
  number k off. A sample with no heads or no tails has an infinite excess, so such samples are left out of the means,
  which count “finite values only”.
study: coin
seed: 1
replicates: 200_000

design:
  n: [10, 20, 50, 100, 200, 500]
  p: 0.5
  coins: 1..5

methods: [mle]

measures:
  - mean: {of: [loglik_bias, loglik, expected_loglik], where: finite}

findings:
  - text: >-
      With {n} tosses of a coin whose chance of heads is {p}, the maximised log-likelihood overrates the fit to fresh
      tosses by {value}. That bias is about k, the number of fitted parameters, which here is {coins}. This mean is conditional on a finite bias: {left_out}
      of samples had no heads or no tails and are left out. The exact value is {exact_value:.3f}.
    of: loglik_bias
    at: {coins: 1, n: 50}
    each: p

claims:
  - {text: "The simulated bias agrees with the exact one, a sum over the possible numbers of heads", of: loglik_bias, equals: exact}
  - text: "From 100 tosses on, the bias is the number of coins, within 0.1"
    of: loglik_bias
    filter: {n: [100, 200, 500]}
    equals: coins
    within: 0.1

figures:
  - line:
      title: Each fitted coin adds about 1 to the bias
      caption: The dashed line is y = k.
      of: loglik_bias
      x: coins
      at: {n: 50}
      reference: coins
  - line:
      title: The bias against the number of tosses
      of: loglik_bias
      x: n
      at: {coins: 1}
      log: x
      reference: [exact, coins]
  - likelihood_curve:
      title: A lucky sample makes a lopsided coin look most likely
      caption: >-
        The sample is an extreme one, chosen to show the effect. Log-likelihoods include the log of the binomial
        coefficient.
      at: {n: 50, coins: 1}
  - fresh_logliks:
      title: Fresh samples judge that lopsided coin
      caption: The gap for this extreme sample is far larger than the average one.
      at: {n: 50, coins: 1}
  - trials:
      title: The sample's own log-likelihood against its mean for fresh samples
      at: {n: 50, coins: 1}

labels:
  n: number of tosses n
  p: chance of heads p
  coins: number of coins k
  mle: maximum likelihood
  loglik: maximised log-likelihood
  expected_loglik: expected log-likelihood
  loglik_bias: bias of the log-likelihood
