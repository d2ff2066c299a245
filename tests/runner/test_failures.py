import shlex

import numpy as np
import pytest

import simulator
from lab import BOTH_FORMS, ONE_BY_ONE, VECTORISED, row

FRAGILE = """
    import warnings

    def fragile(data, label="a"):
        if data.flat[0] > 0.5:
            raise ArithmeticError(f"too large: {data.flat[0]}")
        if np.min(data) < -2:
            warnings.warn("rather small")
        return {"estimate": data.mean(-1)}
"""


@BOTH_FORMS
@pytest.mark.long_after_first
def test_an_error_affects_its_method_alone_and_its_printed_replay_repeats_it(lab, study):
    lab.study(study, FRAGILE)
    results = lab.run(replicates=2000, methods=[{"fragile": {"label": "it's $5 & up"}}, "mean"])
    table, failed = results.replicates("fragile"), row(results, method="fragile").failed
    assert len(table) == 2000
    assert 0 < table.estimate.isna().sum() == failed < 2000
    assert row(results, method="mean", outcome="estimate").failed == 0
    error, warning = results.record["troubles"]
    assert (error["count"], warning["message"]) == (failed, "UserWarning: rather small")
    assert "raise ArithmeticError" in error["traceback"]
    assert "warnings.warn" in warning["traceback"]
    assert "simulator/" not in error["traceback"] + warning["traceback"]
    replayed = lab.command(*shlex.split(error["replay"])[1:], "--pdb", input="p label\nq\n")
    assert replayed.returncode == 1
    assert error["message"] in replayed.stderr
    assert "it's $5 & up" in replayed.stdout


@BOTH_FORMS
@pytest.mark.long_after_first
def test_any_replicate_and_its_data_can_be_had_from_python(lab, study):
    lab.study(study)
    lab.run(replicates=300, design={"n": [5, 128]}, methods=["noisy", "mean"])
    results = simulator.load(lab.out)
    assert results.data(299, n=128).mean() == results.replicates("mean", n=128).estimate[299]
    assert results.replay("noisy", 130, n=5)["estimate"] == results.replicates("noisy", n=5).estimate[130]
    with pytest.raises(simulator.InputError, match="pick one of"):
        results.data(0)


def test_a_method_that_always_fails_stops_the_run_early(lab):
    lab.study(ONE_BY_ONE, "def broken(data):\n    log('broken')\n    return data.maen()")
    with pytest.raises(simulator.RunError, match=r"(?s)broken failed on every.*data.maen\(\).*simulator replay"):
        lab.run(replicates=100_000, methods=["mean", "broken"])
    assert lab.calls()["broken"] <= 200


def test_a_method_that_fails_in_one_condition_does_not(lab):
    lab.study(VECTORISED, "def picky(data, n):\n    assert n > 5\n    return mean(data)")
    summary = lab.run(design={"n": [5, 6]}, methods=["picky"]).summary.query("outcome == 'estimate'")
    assert summary.failed.tolist() == [200, 0]
    assert np.isnan(summary.value.iloc[0])


def test_failed_replicates_are_retried_only_on_request(lab):
    down = lab.folder / "down"
    flaky = (
        f"def flaky(data):\n    log('flaky')\n    assert data[0] < 1 or not os.path.exists({str(down)[:-1]!r} + 'n')"
    )
    lab.study(ONE_BY_ONE, "import os", flaky + "\n    return mean(data)")
    down.touch()
    failed = lab.run(methods=["flaky"]).summary.failed[0]
    down.unlink()
    assert lab.run().summary.failed[0] == failed > 0
    assert lab.run(how={"retry_failed": True}).record["troubles"] == []
    assert lab.stored()["flaky"] == 200 + failed
    lab.assert_clean()


@pytest.mark.parametrize("fault", ["os._exit(9)", "raise MemoryError"])
@pytest.mark.long_after_first
def test_a_fault_of_the_machine_is_retried_and_never_stored(lab, fault):
    once = str(lab.folder / "once")
    lab.study(
        ONE_BY_ONE,
        f"""
        import os
        def shaky(data):
            if data[0] > 2 and not os.path.exists({once!r}):
                open({once!r}, "w").close()
                {fault}
            return mean(data)
        """,
    )
    assert lab.run(methods=["shaky"], replicates=500).summary.failed.sum() == 0
    assert (lab.folder / "once").exists()
    lab.assert_clean()


def test_work_that_keeps_running_out_of_memory_is_named_and_the_rest_is_finished(lab):
    lab.study(ONE_BY_ONE)
    deadly = lab.run("look", design={"n": [5, 6]}, replicates=20).replicates("mean", n=6).estimate[13]
    lab.study(
        ONE_BY_ONE, f"def greedy(data):\n    if data.mean() == {deadly}: raise MemoryError\n    return mean(data)"
    )
    with pytest.raises(simulator.RunError, match=r"(?s)out of memory.*greedy at n = 6, replicate 13"):
        lab.run(methods=["greedy", "median"])
    assert not (lab.out / "summary.parquet").exists()
    assert lab.stored() == {"greedy": 39, "median": 40}
    assert lab.run(replicates=13).summary.used.eq(13).all()
    assert lab.stored() == {"greedy": 39, "median": 40}


def test_replay_uses_the_stored_config_and_says_when_it_cannot_give_the_stored_replicate(lab):
    lab.study(
        ONE_BY_ONE.replace("rng.normal(shift", "rng.normal(shift + os.lstat(f'{__file__}{7}').st_size"), "import os"
    )
    lab.study("", name="study.py7")
    results = lab.run()
    lab.save(seed=2)
    assert np.mean(results.data(3)) == results.replicates("mean").estimate[3]
    for change in (lambda: lab.study("1", name="study.py7"), lambda: lab.edit("rng.normal", "rng.laplace")):
        change()
        for ask in (lambda: results.data(3), lambda: results.replay("mean", 3)):
            with pytest.raises(simulator.InputError, match="cannot be made again"):
                ask()
