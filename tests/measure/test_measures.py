import runpy

import numpy as np
import pytest
from scipy import stats

from lab import ROOT, VECTORISED, mcses, row
from simulator.measure import counting

CALIBRATION = runpy.run_path(str(ROOT / "benchmarks/calibration.py"))


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_reported_errors_match_the_spread_over_repeated_studies(tmp_path):
    studies = 200
    ratios = CALIBRATION["ratios"](tmp_path, studies)
    assert len(ratios) == 38
    assert (abs(np.log(ratios)) < 0.1 + 3 / np.sqrt(2 * studies)).all(axis=None), ratios
    assert abs(np.log(ratios).mean(axis=None)) < 0.05


@pytest.mark.long
def test_intervals_cover_after_stopping_at_a_precision(tmp_path):
    covered = CALIBRATION["coverage_after_stopping"](tmp_path, 500)
    assert (abs(covered - 0.95) < 3 * np.sqrt(0.95 * 0.05 / 500)).all()


@pytest.mark.long
def test_a_long_tail_is_met_before_stopping(tmp_path):
    covered = CALIBRATION["coverage_after_stopping"](tmp_path, 200, ["lognormal"], mcse=0.03)
    assert abs(covered.item() - 0.95) < 3 * np.sqrt(0.95 * 0.05 / 200)


def test_measures_agree_with_exact_answers_and_a_wrong_estimator_does_not(lab):
    lab.study(VECTORISED, "def shrunk(data):\n    return {'estimate': 0.9 * data.mean(-1), 'se': mean(data)['se']}")
    truth, t = {"truth": "shift"}, stats.t.ppf(0.975, 4)
    measures = [{"bias": truth}, {"mse": truth}, "empirical_se", "model_se", {"quantile": {"q": 0.9}}]
    measures += [{"coverage": truth | {"df": 4}}, {"rejection": {"df": 4}}, {"width": {"df": 4}}]
    results = lab.run(replicates=50_000, design={"n": 5, "shift": 1}, methods=["mean", "shrunk"], measures=measures)
    exact = {"bias": 0, "mse": 0.2, "empirical_se": 0.2**0.5, "quantile": stats.norm.ppf(0.9, 1, 0.2**0.5)}
    exact |= {"coverage": 0.95, "rejection": stats.nct.sf(t, 4, 5**0.5) + stats.nct.cdf(-t, 4, 5**0.5)}
    for measure, value in exact.items():
        assert mcses(row(results, method="mean", measure=measure), value) < 4, measure
        assert mcses(row(results, method="shrunk", measure=measure), value) > 4, measure
    assert mcses(row(results, method="mean", measure="model_se"), 0.2**0.5) < 4
    assert mcses(row(results, method="mean", measure="width"), t * stats.chi.mean(4) / 5**0.5) < 4


def test_a_huge_mean_keeps_its_error(lab):
    results = lab.run(replicates=300_000, design={"n": 1, "shift": 1e9}, methods=["median"], measures=["mean", "sd"])
    values = results.replicates("median").estimate - 1e9
    assert row(results, measure="mean").mcse == pytest.approx(values.sem(), rel=1e-6)
    assert row(results, measure="sd").value == pytest.approx(values.std(), rel=1e-6)
    assert row(results, measure="sd").mcse == pytest.approx(1 / np.sqrt(600_000), rel=0.02)


def test_quantiles_beyond_memory_are_exact_with_ties_too(lab, monkeypatch):
    monkeypatch.setattr(counting, "PILOT", 1000)
    lab.study(VECTORISED, "def mean(data):\n    return {'x': data[:, 0], 'tied': data[:, 0].round()}")
    levels = [0.00001, 0.3, 0.5, 0.999]
    results = lab.run(replicates=400_000, measures=[{"quantile": {"of": ["x", "tied"], "q": levels}}])
    table = results.replicates("mean")
    assert results.summary.value.tolist() == pytest.approx([*table.x.quantile(levels), *table.tied.quantile(levels)])


def test_frequencies_include_zero_counts_with_an_interval_that_does_not_collapse(lab):
    lab.study(VECTORISED, "def mean(data):\n    return {'side': np.where(data[:, 0] > 0, 'up', 'down')}")
    results = lab.run(design={"n": 1, "shift": [0, 50]}, measures=[{"frequency": {"of": "side"}}])
    never = row(results, shift=50, point="down")
    assert (never.value, never.mc_low) == (0, 0)
    assert never.mc_high == pytest.approx(stats.binomtest(0, 200).proportion_ci(method="wilson").high)
    assert never.mcse > 0


