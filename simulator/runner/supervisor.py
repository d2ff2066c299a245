"""Start one run's workers, give them tasks, and watch over them.

The study's functions run only in workers, so a crash or a stall in them costs one worker and nothing else.
"""

import gc
import multiprocessing.sharedctypes
import os
import pickle
import re
import signal
import sys
import time
import traceback
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import psutil

from simulator.errors import InputError, RunError
from simulator.runner.session import Session
from simulator.runner.work import AT_REST, PAUSED, POSITION, Position, Slow, Stopped, position_in
from simulator.runner.workers import Request, Run

WATCH_SECONDS = 0.05
CANNOT_FORK, OUT_OF_MEMORY = 77, 78  # exit statuses, of a supervisor and of a worker


def supervise(connection: Connection, run: Run, start_method: str, loads_study: bool) -> None:
    """Answer each Request with its number and its pickled result, or Stopped, until None comes."""
    if loads_study and not _load_for_all(run):
        sys.exit(CANNOT_FORK)
    waiting: deque[Request] = deque()
    workers: list[Worker] = []
    with suppress(EOFError, OSError):  # the run has gone
        while True:
            busy = [worker for worker in workers if worker.request]
            ready = wait([connection, *(worker.pipe for worker in busy)], WATCH_SECONDS if busy else None)
            if connection in ready:
                if (request := connection.recv()) is None:
                    connection.send(None)
                    break
                waiting.append(request)
            for worker in busy:
                worker.report(connection, has_answered=worker.pipe in ready)
            workers = [worker for worker in workers if worker.request or worker.process.is_alive()]
            while waiting and sum(bool(worker.request) for worker in workers) < run.jobs:
                request = waiting.popleft()
                _free_worker(workers, request, run, start_method).give(request)
    for worker in workers:
        worker.kill()


def _free_worker(workers: list[Worker], request: Request, run: Run, start_method: str) -> Worker:
    idle = next((worker for worker in workers if not worker.request), None)
    if idle and not request.needs_fresh_worker:
        return idle
    if idle and len(workers) >= run.jobs:
        idle.kill(waits=False)
        workers.remove(idle)
    workers.append(Worker(run, start_method))
    return workers[-1]


def _load_for_all(run: Run) -> bool:
    """Load the study here, and say whether forks may share it. They may not share threads or files."""
    descriptors = os.listdir("/proc/self/fd")
    try:
        session = Session.open(run.source, run.folder)
    except Exception:  # a worker will report it
        return False
    session.loaded.constants  # noqa: B018 (found once, for all the workers)
    gc.freeze()
    has_files = session.recorder.scratch.private or len(os.listdir("/proc/self/fd")) > len(descriptors)
    return count_threads() == 1 and not has_files


def count_threads() -> int:
    """The threads of this process, with those of compiled libraries."""
    return psutil.Process().num_threads()


def kill_descendants(pid: int) -> None:
    """Kill all that a process has started."""
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                process.kill()


class Worker:
    """A process that does one task at a time."""

    def __init__(self, run: Run, start_method: str) -> None:
        context: Any = multiprocessing.get_context(start_method)
        self.request: Request | None = None
        self._memory = context.RawArray("B", 4096)  # so that no two workers write to one line of the cache
        POSITION.pack_into(self._memory, 0, *AT_REST)
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end, self._memory, run))
        self.process.start()
        far_end.close()

    def give(self, request: Request) -> None:
        """Begin a task."""
        self.request, self._memory_kills = request, _memory_kills()
        self._watched: Position | None = None
        self._looked, self._seconds, self._news_due = time.monotonic(), 0.0, 1.0
        with suppress(OSError):  # it will be found dead
            self.pipe.send_bytes(request.pickled)

    def report(self, connection: Connection, has_answered: bool) -> None:
        """Send what there is to say of its task."""
        assert self.request
        if has_answered or not self.process.is_alive():
            news: bytes | Stopped | Slow | None = self._answer()
        else:
            news = self._watch()
        if news is not None:
            connection.send((self.request.number, news))
            if not isinstance(news, Slow):
                self.request = None

    def _answer(self) -> bytes | Stopped:
        with suppress(EOFError, OSError):
            if self.pipe.poll():
                return self.pipe.recv_bytes()
        self.process.join(1)
        self.kill()
        status, position = self.process.exitcode, position_in(self._memory)
        was_killed_for_memory = self._memory_kills is None or self._memory_kills != _memory_kills()
        if status == OUT_OF_MEMORY or (status == -9 and was_killed_for_memory):
            return Stopped("memory", position)
        detail = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
        return Stopped("crash", position, detail)

    def _watch(self) -> Stopped | Slow | None:
        """Stop a call that passes its limit, and tell of one that takes long."""
        position, before, self._looked = position_in(self._memory), self._looked, time.monotonic()
        self._seconds += min(self._looked - before, 4 * WATCH_SECONDS)  # a longer gap means that the job was suspended
        if position is None or position != self._watched or position.limit == PAUSED:
            self._watched, self._seconds, self._news_due = position, 0.0, 1.0
        elif self._seconds > position.limit:
            self.kill()
            return Stopped("overdue", position)
        elif self._seconds > self._news_due:
            self._news_due *= 2
            return Slow(position, self._seconds)
        return None

    def kill(self, waits: bool = True) -> None:
        """End it now, with all that it has started."""
        if self.process.is_alive():
            kill_descendants(self.process.pid)
            self.process.kill()
        self.process.join(None if waits else 0)


def _memory_kills() -> str | None:
    """How many processes the system has killed for lack of memory, where it says."""
    with suppress(OSError):
        found = re.search(r"oom_kill (\d+)", Path("/proc/vmstat").read_text())
        return found and found[1]
    return None


def _serve(pipe: Connection, memory: Any, run: Run) -> None:
    """The main loop of a worker."""
    pid = os.getpid()
    with suppress(EOFError):
        while pickled := pipe.recv_bytes():
            try:
                Session.open(run.source, run.folder).memory = memory
                answer = pickle.dumps(pickle.loads(pickled)())
            except MemoryError:
                os._exit(OUT_OF_MEMORY)
            except (InputError, RunError, OSError) as error:
                answer = pickle.dumps(error)
            except Exception:
                answer = pickle.dumps(RuntimeError(f"A worker failed.\n{traceback.format_exc()}"))
            if os.getpid() != pid:  # the study forked, and its child came back here
                os._exit(0)
            POSITION.pack_into(memory, 0, *AT_REST)
            for stream in (sys.stdout, sys.stderr):
                if stream and not stream.closed:
                    stream.flush()
            pipe.send_bytes(answer)
