import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from scipy import stats

import polynomial

QUADRATIC = {"n": 50, "coefficients": [1, 2, -1.5]}
HEAVY = {"distribution": "t", "df": 9}


def samples(data):
    return data.design.sigma * np.concatenate([y for _, y in data.samples()])


def test_distances_from_the_true_curve_match_the_table():
    assert polynomial.prepare(**QUADRATIC).delta[:4, 0] == pytest.approx([91.7082, 80.2077, 10.8200, 0], abs=5e-5)


@pytest.mark.parametrize("k", [0, 2, 3, 10, 40])
@pytest.mark.parametrize(
    "levels",
    [
        {},
        {"variance": "estimated", "sigma": 2.5, "max_k": 40},
        {"curve": "runge", "amplitude": 4, "sigma": 0.3, "variance": "estimated"},
        {"curve": "step", "noise": HEAVY},
    ],
)
def test_fit_has_its_exact_means(condition, levels, k):
    condition(polynomial, 10_000, **QUADRATIC, **levels).check_exact("fit", k=k)


@pytest.mark.parametrize("k", [3, 10, 40])
def test_exact_bias_is_k_or_half_the_aicc_penalty(condition, k):
    assert condition(polynomial, 1, **QUADRATIC).exact("fit", k=k)["loglik_bias"] == k
    estimated = condition(polynomial, 1, **QUADRATIC, variance="estimated")
    assert estimated.exact("fit", k=k)["loglik_bias"] == pytest.approx(50 * (k + 1) / (48 - k))
    assert estimated.run("penalty", criterion="aicc", k=k)["estimated_bias"] == pytest.approx(50 * (k + 1) / (48 - k))


def test_aic_is_a_wrong_estimate_of_the_bias_when_the_variance_is_estimated(condition, mcses):
    bias = condition(polynomial, 50_000, **QUADRATIC, variance="estimated").run("fit", k=5)["loglik_bias"]
    assert mcses(bias, 6) > 10


@pytest.mark.parametrize("noise", ["normal", "laplace"])
@pytest.mark.parametrize("k", [1, 4, 14])
def test_fit_matches_statsmodels_on_the_same_data(condition, noise, k):
    block = condition(polynomial, 3, n=30, curve="sine", sigma=0.5, noise=noise, variance="estimated")
    x, ours = np.linspace(-1, 1, 30), block.run("fit", k=k)
    for i, y in enumerate(samples(block.data)):
        theirs = sm.OLS(y, np.polynomial.legendre.legvander(x, k - 1)).fit()
        sd = np.sqrt(theirs.ssr / 30)
        expected = np.sum(stats.norm.logpdf(np.sin(np.pi * x), theirs.fittedvalues, sd) - 0.5**2 / (2 * sd**2))
        assert (ours["loglik"][i], ours["expected_loglik"][i]) == pytest.approx((theirs.llf, expected))


def test_completed_samples_have_independent_normal_noise(condition):
    block = condition(polynomial, 20_000, n=8, curve="absolute", max_k=3)
    noise = samples(block.data) - abs(np.linspace(-1, 1, 8))
    assert abs(np.cov(noise.T) - np.eye(8)).max() < 4 * np.sqrt(2 / 20_000)
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-4


def test_the_basis_holds_polynomials_up_to_k_equal_to_n():
    design = polynomial.prepare(50, [0] * 39 + [1e6], max_k=50)
    assert design.basis[:, 0] @ design.basis[:, 0].T == pytest.approx(np.eye(50), abs=1e-13)
    assert design.delta[40, 0] < 1e-15 < design.delta[39, 0]


def test_loglik_always_picks_the_largest_model(condition):
    assert (
        condition(polynomial, 5000, **QUADRATIC, max_k=40).run("select", criterion="loglik")["k_selected"] == 40
    ).all()


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", "hq", 0.5])
def test_selection_has_its_exact_frequencies(condition, criterion):
    condition(polynomial, 100_000, n=30, curve="sine", max_k=7).check_exact("select", criterion=criterion)


