from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

import regression
from _glm import Poisson

KUBO = {"n": 50, "family": "poisson", "coefficients": [np.log(8), 0]}


@pytest.mark.parametrize("x", ["fixed", "redrawn"])
@pytest.mark.parametrize(("family", "intercept"), [("binomial", 0.5), ("poisson", 0.5), ("poisson", 9)])
def test_glm_fits_match_statsmodels(condition, family, intercept, x):
    block = condition(regression, 2, n=60, family=family, coefficients=[intercept, 1, -0.5, 0], x=x, correlation=0.5)
    model = {"binomial": sm.families.Binomial(), "poisson": sm.families.Poisson()}[family]
    law = {"binomial": stats.bernoulli, "poisson": stats.poisson}[family]
    y, columns, mean = block.data.y[-1], block.data.basis[:, -1].T, model.fitted(block.data.eta[-1])
    for k in range(1, 5):
        ours, theirs = block.run("fit", k=k), sm.GLM(y, columns[:, :k], family=model).fit()
        assert ours["loglik"][-1] == pytest.approx(theirs.llf)
        if intercept < 9:
            values = np.arange(2 if family == "binomial" else 300)[:, None]
            expected = np.sum(law.pmf(values, mean) * law.logpmf(values, theirs.fittedvalues))
            assert ours["expected_loglik"][-1] == pytest.approx(expected)
            assert block.data.kl[k, -1] == pytest.approx(-law.entropy(mean).sum() - expected, abs=1e-6)


def test_gaussian_fits_match_statsmodels_on_a_users_columns(condition):
    x = np.random.default_rng(2).normal(100, 5, (20, 2))
    block = condition(regression, 1, coefficients=[1, 2, 0], x=x, variance="estimated", sigma=2)
    y = 2 * next(block.data.samples())[1][0]
    for k in (1, 2, 3):
        assert block.run("fit", k=k)["loglik"] == pytest.approx(sm.OLS(y, sm.add_constant(x)[:, :k]).fit().llf)


@pytest.mark.parametrize("mean", [1e-3, 1, 29.9, 30.1, 5000])
def test_the_expected_log_factorial_matches_its_sum(mean):
    y = np.arange(7000)
    assert -Poisson.expected_c(np.array(mean)) == pytest.approx(
        stats.poisson.pmf(y, mean) @ special.gammaln(y + 1), 1e-9
    )


@pytest.mark.parametrize("variance", ["known", "estimated"])
@pytest.mark.parametrize(("x", "ks"), [("fixed", [0, 1, 2, 4]), ("redrawn", [2, 4])])
def test_gaussian_fits_have_their_exact_means(condition, x, ks, variance):
    block = condition(regression, 10_000, n=20, coefficients=[1, 0.5, 0, 0], x=x, variance=variance, sigma=2)
    block.check_exact("true_model")
    for k in ks:
        block.check_exact("fit", k=k)


def test_gaussian_selection_has_its_exact_frequencies(condition):
    block = condition(regression, 50_000, n=20, coefficients=[0.5, 0.3, 0, 0], intercept=False, correlation=0.6)
    block.check_exact("select", criterion="aic")


def test_loo_treats_each_redrawn_design_by_itself(condition):
    block = condition(regression, 40, n=2000, coefficients=[1, 1, 0], x="redrawn")
    basis, y = list(block.data.samples())[-1]
    fit = sm.OLS(y[-1], basis[:, -1].T).fit()
    assert block.run("penalty", criterion="loo", k=3)["estimated_bias"][-1] == pytest.approx(
        (fit.get_influence().ess_press - fit.ssr) / 2
    )


def test_random_columns_have_the_given_correlation():
    x = regression._draw_x(np.random.default_rng(1), 1, 40_000, 3, -0.4)[0]
    assert np.cov(x.T) == pytest.approx(1.4 * np.eye(3) - 0.4, abs=4 * np.sqrt(2 / 40_000))


