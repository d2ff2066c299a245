"""A study's code as a snapshot that any process can load, with or without the user's files.

Workers never read the study from disk or from an earlier import, so an edit cannot be half applied.
"""

import ast
import functools
import importlib.abc
import importlib.util
import linecache
import os
import pickle
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from simulator.study.libraries import is_users_file, is_users_module

MAIN = "_study"  # the study's name as a module


class SourceFile(NamedTuple):
    path: str
    content: bytes


@dataclass
class Settings:
    """What a study changed in its process while it was imported."""

    numpy_errors: Any
    warning_filters: list[Any]
    variables: dict[str, str]
    folder: str | None

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Apply the settings for a while."""
        with warnings.catch_warnings(), np.errstate(**self.numpy_errors), _environment(self.variables, self.folder):
            warnings.filters[:] = self.warning_filters  # type: ignore[index]
            yield


@contextmanager
def _environment(variables: Mapping[str, str], folder: str | None) -> Iterator[None]:
    """Set environment variables and the working folder for a while."""
    before, start = {name: os.environ.get(name) for name in variables}, os.getcwd()
    set_variables(variables)
    if folder:
        os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(start)
        set_variables(before)


def set_variables(variables: Mapping[str, str | None]) -> None:
    """Set environment variables, or unset those whose value is None."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@dataclass
class Code:
    """Source files by module name; or, for functions defined in a notebook, their pickle."""

    folder: str
    sources: dict[str, SourceFile] = field(default_factory=dict)
    pickled: bytes = b""
    more_folders: list[str] = field(default_factory=list)  # of the files that the study extends

    @classmethod
    def of_files(cls, paths: list[Path]) -> "Code":
        """The snapshot of a study's files, the later extending the earlier. Modules are added as they are imported."""
        files, folder = [SourceFile(str(path), path.read_bytes()) for path in paths], paths[-1].parent
        if len(files) == 1:
            return cls(str(folder), {MAIN: files[0]})
        sources: dict[str, SourceFile] = {}
        for path, file in zip(paths, files, strict=True):  # under its own name if that is free, for others to import
            spec = PathFinder.find_spec(path.stem)
            is_taken = path.stem in {*sources, *sys.stdlib_module_names} or (
                spec and spec.origin not in (None, file.path)
            )
            sources[path.stem if path.stem.isidentifier() and not is_taken else f"{MAIN}_{len(sources)}"] = file
        joined = "".join(f"from {name} import *\n" for name in sources)
        sources[MAIN] = SourceFile(str(folder / f"{MAIN}.py"), joined.encode())
        return cls(str(folder), sources, more_folders=[str(path.parent) for path in reversed(paths[:-1])])

    def load(self) -> tuple[dict[str, Any], Settings]:
        """Run the code afresh. Returns its names, and the settings that it made, which are undone here."""
        self.install()
        before, start = os.environ.copy(), os.getcwd()
        with warnings.catch_warnings(), np.errstate(all="warn", under="ignore"), _environment({}, None):
            names = pickle.loads(self.pickled) if self.pickled else vars(importlib.import_module(MAIN))
            variables = {name: value for name, value in os.environ.items() if before.get(name) != value}
            folder = None if os.getcwd() == start else os.getcwd()
            settings = Settings(np.geterr(), list(warnings.filters), variables, folder)
        set_variables({name: before.get(name) for name in variables})
        return names, settings

    def preload(self, file: SourceFile) -> None:
        """Compile a module, and import the libraries that it begins with.

        It goes on into the first of the user's own modules. Any other statement ends it, since it may set something
        that a library reads when it is imported.
        """
        _compiled(file.content, file.path)
        for node in ast.parse(file.content).body:
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names = [node.module or "", *(f"{node.module}.{alias.name}" for alias in node.names)]
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue
            else:
                return
            for name in names:
                if (package := name.partition(".")[0]) in self.sources:  # a circular import
                    return
                if self.add(package):
                    return self.preload(self.sources[package])
                with suppress(ModuleNotFoundError):
                    importlib.import_module(name)

    def install(self) -> None:
        """Serve imports of the user's modules from the snapshot, and add to it those that it lacks."""
        _uninstall()
        if MAIN in self.sources:
            for name, module in list(sys.modules.items()):
                if name != "__main__" and is_users_module(module):
                    _SET_ASIDE.setdefault(name, sys.modules.pop(name))
        importlib.invalidate_caches()
        sys.meta_path.insert(0, _Importer(self))

    def add(self, name: str) -> bool:
        """Put a module into the snapshot, without running it, if it is the user's own. Returns whether it is."""
        if name in self.sources:
            return True
        parent = name.rpartition(".")[0]
        if name.partition(".")[0] in sys.stdlib_module_names or (parent and not self.add(parent)):
            return False
        if parent and Path(self.sources[parent].path).stem != "__init__":
            return False
        spec = self._find(name, parent)
        if spec is None or (MAIN in self.sources and spec.origin == self.sources[MAIN].path):
            return False
        if spec.origin is None:  # a folder of modules with no __init__.py
            folders = [folder for folder in spec.submodule_search_locations or [] if any(Path(folder).rglob("*.py"))]
            if folders and is_users_file(name, path := os.path.join(folders[0], "__init__.py")):
                self.sources[name] = SourceFile(path, b"")
        elif is_users_file(name, spec.origin):
            self.sources[name] = SourceFile(spec.origin, spec.loader.get_data(spec.origin))  # type: ignore[union-attr]
        return name in self.sources

    def _find(self, name: str, parent: str) -> ModuleSpec | None:
        if parent:
            return PathFinder.find_spec(name.rpartition(".")[2], [os.path.dirname(self.sources[parent].path)])
        spec = PathFinder.find_spec(name, [self.folder, *self.more_folders, *sys.path])
        if spec and spec.origin:
            return spec
        others = (finder for finder in sys.meta_path if finder is not PathFinder and type(finder) is not _Importer)
        found = (finder.find_spec(name, None) for finder in others if hasattr(finder, "find_spec"))
        return next(filter(None, found), spec)  # `pip install -e` adds a finder


