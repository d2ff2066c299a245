"""Named elements, expressions, statistics and size-corrected power."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lab import CHECKS, mcses, row
from simulator.measure import resampling

TERMS = """
    import numpy as np, pandas as pd
    BETA = pd.Series({"const": 1.0, "age": 0.5, "sex": 0.0})

    def generate(rng, n):
        return BETA + rng.normal(size=3) / np.sqrt(n)

    def series(data, n):
        return {"estimate": data, "se": pd.Series(n**-0.5, BETA.index), "truth": BETA}

    def reordered(data, n):
        se = dict.fromkeys(BETA.index, n**-0.5)
        return {"estimate": data[["sex", "const", "age"]], "se": se, "truth": BETA[::-1]}

    def frame(data, n):
        return pd.DataFrame({"term": BETA.index, "estimate": data.values, "se": n**-0.5, "truth": BETA.values})[::-1]

    def dropping(data):
        return {"estimate": data[data > 0.5]}
"""
NORMAL = """
    import numpy as np
    from scipy import stats

    def generate(rng, batch, effect):
        return rng.normal(effect, 1, batch)

    def mean(data):
        log("mean")
        return {"estimate": data, "se": np.where(data > 1.5, 2.0, 0.5), "converged": data > -1}

    def doubled(data):
        return {"estimate": 2 * data, "p_value": 2 * stats.norm.sf(2 * abs(data))}

    def median_error(estimate):
        return np.median(np.abs(estimate - 0.5))

    def larger(estimate, se):
        return np.max([estimate, se])
