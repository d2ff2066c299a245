"""A real scheduler and workers on loopback, in folders that cannot see the study."""

import json
import socket
import subprocess
import sys
import threading

import pytest

import simulator
from lab import wait_until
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


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.start("scheduler", "--port", "0", "--scheduler-file", "address")
        wait_until(lambda: (folder / "address").exists() and (folder / "address").read_text().endswith("}"))
        self.address = json.loads((folder / "address").read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def start(self, kind, *words):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", kind, *local, *words]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL))

    def add_worker(self, threads="1"):
        self.start("worker", self.address, "--nthreads", threads, "--no-nanny")


@pytest.fixture
def dask(tmp_path_factory):
    started = Dask(tmp_path_factory.mktemp("dask"))
    yield started
    started.client.close()
    for process in reversed(started.processes):
        process.terminate()
    for process in started.processes:
        process.wait()


def test_a_cluster_equals_a_local_run_through_deaths_arrivals_and_edits(lab, dask, monkeypatch):
    lab.study(STUDY)
    lab.study("SHIFT = 1", name="tools/shift.py")
    lab.study("1 2 3", name="table.txt")
    lab.save(design={"table": "table.txt"}, replicates=1500)
    with monkeypatch.context() as patch, pytest.raises(simulator.RunError, match="no workers"):
        patch.setattr(cluster_module, "WORKER_SECONDS", 0.2)
        lab.run(how={"dask": dask.address})
    dask.add_worker()
    dask.add_worker(threads="3")
    dask.client.wait_for_workers(2)

    def upheaval():
        wait_until(lambda: len(lab.parts()) > 3)
        dask.processes[1].kill()
        dask.add_worker()

    (thread := threading.Thread(target=upheaval)).start()
    first = lab.run(how={"dask": dask.address}).summary
    thread.join()
    assert first.failed[0] == 0
    lab.assert_clean()

    lab.edit("1", "2", name="tools/shift.py")
    lab.run(how={"dask": dask.client}, replicates=100)
    lab.assert_clean()

    dask.client.wait_for_workers(2)
    dask.client.run(exec, "import simulator.runner.worker as w; w.version_of = lambda name: '0.1'", {})
    with pytest.raises(simulator.RunError, match="numpy 0.1, not"):
        lab.run(how={"dask": dask.client}, seed=2)


def test_an_unreachable_scheduler_is_reported(lab, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused, pytest.raises(simulator.RunError, match="No Dask scheduler answers"):
        unused.bind(("127.0.0.1", 0))
        lab.run(how={"dask": f"tcp://127.0.0.1:{unused.getsockname()[1]}"})


def test_without_dask_the_message_says_how_to_install_it(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "simulator.runner.cluster", None)
    assert 'pip install ".[dask]"' in lab.refusal(how={"dask": "tcp://127.0.0.1:1"})
