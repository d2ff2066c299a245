"""A real scheduler and workers on loopback, in folders that cannot see the study."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading

import psutil
import pytest

import simulator
from lab import WAIT, is_alive, wait_until
from simulator.runner import cluster as cluster_module

distributed = pytest.importorskip("distributed")

STUDY = """
    import os, time
    import numpy as np

    def generate(rng, table):
        return np.loadtxt(table) + rng.normal(size=3), table

    KEPT = []

    def mean(data):
        from tools.shift import SHIFT
        KEPT[:] = data  # threads would mix this up
        time.sleep(0.002)
        assert ("dask" in os.getcwd()) == (os.path.dirname(data[1]) != os.path.dirname(__file__))
        return {"estimate": KEPT[0].mean() + SHIFT}
"""

pytestmark = pytest.mark.long


class Dask:
    def __init__(self, folder):
        self.folder, self.processes, self.client = folder, [], None

    def open(self):
        folder = self.folder
        (folder / "bare" / "simulator").mkdir(parents=True)  # the scheduler need not have the package
        (folder / "bare" / "simulator" / "__init__.py").write_text("raise ModuleNotFoundError('simulator')")
        self.start("scheduler", "--port", "0", "--scheduler-file", "address", PYTHONPATH=str(folder / "bare"))
        wait_until(lambda: (folder / "address").exists() and (folder / "address").read_text().endswith("}"))
        self.address = json.loads((folder / "address").read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def start(self, kind, *words, **variables):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", kind, *local, *words]
        self.processes.append(
            subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL, env=os.environ | variables)
        )

    def add_worker(self, threads="1"):
        self.start("worker", self.address, "--nthreads", threads, "--no-nanny")


@pytest.fixture
def dask(tmp_path_factory):
    started = Dask(tmp_path_factory.mktemp("dask"))
    try:
        started.open()
        yield started
        started.client.close(timeout=WAIT)
    finally:
        for process in reversed(started.processes):
            process.kill()  # a worker that is still starting ignores SIGTERM
            process.wait(WAIT)


def test_a_cluster_equals_a_local_run_through_deaths_arrivals_and_edits(lab, dask):
    lab.study(STUDY)
    lab.study("SHIFT = 1", name="tools/shift.py")
    lab.study("1 2 3", name="table.txt")
    lab.save(design={"table": "table.txt"}, replicates=1500)
    dask.add_worker()
    dask.add_worker(threads="3")
    dask.client.wait_for_workers(2, timeout=WAIT)

    def upheaval():
        wait_until(lambda: len(lab.parts()) > 3)
        dask.processes[1].kill()
        dask.add_worker()

    (thread := threading.Thread(target=upheaval)).start()
    first = lab.run(how={"dask": dask.address}).summary
    thread.join(WAIT)
    assert first.failed[0] == 0
    lab.assert_clean()

    lab.edit("1", "2", name="tools/shift.py")
    lab.run(how={"dask": dask.client}, replicates=100)
    lab.assert_clean()

    dask.client.wait_for_workers(2, timeout=WAIT)
    (about := lab.folder / "site" / "numpy-0.1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: numpy\nVersion: 0.1\n")
    dask.client.run(exec, f"import sys; sys.path.insert(0, {str(about.parent)!r})", {})
    with pytest.raises(simulator.RunError, match="numpy 0.1, not"):
        lab.run(how={"dask": dask.client}, seed=2)


def test_a_run_waits_for_its_first_worker_and_methods_may_use_joblib_and_timeouts(lab, dask, capsys):
    lab.study("""
        import time
        from joblib import Parallel, delayed

        def generate(rng, n):
            return rng.normal(size=(n, 3))

        def mean(data):
            time.sleep(3600 * (data[0, 0] > 1.6))
            return {"largest": max(Parallel(2)(delayed(sum)(row) for row in data))}
    """)
    said = []

    def start_a_worker():
        wait_until(lambda: said.append(capsys.readouterr().err) or "Waiting for Dask workers" in "".join(said))
        dask.add_worker()

    (thread := threading.Thread(target=start_a_worker)).start()
    assert lab.run(replicates=20, timeout=2, how={"dask": dask.address}).summary.failed[0] > 0
    thread.join(WAIT)
    lab.assert_clean()


def test_a_worker_that_meets_other_values_than_the_run_is_refused(lab, dask, monkeypatch):
    lab.study("""
        import os
        MU = float(os.environ.get("MU", 0))
        def generate(rng, n): return rng.normal(MU, 1, n)
        def mean(data): return {"mean": data.mean()}
    """)
    dask.add_worker()
    monkeypatch.setenv("MU", "100")
    with pytest.raises(simulator.RunError, match="differ in the environment variable MU"):
        lab.run(how={"dask": dask.client})
    assert not lab.parts()


def test_a_stalled_call_is_named_from_a_cluster_and_ends_when_the_run_is_interrupted(lab, dask):
    """This fails if Dask changes how a worker marks a cancelled task: see `is_cancelled`."""
    lab.study("import time\ndef generate(n): return n\ndef mean(data):\n    log('stuck')\n    time.sleep(3600)")
    dask.add_worker()
    process = lab.start("--dask", dask.address)
    wait_until(
        lambda: any(dask.client.get_events().get(topic) for topic in dask.client.get_events() if len(topic) == 16)
    )
    workers = psutil.Process(dask.processes[1].pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert "mean at n = 5, replicate 0" in process.communicate(timeout=WAIT)[0]
    assert workers
    wait_until(lambda: not any(map(is_alive, workers)))


def test_an_adaptive_cluster_starts_from_no_workers(lab):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=0, **settings) as cluster, distributed.Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=2, interval="100ms")
        lab.run(how={"dask": client})
    lab.assert_clean()


def test_an_unreachable_scheduler_is_reported(lab, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused, pytest.raises(simulator.RunError, match="No Dask scheduler answers"):
        unused.bind(("127.0.0.1", 0))
        lab.run(how={"dask": f"tcp://127.0.0.1:{unused.getsockname()[1]}"})


def test_without_dask_the_message_says_how_to_install_it(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "simulator.runner.cluster", None)
    assert 'pip install ".[dask]"' in lab.refusal(how={"dask": "tcp://127.0.0.1:1"})