"""


@pytest.mark.long
def test_terms_are_matched_by_name(lab):
    lab.study(TERMS)
    measures = ["bias", "coverage", {"difference": {"versus": "series"}}]
    summary = lab.run(methods=["series", "reordered", "frame"], measures=measures, report=True).summary
    values = summary.query("measure != 'difference'").pivot(
        index=["measure", "element"], columns="method", values="value"
    )
    assert values.shape == (6, 3)
    assert (values.nunique(axis=1) == 1).all()
    assert (values.loc["coverage"] > 0.89).all(axis=None)
    assert list(summary.query("measure == 'difference'").value) == [0] * 6


def test_a_dropped_term_is_missing_and_not_shifted(lab):
    lab.study(TERMS)
    measures = [{"bias": {"truth": {"const": 1, "age": 0.5}}}]
    results = lab.run(design={"n": 100}, replicates=600, methods=["dropping"], measures=measures)
    assert list(results.summary.element) == ["const", "age"]
    assert row(results, element="const").failed == 0
    assert mcses(row(results, element="const"), 0) < 4
    assert abs(row(results, element="age").failed - 300) < 4 * np.sqrt(150)
    assert mcses(row(results, element="age"), 0.1 * np.sqrt(2 / np.pi)) < 4
    assert results.replicates("dropping")["estimate.age"].min() > 0.5
    assert "by name" in lab.refusal(measures=[{"bias": {"truth": [1, 0.5]}}])


def test_a_list_of_truths_needs_one_order_and_the_right_length(lab):
    lab.study(TERMS)
    results = lab.run(methods=["series"], measures=[{"bias": {"truth": [1, 0.5, 0]}}])
    assert (abs(results.summary.value) < 4 * results.summary.mcse).all()
    assert "by name" in lab.refusal(methods=["series", "reordered"])
    assert "2 values" in lab.refusal(methods=["series"], measures=[{"bias": {"truth": [1, 0.5]}}])
    assert "Did you mean 'const'" in lab.refusal(measures=[{"bias": {"truth": {"cosnt": 1}}}])


def test_a_vectorised_study_names_its_elements_in_a_dict(lab):
    lab.study("""
        def generate(rng, batch, n):
            return rng.normal([0, 5], 1, (batch, 2))
        def mean(data):
            return {"estimate": {"low": data[:, 0], "high": data[:, 1]}}
    """)
    claims = [{"of": "bias", "filter": {"element": "high"}, "equals": 0, "within": 0.5}]
    results = lab.run(measures=[{"bias": {"truth": {"high": 5, "low": 0}}}], claims=claims)
    assert results.record["claims"][0]["verdict"] == "confirmed"
    assert results.replay("mean", 3)["estimate"]["high"] == results.replicates("mean")["estimate.high"][3]


def test_new_questions_compute_no_replicates(lab):
    lab.study(NORMAL)
    lab.run(design={"effect": 0.5}, replicates=20_000)
    lab.calls()
    derived = {"linex": "exp(error) - error - 1", "error": "estimate - effect"}
    measures = [
        "median_error",
        {"mean": {"of": "linex"}},
        {"bias": {"truth": "2 * effect", "where": "se < 1 and converged"}},
    ]
    results = lab.run(derived=derived, measures=measures)
    assert lab.calls()["mean"] < CHECKS
    assert mcses(row(results, measure="median_error"), stats.norm.ppf(0.75)) < 4
    assert mcses(row(results, outcome="linex"), np.exp(0.5) - 1) < 4
    assert mcses(row(results, measure="bias"), stats.truncnorm.mean(-1.5, 1, 0.5) - 1) < 4
    table = results.replicates("mean")
    assert row(results, measure="bias").left_out == (~table.converged | (table.se > 1)).sum()
    pd.testing.assert_series_equal(table.error, table.estimate - 0.5, check_names=False)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("estimat - 1", "Did you mean 'estimate'"),
        ("__import__('os').getcwd()", "derived.x"),
        ("[e for e in estimate]", "derived.x"),
        ("estimate +", "derived.x"),
        ("x + 1", "circle"),
        ("(" * 500 + "1" + ")" * 500, "derived.x"),
        ("estimate + 'a' * 9 ** 9 ** 9", "derived.x"),
    ],
    ids=range(7),
)
def test_a_bad_expression_is_refused_with_its_place(lab, expression, message):
    refusal = lab.refusal(derived={"x": expression})
    assert message in refusal
    assert "config.yaml:" in refusal


@pytest.mark.long
def test_statistics_are_paired_and_the_same_on_any_schedule(lab):
    lab.study(NORMAL)
    measures = ["median", "median_error", {"ratio": {"measure": "median", "versus": "mean"}}]
    measures.append({"difference": {"measure": "median_error", "versus": "mean"}})
    results = lab.run(design={"effect": 0.5}, replicates=3000, methods=["mean", "doubled"], measures=measures)
    assert (row(results, measure="ratio").value, row(results, measure="ratio").mcse) == (2, 0)
    first, second = (row(results, measure="median_error", method=name) for name in ("doubled", "mean"))
    assert row(results, measure="difference").value == pytest.approx(first.value - second.value)
    pd.testing.assert_frame_equal(lab.run("serial", jobs=1).summary, results.summary)


def test_a_statistic_of_very_many_replicates_has_the_right_error(lab):
    lab.study(NORMAL)
    n, quartile = 4 * resampling.MOST_BOOTSTRAPPED, stats.norm.ppf(0.75)
    found = row(lab.run(design={"effect": 0.5}, replicates=n, measures=["median_error"]))
    assert found.mcse == pytest.approx(0.5 / np.sqrt(n) / (2 * stats.norm.pdf(quartile)), rel=0.2)


def test_a_function_of_means_may_compare_them(lab):
    lab.study(NORMAL)
    results = lab.run(design={"effect": 0.5}, measures=["larger"])
    assert row(results).value == pytest.approx(results.replicates("mean")[["estimate", "se"]].mean().max())


def test_calibration_gives_a_liberal_test_the_power_of_the_correct_one(lab):
    lab.study(NORMAL)
    measures = ["rejection", {"rejection": {"name": "corrected", "calibrate": {"effect": 0}}}]
    results = lab.run(design={"effect": [0, 2]}, replicates=40_000, methods=["doubled"], measures=measures)
    power, corrected = stats.norm.cdf([2 - 1.959964, -2 - 1.959964]).sum(), row(results, measure="corrected", effect=2)
    assert mcses(row(results, measure="rejection", effect=0), 0.327) < 4
    assert mcses(corrected, power) < 4 < mcses(row(results, measure="rejection", effect=2), power)
    assert corrected.mcse > 1.5 * np.sqrt(power * (1 - power) / 40_000)
    assert row(results, measure="corrected", effect=0).value == pytest.approx(0.05)
    assert "Add it to the design" in lab.refusal(design={"effect": [1, 2]})
