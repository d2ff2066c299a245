import numpy as np
import pytest
from scipy import linalg, stats
from statsmodels.tsa.ar_model import AutoReg, ar_select_order
from statsmodels.tsa.arima_process import arma_acovf

import autoregression

AR2 = {"coefficients": [0.9, -0.5]}


def test_series_start_from_the_stationary_law(condition):
    y = condition(autoregression, 40_000, n=5, max_k=3, **AR2).data.y
    gamma = arma_acovf([1, -0.9, 0.5], [1], 8)
    assert np.cov(y.T) == pytest.approx(linalg.toeplitz(gamma), abs=4 * gamma[0] * np.sqrt(2 / 40_000))


@pytest.mark.parametrize("k", [1, 2, 6])
def test_fits_match_statsmodels_and_a_fresh_series(condition, mcses, k):
    block = condition(autoregression, 20_000, n=30, max_k=6, sigma=2, **AR2)
    series, ours = 2 * block.data.y, block.run("fit", k=k)
    theirs = AutoReg(series[0], k, trend="n", hold_back=6).fit()
    assert ours["loglik"][0] == pytest.approx(theirs.llf)
    predicted = sum(phi * series[1:, 6 - lag : -lag] for lag, phi in enumerate(theirs.params, 1))
    fresh = stats.norm.logpdf(series[1:, 6:], predicted, np.sqrt(theirs.sigma2)).sum(axis=1)
    assert mcses(fresh, ours["expected_loglik"][0]) < 4
    assert mcses(fresh, block.exact("true_model")["expected_loglik"]) > 4


@pytest.mark.parametrize(("ours", "theirs"), [("aic", "aic"), ("bic", "bic"), ("hq", "hqic")])
def test_selected_orders_match_statsmodels(condition, ours, theirs):
    block = condition(autoregression, 20, n=25, max_k=6, **AR2)
    orders = [len(ar_select_order(y, 6, ic=theirs, trend="n").ar_lags or []) for y in block.data.y]
    assert list(block.run("select", criterion=ours)["k_selected"]) == orders


@pytest.mark.parametrize("levels", [AR2, AR2 | {"max_k": 1}, {"coefficients": [], "max_k": 0}])
def test_exact_means_hold(condition, levels):
    block = condition(autoregression, 10_000, n=20, sigma=3, variance="known", **levels)
    block.check_exact("true_model")
    block.check_exact("fit", k=0)
    block.check_exact("select", criterion="loglik")


def test_the_bias_in_a_long_series_is_about_the_number_of_parameters(condition, mcses):
    block = condition(autoregression, 2000, n=1000, max_k=3, **AR2)
    assert mcses(block.run("fit", k=3)["loglik_bias"] - block.run("true_model")["loglik_bias"], 4) < 4
    assert block.run("penalty", criterion="loo", k=3)["estimated_bias"].mean() == pytest.approx(4, abs=0.1)


def test_aicc_predicts_better_than_aic_in_short_series(condition):
    block = condition(autoregression, 2000, n=20, **AR2)
    gain = block.run("select", criterion="aic")["kl"] - block.run("select", criterion="aicc")["kl"]
    assert gain.mean() > 4 * stats.sem(gain)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"coefficients": [1]}, "not stationary"),
        ({"coefficients": [0.5, 0.5]}, "not stationary"),
        ({"coefficients": [0, -1.2]}, "not stationary"),
        ({"n": 10}, "max_k must be below n"),
        ({"k": 11}, "Raise max_k"),
    ],
)
def test_impossible_settings_are_refused(refusal, settings, words):
    assert words in refusal(autoregression, "fit", **AR2 | {"n": 30} | settings)
