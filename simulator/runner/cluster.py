"""The same pool on a Dask cluster, through joblib's Dask backend."""

import logging
import sys
import threading
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin
from joblib._dask import DaskDistributedBackend

from simulator.errors import RunError
from simulator.runner.pool import Pool, usable_cores
from simulator.runner.worker import SHIPPED_FILES
from simulator.values import digest

CONNECT_SECONDS = 5
WORKER_SECONDS = 10


class Cluster(Pool):
    local = False
    deaths = (KilledWorker, MemoryError)

    def __init__(self, given: Any) -> None:
        super().__init__(usable_cores())
        self.client, self._closing, self._shared, self._count = given, ExitStack(), False, 0
        if isinstance(given, str):
            for logger in map(logging.getLogger, ("distributed", "distributed.client")):
                self._closing.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)  # a lost scheduler gets one message of ours, not Dask's tracebacks
            try:
                self.client = Client(given, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError):
                self.close()
                cure = "Check that `dask scheduler` is running, and give the address that it prints."
                raise RunError(f"No Dask scheduler answers at {given}. {cure}") from None
            self._closing.callback(self.client.close)

    def workers(self) -> int:
        return max(1, self._count)

    def _count_workers(self, closed: threading.Event) -> None:
        with suppress(Exception):  # the run itself reports a lost scheduler
            while not closed.wait(1):
                before, self._count = self._count, len(self.client.nthreads())
                if before and not self._count:
                    print("The cluster has no workers left. Waiting for new ones.", file=sys.stderr, flush=True)

    def backend(self) -> DaskDistributedBackend:
        return _Backend(client=self.client)

    def share(self, files: dict[str, str]) -> None:
        if self._shared:
            return
        self._shared = True
        try:
            self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            address = self.client.scheduler.address
            cure = f"Start some with `dask worker {address}`, or wait for them with client.wait_for_workers(1)."
            raise RunError(f"The cluster has no workers after {WORKER_SECONDS} seconds. {cure}") from None
        try:
            self.client.run(exec, "import simulator.runner.worker", {})
        except ImportError as error:
            raise RunError(f"A Dask worker lacks a library ({error}). Install simulator on every worker.") from None
        if files:
            name = f"simulator-{digest(files, self.client.id)}"
            self.client.register_plugin(_DataFiles(files), name=name)
            self._closing.callback(
                lambda: self.client.status == "running" and self.client.unregister_worker_plugin(name)
            )
        self._count, closed = len(self.client.nthreads()), threading.Event()
        threading.Thread(target=self._count_workers, args=(closed,), daemon=True).start()
        self._closing.callback(closed.set)

    def warm(self, study: Path | None) -> None:
        """The workers are running already."""

    def close(self) -> None:
        self._closing.close()


class _DataFiles(WorkerPlugin):
    """Puts the config's data files on every worker, also on those that join later."""

    def __init__(self, files: dict[str, str]) -> None:
        self.files = {sha: (Path(path).name, Path(path).read_bytes()) for path, sha in files.items()}

    def setup(self, worker: Any) -> None:
        for sha, (name, content) in self.files.items():
            path = Path(worker.local_directory, sha, name)
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
            SHIPPED_FILES[sha] = str(path)


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        return 2  # at 1, as on a cluster of one worker, joblib would run the tasks in the client

    def submit(self, func: Any, callback: Any = None) -> Any:
        """joblib never hears of a task that Dask gave up on, and would wait for ever."""
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, CancelledError):
            raise RunError("The Dask scheduler was lost. Run again to resume, on a cluster or locally.")
        if isinstance(out, BaseException):
            raise out
        return super().retrieve_result_callback(out)
