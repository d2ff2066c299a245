import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.linear_model import Lasso, LassoLarsIC, Ridge

import polynomial
import regression
from _penalised import _score
from simulator.runner.cutting import cut

SPARSE = {"n": 30, "coefficients": [1, 0.6, -0.3, 0, 0], "sigma": 1.5}


@pytest.mark.parametrize("x", ["fixed", "redrawn"])
def test_fits_match_scikit_learn(condition, x):
    block = condition(regression, 3, **SPARSE, x=x, correlation=0.5)
    x, y = block.data.x[-1], block.data.y[-1]
    for method, model in {"ridge": Ridge(4), "lasso": Lasso(4 / 30, tol=1e-12)}.items():
        ours, fitted = block.run(method, strength=4), model.fit(x[:, 1:], y).predict(x[:, 1:])
        assert ours["loglik"][-1] == pytest.approx(stats.norm.logpdf(y, fitted, 1.5).sum())
        assert ours["kl"][-1] == pytest.approx(np.sum((fitted - x @ SPARSE["coefficients"]) ** 2) / (2 * 1.5**2))
        assert ours["k_selected"][-1] == 1 + np.count_nonzero(model.coef_)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_without_a_penalty_the_fit_is_that_of_maximum_likelihood(condition, family):
    block = condition(regression, 20, n=100, coefficients=[0.2, 0.5, 0], family=family)
    plain = block.run("fit", k=3)
    for found in (
        block.run("ridge", strength=0),
        block.run("lasso", strength=0),
        block.run("select_subset", criterion=0),
    ):
        for name, values in plain.items():
            assert found[name] == pytest.approx(values, abs=1e-5)


def test_the_bias_is_the_effective_number_of_parameters_and_a_search_costs_more(condition, mcses):
    block = condition(regression, 20_000, **SPARSE, x="orthogonal")
    assert block.check_exact("ridge", strength=30)["loglik_bias"] == pytest.approx(1 + 4 / 2)
    assert mcses(block.run("ridge", strength=30)["loglik_bias"], 5) > 10
    block.check_exact("lasso", strength=8)
    exact = block.check_exact("select_subset", criterion="aic", candidates="subsets")
    assert mcses(block.run("select_subset", criterion="aic")["loglik_bias"], exact["k_selected"]) > 10
    useless = condition(regression, 1, n=30, coefficients=[0, 0], x="orthogonal")
    assert useless.exact("select_subset", criterion="aic", candidates="subsets")["loglik_bias"] == pytest.approx(
        1.5724, abs=1e-4
    )


def test_on_correlated_columns_the_lasso_has_the_bias_of_its_size(condition, mcses):
    block = condition(regression, 20_000, **SPARSE, correlation=0.7)
    block.check_exact("ridge", strength=10)
    found = block.run("lasso", strength=6)
    assert mcses(found["loglik_bias"] - found["k_selected"], 0) < 4


def test_aic_finds_nearly_the_best_of_the_whole_lasso_path(condition):
    block = condition(regression, 30, **SPARSE)
    ours = block.run("lasso", strength="aic")
    for i, (x, y) in enumerate(zip(block.data.x, block.data.y, strict=True)):
        best = LassoLarsIC("aic", noise_variance=1.5**2).fit(x[:, 1:], y).criterion_.min() + 2
        assert -1e-6 < -2 * ours["loglik"][i] + 2 * ours["k_selected"][i] - best < 2


def test_leaving_one_out_of_ridge_agrees_with_the_leverages(condition):
    data = condition(regression, 2, **SPARSE).data
    x = data.x[0]
    hat = x @ np.linalg.solve(x.T @ x + np.diag([0, 5, 5, 5, 5]), x.T)
    misses = (data.y - data.y @ hat) / (1 - hat.diagonal())
    assert _score(data, "ridge", np.array(5.0), "loo") == pytest.approx(stats.norm.logpdf(misses, 0, 1.5).sum(axis=1))


def test_leave_one_out_picks_the_subset_with_the_least_press(condition):
    block = condition(regression, 15, **SPARSE, correlation=0.4)
    ours, subsets = block.run("select_subset", criterion="loo"), block.prepared.subsets.kept
    for i, (x, y) in enumerate(zip(block.data.x, block.data.y, strict=True)):
        fits = [sm.OLS(y, x[:, kept]).fit() for kept in subsets]
        best = min(fits, key=lambda fit: np.sum(fit.get_influence().resid_press ** 2))
        assert ours["loglik"][i] == pytest.approx(stats.norm.logpdf(best.resid, 0, 1.5).sum())
    assert (ours["kl"] != block.run("select_subset", criterion="aic")["kl"]).any()


@pytest.mark.parametrize(
    ("study", "levels"),
    [
        (polynomial, {"n": 30, "curve": "sine", "sigma": 2}),
        (polynomial, {"n": 30, "curve": "sine", "noise": "laplace", "variance": "estimated"}),
        (regression, SPARSE),
        (regression, SPARSE | {"x": "redrawn"}),
    ],
)
def test_x_and_y_are_the_sample_that_was_fitted_also_in_a_part_of_the_batch(condition, study, levels):
    block = condition(study, 20, **levels)
    whole, other = (condition(study, batch, **levels).data for batch in (20, 3))
    x = np.polynomial.polynomial.polyvander(block.data.x, 2) if study is polynomial else block.data.x[..., :3]
    judged = block.data.judge((x @ np.linalg.pinv(x) @ block.data.y[..., None])[..., 0])
    for name, values in block.run("fit", k=3).items():
        assert judged[name] == pytest.approx(values)
    for rows in (7, slice(5, 9)):
        part = cut(whole, other, 20, rows)
        assert np.array_equal(part.x, block.data.x[rows])
        assert part.y == pytest.approx(block.data.y[rows])
