"""Record the files, folders, programs and environment variables that a study uses while it runs.

`events.py` says what Python does. What a compiled library or another program opens is invisible, so the files that the
study and its scripts name count as used.
"""

import glob
import inspect
import math
import os
import re
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from itertools import islice
from pathlib import Path
from types import FrameType
from typing import Any

from simulator.errors import is_ours
from simulator.study.code import Code
from simulator.study.dependencies import (
    Dependencies,
    Line,
    Surroundings,
    files_within,
    holds_results,
    is_tracked_variable,
    opened,
)
from simulator.study.events import called_function, calling_line, is_installed, is_users_frame, listening
from simulator.study.scratch import ScratchFiles

MAX_FILES_IN_FOLDER = 100  # beyond this, their folder is recorded as a whole
MAX_NAMED_FILES = 1000
MAX_OUTPUTS = 100

_SCRIPTS = (".py", ".r", ".sh", ".jl", ".m", ".stan", ".do", ".pl")
_WRITES = os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_CREAT
_CD = re.compile(r"\b(?:cd|pushd|setwd|chdir)[ (\"']+([\w./-]+)")
_TOKEN = re.compile(r"[\w./\\~+*-]+")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[\d.]*[sdifg]")
_SUFFIX = re.compile(r"\.[A-Za-z]\w*$")
_STEM = re.compile(r"(?:^|(?<=/))[\w-]{3,}\*$")
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9_]+\b")