def test_exact_frequencies_match_the_simulated_table_and_spitzer(condition):
    weak = condition(polynomial, 1, **QUADRATIC).exact("select", criterion="aic")
    assert [weak[f"k_selected = {k}"] for k in (2, 3, 4)] == pytest.approx([0.0243, 0.7020, 0.1134], abs=3e-4)
    strong = condition(polynomial, 1, **QUADRATIC, sigma=0.1).exact("select", criterion="aic")
    assert [strong[f"k_selected = {k}"] for k in (3, 4)] == pytest.approx([0.72414, 0.11460], abs=2e-5)
    many = condition(polynomial, 1, **QUADRATIC, sigma=0.1, max_k=50).exact("select", criterion="aic")
    assert many["k_selected = 3"] == pytest.approx(0.71173, abs=2e-5)


def test_kl_counts_the_distance_of_the_noise_from_normal(condition, mcses):
    block = condition(polynomial, 10_000, **QUADRATIC, noise="laplace", sigma=3, max_k=3)
    assert mcses(block.run("select", criterion="loglik")["kl"], 3 / 2 + 50 * np.log(np.pi / np.e) / 2) < 4


def test_the_true_model_is_a_control_variate(condition):
    block = condition(polynomial, 20_000, **QUADRATIC)
    assert block.check_exact("true_model")["loglik_bias"] == 0
    bias = block.run("fit", k=3)["loglik_bias"]
    assert np.var(bias - block.run("true_model")["loglik_bias"]) < np.var(bias) / 4


@pytest.mark.parametrize("criterion", ["tic", "eic", "loo"])
def test_criteria_from_residuals_estimate_about_k(condition, criterion):
    block = condition(polynomial, 100, n=1000, coefficients=[1, 2], variance="estimated", max_k=3)
    assert block.run("penalty", criterion=criterion, k=4, resamples=30)["estimated_bias"].mean() == pytest.approx(
        5, 0.1
    )
    assert set(block.run("select", criterion=criterion, resamples=30)["k_selected"]) == {2, 3}


@pytest.mark.parametrize(
    ("levels", "labels"),
    [
        ({"coefficients": [1, 2, -1.5, 0.8, 0]}, ["k = 3, too small", "k = 4, the true order", "k = 10, too large"]),
        ({"coefficients": [0], "max_k": 0}, ["k = 0, the true order", "k = 5, too large"]),
        ({"curve": "sine", "max_k": 40}, ["k = 3, too small", "k = 4, predicts best", "k = 40, too large"]),
    ],
)
def test_example_fits_follow_the_config(condition, levels, labels):
    ax, data = Figure().subplots(), condition(polynomial, 2, n=50, **levels).data
    polynomial.example_fits(ax, data, levels.get("coefficients"), levels.get("curve", "none"))
    assert ax.get_legend_handles_labels()[1] == ["sample", "true curve", *labels]


@pytest.mark.parametrize(
    ("method", "settings", "words"),
    [
        ("fit", {"k": 51}, "k must be at most n"),
        ("fit", {"k": 50, "variance": "estimated"}, "k must be below n"),
        ("select", {"max_k": 60, "criterion": "aic"}, "Lower max_k"),
        ("select", {"max_k": 50, "criterion": "loo"}, "needs n of at least 51"),
        ("fit", {"k": 1, "noise": "cauchy"}, "finite variance"),
        ("fit", {"k": 1, "coefficients": None}, "true curve is missing"),
    ],
)
def test_impossible_settings_are_refused(refusal, method, settings, words):
    assert words in refusal(polynomial, method, **QUADRATIC | settings)


def test_fitting_imports_neither_scipy_nor_pandas():
    script = """
import sys, numpy, polynomial as p
design = p.prepare(50, [1, 2], variance="estimated")
p.validate("fit", 50, [1, 2], k=3)
p.fit(p.generate(numpy.random.default_rng(1), 1, design), 3)
p.exact_values("fit", design, k=3)
assert not {"scipy", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(polynomial.__file__).parent, check=True)
