"""The layouts in which published studies keep their results."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simulator
from lab import row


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
    frame = frame.assign(low=frame.b - 0.1, high=frame.b + 0.3, p=frame.b / 10, v=0.04)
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
