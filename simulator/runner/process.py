"""Start the parent of a run's workers, and keep it for the next run. `parent.py` is what it does.

This module imports no library, so that the parent can import the study's while the run is planned.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Client, Connection
from typing import NamedTuple

from simulator.errors import Unfinished

_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")
_VARIABLES = {f"{name}_NUM_THREADS": "1" for name in _THREAD_POOLS} | {  # sums differ with the number of threads
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "6640",  # so that a set has one order in every worker
    "JOBLIB_MULTIPROCESSING": "0",  # a method's own joblib uses threads, whose warnings and files are seen
    "NUMBA_CACHE_DIR": "",  # each run sets its own
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",  # a process with threads cannot safely fork
    # glibc then keeps a block's memory for the next block; handing it back and faulting it in doubles the time
    "MALLOC_MMAP_THRESHOLD_": "30000000",
    "MALLOC_TRIM_THRESHOLD_": "100000000",
}
_START = "import json, sys; sys.path[:], *rest = json.loads(sys.argv.pop()); from simulator.runner.parent import main; "
_START += "main(*rest)"


class Launch(NamedTuple):
    """The surroundings in which a parent starts. A later run keeps it only if they are the same."""

    owner: int  # the process that started it
    installed: list[int]  # when each folder of libraries last changed
    cwd: str
    path: list[str]
    variables: dict[str, str]

    @classmethod
    def here(cls) -> Launch:
        """Those of this process. Take them before a study is loaded, since its libraries may change them."""
        path = [str(entry) for entry in sys.path]
        installed = [
            os.stat(entry).st_mtime_ns for entry in path if entry.endswith("-packages") and os.path.isdir(entry)
        ]
        return cls(os.getpid(), installed, os.getcwd(), path, os.environ | _VARIABLES)


class Parent:
    """A process that has imported some libraries."""

    def __init__(self, launch: Launch, libraries: list[str]) -> None:
        self.launch, self.libraries = launch, set(libraries)
        self._address, self._key = _new_address(), os.urandom(32)
        self._connection: Connection | None = None
        # Not multiprocessing's own start, which would run the user's script again and cannot set variables.
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, json.dumps([launch.path, self._address, os.getpid(), libraries])],
            stdin=subprocess.PIPE,
            bufsize=0,
            cwd=launch.cwd,
            env=launch.variables,
            start_new_session=True,  # Ctrl-C is for the run, which then stops its workers
        )
        with suppress(OSError):  # connecting will show that it is dead
            self._process.stdin.write(self._key)  # type: ignore[union-attr]
        atexit.register(self.close)

    def is_alive(self) -> bool:
        """Whether it can take a run."""
        return self._process.poll() is None

    def connect(self) -> Connection:
        """The connection to it, once it has imported the libraries."""
        while self._connection is None:
            if not self.is_alive():
                raise Unfinished(f"Workers could not start (status {self._process.returncode}). Is memory short?")
            try:
                self._connection = Client(self._address, authkey=self._key)
            except OSError, EOFError:
                time.sleep(0.005)
        return self._connection

    def kill(self) -> None:
        """End it now, with all that it has started."""
        with suppress(OSError):
            if os.name == "posix" and self._process.returncode is None:
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)

    def close(self) -> None:
        """End it, and free what it holds."""
        atexit.unregister(self.close)
        if self.launch.owner != os.getpid():  # this process is a fork of that one
            return
        if self._connection:
            self._connection.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.2)
        self.kill()
        self._process.stdin.close()  # type: ignore[union-attr]


def _new_address() -> str:
    name = f"simulator-{os.urandom(8).hex()}"
    if sys.platform == "linux":  # a name without a file, since a long TMPDIR would not fit
        return f"\0{name}"
    return rf"\\.\pipe\{name}" if os.name == "nt" else os.path.join(tempfile.gettempdir(), name)


_kept = threading.local()  # each thread of a Dask worker has a parent of its own


def parent_with(launch: Launch, libraries: list[str]) -> Parent:
    """A parent that imports these libraries: the last one, or else a new one in its place."""
    parent = getattr(_kept, "parent", None)
    if parent is None or (parent.launch, parent.libraries) != (launch, set(libraries)) or not parent.is_alive():
        if parent:
            parent.close()
        _kept.parent = Parent(launch, libraries)
    return _kept.parent