class Recorder:
    """The dependencies of one loaded study. The files of `code` and the `data_files` have other hashes."""

    def __init__(self, code: Code, data_files: Iterable[str] = ()) -> None:
        self.surroundings = Surroundings(code.folder)
        self._code = code
        self._data_files = set(data_files)
        self._states: Dependencies = {}
        self._lines: dict[str, set[Line]] = defaultdict(set)
        self._unsettled: dict[str, set[Line]] = defaultdict(set)  # may yet turn out to be the study's own output
        self._written: dict[str, str] = {}  # with the function that was being called
        self._files_in: Counter[str] = Counter()
        self._scanned: set[tuple[str, Line]] = set()
        self._began = math.inf
        self.scratch = ScratchFiles()
        self.assigned: dict[str, str | None] = {}  # the variables that the user's code has set, as they were before
        self._iterating: tuple[Any, int] | None = None

    def recording(self) -> AbstractContextManager[None]:
        """Record what is used meanwhile, in any thread."""
        return listening(self)

    def begin_task(self, now: float) -> None:
        """Take files that change from now on for the study's own output. `now` is a time as files are given it."""
        self._began = now

    def note_strings(self, strings: Iterable[tuple[str, Line]]) -> None:
        """Count the files, folders and variables that some text from the study or its config names."""
        folder = self.surroundings.folder.rstrip(os.sep)
        for text, line in strings:
            if (text, line) in self._scanned or "\0" in text:
                continue
            self._scanned.add((text, line))
            self._note_variables(text, line)
            file_names = {token for token in _TOKEN.findall(_PLACEHOLDER.sub("*", text)) if _SUFFIX.search(token)}
            for base in dict.fromkeys([folder, os.path.dirname(folder), os.getcwd()]):
                for spelling in {os.path.expanduser(text), text.lstrip("/"), *file_names} - {""}:
                    self._note_named(os.path.normpath(os.path.join(base, spelling)), line, spelling)
            stems = _STEM.findall(_PLACEHOLDER.sub("*", text) + "*" * text.endswith(("_", "-")))  # a folder's, perhaps
            for pattern in {*file_names, *stems}:
                self._note_matches(pattern, line, may_grow="*" in text)

    def _note_matches(self, pattern: str, line: Line, may_grow: bool) -> None:
        """Count the files that a computed name may mean, such as f"crit{n}.csv" or name + ".csv"."""
        pattern = re.sub(r"^(?=[._]\w)", "*", pattern.removeprefix("*/"))
        if "*" not in pattern or pattern.endswith(".py"):
            return
        for base in {self.surroundings.folder, os.getcwd()}:
            for depth in ("", "*"):
                paths = glob.iglob(os.path.join(glob.escape(base), depth, pattern))
                for path in islice(paths, MAX_NAMED_FILES):
                    if not holds_results(os.path.dirname(path)):
                        self._note_named(os.path.normpath(path), line)
                        if may_grow:
                            self._unsettled[f"listing {self.surroundings.name_of(os.path.dirname(path))}"].add(line)

    def dependencies(self, lines: Mapping[str, list[tuple[int, int]]] | None = None) -> Dependencies:
        """What has been used so far by these lines of each file; by default, by any code."""
        self._settle()

        def concerns(line: Line) -> bool:
            if lines is None or line is None or line[0] not in lines:
                return True
            return any(first <= line[1] <= last for first, last in lines[line[0]])

        used = {key: state for key, state in self._states.items() if any(map(concerns, self._lines[key]))}
        return used | {f"output {name}": function for name, function in self._written.items()}

    def _settle(self) -> None:
        """Keep what was named or looked for, unless the study has made or changed it since."""
        for key, lines in self._unsettled.items():
            kind, _, name = key.partition(" ")
            path = self.surroundings.path_of(name)
            if kind == "absent":
                is_input = not os.path.exists(path) and os.path.isdir(os.path.dirname(path))
            else:
                is_input = os.path.exists(path) and not self._is_new(path)
            for line in lines if is_input else ():
                self._keep(key, line)
        self._unsettled.clear()
        existing = (name for name in self._written if os.path.exists(self.surroundings.path_of(name)))
        self._written = {name: self._written[name] for name in islice(existing, MAX_OUTPUTS)}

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
        if full.startswith(os.environ.get("NUMBA_CACHE_DIR", "\0")):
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
        self._note_unsettled("listing", path or ".")

    def on_absence(self, path: Any) -> None:
        self._note_unsettled("absent", path)

    def on_status(self, path: Any) -> None:
        self._note_unsettled("status", path)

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

    def on_process(self, executable: Any, words: Any, cwd: Any = None, *_: Any) -> None:
        words = [os.fsdecode(word) for word in (words if isinstance(words, list | tuple) else [words])]
        line, is_importing = calling_line()
        folder = os.path.abspath(cwd) if isinstance(cwd, str | os.PathLike) else os.getcwd()
        if not is_importing:
            self.scratch.note_program()
        if not is_importing and len(self._scanned) < 100 * MAX_NAMED_FILES:
            for word in words:
                if (key := (f"{folder}\0{word}", line)) not in self._scanned:
                    self._scanned.add(key)
                    self._note_script(word, [folder], line)
                    self._note_named(os.path.join(folder, word), line, word)
                    self._note_named(shutil.which(word.partition(" ")[0]) or "", line)

    def on_shell(self, command: Any) -> None:
        self.on_process(None, command)

    def on_variable(self, name: str | None) -> None:
        """The user's own code reads a variable or, without a name, begins to go through all of them."""
        if (frame := _frame_using_environ(skips_copies=name is not None)) is None:
            return
        if name is None:
            self._iterating = (frame.f_code, frame.f_lasti)
        elif self._iterating != (frame.f_code, frame.f_lasti) and is_tracked_variable(name):
            self._keep(f"variable {name}", (frame.f_code.co_filename, frame.f_lineno))

    def on_assignment(self, name: str) -> None:
        if _frame_using_environ():
            self.assigned.setdefault(name, os.environ.get(name))

    def _note_output(self, path: Any, is_appended: bool) -> None:
        if name := self._name(path):
            self._written[name] = "" if is_appended else called_function()
            if not is_appended:
                self.scratch.note_write(os.path.abspath(os.fsdecode(path)))

    def _note_unsettled(self, kind: str, path: Any) -> None:
        if (name := self._name(path)) and len(self._unsettled) < 10 * MAX_NAMED_FILES:
            line, is_importing = calling_line()
            if not is_importing and (kind == "listing" or line):
                self._unsettled[f"{kind} {name}"].add(line)

    def _note_file(self, name: str, line: Line) -> None:
        path, key = self.surroundings.path_of(name), f"file {name}"
        if key in self._states:
            self._lines[key].add(line)
        elif not os.path.exists(path):
            self._unsettled[f"absent {name}"].add(line)
        elif os.path.isfile(path) and name not in self._written and not self._is_new(path):
            folder = os.path.dirname(name) or "."
            self._files_in[folder] += 1
            self._keep(key if self._files_in[folder] <= MAX_FILES_IN_FOLDER else f"tree {folder}", line)

    def _note_variables(self, text: str, line: Line) -> None:
        for name in _VARIABLE.findall(text):
            if is_tracked_variable(name):
                self._keep(f"variable {name}", line)

    def _note_named(self, path: str, line: Line, spelling: str = "") -> None:
        """Count a file or a small folder if it exists. A script brings along what it names."""
        if not os.path.exists(path) or not (name := self._name(path)):
            return
        if os.path.isabs(spelling) and os.path.normpath(spelling) == path:
            name = path  # it stays there if the study is moved
        if os.path.isdir(path):
            if self._is_data_folder(path):
                self._unsettled[f"tree {name}"].add(line)
        elif os.path.isfile(path) and line not in (lines := self._unsettled[f"named {name}"]):
            lines.add(line)
            with suppress(OSError), opened(path) as file:
                if path.lower().endswith(_SCRIPTS) or file.read(2) == b"#!":
                    text = file.read(10**6).decode(errors="replace")
                    self._note_script(text, [*map(str, Path(path).parents[:2]), os.getcwd(), self._code.folder], line)

    def _is_data_folder(self, path: str) -> bool:
        places = (self.surroundings.folder, os.getcwd(), tempfile.gettempdir(), os.path.expanduser("~"))
        if holds_results(path) or any(os.path.join(place, "").startswith(os.path.join(path, "")) for place in places):
            return False
        with suppress(OSError):
            files = list(islice(files_within(path), MAX_NAMED_FILES + 1))
            return len(files) <= MAX_NAMED_FILES
        return False

    def _note_script(self, text: str, folders: list[str], line: Line) -> None:
        """Count the files and variables that a command or a script names. `import x` names x.py."""
        self._note_variables(text, line)
        tokens = set(_TOKEN.findall(text))
        entered = [os.path.join(folder, name) for folder in folders for name in _CD.findall(text)]
        for token in tokens:
            module = token.strip(".").replace(".", os.sep)
            spellings = {token, token.lstrip("/"), f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py"}
            for folder in {*folders, *entered}:
                for spelling in spellings:
                    if os.path.isfile(path := os.path.normpath(os.path.join(folder, spelling))):
                        self._note_named(path, line)
        for token in set(_TOKEN.findall(_PLACEHOLDER.sub("*", text))) - tokens:
            if _SUFFIX.search(token):
                self._note_matches(token, line, may_grow=False)


def _frame_using_environ(skips_copies: bool = False) -> FrameType | None:
    """The frame that is using `os.environ` itself, if it is the user's."""
    frame = inspect.currentframe()
    while frame and (
        is_ours(path := frame.f_code.co_filename) or frame.f_globals is vars(os) or "_collections_abc" in path
    ):
        if skips_copies and frame.f_code.co_name in ("copy", "__iter__"):
            return None
        frame = frame.f_back
    return frame if frame and is_users_frame(frame) else None
