"""The same pool on a Dask cluster. A Dask task hands its work to a worker process of ours, as a local run does."""

import logging
import os
import pickle
import sys
import threading
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, get_worker

from simulator import __version__
from simulator.errors import RunError, Unfinished
from simulator.runner.pool import Pool
from simulator.runner.process import WORKERS, Launch, OnSlow
from simulator.runner.work import Position, Stopped, Task

CONNECT_SECONDS = 5
MAX_IN_FLIGHT = 512
QUIET_SECONDS = 2  # without workers, before the run says that it is waiting

# The scheduler unpickles a task's function, and may lack this package. So the function is `eval`, of this fixed text.
_ENTRY = "__import__('importlib').import_module('simulator.runner.cluster').serve(message)"
_NEEDS_FILES = "needs the data files"


class Cluster(Pool):
    """The workers of a Dask cluster, given as a Client or as its scheduler's address."""

    is_local = False

    def __init__(self, given: Any) -> None:
        super().__init__(None)
        self.client, self._closing = given, ExitStack()
        self._waiting: dict[str, tuple[Any, OnSlow]] = {}
        if isinstance(given, str):
            self._connect(given)
        self._count = sum(self.client.nthreads().values())
        self.client.subscribe_topic(self.run, self._hear)
        self._closing.callback(lambda: self.client.status == "running" and self.client.unsubscribe_topic(self.run))
        closed = threading.Event()
        threading.Thread(target=self._count_workers, args=(closed,), daemon=True).start()
        self._closing.callback(closed.set)

    def _connect(self, address: str) -> None:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            self._closing.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)  # a lost scheduler gets one message of ours, not Dask's tracebacks
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            self._closing.close()
            cure = "Check that `dask scheduler` is running, and give the address that it prints."
            raise RunError(f"No Dask scheduler answers at {address}. {cure}") from None
        self._closing.callback(self.client.close)

    def workers(self) -> int:
        return max(1, self._count)

    def capacity(self) -> int:
        """More than the workers can take, because an adaptive cluster grows only while tasks are waiting."""
        return min(MAX_IN_FLIGHT, 4 * self._count + 4)

    def threads(self) -> int:
        return MAX_IN_FLIGHT

    def start(self, count: int, study: Path | None = None) -> None:
        """Dask starts its own workers."""

    def _count_workers(self, closed: threading.Event) -> None:
        seconds_without = 0
        with suppress(Exception):  # the run itself reports a lost scheduler
            while not closed.wait(1):
                self._count = sum(self.client.nthreads().values())
                seconds_without = seconds_without + 1 if self._waiting and not self._count else 0
                if seconds_without == QUIET_SECONDS:
                    cure = f"If none are on their way, start some with `dask worker {self.client.scheduler.address}`."
                    print(f"Waiting for Dask workers: the cluster has none. {cure}", file=sys.stderr, flush=True)

    def _hear(self, event: tuple[float, Any]) -> None:
        key, position, seconds = event[1]
        if waiting := self._waiting.get(key):
            waiting[1](Position(*position), seconds)

    def call(self, task: Task, on_slow: OnSlow) -> Any:
        result = self._submit(task, on_slow, {})
        if isinstance(result, str) and result == _NEEDS_FILES:
            contents = {hashed: Path(path).read_bytes() for path, hashed in self.data_files.items()}
            result = self._submit(task, on_slow, contents)
        return result

    def _submit(self, task: Task, on_slow: OnSlow, contents: dict[str, bytes]) -> Any:
        key = f"simulator-{os.urandom(8).hex()}"
        message = pickle.dumps((__version__, pickle.dumps((key, task, self.data_files, contents))))
        try:
            if self.is_closed or self.client.status != "running":
                raise CancelledError
            future = self.client.submit(eval, _ENTRY, {"message": message}, key=key)
            self._waiting[key] = (future, on_slow)
            result = pickle.loads(future.result())
        except KilledWorker:
            return Stopped("memory")
        except (CancelledError, OSError):
            raise Unfinished("The Dask scheduler was lost. Run again to resume, on a cluster or locally.") from None
        except (ImportError, AttributeError) as error:
            raise RunError(f"A Dask worker lacks a library ({error}). Install simulator on every worker.") from None
        finally:
            self._waiting.pop(key, None)
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self.is_closed = True
        if self._waiting and self.client.status == "running":
            self.client.cancel([future for future, _ in list(self._waiting.values())])
        self._closing.close()


def serve(message: bytes) -> bytes:
    """On a Dask worker: run a task, and return the pickle of its result or error."""
    version, request = pickle.loads(message)
    try:
        if version != __version__:
            raise RunError(f"A worker has simulator {__version__}, not {version}. Give the workers the same version.")
        return pickle.dumps(_serve(*pickle.loads(request)))
    except Exception as error:
        return pickle.dumps(error)


def _serve(key: str, task: Task, files: dict[str, str], contents: dict[str, bytes]) -> Any:
    worker, copies = get_worker(), {}
    for original, hashed in files.items():
        path = Path(worker.local_directory, hashed, Path(original).name).absolute()
        if not path.exists():
            if hashed not in contents:
                return _NEEDS_FILES
            path.parent.mkdir(exist_ok=True)
            (written := path.with_name(key)).write_bytes(contents[hashed])
            written.replace(path)
        copies[original] = str(path)

    def on_slow(position: Position, seconds: float) -> None:
        worker.log_event(task.run, [key, list(position), seconds])

    context, *rest = task.arguments
    task = task._replace(arguments=(context._replace(data_files=copies), *rest))
    return WORKERS.call(Launch.here(), task, on_slow, lambda: is_cancelled(worker, key))


def is_cancelled(worker: Any, key: str) -> bool:
    """Whether no client waits for a running task any more. Dask has no public way to ask."""
    return getattr(worker.state.tasks.get(key), "state", "") == "cancelled"
