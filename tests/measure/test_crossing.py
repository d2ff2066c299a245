import re
import runpy

import numpy as np
import pandas as pd
import pytest

from lab import ROOT, mcses, row, wait_until

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks/crossing.py"))
CROSSING = {"name": "needed_n", "of": "power", "factor": "n", "value": 0.8}
T_TEST = {"study": "two_sample", "design": {"n": [10, 40, 160], "shift": 0.5}, "methods": ["student"]}
CURVE = """
    import numpy as np

    def generate(rng, batch, x, shape="square"):
        return rng.normal({"square": x**2, "hump": x * (10 - x)}[shape], 1, batch)

    def mean(data):
        return {"y": data}
"""


def power(**settings):
    return [{"rejection": {"name": "power"}}, {"crossing": CROSSING | settings}]


def of_mean(value, **settings):
    return ["mean", {"crossing": {"of": "mean", "factor": "x", "value": value} | settings}]


@pytest.mark.long
def test_a_coarse_bracket_gives_the_root_and_leaves_the_other_results_alone(lab):
    results = lab.run(**T_TEST, replicates=20_000, measures=power(value=[0.8, 0.9]), report=True)
    assert mcses(row(results, measure="needed_n", point=0.8), 63.77) < 4
    assert mcses(row(results, measure="needed_n", point=0.9), 85.03) < 4
    assert row(results, measure="needed_n", point=0.8).mcse < 0.7
    assert list(results.summary.n.dropna()) == list(results.replicates("student").n.unique()) == [10, 40, 160]
    assert len(list(lab.out.glob("figures/*.png"))) == 3
    summary = results.summary
    lab.clean()
    parts = lab.parts()
    pd.testing.assert_frame_equal(lab.rebuild().summary, summary)
    pd.testing.assert_frame_equal(lab.run(title="Again").summary, summary)
    assert lab.parts() == parts
    pd.testing.assert_frame_equal(lab.run("serial", jobs=1).summary, summary)


@pytest.mark.long
def test_a_search_resumes_after_a_kill_and_after_shards(lab):
    lab.save(**T_TEST, replicates=10**6, measures=power(), precision={"of": "needed_n", "mcse": 0.15})
    process = lab.start()
    wait_until(lambda: len(lab.parts()) > 5)
    process.kill()
    process.wait()
    summary = lab.run().summary
    for number in (1, 2):
        lab.run("sharded", how={"shard": f"{number}/2"})
    pd.testing.assert_frame_equal(lab.run("sharded").summary, summary)
    assert summary.mcse.iloc[-1] <= 0.15


@pytest.mark.parametrize("case", BENCHMARK["CASES"])
@pytest.mark.long
def test_intervals_hold_the_exact_root(tmp_path, case):
    root, rows, _ = BENCHMARK["searches"](tmp_path, case, 40)
    assert len(rows) == 40
    assert abs(np.log(((rows.value - root) / rows.mcse).pow(2).mean())) < 3 * np.sqrt(2 / 40)


def test_levels_that_cannot_be_added_leave_the_error_of_interpolation(lab):
    lab.study(CURVE)
    found = row(lab.run(design={"x": [1, 4, 9]}, measures=of_mean(40, step=100)), measure="crossing")
    assert mcses(found, np.sqrt(40)) < 2
    assert found.mcse > 0.05
    finer = row(lab.run(measures=of_mean(40, step=0.01)), measure="crossing")
    assert mcses(finer, np.sqrt(40)) < 4
    assert finer.mcse < 0.02


def test_a_target_outside_the_bracket_and_a_second_crossing_are_reported(lab):
    lab.study(CURVE)
    results = lab.run(design={"x": [0, 5, 10], "shape": "hump"}, measures=of_mean([16, 30]))
    assert mcses(row(results, measure="crossing"), 2) < 4
    assert "more than once" in row(results, measure="crossing").mcse_caution
    assert any("do not bracket 30" in note for note in results.record["notes"])


def test_a_search_steps_round_levels_that_are_ruled_out(lab):
    lab.study(CURVE, "def validate(x):\n    if x % 2:\n        raise ValueError('x must be even')")
    assert mcses(row(lab.run(design={"x": [2, 100]}, measures=of_mean(625)), measure="crossing"), 25) < 4


@pytest.mark.long
def test_a_crossing_of_calibrated_power_adds_its_nulls(lab):
    measures = [{"rejection": {"name": "power", "calibrate": {"shift": 0}}}, {"crossing": CROSSING}]
    results = lab.run(**T_TEST | {"design": {"n": [10, 200], "shift": [0, 0.5]}}, replicates=4000, measures=measures)
    assert mcses(row(results, measure="needed_n"), 63.77) < 4
    assert row(results, measure="needed_n").mcse < 3


@pytest.mark.long
def test_intervals_hold_the_roots_of_random_curves(tmp_path):
    assert abs(BENCHMARK["random_searches"](tmp_path, 200, seed=1).holds.mean() - 0.95) < 3 * np.sqrt(0.95 * 0.05 / 200)


SHAPES = """
    import numpy as np
    from scipy.special import ndtr

    CURVES = {
        "power": lambda x: ndtr(0.4 * x**0.5 - 1.96),
        "plateau": lambda x: np.interp(x, [1, 20, 80, 100], [0, 0.8, 0.8, 1]),
    }

    def generate(rng, batch, x, shape="power", fails_if_odd=False):
        assert not (fails_if_odd and x % 2), "odd"
        return rng.random(batch) < CURVES[shape](x)

    def mean(data):
        return {"hit": data}
"""


@pytest.mark.long
def test_the_search_narrows_in_on_a_steep_curve(lab):
    lab.study(
        "def generate(rng, batch, x: float, copy): return rng.exponential(1 / x, batch)\ndef mean(data): return data"
    )
    summary = lab.run(
        replicates=2000, design={"x": [0.02, 10], "copy": list(range(20))}, measures=of_mean(1.25)
    ).summary
    rows = summary[summary.measure == "crossing"]
    assert abs(np.log(((rows.value - 0.8) / rows.mcse).pow(2).mean())) < 3 * np.sqrt(2 / 20)


def test_the_search_finds_the_levels_that_exclude_allows(lab):
    lab.study(SHAPES)
    results = lab.run(replicates=4000, design={"x": [10, 200]}, exclude="x % 10 != 0", measures=of_mean(0.8))
    assert mcses(row(results, measure="crossing"), 49.06) < 4
    assert row(results, measure="crossing").mcse < 1.5


def test_levels_that_fail_are_stepped_round_reported_and_can_be_replayed(lab):
    lab.study(SHAPES)
    results = lab.run(replicates=2000, design={"x": [10, 200], "fails_if_odd": True}, measures=of_mean(0.8))
    assert mcses(row(results, measure="crossing"), 49.06) < 4
    assert row(results, measure="crossing").failed > 0
    assert any("`step: 2`" in note for note in results.record["notes"])
    with pytest.raises(AssertionError, match="odd"):
        results.replay("mean", 0, x=re.search(r" x=(\d+)", results.record["troubles"][0]["replay"])[1])


def test_a_plateau_gets_an_interval_that_spans_it(lab):
    lab.study(SHAPES)
    results = lab.run(replicates=4000, design={"x": [1, 100], "shape": "plateau"}, measures=of_mean(0.8))
    found = row(results, measure="crossing")
    assert found.mc_low < 20 < 80 < found.mc_high
    assert "stays at the value" in found.mcse_caution
