"""Keep two runs from writing to one results folder."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from simulator.errors import RunError

WAIT_SECONDS = 30  # for the lock that others hold only for a moment


class Locks:
    """The lock files of the results in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "_simulator" / "locks"

    @cached_property
    def _system_frees_locks(self) -> bool:
        """Whether the file system has real locks. Without them a lock is a file, which outlives a killed run."""
        self.path.mkdir(parents=True, exist_ok=True)
        if sys.platform == "win32":
            return True
        import fcntl

        with open(self.path / "test", "ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                return isinstance(error, BlockingIOError)
        return True

    @contextmanager
    def _held(self, name: str, seconds: float) -> Iterator[None]:
        kind = FileLock if self._system_frees_locks else SoftFileLock
        lock = kind(self.path / name, timeout=seconds)
        try:
            lock.acquire()
        except Timeout:
            message = f"Another run is using {self.folder}. Wait for it, or choose another --out."
            if not self._system_frees_locks:
                message += f" If it was killed, delete {self.path / name}: this file system cannot free a lock itself."
            raise RunError(message) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """Hold the folder for a moment, to look at the other locks or to replace outputs."""
        with self._held("gate", WAIT_SECONDS):
            yield

    @contextmanager
    def for_run(self, shard: tuple[int, int] | None) -> Iterator[None]:
        """Hold the folder alone or, as a shard, along with other shards."""
        with ExitStack() as stack:
            with self.briefly():
                for other in ["run"] if shard else [path.name for path in self.path.glob("shard-*")]:
                    with self._held(other, 0):
                        pass
                stack.enter_context(self._held("shard-{}-of-{}".format(*shard) if shard else "run", 0))
            yield
