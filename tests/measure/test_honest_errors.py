"""No spread seen is not no error, and rounding is not a spread."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from lab import BOTH_FORMS, VECTORISED, row
from simulator.report.words import number

NORMAL = "import numpy as np\ndef generate(rng, batch, n): return rng.normal(size=batch)\n"


def verdicts(results):
    return [claim["verdict"] for claim in results.record["claims"]]


def test_pairs_that_never_disagreed_leave_a_claim_undecided(lab):
    lab.study(NORMAL, "def a(data): return {'p_value': abs(data)}\ndef b(data): return {'p_value': abs(data) + 1e-9}")
    claims = [{"of": "rejection", "filter": {"method": "a"}, "above": "b"}, {"of": "difference", "above": 0}]
    measures = ["rejection", {"difference": {"measure": "rejection", "versus": "b"}}]
    results = lab.run(replicates=1000, methods=["a", "b"], measures=measures, claims=claims)
    assert row(results, measure="difference")[["value", "mcse"]].tolist() == pytest.approx([0, 1.96 / 1003.84], 1e-3)
    assert verdicts(results) == ["undecided"] * 2


@pytest.mark.parametrize("outcome", ["event", "event.astype(int)", "1.0 * event", "np.c_[event, event]"])
def test_an_event_that_never_occurred_has_an_error_however_it_is_coded(lab, outcome):
    lab.study(NORMAL, f"def mean(data):\n    event = data > 9\n    return {{'x': {outcome}}}")
    claims = [{"of": "x", relation: value} for relation, value in [("equals", 5e-4), ("above", 0), ("equals", 0)]]
    results = lab.run(replicates=1000, claims=claims, measures=["mean", {"bias": {"of": "x", "truth": 0.5}}])
    assert results.summary.mcse.tolist() == pytest.approx([1.96 / 1003.84] * len(results.summary), 1e-3)
    assert verdicts(results) == ["undecided"] * 3


def test_a_constant_refutes_nothing_because_a_rare_value_may_be_of_any_size(lab):
    lab.study(NORMAL, "def mean(data): return {'cost': 5 + 1e6 * (data > 4.5)}")
    assert verdicts(lab.run(claims=[{"of": "cost", "equals": 8.4}, {"of": "cost", "above": 6}])) == ["undecided"] * 2


def test_a_quantile_among_ties_has_an_error_that_shrinks(lab):
    lab.study(NORMAL, "def mean(data): return {'estimate': data.round()}")
    few, many = (row(lab.run(replicates=count, measures=["quantile"])) for count in (200, 20_000))
    assert few.value == many.value == 0
    assert 0 < many.mcse < few.mcse / 5


def test_rounding_is_not_a_spread(lab):
    lab.study(NORMAL, "def mean(data): return {'estimate': 100 + data, 'se': 0 * data + 0.2, 'c': data + 3 - data}")
    results = lab.run(measures=["width", {"sd": {"of": "c"}}, {"bias": {"of": "c", "truth": 3}}])
    assert [number(found.value, found.mcse) for found in results.summary.itertuples()] == [
        "0.784 (0)",
        "0 (0)",
        "0 (0)",
    ]


@pytest.mark.parametrize("replicates", [100, 300, 1000])
@pytest.mark.long
def test_normal_estimates_are_seldom_flagged_and_cauchy_ones_mostly(lab, replicates):
    lab.study(NORMAL, "def mean(data, rng): return {'normal': data, 'cauchy': data / rng.normal(size=len(data))}")
    both = {"of": ["normal", "cauchy"]}
    measures = [{"bias": both | {"truth": 0}}, {"mse": both | {"truth": 0}}, {"empirical_se": both}]
    summary = lab.run(replicates=replicates, design={"n": list(range(400))}, measures=measures).summary
    flagged = summary.mcse_caution.notna().groupby([summary.outcome, summary.measure]).mean()
    assert flagged["normal"].max() < 0.02
    assert flagged["cauchy"].min() > 0.75


def test_a_control_with_a_wrong_mean_is_refused(lab):
    controls = [{"of": "estimate", "method": "median", "mean": 1}]
    message = lab.refusal(methods=["mean", "median"], measures=[{"mean": {"of": "se", "controls": controls}}])
    assert "control 1 is said to have the mean 1" in message


def test_an_exact_value_belongs_to_its_alpha_and_outcome(lab):
    lab.study(
        NORMAL,
        """
        def mean(data): return {"p_value": abs(data), "other": abs(data)}
        def exact_values(): return {"rejection": 0.04, "rejection at 0.1": 0.08, "rejection of other at 0.01": 0.008}
        """,
    )
    summary = lab.run(measures=[{"rejection": {"of": ["p_value", "other"], "alpha": [0.01, 0.05, 0.1]}}]).summary
    assert summary.exact_value.fillna(0).tolist() == [0, 0.04, 0.08, 0.008, 0, 0]


def test_a_function_of_the_study_is_not_hidden_by_a_built_in_name(lab):
    lab.study(VECTORISED, "def width(se): return 2 * se\ndef line(ax): pass")
    assert "Rename the function" in lab.refusal(measures=["width"])
    assert "Rename the drawing" in lab.refusal(measures=["mean"], figures=["line"])


def test_a_where_that_does_not_apply_to_a_method_does_not_label_its_row(lab):
    lab.study(VECTORISED, "def picky(data): return {'estimate': data[:, 0], 'ok': data[:, 0] > 0}")
    results = lab.run(methods=["median", "picky"], measures=[{"mean": {"of": "estimate", "where": "ok"}}])
    assert results.summary["where"].fillna("").tolist() == ["", "ok"]


@BOTH_FORMS
@pytest.mark.long_after_first
def test_missing_values_are_null_and_run_json_is_valid(lab, study):
    body = "{'v': (v := np.where(data > 0, np.nan, 1)), 'x': v[..., 0], 'none': np.nan * data[..., 0]}"
    lab.study(study, f"def mean(data, df): return {body}")
    lab.path.write_text("study: study.py\nseed: 1\nreplicates: 50\ndesign: {n: 2, df: [1, .inf]}\nmethods: [mean]")
    assert lab.command("run", lab.path, "--out", lab.out, "--no-report").returncode == 0
    table, summary = pq.read_table(lab.out / "replicates" / "mean"), pq.read_table(lab.out / "summary.parquet")
    for values in (table["x"].to_pylist(), sum(table["v"].to_pylist(), []), summary["value"].to_pylist()):
        assert None in values
        assert all(value == value for value in values)
    json.loads((lab.out / "run.json").read_text(), parse_constant=pytest.fail)
    assert set(lab.rebuild().summary.df) == {1, np.inf}
