"""Record the files, folders and environment variables that a study uses while it runs.

`events.py` says what Python does. What a compiled library or another program opens is invisible, so a file that a
literal or a command's argument names exactly counts as used.
"""

import math
import os
import shlex
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from itertools import islice
from typing import Any

from simulator.errors import is_ours
from simulator.study.code import Code
from simulator.study.dependencies import Dependencies, Line, Surroundings, is_tracked_variable
from simulator.study.events import calling_line, frame_using_environ, is_installed, listening
from simulator.study.scratch import ScratchFiles

MAX_FILES_IN_FOLDER = 100  # beyond this, their folder is recorded as a whole
MAX_OUTPUTS = 100

_WRITES = os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_CREAT


class Recorder:
    """The dependencies of one loaded study. The files of `code` and the `data_files` have other hashes."""

    def __init__(self, code: Code, data_files: Iterable[str] = ()) -> None:
        self.surroundings = Surroundings(code.folder)
        self.scratch = ScratchFiles()
        self._code, self._data_files = code, set(data_files)
        self._states: Dependencies = {}
        self._lines: dict[str, set[Line]] = defaultdict(set)  # that use each dependency
        self._written: dict[str, None] = {}
        self._files_in: Counter[str] = Counter()
        self._literals: set[tuple[str, Line]] = set()
        self._began = math.inf
        self._copying: tuple[Any, int] | None = None  # the last instruction that went through the whole environment

    def recording(self) -> AbstractContextManager[None]:
        """Record what is used meanwhile, in any thread."""
        return listening(self)

    def begin_task(self, now: float) -> None:
        """Take files that change from now on for the study's own output. `now` is a time as files are given it."""
        self._began = now

    def note_literals(self, literals: Iterable[tuple[str, Line]]) -> None:
        """Count the files that some text from the study or its config names, beside the study or from here."""
        for text, line in set(literals) - self._literals:
            self._literals.add((text, line))
            for folder in {self.surroundings.folder, os.path.join(os.getcwd(), "")}:
                self._note_named(os.path.join(folder, os.path.expanduser(text)), line)

    def dependencies(self, lines: Mapping[str, list[tuple[int, int]]] | None = None) -> Dependencies:
        """What has been used so far by these lines of each file; by default, by any code."""
        for text, line in self._literals if self._copying else ():  # it may look these up in its copy
            if text.isidentifier() and is_tracked_variable(text):
                self._keep(f"variable {text}", line)
        existing = (name for name in self._written if os.path.exists(self.surroundings.path_of(name)))
        self._written = dict.fromkeys(islice(existing, MAX_OUTPUTS))

        def concerns(line: Line) -> bool:
            if lines is None or line is None or line[0] not in lines:
                return True
            return any(first <= line[1] <= last for first, last in lines[line[0]])

        used = {key: state for key, state in self._states.items() if any(map(concerns, self._lines[key]))}
        return used | {f"output {name}": "" for name in self._written}

    def _keep(self, key: str, line: Line) -> None:
        if key not in self._states:
            self._states[key] = self.surroundings.state(key)
        self._lines[key].add(line)

    def _is_source(self, path: str) -> bool:
        return any(source.path == path for source in self._code.sources.values())

    def _is_new(self, path: str) -> bool:
        with suppress(OSError):
            return self._began <= os.stat(path).st_mtime <= time.time() + 1
        return False

    def _name(self, path: Any) -> str | None:
        """A path's name as a dependency, or None for one that does not count."""
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        path = os.fsdecode(path)
        full = os.path.abspath(path)
        if is_installed(full) or "__pycache__" in full or full in self._data_files:
            return None
        if full.startswith(os.environ.get("NUMBA_CACHE_DIR") or "\0"):
            return None
        return self.surroundings.name_of(path)

    def on_open(self, path: Any, mode: Any, flags: int) -> None:
        if flags & _WRITES:
            self._note_output(path, is_appended=bool(flags & os.O_APPEND))
        elif (name := self._name(path)) and not self._is_source(os.path.abspath(os.fsdecode(path))):
            line, is_importing = calling_line()
            if not is_importing:
                self._note_file(name, line)
                self.scratch.note_read(os.path.abspath(os.fsdecode(path)), self._is_new(path))

    def on_rename(self, source: Any, target: Any, *_: Any) -> None:
        self._note_output(target, is_appended=False)

    def on_temporary(self, path: Any) -> None:
        self.scratch.note_temporary(os.path.abspath(os.fsdecode(path)))

    def on_listing(self, path: Any) -> None:
        if (name := self._name(path or ".")) and not self.scratch.is_private(os.path.abspath(path or ".")):
            line, is_importing = calling_line()
            if not is_importing:
                self._keep(f"listing {name}", line)

    def on_exec(self, code: Any) -> None:
        """Python code is run that is not in the snapshot, so it is in no fingerprint."""
        path = getattr(code, "co_filename", "<")
        if not path.startswith("<") and not is_ours(path) and not self._is_source(path):
            self.on_load(path)

    def on_import(self, module: str, compiled_file: str | None, *_: Any) -> None:
        self.on_load(compiled_file)

    def on_load(self, path: Any) -> None:
        if (name := self._name(path)) and os.path.isfile(path):
            self._note_file(name, None)

    def on_process(self, executable: Any, arguments: Any, cwd: Any = None, *_: Any) -> None:
        line, is_importing = calling_line()
        if is_importing:
            return
        self.scratch.note_program()
        words = [os.fsdecode(word) for word in (arguments if isinstance(arguments, list | tuple) else [arguments])]
        with suppress(ValueError):  # the last may be a shell's whole command
            words += shlex.split(words[-1], posix=os.name == "posix")
        folder = os.path.abspath(cwd) if isinstance(cwd, str | os.PathLike) else os.getcwd()
        for path in [shutil.which(words[0]) or "", *(os.path.join(folder, word) for word in words)]:
            if os.path.isfile(path):
                self._note_named(path, line)

    def on_shell(self, command: Any) -> None:
        self.on_process(None, command)

    def on_variable(self, name: str | None) -> None:
        """The user's own code reads a variable or, without a name, begins to go through all of them."""
        if (frame := frame_using_environ()) is None:
            return
        if name is None:
            self._copying = (frame.f_code, frame.f_lasti)
        elif self._copying != (frame.f_code, frame.f_lasti) and is_tracked_variable(name):
            self._keep(f"variable {name}", (frame.f_code.co_filename, frame.f_lineno))

    def _note_output(self, path: Any, is_appended: bool) -> None:
        if name := self._name(path):
            self._written[name] = None
            if not is_appended:
                self.scratch.note_write(os.path.abspath(os.fsdecode(path)))

    def _note_named(self, path: str, line: Line) -> None:
        if os.path.isfile(path) and (name := self._name(path)) and not self._is_source(os.path.abspath(path)):
            self._note_file(name, line, kind="named")

    def _note_file(self, name: str, line: Line, kind: str = "file") -> None:
        """Count a file, also one that is missing, unless the study has made it."""
        path, key = self.surroundings.path_of(name), f"{kind} {name}"
        if key in self._states:
            self._lines[key].add(line)
        elif name in self._written or self._is_new(path) or self.scratch.is_private(os.path.abspath(path)):
            return
        elif os.path.isfile(path) or not os.path.exists(path):
            folder = os.path.dirname(name) or "."
            self._files_in[folder] += 1
            self._keep(key if self._files_in[folder] <= MAX_FILES_IN_FOLDER else f"tree {folder}", line)
