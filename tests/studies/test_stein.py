import numpy as np
import pytest

import stein
from lab import mcses, row

METHODS = ["mle", "james_stein", "james_stein_plus", "empirical_bayes", "maice"]
RISKS = {
    ("flat", 0): [21, 2, 1.1703, 0.7445, 3.1753],
    ("flat", 1): [21, 11.7314, 11.7075, 11.7767, 23.136],
    ("flat", 2): [21, 17.4380, 17.4380, 17.4775, 22.213],
    ("leading", 5): [21, 17.0924, 17.0924, 17.1357, 5.156],
    ("late", 5): [21, 17.0924, 17.0924, 17.1357, 21.008],
}


@pytest.mark.long
def test_risks_are_the_published_ones(lab):
    design = [{"pattern": pattern, "amplitude": amplitude} for pattern, amplitude in RISKS]
    results = lab.run(study="stein", design=design, methods=METHODS, replicates=100_000)
    for (pattern, amplitude), risks in RISKS.items():
        found = [row(results, pattern=pattern, amplitude=amplitude, method=method) for method in METHODS]
        assert all(mcses(own, risk) < 4 for own, risk in zip(found, risks, strict=True))
        assert found[1].exact_value == pytest.approx(risks[1], abs=1e-4)
    assert mcses(row(results, amplitude=0, method="empirical_bayes"), RISKS["flat", 0][2]) > 4


def test_exact_risks_hold_at_other_settings(lab):
    design = [{"coefficients": [3, -1, 0.5, 0, 2]}, {"pattern": "decaying", "harmonics": 40, "amplitude": [4, 1e4]}]
    summary = lab.run(
        study="stein", design=design, methods=[*METHODS[:2], {"truncated": {"keep": 1}}], replicates=50_000
    ).summary
    assert (mcses(summary, summary.exact_value) < 4).all()


def test_the_full_fourier_regression_gives_the_same_losses():
    rng, n, a = np.random.default_rng(1), 40, stein.prepare(pattern="decaying", harmonics=4, amplitude=3)
    angles = 2 * np.pi * np.outer(np.arange(1, n + 1), np.arange(1, 5)) / n
    x = np.c_[np.ones(n), np.sqrt(2) * np.stack([np.cos(angles), np.sin(angles)], -1).reshape(n, 8)] / np.sqrt(n)
    assert np.allclose(x.T @ x, np.eye(9))  # so the estimates are independent N(a, 1)
    y = (x @ a)[:, None] + rng.standard_normal((n, 200))
    fits = [np.linalg.lstsq(x[:, :k], y) for k in range(1, 10, 2)]
    padded = np.array([np.pad(fit[0], ((0, 9 - len(fit[0])), (0, 0))) for fit in fits])
    chosen = padded[np.argmin([fit[1] + 2 * len(fit[0]) for fit in fits], 0), :, np.arange(200)]
    full = padded[-1].T
    shrunk = (1 - 7 / (full**2).sum(1, keepdims=True)) * full
    data = stein.Estimates(a, (full - a).T)
    for method, estimates in ((stein.mle, full), (stein.maice, chosen), (stein.james_stein, shrunk)):
        assert method(data)["loss"] == pytest.approx(((estimates - a) ** 2).sum(1))
