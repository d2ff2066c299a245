"""The parent of the workers. It imports the engine and the study's libraries once, and then serves run after run.

On Linux each run gets a fork of it, which loads the study and forks the workers, so a fresh worker takes milliseconds.
Elsewhere, and if a library has started threads, the parent itself supervises workers that it spawns.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from multiprocessing.connection import Listener
from typing import NoReturn


def main(address: str, owner: int, libraries: list[str]) -> NoReturn:
    """Serve runs until the process that started this one closes the connection or dies."""
    with Listener(address, authkey=os.read(0, 32)) as listener:
        _die_with(owner)
        gc.disable()  # imports make no garbage, and looking for it takes a fifth of their time
        from simulator.runner import supervisor, trying  # noqa: F401 (with it, all that a task needs)
        from simulator.study.code import import_libraries

        may_fork = sys.platform == "linux" and os.environ.get("SIMULATOR_START_METHOD") != "spawn"
        if may_fork:
            import_libraries(["joblib", *libraries])
            if any(name.startswith("simulator.models") for name in libraries):
                import_libraries(["scipy.special", "simulator.models.kernels.cached"])
        gc.freeze()
        gc.enable()
        connection = listener.accept()
    while True:
        try:
            run = connection.recv()
        except EOFError, OSError:
            os._exit(0)
        if not may_fork or supervisor.count_threads() > 1:
            supervisor.supervise(connection, run, "spawn", loads_study=False)
            continue
        for loads_study in (True, False):
            arguments = (connection, run, "fork", loads_study)
            child = multiprocessing.get_context("fork").Process(target=supervisor.supervise, args=arguments)
            child.start()
            child.join()
            if child.exitcode != supervisor.CANNOT_FORK:
                break
        if child.exitcode:  # its workers hold the connection open
            os.killpg(0, signal.SIGKILL)


def _die_with(owner: int) -> None:
    """End this process and all that it has started when its owner ends, however that happens."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if sys.platform == "linux":  # the kernel does it when the pipe closes, so it works inside a C call too
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        if os.getppid() != owner:
            os._exit(1)
    else:
        threading.Thread(target=_watch, args=(owner,), daemon=True).start()


def _watch(owner: int) -> None:
    import psutil

    from simulator.runner.supervisor import kill_descendants

    while psutil.pid_exists(owner):
        time.sleep(0.25)
    kill_descendants(os.getpid())
    os._exit(1)
