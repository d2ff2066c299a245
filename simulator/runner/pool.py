"""Where tasks run: joblib on local processes. `cluster.py` puts Dask behind the same interface."""

import os
import sys
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Future
from typing import Any

import joblib
from joblib.externals import loky
from joblib.parallel import ParallelBackendBase

from simulator.runner import worker

_BLAS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in _BLAS} | {"VECLIB_MAXIMUM_THREADS": "1"}

Task = tuple[Any, Callable[..., Any], tuple[Any, ...]]  # a tag that comes back with the result, and a call


def usable_cores() -> int:
    """The cores that affinity, container limits and a SLURM allocation leave to this process."""
    return min(joblib.cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or sys.maxsize))


def _tagged(task: list[Any]) -> tuple[Any, Any]:
    tag, function, arguments = task
    return tag, function(*arguments)


class Pool:
    local = True
    deaths: tuple[type[BaseException], ...] = (BrokenExecutor, MemoryError)

    def __init__(self, workers: int) -> None:
        self._workers = workers

    def workers(self) -> int:
        return self._workers

    def backend(self) -> ParallelBackendBase:
        return _Processes(self._workers)

    def map(self, tasks: Iterable[Task]) -> Generator[tuple[Any, Any], None, None]:
        """Results as they finish. Tasks are drawn only as workers need them."""
        backend, ahead = self.backend(), 2 * self.workers()
        parallel = joblib.Parallel(-1, backend, return_as="generator_unordered", batch_size=1, pre_dispatch=ahead)
        return parallel(joblib.delayed(_tagged)(list(task)) for task in tasks)

    def share(self, files: dict[str, str]) -> None:
        """Make the config's data files readable by the workers."""

    def warm(self) -> None:
        """Start the workers now, so that they import while the study is planned."""
        _Processes(self._workers).executor().submit(int)

    def close(self) -> None:
        """Local workers wait a little for another run."""


class _Processes(ParallelBackendBase):
    """joblib's loky processes, even for one job: a crash in the user's code must not take the run with it."""

    supports_retrieve_callback = True
    running: tuple[Any, Any] | None = None

    def __init__(self, workers: int) -> None:
        super().__init__(nesting_level=0)
        self.workers = workers

    def executor(self) -> Any:
        """The last run's workers, unless they began in other surroundings."""
        surroundings = (self.workers, os.getcwd(), list(sys.path), os.environ.copy())
        if _Processes.running is None or _Processes.running[0] != surroundings:
            stop_workers()
            pool = loky.ProcessPoolExecutor(
                self.workers, timeout=60, initializer=worker.start, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            _Processes.running = (surroundings, pool)
        return _Processes.running[1]

    def configure(self, *_: Any, **__: Any) -> int:
        self.pool = self.executor()
        return 2

    def effective_n_jobs(self, n_jobs: int) -> int:
        return 2  # how many tasks joblib draws at a time; at 1 it would run them in this process

    def submit(self, func: Any, callback: Any = None) -> Future[Any]:
        try:
            future = self.pool.submit(func)
        except RuntimeError as error:  # a worker has just died
            future = Future()
            future.set_exception(error)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        return future.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        stop_workers()


def stop_workers() -> None:
    if _Processes.running:
        pool, _Processes.running = _Processes.running[1], None
        pool.shutdown(kill_workers=True)
