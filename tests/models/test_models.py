import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from simulator import models

HERE = Path(__file__).parent
DATA = runpy.run_path(str(HERE / "data.py"))
table, fit = DATA["table"], DATA["fit"]
REFERENCE = json.loads((HERE / "reference.json").read_text())
MODELS = [name for name in REFERENCE["plain"] if not name.startswith("penalised")]

pytestmark = pytest.mark.long  # on a new machine each kernel takes seconds to compile


def stacked(frames):
    return {name: np.array([frame[name] for frame in frames], float) for name in frames[0]}


@pytest.mark.parametrize("case", REFERENCE)
@pytest.mark.parametrize("model", sorted({name.partition(" ")[0] for name in REFERENCE["plain"]}))
def test_fits_agree_with_r(model, case):
    for variant, expected in REFERENCE[case].items():
        if variant.partition(" ")[0] == model:
            found = fit(variant, table(case))
            for name, values in expected.items():
                tolerance = 2e-5 if name in ("estimate", "se", "covariance", "loglik") else 1e-3  # as in lmerTest
                value = found.test([1, 2]) if name == "joint" else getattr(found, name)
                np.testing.assert_allclose(value, values, tolerance, 1e-12, err_msg=f"{variant} {name}")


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


@pytest.mark.parametrize("model", REFERENCE["plain"])
def test_a_replicate_does_not_depend_on_its_batch_and_a_bad_one_says_why(model):
    frames = [table(case, 3) for case in REFERENCE]
    frames += [frames[0].assign(a=np.nan), frames[0].assign(a=np.inf), frames[0].assign(b=2 * frames[0].a)]
    together = fit(model, stacked(frames))
    assert list(together.converged) == [True] * 5 + [False, False, True]
    assert list(together.failure[:7]) == [None] * 5 + ["no row is complete", "a value is infinite"]
    assert np.isnan([together.estimate[5:7], together.se[5:7], together.p_value[5:7]]).all()
    for i, frame in enumerate(frames):
        alone = fit(model, frame)
        for name in ("estimate", "se", "df", "loglik", "covariance"):
            np.testing.assert_array_equal(getattr(together, name)[i], getattr(alone, name))


@pytest.mark.parametrize("model", MODELS)
def test_replicates_may_share_their_columns(model):
    first = table("plain")
    shared = {name: first[name] for name in ("a", "b", "group")}
    frames = [table("plain", seed).assign(**shared) for seed in range(5)]
    np.testing.assert_array_equal(fit(model, stacked(frames) | shared).se, fit(model, stacked(frames)).se)


@pytest.mark.parametrize("model", MODELS)
def test_an_empty_or_redundant_column_is_nan_alone(model):
    d = table("plain")
    fits = [fit(model, d.assign(b=column)) for column in (0.0, 2 * d.a, 3 - d.a)]
    for found in fits:
        assert np.isnan(found.estimate[-1])
        assert "combination" in found.failure
        np.testing.assert_allclose([found.estimate[:-1], found.se[:-1]], [fits[0].estimate[:-1], fits[0].se[:-1]], 1e-6)
        assert found.test([-2, -1]) == pytest.approx(found.p_value[-2])
    if model == "ols model":
        np.testing.assert_allclose(fits[0].se[:2], sm.OLS(d.y, sm.add_constant(d.a)).fit().bse)


@pytest.mark.parametrize("model", MODELS)
def test_dropped_rows_equal_deleted_rows_however_they_are_marked(model):
    d = table("plain")
    is_kept = (d.group != 2) & (d.index % 7 > 0)
    deleted, blank = fit(model, d[is_kept]), fit(model, d.assign(a=d.a.where(is_kept)))
    np.testing.assert_allclose([blank.se, blank.df], [deleted.se, deleted.df], 1e-7)
    responses = ["y", "yes", "count", "successes", "event"]
    for marked in (
        lambda column: np.ma.masked_where(~is_kept, column),
        lambda column: column.astype(object).where(is_kept, None).tolist(),
        lambda column: column.astype(object).where(is_kept, pd.NA),
    ):
        np.testing.assert_allclose(fit(model, dict(d) | {n: marked(d[n]) for n in responses}).se, deleted.se, 1e-7)


def test_mistakes_are_named():
    x, y = np.ones((4, 9, 1)), np.zeros((4, 9))
    for call, message in [
        (lambda: models.ols(x, y.T), "y cannot have the shape"),
        (lambda: models.ols(x, y, se="cluster"), "groups"),
        (lambda: models.glm(x, y + 0.3), "with trials="),
        (lambda: models.glm(x, y + 0.3, trials=10), "not a share"),
        (lambda: models.ols(x, y, weights=y - 1), "weights cannot be negative"),
        (lambda: models.penalised(x, y, lasso=-1), "0 or more"),
        (lambda: models.cox(x, y, y + 2), "event must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
