"""Record the errors and warnings of the user's code, grouped by message."""

import errno
import re
import threading
import traceback
import warnings
from collections.abc import Callable
from typing import Any

from simulator.errors import is_ours, user_traceback
from simulator.store.parts import Incident

MAX_GROUPS = 20

_MACHINE_ERRORS = (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EIO)
_thread = threading.local()


def is_machine_fault(error: BaseException) -> bool:
    """A fault that says nothing about the method, and so must never be stored as its result."""
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _MACHINE_ERRORS)


class _Hook:
    """Sends warnings to the thread that raised them; `catch_warnings` would mix up a Dask worker's threads."""

    def __init__(self) -> None:
        self.otherwise = warnings.showwarning

    def __call__(self, message: Any, *where: Any, **more: Any) -> None:
        caught = getattr(_thread, "caught", None)
        if caught is None:
            return self.otherwise(message, *where, **more)
        key = (type(message), *where[1:3])
        if key not in caught:
            if key not in _thread.stacks:
                _thread.stacks[key] = _user_stack()
            caught[key] = (message, _thread.stacks[key])


def _user_stack() -> str:
    frames = list(traceback.extract_stack())[:-2]
    frames = frames[max(i for i, frame in enumerate(frames) if is_ours(frame.filename)) + 1 :]
    return "".join(traceback.format_list([f for f in frames if not f.filename.endswith("warnings.py")]))


class CaughtWarnings(dict[Any, tuple[Warning, str]]):
    """While entered, collects this thread's warnings: the first from each line of code."""

    def __enter__(self) -> "CaughtWarnings":
        if not isinstance(warnings.showwarning, _Hook):
            warnings.showwarning = _Hook()
        warnings.simplefilter("always", append=True)
        _thread.caught, _thread.stacks = self, {}
        return self

    def __exit__(self, *_: object) -> None:
        _thread.caught = None


class Incidents(dict[str, Incident]):
    """The incidents of consecutive replicates of one cell."""

    def error(self, error: BaseException, start: int, stop: int) -> None:
        self._add("error", error, lambda: user_traceback(error), start, stop)

    def warning(self, warning: Warning, stack: str, start: int, stop: int) -> None:
        self._add("warning", warning, lambda: f"{stack}{type(warning).__name__}: {warning}", start, stop)

    def _add(self, kind: str, cause: BaseException, trace: Callable[[], str], start: int, stop: int) -> None:
        message = f"{type(cause).__name__}: {cause}".strip().partition("\n")[0][:300]
        group = re.sub(r"0x[0-9a-f]+|-?\d+\.?\d*(e[-+]?\d+)?", "#", message)
        if group not in self and len(self) >= MAX_GROUPS:
            group = f"other {kind}s"
        if group not in self:
            self[group] = Incident(kind, group, message, trace()[-8000:])
        ranges = self[group].ranges
        if ranges and ranges[-1][1] >= start:
            ranges[-1][1] = stop
        else:
            ranges.append([start, stop])
