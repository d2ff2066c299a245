import numpy as np
import pytest
from scipy import integrate, stats

import distribution

GAMMA = {"distribution": "gamma", "a": 2.5, "scale": 2}
POISSON = {"distribution": "poisson", "mu": 8}
SCIPY_FITS = {
    "normal": lambda x: stats.norm(*stats.norm.fit(x)),
    "laplace": lambda x: stats.laplace(*stats.laplace.fit(x)),
    "exponential": lambda x: stats.expon(*stats.expon.fit(x, floc=0)),
    "gamma": lambda x: stats.gamma(*stats.gamma.fit(x, floc=0)),
    "lognormal": lambda x: stats.lognorm(*stats.lognorm.fit(x, floc=0)),
}


@pytest.mark.parametrize("family", SCIPY_FITS)
def test_densities_match_scipy_and_adaptive_quadrature(condition, family):
    block = condition(distribution, 1, n=20, truth=GAMMA)
    x, truth = block.data.x[0], stats.gamma(2.5, scale=2)
    member, ours = SCIPY_FITS[family](x), block.run("fit", family=family)
    pieces = integrate.tanhsinh(lambda t: truth.pdf(t) * member.logpdf(t), [0, np.median(x)], [np.median(x), 200])
    assert ours["loglik"] == pytest.approx(member.logpdf(x).sum())
    assert ours["expected_loglik"] == pytest.approx(20 * pieces.integral.sum())
    fitted = block.run("estimate", family=family)
    assert (fitted["fitted_mean"][0], fitted["fitted_sd"][0]) == pytest.approx((member.mean(), member.std()))


@pytest.mark.parametrize(
    ("family", "truth", "scipy_fit"),
    [
        ("poisson", {"distribution": "nbinom", "n": 3, "p": 0.3}, stats.poisson),
        ("geometric", POISSON, lambda mean: stats.geom(1 / (1 + mean), loc=-1)),
        ("geometric", {"distribution": "geom", "p": 0.2}, lambda mean: stats.geom(1 / mean)),
    ],
)
def test_mass_functions_match_scipy(condition, family, truth, scipy_fit):
    block = condition(distribution, 1, n=20, truth=truth)
    x, law = block.data.x[0], distribution.parse_law("truth", truth).scipy
    member, ours, values = scipy_fit(x.mean()), block.run("fit", family=family), np.arange(law.support()[0], 400)
    assert ours["loglik"] == pytest.approx(member.logpmf(x).sum())
    assert ours["expected_loglik"] == pytest.approx(20 * law.pmf(values) @ member.logpmf(values))


@pytest.mark.parametrize(
    ("family", "truth", "bias"),
    [
        ("normal", {"distribution": "norm", "loc": 3, "scale": 2}, 2 * 20 / 17),
        ("lognormal", {"distribution": "lognorm", "s": 0.5, "scale": 3}, 2 * 20 / 17),
        ("exponential", "exponential", 20 / 19),
        ("exponential", GAMMA, 20 / 49),
        ("poisson", POISSON, 1.003),
    ],
)
def test_fits_have_their_exact_means(condition, family, truth, bias):
    block = condition(distribution, 30_000, n=20, truth=truth)
    assert block.check_exact("fit", family=family)["loglik_bias"] == pytest.approx(bias, abs=1e-3)
    block.check_exact("estimate", family=family)
    block.check_exact("true_model")


@pytest.mark.parametrize(("truth", "limit"), [("laplace", 3.5), ("uniform", 1.4)])
def test_tic_and_eic_see_the_bias_that_aic_misses(condition, mcses, truth, limit):
    block = condition(distribution, 400, n=2000, truth=truth)
    for criterion in ("tic", "eic", "loo"):
        estimates = block.run("penalty", criterion=criterion, family="normal", resamples=10)["estimated_bias"]
        # The limit is approached at the rate 1/n, which leaves up to 1% here.
        assert abs(estimates.mean() - limit) < 4 * stats.sem(estimates) + 0.01 * limit
        assert mcses(estimates, 2) > 10


def test_the_control_variate_cuts_the_variance_about_six_times(condition):
    block = condition(distribution, 40_000, n=50, truth="normal")
    bias = block.run("fit", family="normal")["loglik_bias"]
    assert 5 < bias.var() / np.var(bias - block.run("true_model")["loglik_bias"]) < 7


def test_a_wrong_family_tends_to_its_nearest_member(condition):
    small, large = (
        condition(distribution, 300, n=n, truth="laplace").run("estimate", family="normal") for n in (20, 2000)
    )
    assert large["kl_per_draw"] - large["excess_kl_per_draw"] == pytest.approx(np.log(np.pi / np.e) / 2)
    assert (
        0
        < large["excess_kl_per_draw"].min()
        < large["excess_kl_per_draw"].mean()
        < small["excess_kl_per_draw"].mean() / 50
    )


@pytest.mark.parametrize(("truth", "family"), [(GAMMA, "gamma"), ("laplace", "laplace"), (POISSON, "poisson")])
def test_a_large_sample_selects_the_true_family(condition, truth, family):
    block = condition(distribution, 50, n=2000, truth=truth)
    chosen = block.run("select", criterion="aic")
    assert set(chosen["family_selected"]) == {family}
    expected = block.run("true_model")["expected_loglik"] - block.run("fit", family=family)["expected_loglik"]
    assert chosen["kl"] == pytest.approx(expected)
    assert (chosen["kl"] > 0).all()


def test_a_sample_of_zeros_has_an_infinite_bias(condition):
    block = condition(distribution, 200, n=5, truth={"distribution": "poisson", "mu": 0.2})
    zeros = ~block.data.x.any(axis=1)
    assert zeros.any()
    for family in ("poisson", "geometric"):
        assert list(block.run("fit", family=family)["loglik_bias"] == np.inf) == list(zeros)


@pytest.mark.parametrize(
    ("method", "settings", "words"),
    [
        ("fit", {"truth": POISSON, "family": "normal"}, "mass function"),
        ("select", {"truth": GAMMA, "families": ["gamma", "poisson"]}, "mass function"),
        ("fit", {"truth": "normal", "family": "gamma"}, "negative values"),
        ("fit", {"truth": {"distribution": "t", "df": 2}, "family": "normal"}, "Use laplace"),
        ("select", {"truth": "cauchy"}, "No family suits"),
        ("select", {"truth": GAMMA, "criterion": "tic"}, "normal or lognormal"),
        ("true_model", {"truth": "laplase"}, "Did you mean laplace"),
        ("true_model", {"truth": "t"}, "takes the numbers df"),
        ("true_model", {"truth": {"scale": 1}}, "needs the key distribution"),
        ("true_model", {"truth": {"distribution": "norm", "scale": -1}}, "outside the range"),
        ("true_model", {"truth": {"distribution": "zipf", "a": 1.5}}, "shorter tail"),
    ],
)
def test_impossible_settings_are_refused(refusal, method, settings, words):
    assert words in refusal(distribution, method, n=20, **settings)
