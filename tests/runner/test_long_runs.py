"""One bad replicate costs one replicate."""

import signal
import sys

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest

import simulator
from lab import BOTH_FORMS, ONE_BY_ONE, VECTORISED, WAIT, assert_same, is_alive, row, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

# Takes for ever inside one C call, without letting other threads run.
STALL = "re.match('(a+)+$', 'a' * 60 + 'b')"


def fragile(event, beyond=2.3):
    return f"""
        import ctypes, os, re, time
        def first(data): return {{"x": data[..., 0]}}
        def fragile(data):
            if np.any(data[..., 0] > {beyond}):
                {event}
            return first(data)
    """


def assert_only_culprits_failed(results, beyond=2.3):
    first, found = results.replicates("first").x, results.replicates("fragile").x
    assert (first > beyond).any()
    assert found.equals(first.where(first <= beyond))


@BOTH_FORMS
@pytest.mark.parametrize("event", ["os._exit(1)", "ctypes.string_at(0)"])
@pytest.mark.long_after_first
def test_a_replicate_that_kills_its_worker_is_a_failure(lab, study, event):
    lab.study(study, fragile(event))
    results = lab.run(methods=["first", "fragile"])
    assert_only_culprits_failed(results)
    [failure] = results.record["troubles"]
    assert "killed its worker" in failure["message"]
    assert lab.command(*failure["replay"].split()[1:]).returncode in (1, -signal.SIGSEGV)
    assert results.replay("fragile", 0)["x"] == results.replicates("first").x[0]
    stored = lab.parts()
    lab.run()
    assert lab.parts() == stored


def test_a_crash_is_open_to_retry_and_one_in_generate_fails_every_method(lab):
    crash = f"if x[0] > 2 and os.path.exists({str(lab.folder / 'down')!r}): os._exit(1)"
    lab.study(ONE_BY_ONE, f"import os\ndef generate(rng, n):\n    x = rng.normal(size=n)\n    {crash}\n    return x")
    (lab.folder / "down").touch()
    failed = lab.run(methods=["mean", "median"]).summary.failed
    assert failed.min() == failed.max() > 0
    (lab.folder / "down").unlink()
    assert lab.run(how={"retry_failed": True}).summary.failed.max() == 0


def test_a_method_that_always_crashes_stops_the_run_early(lab):
    lab.study(ONE_BY_ONE, fragile("os._exit(3)", beyond=-9))
    with pytest.raises(simulator.RunError, match=r"(?s)failed on every.*exit status 3"):
        lab.run(replicates=10**6, methods=["fragile"])


@BOTH_FORMS
@pytest.mark.long
def test_a_timeout_fails_a_replicate_inside_a_c_call_and_in_shards(lab, study):
    lab.study(study, fragile(STALL))
    for shard in ("1/2", "2/2"):
        lab.run(methods=["first", "fragile"], timeout=0.2, how={"shard": shard})
    results = lab.run()
    assert_only_culprits_failed(results)
    assert any("depend on the machine" in note for note in results.record["notes"])


@pytest.mark.long
def test_raising_the_timeout_retries_only_what_passed_it(lab):
    lab.study(ONE_BY_ONE, fragile("time.sleep(0.8)"))
    failed = lab.run(methods=["fragile"], timeout=0.2).summary.failed[0]
    assert lab.run(timeout=0.1).summary.failed[0] == failed > 0
    assert lab.run(timeout=30).summary.failed[0] == 0
    assert lab.stored()["fragile"] == 200 + failed
    lab.assert_clean()


@pytest.mark.long
def test_a_block_may_take_the_timeout_of_all_its_replicates(lab):
    lab.study(
        VECTORISED, "import time\ndef slow(data, rng):\n    time.sleep(len(data) / 200)\n    return noisy(data, rng)"
    )
    lab.run("free", replicates=128, methods=["slow"])
    lab.run(timeout=0.3)
    assert_same(lab.out, lab.folder / "free")


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.long
def test_a_stall_is_named_while_other_work_is_stored_and_its_worker_ends_with_the_run(lab, sent):
    lab.study(ONE_BY_ONE, fragile(STALL))
    stalls = np.flatnonzero(lab.run("look", methods=["first"]).replicates("first").x > 2.3)
    lab.save(methods=["first", "fragile"])
    process, lines = lab.start(), []
    while not lines or "Only the slow calls are left" not in lines[-1]:
        lines.append(process.stdout.readline())
        assert lines[-1], lines
    assert f"--method fragile --replicate {stalls[0]} " in "".join(lines)
    assert "`timeout: SECONDS`" in "".join(lines)
    assert lab.stored() == {"first": 200, "fragile": 200 - len(stalls)}
    workers = psutil.Process(process.pid).children(recursive=True)
    wait_until(lambda: any(is_alive(worker) and worker.cpu_times().user > 2.5 for worker in run_children(process)))
    workers += run_children(process)
    process.send_signal(sent)
    output = process.communicate(timeout=WAIT)[0]
    assert sent == signal.SIGKILL or "Still running" in output
    wait_until(lambda: not any(map(is_alive, workers)))


