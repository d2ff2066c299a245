"""Start worker processes, give them tasks, and watch over them. The run does this itself, and so does a Dask worker.

The study's code runs only in these processes, so a crash or a stall in it costs one of them and nothing else.
"""

import atexit
import json
import mmap
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from simulator.runner.work import IDLE, POSITION, Position, Stopped, Task

WATCH_SECONDS = 0.05

_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")
_VARIABLES = {f"{name}_NUM_THREADS": "1" for name in _THREAD_POOLS} | {  # sums differ with the number of threads
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "6640",  # so that a set has one order in every worker
    "JOBLIB_MULTIPROCESSING": "0",  # a method's own joblib uses threads, whose warnings and files are seen
    "NUMBA_CACHE_DIR": "",  # each worker sets its own
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",  # a process with threads cannot safely fork
    # glibc then keeps a block's memory for the next block; handing it back and faulting it in doubles the time
    "MALLOC_MMAP_THRESHOLD_": "30000000",
    "MALLOC_TRIM_THRESHOLD_": "100000000",
}
_START = "import json, sys; sys.path[:], *rest = json.loads(sys.argv.pop()); from simulator.runner.worker import main; "
_START += "main(*rest)"

OnSlow = Callable[[Position, float], None]  # hears of a call that has run for 1, 2, 4, ... seconds


class Launch(NamedTuple):
    """The surroundings in which a worker starts."""

    cwd: str
    path: list[str]
    variables: dict[str, str]

    @classmethod
    def here(cls) -> "Launch":
        """Those of this process, as they are now."""
        return cls(os.getcwd(), [str(entry) for entry in sys.path], os.environ | _VARIABLES)


class WorkerProcess:
    """One worker, which makes one call at a time."""

    def __init__(self, launch: Launch) -> None:
        self.launch, self.run = launch, ""
        self.is_fresh = True  # it has run none of a study's code
        self.preloaded_for = ""
        self.is_behind = False  # a reply is still to come
        self._folder = tempfile.mkdtemp(prefix="simulator-")
        with open(Path(self._folder, "position"), "w+b") as file:
            file.write(POSITION.pack(0, 0, IDLE, 0, 0, 0, 0, 0))
            file.flush()
            self._position = mmap.mmap(file.fileno(), 0)
        lifeline, self._lifeline = os.pipe()
        output = os.dup(1) if os.name == "posix" else 2
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, json.dumps([launch.path, self._folder, os.getpid(), lifeline, output])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=launch.cwd,
            env=launch.variables,
            start_new_session=True,  # Ctrl-C is for the run, which then stops its workers
            pass_fds=(lifeline, output) if os.name == "posix" else (),
        )
        for descriptor in {lifeline, output} - {2}:
            os.close(descriptor)

    def is_alive(self) -> bool:
        """Whether it can take a task."""
        return self._process.poll() is None

    def position(self) -> Position | None:
        """The call of the study's code that it is making, if any."""
        position = Position(*POSITION.unpack_from(self._position))
        return None if position.step == IDLE else position

    def send(self, function: str, *arguments: Any) -> None:
        """Ask for a call, and do not wait for it. A worker that forks must not have read ahead, so one at a time."""
        assert self._process.stdin
        if self.is_behind:
            self._receive()
        self.is_behind = True
        with suppress(OSError):  # reading the reply will show that it is dead
            self._process.stdin.write(pickle.dumps((function, arguments)))
            self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process.stdout
        self.is_behind = False
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.kill()
            return Stopped("crash", self.position(), str(self._process.returncode))

    def prepare_for(self, run: str, must_be_fresh: bool) -> bool:
        """Make it fit for a task of a run, where that is quicker than starting another. Returns whether it is."""
        if self.run not in ("", run):
            request = "renew"
        elif must_be_fresh and not self.is_fresh:
            request = "refresh"
        else:
            return self.is_alive()
        if sys.platform != "linux" or not self.is_alive():
            return False
        self.send(request)
        self.is_fresh, self.run = self._receive() is None, run
        return self.is_fresh

    def call(self, task: Task, on_slow: OnSlow, is_cancelled: Callable[[], bool]) -> Any:
        """The result of a task, or Stopped. An error that the task raises is raised here."""
        done, kills = threading.Event(), _memory_kills()
        overdue: list[Position] = []
        threading.Thread(target=self._watch, args=(done, overdue, on_slow, is_cancelled), daemon=True).start()
        try:
            self.run, self.is_fresh = task.run, False
            self.send(task.function, *task.arguments)
            result = self._receive()
        except BaseException:
            self.kill()
            raise
        finally:
            done.set()
        if overdue:
            self.kill()
        if isinstance(result, Exception):
            raise result
        if not isinstance(result, Stopped):
            return result
        if overdue:
            return Stopped("overdue", overdue[0])
        if result.reason == "memory":
            self.kill()
            return result
        self.is_fresh = True
        status = int(result.detail)
        if status == -9 and (kills is None or kills != _memory_kills()):
            return result._replace(reason="memory")
        return result._replace(
            detail=f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
        )

    def _watch(
        self, done: threading.Event, overdue: list[Position], on_slow: OnSlow, is_cancelled: Callable[[], bool]
    ) -> None:
        """Stop a call that passes its limit, and tell of one that takes long."""
        last, began, due = None, 0.0, 1.0
        while not done.wait(WATCH_SECONDS):
            position, now = self.position(), time.monotonic()
            if is_cancelled():
                return self._signal()
            if position is None or position != last:
                last, began, due = position, now, 1.0
            elif now - began > position.limit:
                overdue.append(position)
                return self._signal()
            elif now - began > due:
                on_slow(position, now - began)
                due *= 2

    def _signal(self) -> None:
        with suppress(OSError):
            if os.name == "posix" and self._process.returncode is None:
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()

    def kill(self) -> None:
        """End it now, with all that it has started."""
        self._signal()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)

    def close(self) -> None:
        """End it, and free what it holds."""
        assert self._process.stdin and self._process.stdout
        with suppress(OSError, subprocess.TimeoutExpired):
            self._process.stdin.close()
            self._process.wait(0 if self.is_behind or self.is_fresh else 0.2)
        self.kill()
        self._process.stdout.close()
        os.close(self._lifeline)
        shutil.rmtree(self._folder, ignore_errors=True)