_SET_ASIDE: dict[str, ModuleType] = {}  # the user's modules as the calling program had imported them


@contextmanager
def study_imports() -> Iterator[None]:
    """Let studies be loaded here, and leave none of their modules behind.

    numba gets an empty cache, because it does not notice edits to the functions and constants that a function uses.
    """
    path = list(sys.path)
    with (
        tempfile.TemporaryDirectory(prefix="simulator-", ignore_cleanup_errors=True) as cache,
        _environment({"NUMBA_CACHE_DIR": cache}, None),
    ):
        _configure_numba()
        try:
            yield
        finally:
            _uninstall()
            sys.modules.update(_SET_ASIDE)
            _SET_ASIDE.clear()
            sys.path[:] = path
    _configure_numba()


def _configure_numba() -> None:
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()


def _uninstall() -> None:
    for finder in [finder for finder in sys.meta_path if isinstance(finder, _Importer)]:
        sys.meta_path.remove(finder)
        for name in finder.imported:
            sys.modules.pop(name, None)


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, code: Code) -> None:
        self.code = code
        self.imported: list[str] = []

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if "." in name and name.rpartition(".")[0] not in self.code.sources:
            return None
        if not self.code.add(name):
            return None if path else self._compiled_beside_the_study(name)
        origin = Path(self.code.sources[name].path)
        folders = [str(origin.parent)] if origin.stem == "__init__" else None
        return importlib.util.spec_from_file_location(name, origin, loader=self, submodule_search_locations=folders)

    def _compiled_beside_the_study(self, name: str) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [self.code.folder])
        return spec if spec and spec.origin and not spec.origin.endswith(".py") else None

    def exec_module(self, module: ModuleType) -> None:
        origin, content = self.code.sources[module.__name__]
        self.imported.append(module.__name__)
        compiled = _compiled(content, origin)
        lines = importlib.util.decode_source(content).splitlines(keepends=True)
        linecache.cache[origin] = (len(content), None, lines, origin)  # tracebacks show the code that ran
        exec(compiled, vars(module))


@functools.lru_cache(maxsize=64)
def _compiled(content: bytes, origin: str) -> CodeType:
    return compile(content, origin, "exec", dont_inherit=True)