def test_kubos_useless_covariate_gains_a_half_and_loses_a_half(condition, mcses):
    block = condition(regression, 10_000, **KUBO)
    assert block.check_exact("fit", k=1)["loglik_bias"] == pytest.approx(1, abs=0.002)
    block.check_exact("true_model")
    small, large = block.run("fit", k=1), block.run("fit", k=2)
    assert small["loglik_bias"].std() == pytest.approx(5, abs=0.3)
    assert mcses(large["loglik"] - small["loglik"], 0.5) < 4
    assert mcses(large["expected_loglik"] - small["expected_loglik"], -0.5) < 4
    assert mcses(large["loglik_bias"], 1) > 10


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_exact_means_of_the_constant_model_leave_out_failed_samples(condition, mcses, family):
    block = condition(regression, 20_000, n=8, family=family, coefficients=[-1.5])
    outcomes = block.run("fit", k=1)
    assert 0.1 < np.isnan(outcomes["loglik"]).mean() < 0.3
    for name, target in block.exact("fit", k=1).items():
        assert mcses(outcomes[name][~np.isnan(outcomes[name])], target) < 4


def is_separated(x, y, family):
    """Whether the log-likelihood rises for ever in some direction, as a linear programme."""
    rising = x * np.where(y > 0, 1, -1)[:, None]
    level = x[y > 0] if family == "poisson" else x[:0]
    best = optimize.linprog(-rising.sum(axis=0), -rising, 0 * y, level, np.zeros(len(level)), bounds=(-1, 1))
    return best.fun < -1e-7


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("grouped", [False, True])
def test_exactly_the_separated_samples_are_missing(condition, family, grouped):
    x = np.column_stack([np.arange(12) % 2, np.arange(12) / 6 - 1]) if grouped else "fixed"
    block = condition(regression, 120, n=12, family=family, coefficients=[-1.5, 1, 1], x=x)
    separated = [is_separated(block.data.basis[:, 0].T, y, family) for y in block.data.y]
    assert 0 < sum(separated) < 120
    for values in (*block.run("fit", k=3).values(), *block.run("select", criterion="aic").values()):
        assert list(np.isnan(values)) == separated


def test_a_fit_does_not_depend_on_the_rest_of_its_batch(condition):
    data = condition(regression, 50, n=15, family="binomial", coefficients=[0, 2, 0]).data
    alone = np.hstack([replace(data, y=y[None]).loglik for y in data.y])
    np.testing.assert_allclose(alone, data.loglik, rtol=1e-12)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"k": 3}, "at most the number of coefficients"),
        ({"n": None}, "n is needed"),
        ({"criterion": "tic"}, "needs the gaussian family"),
        ({"variance": "estimated"}, "belong to the gaussian family"),
        ({"coefficients": [50, 0]}, "log scale"),
        ({"coefficients": [0] * 4, "correlation": -0.5}, "above -0.5"),
    ],
)
def test_impossible_settings_are_refused(refusal, settings, words):
    assert words in refusal(regression, "penalty", **KUBO | settings)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_subsets_and_averages_match_a_loop_over_statsmodels(family):
    rng, beta = np.random.default_rng(1), [0.3, 0.8, 0, 0.2]
    columns = regression.prepare(rng, beta, 60, correlation=0.5)
    more = {"sigma": 2, "variance": "estimated"} if family == "gaussian" else {}
    data, x = regression.generate(rng, 5, columns, beta, 60, family, **more), columns.x[0]
    chosen, mean = (method(data, columns, beta, "aic") for method in (regression.after_selection, regression.average))
    for i, y in enumerate(data.y if family == "binomial" else 2 * next(data.samples())[1]):
        model = sm.OLS if family == "gaussian" else lambda *a: sm.GLM(*a, sm.families.Binomial())
        fits = [model(y, x[:, kept]).fit() for kept in columns.subsets.kept]
        best, weights = np.argmin([fit.aic for fit in fits]), np.exp([-fit.aic / 2 for fit in fits])
        found = np.array([[own[i] for own in chosen[name].values()] for name in ("estimate", "se")])
        np.testing.assert_allclose(found[:, columns.subsets.kept[best]], [fits[best].params, fits[best].bse], 1e-4)
        assert np.isnan(found[:, ~columns.subsets.kept[best]]).all()
        last = [fit.params[-1] * kept[-1] for fit, kept in zip(fits, columns.subsets.kept, strict=True)]
        assert mean["estimate"]["x3"][i] == pytest.approx(np.average(last, weights=weights), 1e-5)
