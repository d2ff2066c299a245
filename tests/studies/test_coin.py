import numpy as np
import pytest
from scipy import stats

import coin
from lab import mcses, row

FINITE = [{"mean": {"where": "finite"}}]


@pytest.mark.parametrize(
    ("n", "p", "bias"), [(50, 0.5, 1.021014), (10, 0.5, 1.112707), (500, 0.5, 1.002009), (20, 0.1, 0.753926)]
)
def test_the_exact_bias_is_the_published_one(n, p, bias):
    assert coin.exact_values(n, p, 1, None)["loglik_bias | finite"] == pytest.approx(bias, abs=1e-6)


def test_the_tables_agree_with_scipy():
    tables, heads = coin._Coin(50, 0.5), np.arange(51)
    assert tables.loglik == pytest.approx(stats.binom.logpmf(heads, 50, heads / 50))
    assert (tables.loglik[40], tables.expected[40]) == pytest.approx((-1.967407, -13.838946), abs=1e-6)


@pytest.mark.parametrize(("n", "p"), [(7, 0.02), (50, 0.5), (10**6, 0.9)])
def test_tosses_are_binomial(n, p):
    heads = coin.generate(np.random.default_rng(1), 400_000, n, p).heads.ravel()
    values, counts = np.unique(heads, return_counts=True)
    assert abs(counts.cumsum() / len(heads) - stats.binom.cdf(values, n, p)).max() < 2 / np.sqrt(len(heads))


def test_simulated_means_are_the_exact_ones_and_not_simply_k(lab):
    design = {"n": [3, 13, 77], "p": [0.3, 0.9], "coins": [1, 3]}
    summary = lab.run(study="coin", design=design, methods=["mle"], replicates=100_000, measures=FINITE).summary
    means = summary.query("outcome != 'loglik'")
    assert len(means) == 24
    assert (mcses(means, means.exact_value) < 4).all()
    small = means.query("outcome == 'loglik_bias' and n == 13")
    assert (mcses(small, small.coins) > 4).all()


def test_fresh_samples_estimate_the_same_bias_and_the_boundary_is_infinite(lab):
    design = [{"n": 50, "p": 0.5, "fresh": 100}, {"n": 5, "p": 0.5}]
    results = lab.run(study="coin", design=design, methods=["mle"], replicates=20_000)
    assert mcses(row(results, n=50, outcome="loglik_bias"), 1.021014) < 4
    assert row(results, n=5, outcome="loglik_bias").value == np.inf
