"""Where tasks run: joblib on local processes. `cluster.py` puts Dask behind the same interface."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import joblib
from joblib.externals import loky
from joblib.parallel import ParallelBackendBase

from simulator.errors import InputError
from simulator.runner.startup import start

_BLAS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")
_ENVIRONMENT = {f"{name}_NUM_THREADS": "1" for name in _BLAS} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "6640",  # so that sets have one order in every worker; Dask gives its workers this seed too
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # glibc then keeps a block's memory for the next block; handing it back and faulting it in doubles the time
    "MALLOC_MMAP_THRESHOLD_": "30000000",
    "MALLOC_TRIM_THRESHOLD_": "100000000",
}

Task = tuple[Any, Callable[..., Any], tuple[Any, ...]]  # a tag that comes back with the result, and a call


def usable_cores() -> int:
    """The cores that affinity, container limits and a SLURM allocation leave to this process."""
    return min(joblib.cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or sys.maxsize))


def usable_jobs(jobs: int | None) -> int:
    if jobs == 0:
        raise InputError("--jobs is a number of processes: 1 or more, or -1 for all cores.")
    return usable_cores() if jobs is None else jobs if jobs > 0 else max(1, usable_cores() + 1 + jobs)


def _tagged(task: list[Any]) -> tuple[Any, Any]:
    tag, function, arguments = task
    return tag, function(*arguments)


class Pool:
    local = True
    deaths: tuple[type[BaseException], ...] = (BrokenExecutor, MemoryError)

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._surroundings = (workers, os.getcwd(), list(sys.path), os.environ.copy())

    def workers(self) -> int:
        return self._workers

    def threads(self) -> int:
        """How many cores this process may use for summaries."""
        return min(self._workers, usable_cores())

    def backend(self) -> ParallelBackendBase:
        return _Processes(self._workers, self._surroundings)

    def map(self, tasks: Iterable[Task]) -> Generator[tuple[Any, Any], None, None]:
        """Results as they finish. Tasks are drawn only as workers need them."""
        backend, ahead = self.backend(), 2 * self.workers()
        parallel = joblib.Parallel(-1, backend, return_as="generator_unordered", batch_size=1, pre_dispatch=ahead)
        results = parallel(joblib.delayed(_tagged)(list(task)) for task in tasks)
        try:
            for result in results:  # noqa: UP028 (`yield from` would close it outside the filter)
                yield result
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that a stopped run cancels
                results.close()

    def share(self, files: dict[str, str]) -> None:
        """Make the config's data files readable by the workers."""

    def warm(self, study: Path | None) -> None:
        """Start the workers now, so that they import while the study is planned."""
        _Processes(self._workers, self._surroundings).executor(study)

    def close(self) -> None:
        """Local workers wait a little for another run."""


class _Processes(ParallelBackendBase):
    """joblib's loky processes, even for one job: a crash in the user's code must not take the run with it."""

    supports_retrieve_callback = True
    running: tuple[Any, Any] | None = None

    def __init__(self, workers: int, surroundings: object) -> None:
        super().__init__(nesting_level=0)
        self.workers, self.surroundings = workers, surroundings

    def executor(self, study: Path | None = None) -> Any:
        """The last run's workers, unless they began in other surroundings."""
        if _Processes.running is None or _Processes.running[0] != self.surroundings:
            stop_workers()
            pool = loky.ProcessPoolExecutor(
                self.workers, timeout=60, initializer=start, initargs=(os.getpid(), study), env=_ENVIRONMENT
            )
            _Processes.running = (self.surroundings, pool)
            with _ctrl_c_held():
                pool.submit(int)  # starts the workers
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


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Processes that start meanwhile inherit the hold, and so print no traceback if Ctrl-C comes while they import."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # starting it would lift the hold
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def stop_workers() -> None:
    if _Processes.running:
        pool, _Processes.running = _Processes.running[1], None
        pool.shutdown(kill_workers=True)
        for thread in threading.enumerate():
            if thread.name == "QueueFeederThread":  # cut off at exit, it would report a leaked semaphore
                thread.join(0.2)
