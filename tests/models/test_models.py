import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm

from simulator import models

HERE = Path(__file__).parent
table = runpy.run_path(str(HERE / "data.py"))["table"]
REFERENCE = json.loads((HERE / "reference.json").read_text())
MODELS = list(REFERENCE["plain"])


def stacked(frames):
    return {name: np.array([frame[name] for frame in frames], float) for name in frames[0]}


def fit(model, d):
    name, _, se = model.partition(" ")
    x = np.stack([np.ones_like(d["a"]), d["a"], d["b"]], axis=-1)
    errors = {"se": se, "groups": d["group"] if se == "cluster" else None}
    return {
        "ols": lambda: models.ols(x, d["y"], **errors),
        "binomial": lambda: models.glm(x, d["yes"], **errors),
        "poisson": lambda: models.glm(x, d["count"], "poisson", d["exposure"], **errors),
        "mixed": lambda: models.mixed(x, d["y"], d["group"]),
        "cox": lambda: models.cox(x[..., 1:], d["time"], d["event"]),
        "weibull": lambda: models.weibull(x, d["time"], d["event"]),
        "exponential": lambda: models.weibull(x, d["time"], d["event"], shape=1),
    }[name]()


@pytest.mark.parametrize("case", REFERENCE)
def test_fits_agree_with_r(case):
    for model, expected in REFERENCE[case].items():
        found = fit(model, table(case))
        for name, values in expected.items():
            tolerance = 1e-3 if name in ("df", "p_value") else 2e-5  # lmerTest differentiates numerically
            np.testing.assert_allclose(getattr(found, name), values, tolerance, 1e-12, err_msg=f"{model} {name}")


@pytest.mark.parametrize("seed", range(1, 9))
def test_fits_agree_with_statsmodels(seed):
    d = table("ties", seed, n=30 * seed)
    x = sm.add_constant(d[["a", "b"]].to_numpy())
    others = {
        "ols model": sm.OLS(d.y, x).fit(),
        "ols hc3": sm.OLS(d.y, x).fit(cov_type="HC3", use_t=True),
        "ols cluster": sm.OLS(d.y, x).fit(cov_type="cluster", cov_kwds={"groups": d.group}, use_t=True),
        "binomial model": sm.Logit(d.yes, x).fit(disp=False),
        "poisson hc0": sm.Poisson(d["count"], x, offset=d.exposure).fit(disp=False, cov_type="HC0"),
        "cox": sm.PHReg(d.time, x[:, 1:], d.event, ties="efron").fit(),
    }
    for model, other in others.items():
        found = fit(model, d)
        np.testing.assert_allclose([found.estimate, found.se], [other.params, other.bse], 1e-5, err_msg=model)
        np.testing.assert_allclose(found.p_value, other.pvalues, 1e-3, err_msg=model)
        assert found.loglik == pytest.approx(other.llf)


@pytest.mark.parametrize("model", MODELS)
def test_a_replicate_does_not_depend_on_its_batch_and_a_bad_one_gets_nan(model):
    frames = [table(case, 3) for case in REFERENCE]
    frames += [frames[0].assign(b=2 * frames[0].a), frames[0].assign(a=np.nan), frames[0].assign(a=np.inf)]
    together = fit(model, stacked(frames))
    assert list(together.converged) == [True] * 5 + [False] * 3
    assert np.isnan([together.estimate[5:], together.se[5:], together.p_value[5:]]).all()
    for i, frame in enumerate(frames):
        alone = fit(model, frame)
        for name in ("estimate", "se", "df", "loglik"):
            np.testing.assert_allclose(getattr(together, name)[i], getattr(alone, name), 1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_replicates_may_share_their_columns(model, monkeypatch):
    monkeypatch.setattr(models.batch, "CHUNK", 800)
    first = table("plain")
    shared = {name: first[name] for name in ("a", "b", "group")}
    frames = [table("plain", seed).assign(**shared) for seed in range(5)]
    np.testing.assert_allclose(fit(model, stacked(frames) | shared).se, fit(model, stacked(frames)).se, 1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_likelihood_without_a_maximum_is_a_failure(seed):
    d = table("plain", seed)
    arm = 1.0 * (d.a > 0)
    assert not fit("binomial model", d.assign(yes=arm)).converged
    for model, name in {"binomial model": "yes", "poisson model": "count", "cox": "event", "weibull": "event"}.items():
        assert not fit(model, d.assign(a=arm, **{name: d[name] * arm})).converged, model
        assert not fit(model, d.assign(**{name: 0})).converged, model
    assert not fit("mixed", d.assign(group=1)).converged


def test_mistakes_are_named():
    x, y = np.ones((4, 9, 1)), np.zeros((4, 9))
    for call, message in [
        (lambda: models.ols(x, y.T), "y cannot have the shape"),
        (lambda: models.ols(x, y, se="cluster"), "groups"),
        (lambda: models.glm(x, y + 2), "between 0 and 1"),
        (lambda: models.cox(x, y, y + 2), "event must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
