"""The workers of one run on this machine, as the run sees them: it sends a task, and gets a future."""

import itertools
import shutil
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from simulator.runner.process import Launch, Parent, parent_with
from simulator.runner.session import Source
from simulator.runner.work import Slow, Stopped

OnSlow = Callable[[Slow], None]


class Run(NamedTuple):
    source: Source
    jobs: int
    folder: str  # a temporary one


class Request(NamedTuple):
    number: int
    pickled: bytes  # a function of no arguments
    needs_fresh_worker: bool


class Workers:
    """Up to `jobs` workers that have loaded a study."""

    def __init__(self, launch: Launch, source: Source, jobs: int) -> None:
        self._launch = launch
        self._run = Run(source, jobs, tempfile.mkdtemp(prefix="simulator-"))
        source.write_stub(self._run.folder)
        self._numbers = itertools.count()
        self._waiting: dict[int, tuple[Future[bytes | Stopped], OnSlow]] = {}
        self._sender = ThreadPoolExecutor(1)  # so that neither side stops reading while it writes
        self._parent: Parent | None = None
        self._listener: threading.Thread | None = None
        self.is_listening = False
        self._lock = threading.Lock()

    def start(self) -> None:
        """Have a parent load the study, unless one has. If that dies, tasks are Stopped until this is called again."""
        if self.is_listening:
            return
        if self._parent:  # it has died
            self._parent.kill()
        self._parent = parent_with(self._launch, self._run.source.code.libraries)
        self._connection = self._parent.connect()
        self._sender.submit(self._connection.send, self._run)
        listener = threading.Thread(target=self._listen, args=(self._connection,), daemon=True)
        self.is_listening = True
        listener.start()
        self._listener = listener

    def send(self, pickled: bytes, needs_fresh_worker: bool, on_slow: OnSlow) -> Future[bytes | Stopped]:
        """Have a worker call a pickled function. The future gets the pickle of its result or error."""
        future, number = Future[bytes | Stopped](), next(self._numbers)
        with self._lock:
            if self.is_listening:
                self._waiting[number] = (future, on_slow)
                self._sender.submit(self._connection.send, Request(number, pickled, needs_fresh_worker))
            else:
                future.set_result(Stopped("crash", None, "their parent died"))
        return future

    def _listen(self, connection: Connection) -> None:
        with suppress(EOFError, OSError):
            while message := connection.recv():
                number, news = message
                if isinstance(news, Slow):
                    self._waiting[number][1](news)
                else:
                    self._waiting.pop(number)[0].set_result(news)
        with self._lock:
            self.is_listening, lost, self._waiting = False, self._waiting, {}
        for future, _ in lost.values():
            future.set_result(Stopped("crash", None, "their parent died"))

    def close(self) -> None:
        """End the workers. The parent stays for the next run, unless some are busy."""
        if self._parent:
            if self._listener and self.is_listening and not self._waiting:
                self._sender.submit(self._connection.send, None)
                self._listener.join(1)
            if self.is_listening:
                self._parent.kill()
            if self._listener:
                self._listener.join(5)
        self._sender.shutdown(wait=False)
        shutil.rmtree(self._run.folder, ignore_errors=True)
