"""What a study used besides its code, and whether that is still as it was.

A dependency is a key, "KIND NAME", and a state. The kinds are:

    file      a file that the study opened, ran or loaded
    named     a file that a literal or a command names, which a compiled library or another program may open
    tree      a folder with all that is in it
    listing   the names in a folder
    variable  an environment variable
    output    a file that it wrote, which is therefore none of the above
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import FileIO
from itertools import islice

from xxhash import xxh3_64

from simulator.values import digest

Dependencies = dict[str, str]
Line = tuple[str, int] | None  # the line of the user's code that uses something; None stands for all of it

MISSING = "missing"
MAX_TREE_FILES = 100_000
_IN_STUDY = "$STUDY" + os.sep

# These say where or how a process runs, and differ between the jobs of one run.
_PLACE_VARIABLES = re.compile(
    r"(SLURM|PBS|SGE|LSB|DASK|XDG|MALLOC|PYTEST)_.*|.*_THREADS|TMPDIR|TE?MP|HOME|HOSTNAME|USER|LOGNAME|PATH|(OLD)?PWD"
    r"|SHLVL|_|PYTHONHASHSEED|NUMBA_CACHE_DIR|JOBLIB_MULTIPROCESSING|\w*ARROW_\w+|CUDA_VISIBLE_DEVICES"
)


def is_tracked_variable(name: str) -> bool:
    """Whether an environment variable counts as an input."""
    return not _PLACE_VARIABLES.fullmatch(name)


class Surroundings:
    """The files and variables that a study in `folder` would meet now."""

    def __init__(self, folder: str, variables: Mapping[str, str] = os.environ) -> None:
        self.folder, self.cwd, self.variables = os.path.join(folder, ""), os.getcwd(), dict(variables)
        self._hashes: dict[str, tuple[tuple[int, ...], str]] = {}

    def name_of(self, path: str) -> str:
        """How a dependency spells a path, so that a study that is moved with its files stays the same study."""
        if not os.path.isabs(path) and os.getcwd() == self.cwd:
            return os.path.normpath(path)
        path = os.path.abspath(path)
        if os.path.join(path, "").startswith(self.folder):
            return _IN_STUDY + path[len(self.folder) :]
        return path

    def path_of(self, name: str) -> str:
        """The path that a dependency's name means here."""
        if name.startswith(_IN_STUDY):
            return self.folder + name.removeprefix(_IN_STUDY)
        return os.path.join(self.cwd, name)

    def state(self, key: str) -> str:
        """The present state of a dependency. Values of variables are hashed, because they may be secret."""
        kind, _, name = key.partition(" ")
        if kind == "variable":
            return digest(name, self.variables[name]) if name in self.variables else MISSING
        path = self.path_of(name)
        try:
            if kind == "listing":
                return " ".join(_hash_of_name(entry.name) for entry in _entries(path))
            if kind == "tree":
                files = islice(_files_within(path), MAX_TREE_FILES)
                return digest([(os.path.relpath(file, path), self._hash(file)) for file in files])
            if os.path.isfile(log := path + "-wal") and os.path.getsize(log):  # SQLite keeps recent commits there
                return digest(self._hash(path), self._hash(log))
            return self._hash(path)
        except OSError:
            return MISSING

    def _hash(self, path: str) -> str:
        status = os.stat(path)
        signature = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        if path not in self._hashes or self._hashes[path][0] != signature:
            with opened(path) as file:
                self._hashes[path] = signature, hashlib.file_digest(file, xxh3_64).hexdigest()  # type: ignore[arg-type]
        return self._hashes[path][1]

    def changed(self, recorded: Iterable[Dependencies], outputs: Iterable[str] = ()) -> list[str]:
        """The keys whose state is no longer the recorded one, apart from the study's own outputs."""
        pairs = {pair for dependencies in recorded for pair in dependencies.items()}
        written = {key.partition(" ")[2] for key in [*outputs, *dict(pairs)] if key.startswith("output ")}
        inputs = [(key, state) for key, state in pairs if key.partition(" ")[2] not in written]
        now = {key: self.state(key) for key in dict(inputs)}
        made = {_hash_of_name(part) for name in written for part in name.split(os.sep)}

        def has_changed(key: str, state: str) -> bool:
            if key.startswith("listing "):
                return bool((set(state.split()) ^ set(now[key].split())) - made)
            return now[key] != state

        return sorted({key for key, state in inputs if has_changed(key, state)})


def _hash_of_name(name: str) -> str:
    return xxh3_64(os.fsencode(name)).hexdigest()[:10]


_DATABASES: dict[tuple[int, int], FileIO] = {}


@contextmanager
def opened(path: str) -> Iterator[FileIO]:
    """A file, to read. A SQLite database is never closed, since that would free this process's own locks on it."""
    status = os.stat(path)
    file = _DATABASES.get(identity := (status.st_dev, status.st_ino)) or FileIO(path)
    file.seek(0)
    if file.read(16) == b"SQLite format 3\0":
        _DATABASES[identity] = file
    file.seek(0)
    try:
        yield file
    finally:
        if identity not in _DATABASES:
            file.close()


def in_words(key: str) -> str:
    """A dependency as a message names it."""
    kind, _, name = key.partition(" ")
    if kind == "variable":
        return f"the environment variable {name}"
    name = name.removeprefix(_IN_STUDY) or "the study's folder"
    return f"the list of files in {name}" if kind == "listing" else name


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """What is in a folder, apart from hidden files, Python's caches and results."""
    with os.scandir(folder) as entries:
        shown = [entry for entry in entries if not entry.name.startswith((".", "__pycache__"))]
    return sorted((entry for entry in shown if not _holds_results(entry.path)), key=lambda entry: entry.name)


def _holds_results(path: str) -> bool:
    """Whether a path is a results folder, or the usual home of such folders."""
    return os.path.isdir(os.path.join(path, "_simulator")) or (
        os.path.basename(path) == "results" and os.path.isdir(path)
    )


def _files_within(folder: str) -> Iterator[str]:
    """The files in a folder and its subfolders, in order."""
    for entry in _entries(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _files_within(entry.path)
        elif entry.is_file():
            yield entry.path
