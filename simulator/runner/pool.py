"""Where tasks run: on local workers. `cluster.py` puts Dask behind the same interface.

joblib drives the work with a thread for each task in flight. Each thread only waits for its worker process.
"""

import os
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from simulator.errors import InputError
from simulator.runner.process import WORKERS, Launch, OnSlow
from simulator.runner.work import Task

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """The cores that affinity, container limits and a SLURM allocation leave to this process."""
    import joblib

    return min(joblib.cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or sys.maxsize))


class Pool:
    """The workers of one run. `jobs` is as `--jobs` gives it."""

    is_local = True

    def __init__(self, jobs: int | None) -> None:
        if jobs == 0:
            raise InputError("--jobs is a number of processes: 1 or more, or -1 for all cores.")
        self.run = os.urandom(8).hex()
        self._asked, self.is_closed = jobs or -1, False
        self.data_files: dict[str, str] = {}  # those that the workers need, with their hashes
        self._launch = Launch.here()
        self._study: Path | None = None

    @cached_property
    def jobs(self) -> int:
        """The number of workers. Counting the cores takes a slow import, so the first worker starts without it."""
        return self._asked if self._asked > 0 else max(1, usable_cores() + 1 + self._asked)

    def workers(self) -> int:
        """How many tasks run at once."""
        return self.jobs

    def capacity(self) -> int:
        """How many tasks to have in flight now."""
        return self.jobs

    def threads(self) -> int:
        """How many tasks can ever be in flight."""
        return self.jobs

    def start(self, count: int, study: Path | None = None) -> None:
        """Start some workers now, so that they import the study's libraries while the run is planned."""
        self._study = study or self._study
        for worker in [WORKERS.take(self._launch, self.run) for _ in range(count)]:
            if self._study and worker.is_fresh and worker.preloaded_for != self.run:
                worker.preloaded_for = self.run
                worker.send("preload", self._study)
            WORKERS.give_back(worker)

    def call(self, task: Task, on_slow: OnSlow) -> Any:
        """Run a task, and return its result or Stopped."""
        return WORKERS.call(self._launch, task, on_slow, lambda: self.is_closed)

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Apply a function that waits for tasks to each item, side by side."""
        if len(items) <= 1:
            return [function(item) for item in items]
        import joblib

        parallel = joblib.Parallel(min(len(items), self.threads()), backend="threading", batch_size=1)
        return parallel(joblib.delayed(function)(item) for item in items)

    def close(self) -> None:
        """Stop whatever is still running."""
        self.is_closed = True
        WORKERS.end_run(self.run)
