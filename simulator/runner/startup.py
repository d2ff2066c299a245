"""What a new local worker does first. The module is light, so that the run can start workers before it plans."""

import gc
import importlib
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

from simulator.study.code import Code, study_imports


def start(parent: int, study: Path | None) -> None:
    """Leave Ctrl-C to the parent, exit if the parent is killed, and import what the first task will need."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_watch, args=(parent,), daemon=True).start()
    gc.disable()  # imports make no garbage, and looking for it takes a fifth of their time
    importlib.import_module("simulator.runner.worker")
    if study:
        with suppress(Exception, SystemExit), study_imports():  # the run reports a study that cannot be loaded
            Code.of_file(study).load()
    gc.freeze()
    gc.enable()


def _watch(parent: int) -> None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)