def test_failures_are_not_counted_as_misses_and_where_picks_replicates(lab):
    lab.study(
        VECTORISED,
        """
        def patchy(data):
            lost = np.where(data[:, 0] > 0, np.nan, 0)
            x = data[:, 1]
            return {"estimate": x + lost, "p_value": lost, "lower": lost - 1, "upper": lost + 1, "ok": x > 0}
        """,
    )
    measures = ["rejection", {"coverage": {"truth": 0, "lower": "lower", "upper": "upper"}}]
    measures += [{"mean": {"of": "estimate", "where": where}} for where in ("ok", "all_succeeded")]
    measures += [{"difference": {"versus": "median"}}]
    results = lab.run(methods=["patchy", "median"], measures=measures)
    patchy, median = results.replicates("patchy"), results.replicates("median").estimate
    kept = patchy.estimate.notna()
    for measure in ("rejection", "coverage"):
        assert row(results, measure=measure)[["value", "failed"]].tolist() == [1, (~kept).sum()]
    assert row(results, method="patchy", where="ok").value == pytest.approx(patchy.estimate[patchy.ok].mean())
    assert row(results, method="median", where="all_succeeded").value == pytest.approx(median[kept].mean())
    assert row(results, measure="difference").mcse == pytest.approx((patchy.estimate - median).sem())


def test_a_truth_may_vary_by_replicate_or_by_element(lab):
    lab.study(
        VECTORISED,
        "def mean(data):\n    return {'estimate': data[:, 0] + data[:, 1], 'truth': data[:, 0], 'v': data[:, :2]}",
    )
    results = lab.run(measures=["bias", {"bias": {"of": "v", "truth": [0, 10]}}])
    table = results.replicates("mean")
    assert row(results, outcome="estimate").mcse == pytest.approx((table.estimate - table.truth).sem())
    assert mcses(row(results, element=1), -10) < 4


def test_a_users_function_of_means_gets_the_delta_methods_error(lab):
    lab.study(VECTORISED, "import math\ndef scaled_log(se, n):\n    return n * math.log(se)")
    results = lab.run(measures=["scaled_log"])
    se = results.replicates("mean").se
    assert row(results)[["value", "mcse"]].tolist() == pytest.approx([5 * np.log(se.mean()), 5 * se.sem() / se.mean()])


def test_a_crossing_is_interpolated_only_where_it_is_bracketed(lab):
    measures = [
        {"rejection": {"name": "power", "se": 1}},
        {"crossing": {"of": "power", "factor": "shift", "value": 0.5}},
    ]
    design = [{"n": 1, "shift": [1.8, 2.1, 3]}, {"n": 2, "shift": [0, 1]}]
    found = row(lab.run(replicates=20_000, design=design, methods=["median"], measures=measures), measure="crossing")
    assert found.n == 1
    assert mcses(found, 1.96) < 4


def test_a_cauchy_mean_is_flagged_and_a_normal_one_is_not(lab):
    lab.study(VECTORISED, "def mean(data):\n    return {'normal': data[:, 0], 'cauchy': data[:, 0] / data[:, 1]}")
    results = lab.run(replicates=5000, design={"n": list(range(2, 12))})
    assert results.summary.groupby("outcome").mcse_caution.count().to_dict() == {"cauchy": 10, "normal": 0}
    assert "cannot be trusted" in results.record["notes"][0]


@pytest.mark.parametrize(("n", "least", "theory"), [(50, 4, 4.43), (400, 30, 33.6)])
@pytest.mark.long_after_first
def test_a_control_variate_gains_what_theory_says(lab, n, least, theory):
    controls = [{"of": "loglik_bias", "method": "true_model", "mean": 0}]
    design, measures = {"n": n, "coefficients": [1, 2, -1.5]}, [{"mean": {"of": "loglik_bias", "controls": controls}}]
    methods = [{"fit": {"k": 3}}, "true_model"]
    found = row(lab.run(study="polynomial", replicates=200_000, design=design, methods=methods, measures=measures), k=3)
    assert found.variance_gain > least
    assert found.variance_gain == pytest.approx(theory, rel=0.05)
    assert mcses(found, 3) < 4


def test_a_control_that_fails_is_dropped_and_takes_no_replicates_with_it(lab):
    lab.study(VECTORISED, "def patchy(data):\n    return {'c': np.where(data[:, 0] > 0, np.nan, data[:, 1])}")
    measures = [{"mean": {"of": "estimate", "controls": [{"of": "c", "method": "patchy", "mean": 0}]}}]
    results = lab.run(methods=["mean", "patchy"], measures=measures)
    assert row(results).value == pytest.approx(results.replicates("mean").estimate.mean())
    assert "not applied" in results.record["notes"][0]


def test_a_level_is_refused_where_it_could_mean_limits_or_an_se(lab):
    lab.study(VECTORISED, "def both(data):\n    return mean(data) | {'lower': data.min(-1), 'upper': data.max(-1)}")
    assert "Add `se: se`" in lab.refusal(methods=["both"], measures=[{"coverage": {"truth": 0, "level": 0.5}}])