def _memory_kills() -> str | None:
    """How many processes the system has killed for lack of memory, where it says."""
    with suppress(OSError):
        found = re.search(r"oom_kill (\d+)", Path("/proc/vmstat").read_text())
        return found and found[1]
    return None


class Workers:
    """The worker processes that belong to this process."""

    def __init__(self) -> None:
        self._idle: list[WorkerProcess] = []
        self._busy: dict[WorkerProcess, str] = {}
        self._lock = threading.Lock()

    def take(self, launch: Launch, run: str, must_be_fresh: bool = False) -> WorkerProcess:
        """A worker for a run: one that is on it already, or else a fresh one."""
        while True:
            with self._lock:
                self._idle.sort(key=lambda worker: worker.run == run)
                worker = self._idle.pop() if self._idle else None
            if worker is None:
                worker = WorkerProcess(launch)
                break
            if worker.launch == launch and worker.prepare_for(run, must_be_fresh):
                break
            worker.close()
        with self._lock:
            self._busy[worker], worker.run = run, run
        return worker

    def give_back(self, worker: WorkerProcess) -> None:
        """Let a worker wait for its next task."""
        with self._lock:
            del self._busy[worker]
            if worker.is_alive():
                return self._idle.append(worker)
        worker.close()

    def call(self, launch: Launch, task: Task, on_slow: OnSlow, is_cancelled: Callable[[], bool]) -> Any:
        """Run a task on a worker, and return its result or Stopped."""
        worker = self.take(launch, task.run, task.needs_fresh_worker)
        try:
            return worker.call(task, on_slow, is_cancelled)
        finally:
            self.give_back(worker)

    def end_run(self, run: str) -> None:
        """Kill the workers that are busy with a run, and free the memory of those that were."""
        with self._lock:
            busy = [worker for worker, own in self._busy.items() if own == run]
            idle = [worker for worker in self._idle if worker.run == run]
            self._idle = [worker for worker in self._idle if worker.run != run]
        for worker in busy:
            worker.kill()
        for worker in idle:
            if not worker.is_behind and worker.prepare_for("", must_be_fresh=True):
                with self._lock:
                    self._idle.append(worker)
            else:
                worker.close()

    def close(self) -> None:
        """End all the workers."""
        with self._lock:
            idle, busy, self._idle = self._idle, list(self._busy), []
        for worker in busy:
            worker.kill()
        for worker in idle:
            worker.close()


WORKERS = Workers()
atexit.register(WORKERS.close)
