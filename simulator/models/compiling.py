"""Compile kernels with numba, and keep them from run to run. Importing this module imports numba."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from filelock import FileLock

FREE_ORDER = frozenset({"reassoc", "contract"})  # so that sums use vector instructions. NaN and infinity still work


@cache
def cache_folder() -> Path:
    """The user's folder for these very sources. numba itself would miss an edit to a function that a kernel calls."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    name = hashlib.sha256(sources + f"{numba.__version__} {sys.version} {__file__}".encode()).hexdigest()[:16]
    spare = Path(tempfile.gettempdir(), f"simulator-cache-{os.getuid() if os.name == 'posix' else ''}")
    for home in (platformdirs.user_cache_path("simulator"), spare):
        with suppress(OSError):
            home.mkdir(0o700, parents=True, exist_ok=True)
            is_private = os.name != "posix" or home.stat().st_uid == os.getuid()  # what it holds is run
            if is_private and os.access(home, os.W_OK):
                (folder := home / "__pycache__" / name).mkdir(parents=True, exist_ok=True)
                return folder
    return Path(tempfile.mkdtemp(), "__pycache__")


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Have a function compiled when it is first needed, or taken from the cache."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())  # type: ignore[attr-defined]
    try:
        options |= {"cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        return numba.njit(**options)(function)
    finally:
        numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]


def kernel(function: Callable[..., Any], fastmath: frozenset[str] = FREE_ORDER, **options: Any) -> Any:
    """As `compiled`, for a function that only compiled code calls. That saves a third of the time of compiling."""
    return compiled(function, fastmath=set(fastmath), no_cpython_wrapper=True, **options)


def loops(function: Callable[..., Any], fastmath: frozenset[str] = FREE_ORDER) -> Any:
    """As `kernel`, for one that neither makes nor returns an array. It then counts no references, which is quicker."""
    return kernel(function, fastmath, _nrt=False)


def is_cached(name: str) -> bool:
    """Whether something has been compiled under this name."""
    return (cache_folder() / f"{name}.done").exists()


@contextmanager
def compiling(name: str) -> Iterator[None]:
    """Compile in here. A process that starts at the same time waits, and then finds the work in the cache."""
    if is_cached(name):
        yield
        return
    with FileLock(cache_folder() / "lock"):
        if not is_cached(name):
            print(f"Compiling {name}, which takes some seconds. Later runs reuse it.", file=sys.stderr, flush=True)
        yield
        (cache_folder() / f"{name}.done").touch()
