"""Tell a listener of the files, programs and environment variables that this process uses.

Python's audit events show most of them. Reading a variable raises none, so `os.environ` is watched too.
"""

import functools
import inspect
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from simulator.errors import is_ours
from simulator.study import libraries
from simulator.study.dependencies import Line
from simulator.study.libraries import LIBRARY_FOLDERS, STANDARD_LIBRARY

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/bin", "/sbin", "/lib", "/usr/bin", "/usr/lib", "/usr/share")
_INSTALLED = tuple(os.path.join(folder, "") for folder in (*_SYSTEM, STANDARD_LIBRARY, sysconfig.get_path("scripts")))
_SHARED_MEMORY = "/dev/shm/"
_HANDLERS = {  # the listener's method for each audit event
    "open": "on_open",
    "os.rename": "on_rename",
    "os.listdir": "on_listing",
    "os.scandir": "on_listing",
    "exec": "on_exec",
    "import": "on_import",
    "ctypes.dlopen": "on_load",
    "sqlite3.connect": "on_load",
    "subprocess.Popen": "on_process",
    "os.posix_spawn": "on_process",
    "os.system": "on_shell",
    "tempfile.mkstemp": "on_temporary",
    "tempfile.mkdtemp": "on_temporary",
}
_ENVIRON = type(os.environ)
_listener: Any = None
_busy = threading.local()


@contextmanager
def listening(listener: Any) -> Iterator[None]:
    """Call the listener's methods for what happens meanwhile, in any thread. An outer listener stays in charge."""
    global _listener
    if _listener is not None:
        yield
        return
    _add_audit_hook()
    _listener, os.environ.__class__ = listener, _WatchedEnviron
    try:
        yield
    finally:
        _listener, os.environ.__class__ = None, _ENVIRON


def _tell(handler: str, *arguments: Any) -> None:
    """Pass an event on, unless it comes from the listener's own look at a file."""
    if (listener := _listener) and not getattr(_busy, "flag", False):
        _busy.flag = True
        try:
            with suppress(OSError, ValueError):  # the study's own call will raise it
                getattr(listener, handler)(*arguments)
        finally:
            _busy.flag = False


@functools.cache
def _add_audit_hook() -> None:
    """A hook cannot be removed, so a process gets one, which is idle without a listener."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _HANDLERS:
            _tell(_HANDLERS[event], *arguments)

    sys.addaudithook(hook)


class _WatchedEnviron(_ENVIRON):  # type: ignore[misc, valid-type]
    def __getitem__(self, name: str) -> str:
        if isinstance(name, str):
            _tell("on_variable", name)
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        _tell("on_variable", None)
        return super().__iter__()


def is_installed(path: str) -> bool:
    """Whether a path belongs to the system, to Python or to a library."""
    if path.startswith(_INSTALLED) and not path.startswith(_SHARED_MEMORY):
        return True
    return any(f"{os.sep}{name}{os.sep}" in path + os.sep for name in LIBRARY_FOLDERS)


def is_users_frame(frame: FrameType) -> bool:
    """Whether a frame runs the user's own code."""
    path = frame.f_code.co_filename
    return not (path.startswith("<frozen") or is_installed(path) or is_ours(path))


def calling_line() -> tuple[Line, bool]:
    """The nearest line of the user's code on the stack, and whether an import, or our look at one, lies in between."""
    frame, is_importing = inspect.currentframe(), False
    while frame and (not is_users_frame(frame) or frame.f_code.co_filename.startswith("<")):
        is_importing |= "importlib" in frame.f_code.co_filename or frame.f_globals is vars(libraries)
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None, is_importing


def frame_using_environ() -> FrameType | None:
    """The frame that is using `os.environ` itself, if it is the user's."""
    frame = inspect.currentframe()
    while frame and (
        is_ours(path := frame.f_code.co_filename) or frame.f_globals is vars(os) or "_collections_abc" in path
    ):
        frame = frame.f_back
    return frame if frame and is_users_frame(frame) else None
