"""Notice a scratch file that workers would share: one that replicate after replicate writes and reads back."""

import os
from collections.abc import Callable
from typing import Any

MAX_REMEMBERED = 1000


class ScratchFiles:
    """Hears of a process's files. `block` gives the first replicate of the block in hand, or None between blocks."""

    def __init__(self) -> None:
        self.shared: str | None = None
        self.block: Callable[[], int | None] = lambda: None
        self._current: int | None = None
        self._written: set[str] = set()  # in the current block
        self._has_run_a_program = False  # likewise
        self._passed: dict[str, int] = {}  # the block in which each file was first written and read
        self.private: dict[str, None] = {}  # what `tempfile` made

    def note_temporary(self, path: str) -> None:
        """This process alone knows the name of a file or a folder."""
        _remember(self.private, path, None)

    def is_private(self, path: str) -> bool:
        """Whether a path lies in what `tempfile` made."""
        return path.startswith(tuple(self.private))

    def note_write(self, path: str) -> None:
        """A file is written from its start."""
        if self._is_in_a_block():
            self._written.add(path)

    def note_program(self) -> None:
        """Another program is started. It may read what has been written, and write what is read next."""
        if self._is_in_a_block():
            self._has_run_a_program = True
            for path in self._written:
                self._note_passing(path)

    def note_read(self, path: str, is_new: bool) -> None:
        """A file is read. If it `is_new`, it has changed since the task began."""
        if self._is_in_a_block() and (path in self._written or (is_new and self._has_run_a_program)):
            self._note_passing(path)

    def _is_in_a_block(self) -> bool:
        if (block := self.block()) != self._current:
            self._current, self._written, self._has_run_a_program = block, set(), False
        return block is not None

    def _note_passing(self, path: str) -> None:
        if str(os.getpid()) in path or self.is_private(path):
            return
        if path not in self._passed:
            _remember(self._passed, path, self._current)
        elif self._passed[path] != self._current:
            self.shared = path


def _remember(known: dict[str, Any], path: str, value: Any) -> None:
    known[path] = value
    if len(known) > MAX_REMEMBERED:  # the oldest are kept too, since they were made on import or in `prepare`
        del known[list(known)[MAX_REMEMBERED // 2]]
