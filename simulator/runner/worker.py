"""The main loop of a worker process. `process.py` starts it and talks to it through its standard input and output.

On Linux the process that is started only imports the engine, and forks. Its child imports the study's libraries
and, if they start no threads, forks again. A fresh worker, for a new run or after a crash, then takes milliseconds.
"""

import gc
import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from typing import IO, Any, NoReturn

from simulator.errors import InputError, RunError
from simulator.runner.work import IDLE, POSITION, Position, Stopped

# A worker that is asked to make way for a fresh one says by its exit status whether the study's libraries may stay.
_RENEW, _REFRESH = 77, 78


def main(folder: str, parent: int, lifeline: int, output: int) -> NoReturn:
    """Serve tasks until the parent closes the pipe or dies. `output` is the descriptor for the study's own prints."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    _die_with(parent, lifeline)
    with open(os.path.join(folder, "position"), "r+b") as file:
        position = mmap.mmap(file.fileno(), 0)
    gc.disable()  # imports make no garbage, and looking for it takes a fifth of their time
    from simulator.runner import tasks

    gc.freeze()
    if sys.platform == "linux":
        multiprocessing.set_start_method("fork", force=True)
        _keep_forking(position, replies, serves=(_RENEW, _REFRESH))
    gc.enable()
    _serve(tasks.Worker(folder, position), position, requests, replies)


def _keep_forking(position: mmap.mmap, replies: IO[bytes], serves: tuple[int, ...]) -> None:
    """Return in a child process, and again in a new one whenever that crashes or ends with a status in `serves`."""
    while child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        last = Position(*POSITION.unpack_from(position))
        if last.step == IDLE and status not in serves:  # it may have died in the middle of a message
            os._exit(status % 256)
        POSITION.pack_into(position, 0, 0, 0, IDLE, 0, 0, 0, 0, 0)
        _reply(replies, None if last.step == IDLE else Stopped("crash", last, str(status)))


def _serve(worker: Any, position: mmap.mmap, requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    while True:
        own = os.getpid()
        try:
            function, arguments = pickle.load(requests)
        except EOFError:
            os._exit(0)
        if function in ("renew", "refresh"):
            os._exit(_RENEW if function == "renew" else _REFRESH)
        try:
            result = getattr(worker, function)(*arguments)
        except MemoryError:
            result = Stopped("memory", worker.position())
        except (InputError, RunError, OSError) as error:
            result = error
        except Exception:
            result = RuntimeError(f"A worker failed.\n{traceback.format_exc()}")
        if os.getpid() != own:  # the study forked, and its child came back here
            os._exit(0)
        worker.rest()
        for stream in (sys.stdout, sys.stderr):
            if stream and not stream.closed:
                stream.flush()
        _reply(replies, result)
        if function == "preload" and sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1:
            gc.freeze()
            _keep_forking(position, replies, serves=(_REFRESH,))


def _reply(replies: IO[bytes], result: Any) -> None:
    try:
        replies.write(pickle.dumps(result))
        replies.flush()
    except BrokenPipeError:
        os._exit(0)


def _die_with(parent: int, lifeline: int) -> None:
    """End this process and all that it has started when the parent ends, however that happens."""
    if sys.platform == "linux":  # the kernel does it when the pipe closes, so it works inside a C call too
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        if os.getppid() != parent:
            os._exit(1)
    else:
        threading.Thread(target=_watch, args=(parent,), daemon=True).start()


def _watch(parent: int) -> None:
    import psutil

    while psutil.pid_exists(parent):
        time.sleep(0.25)
    os._exit(1)
