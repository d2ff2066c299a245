"""How workers come to be: through joblib, from one import, by forking or by spawning."""

import os
import signal
import sys
import threading
import time

import joblib
import numpy as np
import psutil
import pytest

from lab import ONE_BY_ONE, WAIT, assert_same, wait_until
from simulator.cli import execute
from simulator.runner.process import Launch, parent_with
from simulator.runner.tasks import Task, compute
from simulator.runner.work import POSITION, position_in

forks = pytest.mark.skipif(
    sys.platform != "linux" or os.environ.get("SIMULATOR_START_METHOD") == "spawn", reason="about forking"
)
SLOW = "import time\ndef slow(data):\n    log('slow')\n    time.sleep(0.01)\n    return mean(data)"


def test_the_replicates_go_through_joblib(lab, monkeypatch):
    delayed, tasks = joblib.delayed, []
    monkeypatch.setattr(joblib, "delayed", lambda task: tasks.append(task) or delayed(task))
    lab.run()
    assert all(isinstance(task, Task) for task in tasks)
    assert {i for task in tasks if task.function is compute for w in task.works for i in range(w.start, w.stop)} == {
        *range(200)
    }


@forks
def test_the_top_level_prints_once_and_runs_twice_and_the_next_run_keeps_the_parent(lab, capfd):
    lab.study(ONE_BY_ONE, "def log(name): pass", "log('import')\nprint('TRUTH')")
    lab.edit("log('import')", f"with open({str(lab.folder / 'calls')!r}, 'a') as file: file.write('import ')")
    lab.run(design={"n": [5, 6, 7]})
    parent = parent_with(Launch.here(), [])
    assert lab.calls()["import"] == 2
    assert capfd.readouterr().out.count("TRUTH") == 1
    lab.run(seed=2)
    assert parent_with(Launch.here(), []) is parent
    assert parent_with(Launch.here(), ["scipy"]) is not parent


def test_workers_do_not_share_a_file_that_the_study_keeps_open(lab, no_check):
    (lab.folder / "values").write_bytes(bytes(range(200)))
    lab.study("""
        import time
        FILE = open(__file__.replace("study.py", "values"), "rb", buffering=0)
        def generate(replicate, n):
            FILE.seek(replicate)
            time.sleep(0.002)
            return FILE.read(1)[0]
        def mean(data): return data
    """)
    assert lab.run().replicates("mean").estimate.tolist() == list(range(200))


@pytest.mark.long
def test_spawned_workers_give_the_same_replicates_and_survive_a_crash_and_a_timeout(lab, monkeypatch):
    fragile = """
        import os, time
        def fragile(data, replicate):
            if replicate == 5: os._exit(1)
            if replicate == 9: time.sleep(3600)
            return data.mean() + np.random.normal()
    """
    lab.study(ONE_BY_ONE, fragile)
    lab.run("forked", replicates=20, methods=["fragile"], timeout=0.3)
    monkeypatch.setenv("SIMULATOR_START_METHOD", "spawn")
    assert np.flatnonzero(lab.run().replicates("fragile").estimate.isna()).tolist() == [5, 9]
    assert_same(lab.out, lab.folder / "forked")


@forks
@pytest.mark.long
def test_a_run_outlives_the_death_of_its_supervisor(lab):
    lab.study(ONE_BY_ONE, SLOW)

    def kill():
        wait_until(lab.parts)
        psutil.Process(parent._process.pid).children()[0].kill()

    parent = parent_with(Launch.here(), [])
    (thread := threading.Thread(target=kill)).start()
    assert lab.run(methods=["slow"]).summary.used[0] == 200
    thread.join(WAIT)
    assert not parent.is_alive()


@pytest.mark.long
def test_a_first_call_may_warm_up_beyond_the_timeout(lab):
    warming = "import functools, time\nwarm = functools.cache(lambda: time.sleep(0.5))"
    lab.study(ONE_BY_ONE, warming, "def mean(data):\n    warm()\n    return data.mean()")
    assert lab.run(timeout=0.2).summary.failed[0] == 0


def test_a_timeout_gets_a_second_try(lab):
    once = """
        import os, time
        def mean(data, replicate):
            if replicate == 50 and not os.path.exists(name := __file__ + str(7)):
                os.mkdir(name)
                time.sleep(3600)
            return 1
    """
    lab.study(ONE_BY_ONE, once)
    assert lab.run(timeout=0.2).summary.failed[0] == 0
    assert (lab.folder / "study.py7").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.long
def test_the_time_for_which_a_job_is_suspended_does_not_count(lab):
    waiting = """
        import os, time
        def mean(data, replicate):
            log(f"call{replicate}")
            while replicate == 3 and not os.path.exists(__file__ + str(7)): time.sleep(0.01)
            return 1
    """
    lab.study(ONE_BY_ONE, waiting)
    lab.save(replicates=9, timeout=1.5)
    run = lab.start()
    wait_until(lambda: (lab.folder / "calls").exists() and "call3" in (lab.folder / "calls").read_text())
    time.sleep(0.15)
    job = psutil.Process(run.pid).children(recursive=True)
    for sent, seconds in ((signal.SIGSTOP, 2), (signal.SIGCONT, 0.15)):
        for member in job:
            member.send_signal(sent)
        time.sleep(seconds)
    assert lab.calls()["call3"] == 1
    assert all(member.is_running() for member in job)
    (lab.folder / "study.py7").touch()
    assert run.wait(WAIT) == 0


def test_a_limit_on_threads_gives_a_message(lab, monkeypatch, capsys):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert execute(["run", str(lab.save()), "--out", str(lab.out)]) == 1
    assert "ulimit -v" in capsys.readouterr().err


def test_the_steps_after_the_replicates_are_shown(lab, capsys):
    lab.run(report=True, figures=[])
    assert capsys.readouterr().err.splitlines()[-2:] == ["Summarising the replicates", "Writing the report"]


def test_a_position_that_is_half_written_is_no_call():
    whole = POSITION.pack(5, 1, 0, 10, 20, 10, 20, 2.5, 0)
    assert position_in(whole).block_stop == 20
    for written in range(0, 64, 8):
        assert position_in(whole[:written].ljust(POSITION.size, b"\0")) is None
