"""What a config asks for is what a measure uses."""

import numpy as np
import pytest
from scipy import stats

from lab import VECTORISED, mcses, row
from simulator.config.expression import Expression

T_TEST = """
    import numpy as np
    from scipy import stats

    def generate(rng, batch, n, shift=0):
        return rng.normal(shift, 1, (batch, n))

    def mean(data, alpha=0.05):
        test = stats.ttest_1samp(data, 0, axis=-1)
        m, s, p, df = data.mean(-1), stats.sem(data, -1), test.pvalue, test.df
        lo, hi = test.confidence_interval(1 - alpha)
        return %s
"""
BOTH = ["rejection", {"coverage": {"truth": "shift"}}]


@pytest.mark.parametrize(
    "returned",
    [
        "dict(estimate=m, se=s, pvalue=p, ci_lower=lo, ci_upper=hi)",
        "{'estimate': m, 'std.error': s, 'p.value': p, 'conf.low': lo, 'conf.high': hi}",
        "{'Coef.': m, 'Std.Err.': s, 'P>|t|': p, '[0.025': lo, '0.975]': hi}",
        "dict(params=m, bse=s, df_resid=df)",
        "dict(estimate=m, stderr=s, ci=np.c_[lo, hi])",
    ],
)
@pytest.mark.long_after_first
def test_a_methods_own_test_and_interval_are_used_under_their_usual_names(lab, returned):
    lab.study(T_TEST % returned)
    results = lab.run(replicates=4000, measures=BOTH)
    assert mcses(row(results, measure="rejection"), 0.05) < 4
    assert mcses(row(results, measure="coverage"), 0.95) < 4
    assert "normal quantile" not in str(results.table().attrs["notes"])


def test_each_method_is_tested_in_its_own_way_and_the_table_says_which(lab):
    lab.study(T_TEST % "dict(pvalue=p)", "def z(data): return dict(estimate=data.mean(-1), se=stats.sem(data, -1))")
    results = lab.run(replicates=4000, methods=["mean", "z"], measures=["rejection"])
    assert mcses(row(results, method="z"), 2 * stats.t.sf(1.959964, 4)) < 4 < mcses(row(results, method="z"), 0.05)
    notes = results.table().attrs["notes"]
    assert "Rejection rate of mean: from the method's own p-value (pvalue)." in notes
    assert "Rejection rate of z: from estimate ± se times a normal quantile, against 0." in notes


def test_a_bare_number_is_a_p_value_only_if_it_can_be_one(lab):
    lab.study(T_TEST % "p")
    assert mcses(row(lab.run(replicates=4000, measures=["rejection"])), 0.05) < 4
    lab.study(T_TEST % "m")
    assert "no p-values" in lab.refusal()


def test_a_factor_that_may_be_the_level_is_asked_about_and_can_be_named(lab):
    lab.study(T_TEST % "dict(p_value=p, lower=lo, upper=hi)")
    refusal = lab.refusal(replicates=4000, design={"n": 5, "alpha": [0.01, 0.2]}, measures=BOTH)
    assert "`alpha: alpha`" in refusal
    assert "`level: 1 - alpha`" in refusal
    measures = [{"rejection": {"alpha": "alpha"}}, {"coverage": {"truth": 0, "level": "1 - alpha"}}]
    results = lab.run(measures=measures, claims=[{"of": "rejection", "rises": "alpha"}])
    for alpha in (0.01, 0.2):
        assert mcses(row(results, measure="rejection", alpha=alpha, point=alpha), alpha) < 4
        assert mcses(row(results, measure="coverage", alpha=alpha, point=1 - alpha), 1 - alpha) < 4
    assert results.record["claims"][0]["verdict"] == "confirmed"


def test_against_sets_the_null_value_also_beside_a_p_value(lab):
    lab.study(T_TEST % "dict(estimate=m, se=s, df=df, p_value=p)")
    results = lab.run(replicates=4000, design={"n": 5, "shift": 3}, measures=[{"rejection": {"against": "shift"}}])
    assert mcses(row(results), 0.05) < 4
    assert "against shift" in str(results.table().attrs["notes"])
    assert "has no effect" in lab.refusal(measures=[{"rejection": {"of": "p_value", "against": 1}}])


