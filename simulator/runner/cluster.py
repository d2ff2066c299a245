"""The same pool on a Dask cluster. A Dask task hands its work to a worker process of ours, as a local run does."""

import logging
import os
import pickle
import sys
import threading
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, get_worker

from simulator import __version__
from simulator.errors import RunError, Unfinished
from simulator.runner.pool import Pool
from simulator.runner.process import Launch
from simulator.runner.session import Source
from simulator.runner.work import Position, Slow, Stopped
from simulator.runner.workers import OnSlow, Workers

CONNECT_SECONDS = 5
MAX_IN_FLIGHT = 512
QUIET_SECONDS = 2  # without workers, before the run says that it is waiting

# The scheduler unpickles a task's function, and may lack this package. So the function is `eval`, of this fixed text.
_ENTRY = "__import__('importlib').import_module('simulator.runner.cluster').serve(message)"
_NEEDS_FILES = "needs the data files"


class Order(NamedTuple):
    """A task with all that a Dask worker needs for it."""

    run: str
    key: str
    source: Source
    file_hashes: dict[str, str]
    contents: dict[str, bytes]  # of the data files by their hashes, once a worker has asked for them
    pickled: bytes
    needs_fresh_worker: bool


class Cluster(Pool):
    """The workers of a Dask cluster, given as a Client or as its scheduler's address."""

    is_local = False

    def __init__(self, given: Any) -> None:
        super().__init__(None, Launch.here())
        self.client, self._closing, self.run = given, ExitStack(), os.urandom(8).hex()
        self._threads, self._is_closed = ThreadPoolExecutor(MAX_IN_FLIGHT), False  # each waits for one task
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
        except OSError, ValueError:
            self._closing.close()
            cure = "Check that `dask scheduler` is running, and give the address that it prints."
            raise RunError(f"No Dask scheduler answers at {address}. {cure}") from None
        self._closing.callback(self.client.close)

    def workers(self) -> int:
        return max(1, self._count)

    def capacity(self) -> int:
        """More than the workers can take, because an adaptive cluster grows only while tasks are waiting."""
        return min(MAX_IN_FLIGHT, 4 * self._count + 4)

    def start_call(self) -> None:
        self._capacity_at_start = self.capacity()

    def must_begin_again(self) -> bool:
        """joblib keeps as many tasks in flight as it began with, which is too few once the cluster has grown."""
        return self.capacity() >= 1.5 * self._capacity_at_start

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
            waiting[1](Slow(Position(*position), seconds))

    def send(self, pickled: bytes, needs_fresh_worker: bool, on_slow: OnSlow) -> Future[bytes | Stopped]:
        order = Order(self.run, "", self.source, self.file_hashes, {}, pickled, needs_fresh_worker)
        return self._threads.submit(self._run_with_files, order, on_slow)

    def _run_with_files(self, order: Order, on_slow: OnSlow) -> Any:
        if (result := self._run(order, on_slow)) == _NEEDS_FILES:
            contents = {hashed: Path(path).read_bytes() for path, hashed in self.file_hashes.items()}
            return self._run(order._replace(contents=contents), on_slow)
        return result

    def _run(self, order: Order, on_slow: OnSlow) -> Any:
        key = f"simulator-{os.urandom(8).hex()}"
        message = pickle.dumps((__version__, pickle.dumps(order._replace(key=key))))
        try:
            if self._is_closed or self.client.status != "running":
                raise CancelledError
            future = self.client.submit(eval, _ENTRY, {"message": message}, key=key)
            self._waiting[key] = (future, on_slow)
            result = pickle.loads(future.result())
        except KilledWorker:
            return Stopped("memory")
        except CancelledError, OSError:
            raise Unfinished("The Dask scheduler was lost. Run again to resume, on a cluster or locally.") from None
        except (ImportError, AttributeError) as error:
            raise RunError(f"A Dask worker lacks a library ({error}). Install simulator on every worker.") from None
        finally:
            self._waiting.pop(key, None)
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._is_closed = True
        if self._waiting and self.client.status == "running":
            self.client.cancel([future for future, _ in list(self._waiting.values())])
        self._threads.shutdown(wait=False)
        self._closing.close()


def serve(message: bytes) -> bytes:
    """On a Dask worker: run a task, and return the pickle of its result or error."""
    version, request = pickle.loads(message)
    try:
        if version != __version__:
            raise RunError(f"A worker has simulator {__version__}, not {version}. Give the workers the same version.")
        return pickle.dumps(_serve(pickle.loads(request)))
    except Exception as error:
        return pickle.dumps(error)


_thread = threading.local()  # has the `run` that this thread of a Dask worker served last, and its `workers`


def _serve(order: Order) -> Any:
    dask_worker = get_worker()
    if getattr(_thread, "run", None) != order.run:
        if (files := _local_files(order, dask_worker.local_directory)) is None:
            return _NEEDS_FILES
        if hasattr(_thread, "workers"):
            _thread.workers.close()
        _thread.run = order.run
        _thread.workers = Workers(Launch.here(), order.source._replace(data_files=files), jobs=1)

    def on_slow(slow: Slow) -> None:
        dask_worker.log_event(order.run, [order.key, list(slow.position), slow.seconds])

    _thread.workers.start()
    future = _thread.workers.send(order.pickled, order.needs_fresh_worker, on_slow)
    while not wait([future], timeout=0.05).done:
        if is_cancelled(dask_worker, order.key):
            _thread.run = None
            _thread.workers.close()
    return future.result()


def _local_files(order: Order, folder: str) -> dict[str, str] | None:
    """Where this machine has each data file, or None if it lacks one."""
    copies = {}
    for original, hashed in order.file_hashes.items():
        path = Path(folder, hashed, Path(original).name).absolute()
        if not path.exists():
            if hashed not in order.contents:
                return None
            path.parent.mkdir(exist_ok=True)
            (written := path.with_name(order.key)).write_bytes(order.contents[hashed])
            written.replace(path)
        copies[original] = str(path)
    return copies


def is_cancelled(worker: Any, key: str) -> bool:
    """Whether no client waits for a running task any more. Dask has no public way to ask."""
    return getattr(worker.state.tasks.get(key), "state", "") == "cancelled"
