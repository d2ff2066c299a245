"""A sample is computed again: the same is well, noise is named, and anything else is mended or refused."""

import pandas as pd
import pytest

from lab import CHECKS, ONE_BY_ONE, mcses, row

HEAD = "import os, time\nimport numpy as np\ndef generate(rng, n): return rng.normal(size=n)"


@pytest.mark.parametrize(
    "outcome",
    ["time.perf_counter() - began", "np.random.default_rng().normal()", "np.random.default_rng().random() < 0.5"],
)
@pytest.mark.long_after_first
def test_a_noisy_outcome_is_kept_and_named_and_its_work_is_reused(lab, outcome):
    method = f"def mean(data):\n    began = time.perf_counter()\n    return {{'x': data.mean(), 'loose': {outcome}}}"
    lab.study(HEAD, method)
    [note] = [note for note in lab.run(replicates=4000).record["notes"] if "differ on every try" in note]
    assert "try: 'loose' of mean." in note
    assert note in lab.run(title="New").record["notes"]
    assert lab.stored() == {"mean": 4000}


def test_rounding_that_differs_from_try_to_try_is_no_difference(lab):
    lab.study(HEAD, "def mean(data): return data.mean() * (1 + 1e-14 * np.random.default_rng().normal())")
    assert lab.run().record["noisy"] == {}
    lab.run(title="New")
    assert lab.stored() == {"mean": 200}


LEAKS = {
    "between_methods": "SEEN = {}\ndef median(data): return SEEN.setdefault('x', 1)\ndef mean(data): return len(SEEN)",
    "counter": "import itertools\nCOUNT = itertools.count()\ndef mean(data): return next(COUNT)",
    "drawn_once": "import functools\nonce = functools.cache(np.random.normal)\ndef mean(data): return once()",
}


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.long_after_first
def test_a_leak_is_refused_before_a_long_run_with_both_values(lab, leak):
    lab.study(ONE_BY_ONE, LEAKS[leak])
    message = lab.refusal(replicates=10**7, methods=["median", "mean"])
    assert "'estimate' of mean at n = 5, replicate 1, was " in message
    assert " and is now " in message
    assert not lab.parts()


@pytest.mark.long
def test_a_leak_between_methods_is_refused_after_a_short_run_each_time(lab):
    lab.study(ONE_BY_ONE, LEAKS["between_methods"])
    for _ in range(2):
        assert "was 1 and is now 0" in lab.refusal(methods=["median", "mean"])


def test_a_rare_leak_is_refused_after_the_work_and_that_work_is_never_reused(lab, monkeypatch):
    lab.study(HEAD, "SEEN = []\ndef mean(data):\n    if data[0] > 2: SEEN.append(1)\n    return len(SEEN) > 1")
    assert "leaves something behind" in lab.refusal(replicates=2000)
    assert lab.stored() == {"mean": 4000}
    monkeypatch.setattr("simulator.runner.check.Checker.mismatches", lambda *_: {})
    lab.run()
    assert lab.stored() == {"mean": 6000}


@pytest.mark.parametrize(
    "source",
    [
        "MU = 0\ndef prepare(mu):\n    global MU\n    if not mu: MU = -100\ndef generate(rng): return rng.normal(MU)",
        "SEEN = {}\ndef generate(rng, mu): return rng.normal(SEEN.setdefault('mu', mu) - 100)",
    ],
    ids=["prepare", "memo"],
)
@pytest.mark.long_after_first
def test_what_one_condition_leaves_for_the_next_is_mended_by_computing_each_afresh(lab, source):
    lab.study(source, "def mean(data): return data")
    results = lab.run(jobs=1, design={"mu": [0, 100]})
    assert all(mcses(row(results, mu=mu), mu - 100) < 4 for mu in (0, 100))
    stored = lab.parts()
    lab.run(title="New")
    assert lab.parts() == stored


def test_data_that_a_copy_does_not_serve_are_generated_again_without_a_refusal(lab):
    lab.study("""
        def generate(rng, n):
            x = rng.normal(size=n)
            return x, x[:2]
        def mean(data):
            data[0][:] = 7
            return data[1][0]
    """)
    assert set(lab.run().replicates("mean").estimate) == {7}


def test_an_input_that_nothing_records_is_found_and_going_back_is_free(lab, capsys):
    lab.study(HEAD, "def mean(data): return data[0] + os.path.getsize(__file__ + str(7))")
    lab.study("1", name="study.py7")
    first = lab.run().replicates("mean")
    lab.study("11", name="study.py7")
    assert lab.run().replicates("mean").estimate.tolist() == pytest.approx((first.estimate + 1).tolist())
    assert "something that it uses changed: 'estimate' of mean" in capsys.readouterr().out
    lab.study("1", name="study.py7")
    pd.testing.assert_frame_equal(lab.run().replicates("mean"), first)
    assert lab.stored() == {"mean": 400}


def test_an_expensive_replicate_is_checked_only_after_some_edit(lab, monkeypatch):
    monkeypatch.setattr("simulator.runner.reuse.CHECK_SECONDS", 0.001)
    lab.study(HEAD, "def mean(data):\n    log('mean')\n    return data[0]")
    lab.run(replicates=40)
    lab.calls()
    lab.run(title="New")
    assert not lab.calls()
    lab.edit("import os", "def unused(): pass\nimport os")
    lab.run()
    assert 0 < lab.calls()["mean"] <= CHECKS