def run_children(process):
    return psutil.Process(process.pid).children(recursive=True)


SINGULAR = """
    import numpy as np
    def generate(rng, batch, n):
        arm = rng.random((batch, n)) < 0.5
        return {"x": np.stack([np.ones((batch, n)), arm], -1), "y": rng.normal(size=(n, batch)), "count": batch}
    def one_arm(data): return {"flag": np.ptp(data["x"][..., 1], axis=1) == 0}
    def fit(data, rng):
        x, y = data["x"], data["y"].T[..., None]
        return {"estimate": np.linalg.solve(x.mT @ x, x.mT @ y)[:, 1, 0] + rng.random(data["count"])}
"""


def test_an_exception_fails_only_its_own_replicates_however_many_are_asked_for(lab):
    lab.study(SINGULAR)
    results = lab.run(replicates=5000, design={"n": 8}, methods=["one_arm", "fit"])
    fits, flags = results.replicates("fit").estimate, results.replicates("one_arm").flag
    assert fits.isna().equals(flags.rename("estimate"))
    assert lab.run("fewer", jobs=1, replicates=333).replicates("fit").estimate.equals(fits[:333])
    assert results.replay("fit", 4001)["estimate"] == fits[4001]
    with pytest.raises(np.linalg.LinAlgError):
        results.replay("fit", flags.idxmax())


def test_where_data_cannot_be_cut_the_bystanders_are_named(lab):
    lab.study("""
        def generate(rng, batch, n): return rng.normal(size=batch * n)
        def mean(data, n):
            assert data.max() < 3
            return {"x": data.reshape(-1, n).mean(-1)}
    """)
    assert any("bystanders" in note for note in lab.run(replicates=2000).record["notes"])


@pytest.mark.parametrize(
    "call",
    [
        "multiprocessing.Pool(2).map(square, data)",
        "list(ProcessPoolExecutor(1, multiprocessing.get_context('spawn')).map(square, data))",
        "joblib.Parallel(2)(map(joblib.delayed(square), data))",
    ],
    ids=["pool", "spawn", "joblib"],
)
@pytest.mark.long_after_first
def test_a_method_may_start_processes_or_threads(lab, call):
    head = "import joblib, multiprocessing\nfrom concurrent.futures import *\ndef square(x): return x * x"
    lab.study(ONE_BY_ONE, head, f"def mean(data): return {{'gap': abs({call} - data**2).max()}}")
    assert row(lab.run(replicates=2))[["value", "used"]].tolist() == [0, 2]


@pytest.mark.long
def test_long_text_is_stored_in_small_parts(lab):
    lab.study(ONE_BY_ONE, "def mean(data): return {'x': data[0], 'text': f'{data[0]:+.15f}' * 5000}")
    lab.run(replicates=1500)
    assert max(pq.read_metadata(path).num_rows for path in lab.parts()) * 90_000 < 2**25


@pytest.mark.parametrize(
    "value", ["10**400", "'\\udc80'", "Decimal(1)", "np.longdouble(1)", "pd.NA", "{1}", "b'a'", "[[1], 2]", "object()"]
)
def test_an_odd_outcome_is_stored_or_refused(lab, value):
    imports = "import pandas as pd" if "pd" in value else "from decimal import Decimal"
    lab.study(ONE_BY_ONE, imports, f"def mean(data): return {{'x': data[0], 'odd': {value}}}")
    try:
        assert len(lab.run().replicates("mean").odd) == 200
    except simulator.InputError as error:
        assert "returned the outcome 'odd'" in str(error)


def test_failures_take_a_few_lines_below_the_results(lab):
    lab.study(ONE_BY_ONE, fragile("raise ValueError('no')", beyond=1))
    output = lab.command("run", lab.save(methods=["fragile"], figures=[]), "--out", lab.out).stdout
    assert "Traceback" not in output
    assert output.index("are in parentheses") < output.index("fragile failed in")
    assert "raise ValueError" in (lab.out / "report.html").read_text("utf-8")
