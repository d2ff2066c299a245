"""Record the errors and warnings of the user's code, grouped by message."""

import errno
import re
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from simulator.errors import is_ours, user_traceback
from simulator.runner.work import Fault
from simulator.store.parts import Incident

MAX_GROUPS = 20

_MACHINE_ERRORS = (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EIO)

Warned = dict[Any, tuple[Warning, str]]  # the first warning from each line of code, with its stack


class KnownFault(Exception):
    """Stands for a call that would end its worker."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


def is_machine_fault(error: BaseException) -> bool:
    """A fault that says nothing about the method, and so must never be stored as its result."""
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _MACHINE_ERRORS)


class WarningLog:
    """Collects warnings from every thread. Each `caller` gets stacks of its own."""

    def __init__(self) -> None:
        self.warned: Warned = {}
        self.caller: Any = None
        self._stacks: dict[Any, str] = {}

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Collect warnings for a while, instead of showing them."""
        with warnings.catch_warnings(action="always", append=True):
            warnings.showwarning = self._record
            yield

    def take(self) -> Warned:
        """The warnings since this was last asked."""
        warned, self.warned = self.warned, {}
        return warned

    def _record(self, message: Any, category: Any, filename: str, lineno: int, *_: Any, **__: Any) -> None:
        key = (category, filename, lineno)
        if (self.caller, key) not in self._stacks:
            frames = [frame for frame in traceback.extract_stack() if _is_shown(frame.filename)]
            self._stacks[self.caller, key] = "".join(traceback.format_list(frames))
        self.warned.setdefault(key, (message, self._stacks[self.caller, key]))


def _is_shown(filename: str) -> bool:
    return not (is_ours(filename) or filename == "<string>" or filename.endswith(("warnings.py", "functools.py")))


class Incidents:
    """The incidents of consecutive replicates of one cell."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout
        self.groups: dict[str, Incident] = {}

    def add_error(self, error: BaseException, start: int, stop: int, has_bystanders: bool = False) -> None:
        """Count an error for some replicates."""
        if isinstance(error, KnownFault):
            message = error.fault.message
            incident = self._incident("error", message, lambda: message, error.fault.cause)
        else:
            incident = self._incident("error", _message(error), lambda: user_traceback(error))
        incident.has_bystanders |= has_bystanders
        _extend(incident, start, stop)

    def add(
        self, error: BaseException | None, warned: Warned, start: int, stop: int, has_bystanders: bool = False
    ) -> None:
        """Count any error and warnings for some replicates."""
        if error:
            self.add_error(error, start, stop, has_bystanders)
        for warning, stack in warned.values():
            message = _message(warning)
            _extend(self._incident("warning", message, lambda: stack + message), start, stop)  # noqa: B023

    def _incident(self, kind: str, message: str, trace: Callable[[], str], cause: str = "") -> Incident:
        group = re.sub(r"0x[0-9a-f]+|-?\d+\.?\d*(e[-+]?\d+)?", "#", message)
        if f"{kind} {group}" not in self.groups and len(self.groups) >= MAX_GROUPS and not cause:
            group = f"other {kind}s"
        if (key := f"{kind} {group}") not in self.groups:
            timeout = self.timeout if cause == "timeout" else None
            self.groups[key] = Incident(kind, group, message, trace()[-8000:], cause=cause, timeout=timeout)
        return self.groups[key]


def _message(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}".strip().partition("\n")[0][:300]


def _extend(incident: Incident, start: int, stop: int) -> None:
    if incident.ranges and incident.ranges[-1][1] >= start:
        incident.ranges[-1][1] = stop
    else:
        incident.ranges.append([start, stop])
