"""Record the errors and warnings of the user's code, grouped by message."""

import errno
import re
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from simulator.errors import is_ours, user_traceback
from simulator.store.parts import Incident

MAX_GROUPS = 20

_MACHINE_ERRORS = (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EIO)


def is_machine_fault(error: BaseException) -> bool:
    """A fault that says nothing about the method, and so must never be stored as its result."""
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _MACHINE_ERRORS)


@contextmanager
def caught_warnings() -> Iterator[dict[Any, tuple[Warning, str]]]:
    """Collect the first warning from each line of code, with its stack, until the dict is cleared."""
    caught: dict[Any, tuple[Warning, str]] = {}
    stacks: dict[Any, str] = {}

    def record(message: Any, category: Any, filename: str, lineno: int, file: Any = None, line: Any = None) -> None:
        if (key := (category, filename, lineno)) not in stacks:
            frames = traceback.extract_stack()[:-1]
            frames = frames[max(i for i, frame in enumerate(frames) if is_ours(frame.filename)) + 1 :]
            stacks[key] = "".join(traceback.format_list([f for f in frames if not f.filename.endswith("warnings.py")]))
        caught.setdefault(key, (message, stacks[key]))

    with warnings.catch_warnings(action="always", append=True):
        warnings.showwarning = record
        yield caught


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
