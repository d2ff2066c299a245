import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.tools import eval_measures

from _criteria import choose, fixed_bias, residual_bias
from _least_squares import orthonormal

N = 25


@pytest.fixture
def sample():
    rng = np.random.default_rng(1)
    x = sm.add_constant(rng.standard_normal((N, 2)))
    return x, x @ [1, 2, 0] + rng.laplace(size=N)


def bias_of(criterion, x, y, estimated, resamples=1):
    rng = np.random.default_rng(2)
    return residual_bias(criterion, orthonormal(x[None]), np.atleast_2d(y), [x.shape[1]], estimated, rng, resamples)[0]


@pytest.mark.parametrize(("ours", "theirs"), [("aic", "aic"), ("aicc", "aicc"), ("bic", "bic"), ("hq", "hqic")])
def test_fixed_penalties_match_statsmodels(ours, theirs):
    assert 2 * fixed_bias(ours, 30, 4) == pytest.approx(getattr(eval_measures, theirs)(0, 30, 4))


def test_a_penalty_of_two_is_aic():
    assert fixed_bias(2, 30, 4) == fixed_bias("aic", 30, 4)


def test_aicc_rules_out_a_model_with_too_many_parameters():
    assert list(fixed_bias("aicc", 10, [8, 9, 10])) == [80, np.inf, np.inf]


def test_a_failed_candidate_makes_the_choice_missing():
    best, kl = choose(np.array([[0, 0], [3, np.nan]]), np.array([[0], [1]]), np.array([[5.0, 6], [7, 8]]))
    assert (best[0], kl[0]) == (1, 7)
    assert np.isnan(kl[1])


@pytest.mark.parametrize("estimated", [False, True])
def test_loo_equals_refitting_without_each_point(sample, estimated):
    x, y = sample

    def log_densities(rows):
        fit = sm.OLS(y[rows], x[rows]).fit()
        return stats.norm.logpdf(y, fit.predict(x), np.sqrt(fit.ssr / fit.nobs) if estimated else 1)

    held_out = sum(log_densities(np.arange(N) != i)[i] for i in range(N))
    assert bias_of("loo", x, y, estimated) == pytest.approx(log_densities(slice(None)).sum() - held_out)


def test_loo_rules_out_a_model_that_interpolates_a_point(sample):
    x, y = sample
    assert bias_of("loo", np.column_stack([x, np.eye(N)[0]]), y, estimated=True) == np.inf


@pytest.mark.parametrize("estimated", [False, True])
def test_tic_is_the_trace_of_the_sandwich(sample, estimated):
    x, y = sample
    fit = sm.OLS(y, x).fit()
    theta = np.append(fit.params, [np.log(fit.ssr / N) / 2] * estimated)

    def log_densities(theta):
        return stats.norm.logpdf(y, x @ theta[:3], np.exp(theta[3:].sum()))

    scores = sm.tools.numdiff.approx_fprime(theta, log_densities, centered=True)
    hessian = sm.tools.numdiff.approx_hess(theta, lambda theta: log_densities(theta).sum())
    assert bias_of("tic", x, y, estimated) == pytest.approx(
        np.trace(np.linalg.solve(-hessian, scores.T @ scores)), 1e-5
    )


def test_eic_with_known_variance_averages_k_times_the_residual_variance(sample, mcses):
    x, y = sample
    estimates = bias_of("eic", x, np.tile(y, (500, 1)), estimated=False, resamples=20)
    assert mcses(estimates, 3 * sm.OLS(y, x).fit().ssr / N) < 4


def test_eic_with_estimated_variance_averages_the_plain_bootstrap(sample, mcses):
    x, y = sample
    e = sm.OLS(y, x).fit().resid
    noise = np.random.default_rng(3).choice(e, (N, 100_000))
    fitted = x @ np.linalg.lstsq(x, noise)[0]
    variance = np.mean((noise - fitted) ** 2, axis=0)
    plain = (e @ e + np.sum(fitted**2, axis=0)) / (2 * variance) - N / 2
    estimates = bias_of("eic", x, np.tile(y, (1000, 1)), estimated=True, resamples=20)
    assert mcses(estimates, plain.mean(), stats.sem(plain)) < 4
