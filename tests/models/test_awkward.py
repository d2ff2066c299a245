"""Small, sparse and badly scaled data, against general optimisers and exact answers."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from lab import mcses, row
from simulator import models

pytestmark = pytest.mark.long
SEEDS = range(60)


def awkward(seed):
    """A generator, and a few rows of columns that are rare, nearly alike or on very different scales."""
    rng = np.random.default_rng(seed)
    n = rng.integers(8, 40)
    columns = [np.ones(n), 1.0 * (rng.permutation(n) < rng.integers(1, n // 2)), rng.normal(size=n)]
    eta = rng.normal(-0.5, 1) + rng.normal(0, 1.5) * columns[1] + rng.normal() * columns[2]
    columns[2] = (columns[2] + rng.choice([0, 0, 300])) * 10.0 ** rng.choice([0, -4, 4])
    return rng, np.column_stack(columns), eta


def highest(function, x, more=0):
    """The largest value that BFGS finds, in orthonormal columns. The function takes the predictor, then `more`."""
    q, p = np.linalg.qr(x)[0] * len(x) ** 0.5, x.shape[1]
    with np.errstate(all="ignore"):
        return -optimize.minimize(lambda b: -function(q @ b[:p], *b[p:]), np.zeros(p + more)).fun


def cox_loglik(eta, time, event):
    total = eta @ event
    for t in np.unique(time[event]):
        dying = event & (time == t)
        for k in range(dying.sum()):
            total -= special.logsumexp(eta[time >= t], b=1 - k / dying.sum() * dying[time >= t])
    return total


LOGLIKS = {
    "gaussian": lambda y, eta: -np.sum((y - eta) ** 2) / 2,
    "binomial": lambda y, eta: y @ eta - np.logaddexp(0, eta).sum(),
    "poisson": lambda y, eta: y @ eta - np.exp(eta).sum() - special.gammaln(y + 1).sum(),
}


def response(rng, family, eta):
    if family == "binomial":
        return 1.0 * (rng.logistic(size=len(eta)) < eta)
    return rng.poisson(np.exp(eta)) if family == "poisson" else rng.normal(eta)


def diverging(x, y, family):
    """Which coefficients some direction changes, along which the likelihood never falls."""
    x = x / abs(x).max(axis=0)
    signs, is_fixed = np.where(y > 0, -1, 1)[:, None], (y > 0) & (family == "poisson")
    rules = {"A_ub": signs * x, "b_ub": 0 * y, "A_eq": x[is_fixed], "b_eq": 0 * y[is_fixed], "bounds": (-1, 1)}
    return [any(optimize.linprog(sign * unit, **rules).fun < -1e-7 for sign in (1, -1)) for unit in np.eye(3)]


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_glm_is_never_beaten_and_just_the_diverging_coefficients_have_no_estimate(family):
    separated = 0
    for seed in range(200):
        rng, x, eta = awkward(seed)
        fit = models.glm(x, y := response(rng, family, eta), family)
        assert fit.loglik > highest(lambda eta: LOGLIKS[family](y, eta), x) - 1e-7, seed  # noqa: B023
        assert list(np.isnan(fit.estimate)) == diverging(x, y, family), seed
        assert (fit.p_value[np.isnan(fit.estimate)] == 1).all()
        separated += not fit.converged
    assert separated > 20


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_firths_fit_is_finite_and_never_beaten(family):
    for seed in SEEDS:
        rng, x, eta = awkward(seed)
        y, q = response(rng, family, eta), np.linalg.qr(x)[0]

        def penalised(eta, y=y, q=q):
            variance = np.exp(eta) if family == "poisson" else special.expit(eta) * special.expit(-eta)
            return LOGLIKS[family](y, eta) + np.linalg.slogdet(q.T * variance @ q)[1] / 2

        assert penalised(x @ models.glm(x, y, family, firth=True).estimate) > highest(penalised, x) - 1e-7, seed


def test_survival_fits_are_never_beaten():
    for seed in SEEDS:
        rng, x, eta = awkward(seed)
        time, event = np.ceil(rng.exponential(np.exp(-eta)) * rng.choice([2, 1e6])), rng.random(len(eta)) < 0.7

        def weibull(eta, log_shape, t=time / time.mean(), event=event, unit=np.log(time.mean())):  # noqa: B008
            shape = np.exp(log_shape)
            return event @ (eta + log_shape + (shape - 1) * np.log(t) - unit) - np.exp(eta) @ t**shape

        best = highest(lambda eta: cox_loglik(eta, time, event), x[:, 1:] - x[:, 1:].mean(0))  # noqa: B023
        assert best - 1e-7 < models.cox(x[:, 1:], time, event).loglik < best + 0.1, seed
        if (fit := models.weibull(x, time, event)).failure != "the fit did not converge":
            assert fit.loglik > highest(weibull, x, 1) - 1e-7, seed
        else:
            assert len(np.unique(time[event])) <= 3  # so the shape has no limit


@pytest.mark.parametrize("family", LOGLIKS)
def test_penalised_fits_meet_the_conditions_for_a_minimum_also_with_more_columns_than_rows(family):
    for seed in SEEDS:
        rng, x, eta = awkward(seed)
        x = np.column_stack([x, rng.normal(size=(len(x), rng.choice([1, 50]))) + x[:, 1:2]])
        y, (ridge, lasso) = response(rng, family, eta), rng.choice([[0.5, 0], [0, 0.3], [0, 3], [2, 1]])
        if np.ptp(y):
            beta = models.penalised(x, y, family, ridge, lasso).estimate
            mean = {"gaussian": lambda eta: eta, "binomial": special.expit, "poisson": np.exp}[family](x @ beta)
            is_free = np.arange(len(beta)) == 0
            pull = x.T @ (y - mean) - np.where(is_free, 0, ridge * beta + lasso * np.sign(beta))
            assert (abs(pull) <= lasso * (beta == 0) + 1e-6 * np.linalg.norm(x, axis=0)).all(), seed


def best_on_a_grid(x, y, groups, reml):
    spread, turn = np.linalg.eigh(1.0 * (groups[:, None] == groups))
    weights = 1 / (1 + np.r_[0, np.logspace(-4, 6, 1000)][:, None] * spread.clip(0))
    x, y, df = turn.T @ x, turn.T @ y, len(y) - reml * x.shape[1]
    gram, sums = np.einsum("rn,ni,nj->rij", weights, x, x), weights @ (x * y[:, None])
    squares = weights @ y**2 - np.sum(np.linalg.solve(gram, sums[..., None])[..., 0] * sums, axis=1)
    deviance = df * (1 + np.log(2 * np.pi * squares / df)) + reml * np.linalg.slogdet(gram)[1] - np.log(weights).sum(1)
    return -deviance.min() / 2, np.sum(np.diff(np.sign(np.r_[-1, np.diff(deviance)])) > 0)


@pytest.mark.parametrize("reml", [True, False])
def test_a_mixed_model_finds_the_highest_of_its_peaks(reml):
    several = 0
    for seed in range(500):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(count := rng.integers(4, 9)), rng.choice([2, 3, 10, 25], count))
        level = rng.choice([0.3, 2, 5]) * rng.normal(size=count)[groups]
        x = np.column_stack([np.ones(len(level)), level + rng.normal(size=len(level))])
        y = 2 * level + rng.normal(size=len(level))
        best, peaks = best_on_a_grid(x, y, groups, reml)
        assert best - 1e-7 < models.mixed(x, y, groups, reml).loglik < best + 1e-3, seed
        several += peaks > 1
    assert several > 20


def test_weights_and_trials_equal_repeated_rows():
    for seed in SEEDS:
        rng, x, eta = awkward(seed)
        times = rng.integers(0, 4, len(x))
        for family in ("binomial", "poisson"):
            for firth in (False, True):
                y = response(rng, family, eta)
                weighted = models.glm(x, y, family, weights=times, firth=firth)
                repeated = models.glm(x.repeat(times, 0), y.repeat(times), family, firth=firth)
                np.testing.assert_allclose(
                    [weighted.estimate, weighted.se], [repeated.estimate, repeated.se], 1e-4, 1e-6
                )
        y, successes = rng.normal(eta), rng.binomial(3, special.expit(eta))
        repeated = models.ols(x.repeat(times, 0), y.repeat(times))
        np.testing.assert_allclose(models.ols(x, y, weights=times).estimate, repeated.estimate, 1e-6)
        one_by_one = models.glm(x.repeat(3, 0), (np.arange(3) < successes[:, None]).ravel())
        np.testing.assert_allclose(models.glm(x, successes, trials=3).se, one_by_one.se, 1e-4)


def test_a_finite_coefficient_keeps_its_limit_beside_a_stratum_without_events():
    arm, stratum = np.arange(60) % 2, np.arange(60) < 10
    x, y = np.column_stack([np.ones(60), arm, stratum]), np.random.default_rng(1).poisson(1, 60) * ~stratum
    time = np.random.default_rng(2).exponential(size=60)
    for fit in (
        lambda x, kept: models.glm(x, y[kept], "poisson"),
        lambda x, kept: models.glm(x, y[kept] > 0, se="hc0"),
        lambda x, kept: models.weibull(x, time[kept], y[kept] > 0),
        lambda x, kept: models.cox(x, time[kept], y[kept] > 0),
    ):
        whole, rest = fit(x, slice(None)), fit(x[~stratum, :2], ~stratum)
        assert [whole.estimate[1], whole.se[1]] == pytest.approx([rest.estimate[1], rest.se[1]], 1e-5)
        assert [whole.converged, whole.column(1).converged, whole.p_value[2]] == [False, True, 1]


def test_a_cox_likelihood_that_rises_for_ever_neither_overflows_nor_rejects():
    time = np.sort(np.random.default_rng(1).exponential(size=40))
    fit = models.cox(time[:, None], time, np.ones(40))
    assert (fit.p_value[0], fit.loglik) == (1, pytest.approx(0, abs=1e-6))


def test_times_that_differ_by_rounding_are_tied():
    rng = np.random.default_rng(1)
    x, entry, time = rng.normal(size=(50, 1)), rng.integers(0, 200, 50) / 10, rng.integers(1, 9, 50) / 10
    assert len(set(entry + time - entry)) > len(set(time))
    assert models.cox(x, entry + time - entry, time > 0).estimate == pytest.approx(
        models.cox(x, time, time > 0).estimate
    )


def test_a_row_with_leverage_one_costs_only_its_own_coefficient_a_robust_se():
    x = np.column_stack([np.ones(20), np.arange(20) % 2, np.arange(20) == 0])
    y = np.random.default_rng(1).normal(size=20)
    for se in ("hc2", "hc3"):
        np.testing.assert_allclose(models.ols(x, y, se).se, [*models.ols(x[1:, :2], y[1:], se).se, np.nan])


def test_a_variance_that_is_zero_by_construction_gives_no_se():
    arm, y = np.arange(20) % 2, np.random.default_rng(1).poisson(3, 20)
    x = np.column_stack([np.ones(20), arm])
    fits = [
        models.ols(x, y, "cluster", arm),
        models.glm(x, y, "poisson", se="cluster", groups=arm),
        models.ols(x, 0.1 + arm),
    ]
    for fit in fits:
        assert np.isfinite(fit.estimate).all()
        assert np.isnan([fit.se, fit.p_value]).all()
        assert "no variance" in fit.failure
    assert "do not determine" in models.mixed(x, y, arm).failure


def test_a_joint_test_in_a_balanced_mixed_model_is_the_f_test_of_the_groups_means():
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(18), 10)
    y = 2 * rng.normal(size=(50, 18))[:, groups] + rng.normal(size=(50, 180))
    fit = models.mixed(np.column_stack([np.ones(180), groups % 3 == 1, groups % 3 == 2]), y, [f"g{g}" for g in groups])
    means = y.reshape(50, 6, 3, 10).mean(-1).transpose(2, 0, 1)
    np.testing.assert_allclose(fit.test([1, 2]), stats.f_oneway(*means, axis=1).pvalue, 1e-5)


def test_power_counts_a_trial_whose_arm_has_no_events_and_the_report_counts_the_reason(lab):
    design = {"n": 200, "response": "binary", "baseline": -2.44, "effect": -2.15}
    results = lab.run(study="trial", replicates=8000, design=design, methods=["logistic"], measures=["rejection"])
    a, b = np.meshgrid(np.arange(1, 100), np.arange(1, 100))
    chances = stats.binom.pmf(a, 100, special.expit(-2.44)) * stats.binom.pmf(b, 100, special.expit(-4.59))
    z = (special.logit(a / 100) - special.logit(b / 100)) / np.sqrt(100 / (a * (100 - a)) + 100 / (b * (100 - b)))
    assert mcses(row(results), chances[abs(z) > 1.959964].sum()) < 4
    [trouble] = results.record["troubles"]
    assert "diverges" in trouble["message"]
    assert trouble["count"] == results.replicates("logistic").estimate.isna().sum() > 2000
