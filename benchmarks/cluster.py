"""Throughput on a real Dask scheduler with worker processes, on this machine."""

import logging
import shutil
import time

from distributed import LocalCluster

import simulator
from simulator.runner import schedule
from timing import HERE, OUT, run, timed


def _cluster(workers):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR, "memory_limit": 0}
    return LocalCluster(n_workers=workers, threads_per_worker=1, **settings)


def _seconds(workers, method, ms, replicates):
    """Whole `simulator run` processes, on workers that have run a study before."""
    with _cluster(workers) as cluster:
        dask = ("--dask", cluster.scheduler_address)
        timed(run("studies/timed.py", 50 * workers, {"ms": ms}, [method], *dask))
        return timed(run("studies/timed.py", replicates, {"ms": ms}, [method], *dask)).seconds


def _client_cost(tasks=1000):
    """Processor time for each task in this process, which is client and scheduler. Each task is one replicate."""
    config = {"study": str(HERE / "studies/timed.py"), "seed": 1, "design": {"ms": 1}, "methods": ["idle"]}
    schedule.SHORTEST_TASK = schedule.LONGEST_TASK = 1e-9
    with _cluster(2) as cluster:
        used = []
        for replicates in (10, 10, 10 + tasks):
            shutil.rmtree(OUT, ignore_errors=True)
            began = time.process_time()
            simulator.run(config, OUT, replicates=replicates, dask=cluster.scheduler_address, report=False, quiet=True)
            used.append(time.process_time() - began)
    return (used[2] - used[1]) / tasks


def measure():
    local, remote = timed(run("studies/timed.py", 6000, {"ms": 10}, ["busy"])).seconds, _seconds(2, "busy", 10, 6000)
    yield f"10 ms replicates: two Dask workers {remote:.1f} s, --jobs 2 {local:.1f} s: {local / remote:.0%}"
    one, many = 3000 / _seconds(1, "idle", 10, 3000), 48_000 / _seconds(16, "idle", 10, 48_000)
    yield f"sleeping replicates: {one:.0f} a second on 1 worker, {many:.0f} on 16: {many / one:.1f}x"
    yield f"client and scheduler together: {1000 * _client_cost():.1f} ms of processor time for each task"
