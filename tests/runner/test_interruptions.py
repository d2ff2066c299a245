import os
import random
import signal
import sys
import time
from contextlib import suppress

import psutil
import pytest

import simulator
from lab import CHECKS, ONE_BY_ONE, WAIT, assert_same, is_alive, wait_until
from simulator.store.folder import Folder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

ROUNDS = int(os.environ.get("CRASH_ROUNDS", 2))
SLOW = "import time\ndef slow(data, pause=0.002):\n    log('slow')\n    time.sleep(pause)\n    return mean(data)"


@pytest.mark.timeout(120 + 30 * ROUNDS)
@pytest.mark.long
def test_runs_killed_and_read_at_random_moments_resume_to_the_same_results(lab):
    """One replicate in 60 or so crashes, and as many stall. Set CRASH_ROUNDS for more rounds."""
    fragile = """
        import os
        def fragile(data):
            if data[0] > 2.1: os._exit(1)
            if data[0] < -2.1: time.sleep(3600)
            return mean(data)
    """
    lab.study(ONE_BY_ONE, SLOW, fragile)
    lab.save(replicates=100, design={"n": [5, 6, 7]}, methods=["slow", "noisy", "fragile"], timeout=0.3, figures=[])
    began = time.monotonic()
    assert lab.start().wait(WAIT) == 0
    whole, rng = time.monotonic() - began, random.Random(1)
    clean = lab.out.rename(lab.folder / "clean")
    assert len(simulator.load(clean).record["troubles"]) == 2
    for round in range(ROUNDS):
        lab.out = lab.folder / f"round-{round}"
        for _ in range(rng.randint(1, 2)):
            process = lab.start()
            time.sleep(rng.uniform(0.1, 0.5) * whole)
            if (record := Folder(lab.out).record()) and record.status == "unfinished":
                with suppress(simulator.RunError):  # it has just finished, and still holds its lock
                    lab.rebuild(lab.out.name)
            time.sleep(rng.uniform(0, 0.4) * whole)
            process.kill()
            process.wait(WAIT)
            if (lab.out / "summary.parquet").exists():
                assert_same(lab.out, clean)
        lab.run(lab.out.name)
        assert_same(lab.out, clean)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (9, -9)])
@pytest.mark.long_after_first
def test_a_stopped_run_leaves_no_workers_and_nothing_that_looks_finished(lab, sent, status):
    lab.study(ONE_BY_ONE, SLOW)
    lab.run(methods=["slow"], replicates=10)
    before = len(lab.parts())
    lab.config["replicates"] = 1_000_000
    process = lab.start()
    try:
        wait_until(lambda: len(lab.parts()) > before + 2)
        with pytest.raises(simulator.RunError, match="Another run is using"):
            lab.run()
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(sent)
        output = process.communicate(timeout=30)[0]
    finally:
        process.kill()
    assert process.returncode == status
    assert "Traceback" not in output
    wait_until(lambda: not any(map(is_alive, workers)))
    assert {path.name for path in lab.out.iterdir()} == {"_simulator", "run.json"}
    with pytest.raises(simulator.RunError, match="not finished"):
        simulator.load(lab.out)
    stored = lab.stored()["slow"]
    assert lab.run(replicates=11).summary.used[0] == 11
    assert lab.stored()["slow"] - stored <= 1


@pytest.mark.long
def test_a_full_disk_gives_a_message_and_a_rerun_finishes(lab):
    import resource

    lab.save(replicates=300_000)
    process = lab.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))
    output = process.communicate(timeout=WAIT)[0]
    assert process.returncode == 1
    assert "free some space" in output
    assert "Traceback" not in output
    lab.run()
    lab.assert_clean()


@pytest.mark.long
def test_concurrent_shards_with_one_killed_and_a_plain_run_equal_a_local_run(lab):
    lab.study(ONE_BY_ONE, SLOW)
    lab.save(replicates=600, design={"n": [5, 6]}, methods=[{"slow": {"pause": 0.004}}, "noisy"])
    shards = [lab.start("--shard", f"{number}/3", "--jobs", "1") for number in (1, 2, 3)]
    wait_until(lambda: len(lab.parts()) > 4)
    shards[1].kill()
    assert [shard.wait(WAIT) for shard in shards] == [0, -9, 0]
    assert not (lab.out / "summary.parquet").exists()
    stored, during = lab.stored()["slow"], lab.calls()["slow"]
    lab.run()
    assert 800 <= stored < 1200
    assert lab.stored()["slow"] == 1200
    assert 0 <= lab.calls()["slow"] - (1200 - stored) <= CHECKS + 1200 // 25  # the checks grow with the run
    assert during - stored < 300  # the trials, and what the killed shard had in flight
    lab.assert_clean()
