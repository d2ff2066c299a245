"""The joblib backend that a run's tasks go through. `cluster.py` has the one for Dask.

joblib's own backends lose all their workers when one dies, and can neither stop one call nor say which it was.
"""

import os
import pickle
import sys
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any

import cloudpickle
import joblib

from simulator.errors import InputError
from simulator.runner.process import Launch
from simulator.runner.session import Source
from simulator.runner.tasks import Task
from simulator.runner.work import Slow, Stopped
from simulator.runner.workers import OnSlow, Workers


def usable_cores() -> int:
    """The cores that affinity, container limits and a SLURM allocation leave to this process."""
    return min(joblib.cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or sys.maxsize))


class Pool(joblib.ParallelBackendBase):
    """The workers of one run. `jobs` is as `--jobs` gives it."""

    is_local = True
    supports_retrieve_callback = True
    source: Source
    file_hashes: dict[str, str]  # of the source's data files
    on_slow: Callable[[Task, Slow], None]

    def __init__(self, jobs: int | None, launch: Launch) -> None:
        super().__init__(nesting_level=0)
        self.launch = launch
        if jobs == 0:
            raise InputError("--jobs is a number of processes: 1 or more, or -1 for all cores.")
        self.jobs = jobs if jobs and jobs > 0 else max(1, usable_cores() + 1 + (jobs or -1))
        self._workers: Workers | None = None

    def workers(self) -> int:
        """How many tasks run at once."""
        return self.jobs

    def capacity(self) -> int:
        """How many tasks to have in flight: one more, so that no worker waits for its next."""
        return self.jobs + 1

    def must_begin_again(self) -> bool:
        """Whether further tasks should wait for a new call of `results`."""
        return not (self._workers and self._workers.is_listening)

    def results(self, tasks: Iterable[Task]) -> Generator[tuple[Task, Any]]:
        """Each task with its result, or Stopped, as they end. The next task is asked for only when there is room."""
        parallel = joblib.Parallel(
            n_jobs=-1, backend=self, batch_size=1, pre_dispatch=self.capacity(), return_as="generator_unordered"
        )
        found = parallel(joblib.delayed(task)() for task in tasks)
        try:
            for task, answer in found:
                result = answer if isinstance(answer, Stopped) else pickle.loads(answer)
                if isinstance(result, Exception):
                    raise result
                yield task, result if isinstance(result, Stopped) else result[0]
        finally:
            with warnings.catch_warnings(action="ignore"):  # that results were left unused
                found.close()

    def effective_n_jobs(self, n_jobs: int) -> int:
        """joblib reads so many tasks ahead. With 1, it would run them in this process."""
        return 2

    def start_call(self) -> None:
        self._workers = self._workers or Workers(self.launch, self.source, self.jobs)
        self._workers.start()

    def submit(self, func: Any, callback: Any = None) -> Future[bytes | Stopped]:
        [(task, _, _)] = func.items
        future = self.send(cloudpickle.dumps(func), task.needs_fresh_worker, partial(self.on_slow, task))
        future.add_done_callback(lambda done: callback((task, done)))
        return future

    def retrieve_result_callback(self, out: tuple[Task, Future[bytes | Stopped]]) -> list[Any]:
        return [(out[0], out[1].result())]

    def send(self, pickled: bytes, needs_fresh_worker: bool, on_slow: OnSlow) -> Future[bytes | Stopped]:
        """As for `Workers.send`."""
        assert self._workers
        return self._workers.send(pickled, needs_fresh_worker, on_slow)

    def close(self) -> None:
        """Stop whatever is still running."""
        if self._workers:
            self._workers.close()
            self._workers = None