def test_failures_can_count_against_a_rate(lab):
    lab.study(T_TEST % "dict(lower=np.where(data[:, 0] > shift, np.nan, lo), upper=hi)")
    lab.edit("alpha=0.05", "shift, alpha=0.05")
    settings = {"rejection": {}, "coverage": {"truth": "shift"}}
    measures = [
        {name: more | {"failures": how, "name": f"{name} {how}"}}
        for name, more in settings.items()
        for how in ("drop", "count")
    ]
    results = lab.run(design={"n": 5, "shift": 1}, measures=measures)
    table = results.replicates("mean")
    hits = {"rejection": (table.lower > 0) | ((table.upper < 0) & table.lower.notna())}
    hits["coverage"] = (table.lower <= 1) & (table.upper >= 1)
    for name, hit in hits.items():
        found = row(results, measure=f"{name} count")
        assert [found.value, found.mcse, found.failed] == pytest.approx(
            [hit.mean(), hit.sem(), table.lower.isna().sum()]
        )
        assert row(results, measure=f"{name} drop").value == pytest.approx(hit.sum() / table.lower.count())


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("no and gap", False),
        ("gap or yes", True),
        ("yes and gap", None),
        ("2 < 1 < gap", False),
        ("any(a > 2)", True),
        ("all(a > 2)", False),
        ("any(holed > 2)", None),
        ("all(holed > 2)", False),
        ("sum(a * a) + mean(a)", 16),
        ("max(abs(a - max(a))) - min(no, 1)", 2),
    ],
)
def test_expressions_reduce_elements_and_a_missing_value_matters_only_where_it_could(written, value):
    levels = {"yes": True, "no": False, "gap": None, "a": [1, 2, 3], "holed": [1, None]}
    assert Expression(written).level(levels) == value


def test_elements_are_combined_by_an_expression_and_not_by_a_measure_of_one_element(lab):
    lab.study("""
        import numpy as np
        def generate(rng, batch, n): return rng.random((batch, 4))
        def mean(data): return {"p_value": data}
        def familywise(p_value): return np.mean(np.min(p_value, axis=-1) <= 0.05)
        def second(p_value): return np.mean(p_value[:, 1])
        def trimmed(p_value): return np.mean(np.sort(p_value)[10:-10])
    """)
    assert "any(p_value <= 0.05)" in lab.refusal(replicates=4000, measures=["familywise"])
    assert "any(p_value <= 0.05)" in lab.refusal(measures=["second"])
    assert len(lab.run(measures=["trimmed"]).summary) == 4
    results = lab.run(derived={"wrong": "any(p_value <= 0.05)"}, measures=[{"mean": {"of": "wrong"}}])
    assert mcses(row(results), 1 - 0.95**4) < 4


def test_a_relative_bias_from_a_truth_of_zero_is_undefined(lab):
    results = lab.run(design={"n": 5, "shift": [0, 2]}, measures=[{"relative_bias": {"truth": "shift"}}])
    assert results.summary["shift"].tolist() == [2]
    assert "the truth is 0" in results.record["notes"][0]


def test_the_calibrated_power_of_a_discrete_test_has_an_error_as_large_as_its_jumps(lab):
    lab.study("""
        from scipy import stats
        def generate(rng, batch, p, copy): return rng.binomial(10, p, batch)
        def mean(data): return {"p_value": stats.binom.sf(data - 1, 10, 0.5)}
    """)
    design = {"p": [0.5, 0.8], "copy": list(range(40))}
    rows = lab.run(replicates=2000, design=design, measures=[{"rejection": {"calibrate": {"p": 0.5}}}]).summary
    rows = rows[rows.p == 0.8]
    assert np.ptp(rows.value) > 0.25
    assert 0.8 < rows.mcse.median() / rows.value.std() < 2


def test_a_filter_keeps_a_named_method_that_lacks_the_option_and_says_what_it_covers(lab):
    lab.study(VECTORISED, "def biased(data): return data.mean(-1) + 1")
    chosen = {"of": "bias", "filter": {"method": ["biased", "noisy"], "scale": 0}}
    claim = chosen | {"equals": 0, "within": 0.2}
    lacking = claim | {"filter": {"method": ["median", "noisy"]}}
    methods, measures = ["biased", {"noisy": {"scale": [0, 0.1]}}], [{"bias": {"truth": 0}}]
    results = lab.run(replicates=1000, methods=methods, measures=measures, claims=[claim, lacking])
    assert [claim["verdict"] for claim in results.record["claims"]] == ["refuted", "undecided"]
    assert results.record["claims"][0]["caveats"] == "It covers biased, noisy."
    assert list(results.table(**chosen)) == ["biased", "noisy (scale = 0)"]
    assert "the results are for noisy" in str(results.table(filter={"scale": 0}).attrs["notes"])
