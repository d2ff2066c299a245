"""The layouts in which published studies keep their results."""

import os

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simulator
from lab import ROOT, row


@pytest.fixture
def frame():
    b = np.random.default_rng(1).normal(0.5, 0.2, 80)
    return pd.DataFrame({"rep": np.arange(80) // 2, "method": ["A", "B"] * 40, "b": b, "se": 0.2})


@pytest.fixture
def summarize(tmp_path):
    return lambda table, estimate="b", **more: simulator.summarize(
        table, estimate, tmp_path / "out", report=False, **more
    )


def test_a_blank_df_means_a_normal_interval(frame, summarize):
    results = summarize(frame.assign(df=[np.nan, 4] * 40), se="se", df="df")
    for method, quantile in (("A", stats.norm.isf(0.025)), ("B", stats.t.isf(0.025, 4))):
        assert row(results, method=method, measure="width").value == pytest.approx(0.4 * quantile)


def test_limits_p_values_and_a_variance_are_used_as_given(frame, summarize):
    frame = frame.assign(low=frame.b - 0.1, high=frame.b + 0.3, p=abs(frame.b) / 10, v=0.04)
    results, own = summarize(frame, truth=0.5, lower="low", upper="high", p_value="p", variance="v"), frame[::2]
    assert row(results, method="A", measure="coverage").value == ((own.low <= 0.5) & (own.high >= 0.5)).mean()
    assert row(results, method="A", measure="rejection").value == (own.p <= 0.05).mean()
    assert row(results, method="A", measure="model_se").value == pytest.approx(0.2)


def test_a_wide_table_and_several_files_equal_one_long_table(frame, summarize, tmp_path):
    long = summarize(frame, se="se", truth=0.5, replicate="rep", versus="A").summary
    wide = frame.pivot(index="rep", columns="method", values="b").assign(sa=0.2, sb=0.2)
    np.testing.assert_allclose(
        summarize(wide, ["A", "B"], se=["sa", "sb"], truth=0.5, versus="A").summary.mcse, long.mcse
    )
    frame[:30].to_csv(first := tmp_path / "first.csv")
    frame[30:].to_stata(second := tmp_path / "second.dta")
    np.testing.assert_allclose(
        summarize([first, second], se="se", truth=0.5, replicate="rep", versus="A").summary.mcse, long.mcse
    )
    with pytest.raises(simulator.InputError, match="duplicate"):
        summarize([first, first], replicate="rep")


def test_estimands_have_their_own_truths_and_methods_several_columns(frame, summarize):
    frame = frame.assign(outcome=["trt"] * 40 + ["age"] * 40, link="log", note=[None] * 40 + [1] * 40)
    results = summarize(frame, truth="trt=0.5,age=-1", by=["outcome", "note"], method=["method", "link"])
    assert row(results, method="A, log", outcome_="age", measure="bias").value == pytest.approx(
        frame.b[40::2].mean() + 1
    )
    assert row(results, method="B, log", outcome_="trt", measure="bias").used == 20


CASES = ROOT.parent / "shared" / "cases" / "tables"
LIMITS = {"variance": "var", "lower": "lower", "upper": "upper", "p_value": "p", "truth": 0.5}
ESTIMANDS = {"truth": "trt=-0.5,fv=0.75", "by": "par", "method": ["baseline", "frailty"]}


@pytest.mark.skipif(not CASES.is_dir(), reason="needs the sample tables")
@pytest.mark.parametrize(
    ("files", "columns", "rows", "values"),
    [
        (
            "blank-df.csv",
            {"se": "se", "df": "df", "by": "dgm"},
            "measure == 'coverage' & method == 'Full'",
            [0.955] * 2,
        ),
        ("limits.csv", LIMITS, "measure in ('coverage', 'rejection')", [0.92, 0.95, 0.735, 0.68]),
        ("wide.csv", {"estimate": ["theta_1", "theta_2", "theta_3"], "truth": -0.5}, "", [0.05431, 0.09453, 0.16738]),
        ("blank-factor.csv", {"by": ["dgm", "fixed_seed"]}, "", [0.00874, -0.00931]),
        ("estimands.csv", ESTIMANDS, "measure == 'bias' & method == 'Cox, Gamma'", [0.01403, -0.02734]),
        ("job1.csv job2.csv", {}, "measure == 'bias' & used == 200", [-0.02893]),
        ("joined.csv", {}, "measure == 'bias' & used == 200", [-0.02893]),
        ("stata.dta", {"by": "hazard"}, "measure == 'bias' & hazard == 0.002", [0.018901, 0.001854]),
    ],
)
def test_sample_tables_give_their_known_values(summarize, files, columns, rows, values):
    summary = summarize([CASES / name for name in files.split()], **{"truth": 0} | columns).summary
    assert summary.query(rows or "measure == 'bias'").value.tolist() == pytest.approx(values, abs=6e-6)


def test_joined_files_and_single_precision_levels_read_as_they_look(frame, summarize, tmp_path):
    (joined := tmp_path / "joined.csv").write_text(frame[:30].to_csv() + frame[30:].to_csv())
    assert row(summarize(joined), method="A", measure="mean").value == pytest.approx(frame.b[::2].mean())
    frame.assign(hazard=np.float32(0.002)).to_stata(stata := tmp_path / "table.dta")
    assert set(summarize(stata, by="hazard").summary.hazard) == {0.002}


@pytest.mark.long
def test_an_ascii_locale_neither_crashes_nor_loses_the_minus_sign(frame, lab):
    frame.assign(method="Zoë", b=-frame.b).to_csv(lab.folder / "table.csv")
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = lab.command("summarize", "table.csv", "--estimate", "b", "--out", "out", env=plain)
    assert done.returncode == 0, done.stderr
    assert " -0." in done.stdout


@pytest.mark.skipif(not CASES.is_dir(), reason="needs the sample tables")
@pytest.mark.parametrize(
    ("file", "columns", "rows", "values"),
    [
        ("numeric-labels.rds", {"by": "scenario"}, "scenario in ('1.1', '1.10')", [0.19052, 9.83667]),
        ("sheets.xlsx", {"by": "n"}, "n > 0", [0.037487, -0.031885]),
        ("merged.xlsx", {"by": "n"}, "used == 10", [-0.242921, -0.036499]),
        ("na-level.rds", {}, "used == 3", [2]),
        ("matrix-column.rds", {}, "used == 3", [2]),
        ("results-row-1.rds", {"estimate": "est", "by": "N"}, "N == 10", [0.035540]),
    ],
)
def test_sample_tables_lose_nothing(summarize, file, columns, rows, values):
    summary = summarize(CASES / file, **columns).summary
    assert summary.query(f"measure == 'mean' & {rows}").value.tolist() == pytest.approx(values, abs=6e-6)


@pytest.mark.parametrize("kind", ["csv", "parquet", "excel"])
def test_labels_that_look_like_numbers_and_dates_stay_as_they_are(summarize, tmp_path, kind):
    day = pd.Timestamp("2026-03-01")
    path = tmp_path / f"table.{'xlsx' if kind == 'excel' else kind}"
    getattr(pd.DataFrame({"case": ["1.1", "1.10"] * 2, "day": day, "b": [1, 5, 3, 7]}), f"to_{kind}")(path, index=False)
    means = summarize(path, by=["case", "day"]).summary.query("measure == 'mean'")
    assert means[["case", "day", "value"]].to_numpy().tolist() == [["1.1", "2026-03-01", 2], ["1.10", "2026-03-01", 6]]


def test_scenarios_keep_their_labels_and_refuse_a_row_of_totals(lab):
    lab.study("case,n\n1.1,5\n1.10,6\n", name="cases.csv")
    assert lab.run(design="cases.csv").summary.case.unique().tolist() == ["1.1", "1.10"]
    lab.study("case,n\na,5\nb,6\nTotal,11\n", name="cases.csv")
    assert "line 4 is a row of totals" in lab.refusal()


def test_every_sheet_with_the_columns_is_read_and_merged_cells_are_filled(summarize, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "table.xlsx") as book:
        pd.DataFrame({"b": ["is the estimate"]}).to_excel(book, sheet_name="notes", index=False)
        for n in (10, 20):
            frame = pd.DataFrame({"n": n, "rep": [0, 1], "b": [n, n + 2]})
            frame.set_index(["n", "rep"]).to_excel(book, sheet_name=f"n{n}")
    means = summarize(path, by="n").summary.query("measure == 'mean'")
    assert means[["n", "value"]].to_numpy().tolist() == [[10, 11], [20, 21]]


def test_a_row_of_missing_values_is_a_failed_replicate_unless_rows_have_labels(summarize, tmp_path):
    (path := tmp_path / "table.csv").write_text("b,se\n,\n1,1\n\n3,1\n,\n")
    assert row(summarize(path, se="se"), measure="mean")[["value", "failed"]].tolist() == [2, 2]
    path.write_text("b,method\n1,A\n,\n3,A\n")
    assert row(summarize(path), measure="mean")[["value", "failed"]].tolist() == [2, 0]


def test_the_level_and_the_null_value_can_be_set(frame, summarize):
    results, z = summarize(frame, se="se", truth=0.4, level=0.8, against=0.3), stats.norm.isf(0.1)
    assert row(results, method="A", measure="coverage").value == (abs(frame.b[::2] - 0.4) < 0.2 * z).mean()
    assert row(results, method="A", measure="rejection").value == (abs(frame.b[::2] - 0.3) > 0.2 * z).mean()
