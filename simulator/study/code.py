"""A study's code as a snapshot that any process can load, with or without the user's files.

Workers never read the study from disk or from an earlier import, so an edit cannot be half applied. This module imports
no library, so that a run can start its workers at once.
"""

import ast
import importlib.abc
import importlib.util
import linecache
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from simulator.study.libraries import is_users_file, is_users_module

MAIN = "_study"  # the study's name as a module


class SourceFile(NamedTuple):
    path: str
    content: bytes


@dataclass
class Code:
    """Source files by module name; or, for functions defined in a notebook, their pickle."""

    folder: str
    sources: dict[str, SourceFile] = field(default_factory=dict)
    pickled: bytes = b""
    more_folders: list[str] = field(default_factory=list)  # of the files that the study extends
    libraries: list[str] = field(default_factory=list)  # the modules that may be imported before any of it runs

    @classmethod
    def of_files(cls, paths: list[Path]) -> Code:
        """The snapshot of a study's files, the later extending the earlier. Modules are added as they are imported."""
        files, folder = [SourceFile(str(path), path.read_bytes()) for path in paths], paths[-1].parent
        if len(files) == 1:
            return cls(str(folder), {MAIN: files[0]})._with_libraries(files[0])
        sources: dict[str, SourceFile] = {}
        for path, file in zip(paths, files, strict=True):  # under its own name if that is free, for others to import
            spec = PathFinder.find_spec(path.stem)
            is_taken = path.stem in {*sources, *sys.stdlib_module_names} or (
                spec and spec.origin not in (None, file.path)
            )
            sources[path.stem if path.stem.isidentifier() and not is_taken else f"{MAIN}_{len(sources)}"] = file
        joined = "".join(f"from {name} import *\n" for name in sources)
        sources[MAIN] = SourceFile(str(folder / f"{MAIN}.py"), joined.encode())
        more_folders = [str(path.parent) for path in reversed(paths[:-1])]
        return cls(str(folder), sources, more_folders=more_folders)._with_libraries(files[0])

    def _with_libraries(self, file: SourceFile) -> Code:
        """Note the libraries that a module begins with, going on into the first of the user's own modules.

        Any other statement ends them, since it may set something that a library reads when it is imported.
        """
        for name in _leading_imports(file.content):
            if (package := name.partition(".")[0]) in self.sources or package == Path(self.sources[MAIN].path).stem:
                break  # a circular import
            if self.add(package):
                return self._with_libraries(self.sources[package])
            self.note_library(name)
        return self

    def note_library(self, name: str) -> None:
        """Add a module to `libraries`, unless every worker has it anyway."""
        if name.partition(".")[0] not in (*sys.stdlib_module_names, "numpy") and name not in self.libraries:
            self.libraries.append(name)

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


def _leading_imports(content: bytes) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, RecursionError):  # loading the study reports these
        for node in ast.parse(content).body:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (node.module or "", *(f"{node.module}.{alias.name}" for alias in node.names))
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                return


def import_libraries(names: list[str]) -> None:
    """Import some modules. A name may also be that of a function, and the study's own import reports any failure."""
    for name in names:
        with suppress(Exception):
            importlib.import_module(name)


_SET_ASIDE: dict[str, ModuleType] = {}  # the user's modules as the calling program had imported them


@contextmanager
def modules_restored() -> Iterator[None]:
    """Leave none of a study's modules behind, and give the calling program its own back."""
    path = list(sys.path)
    try:
        yield
    finally:
        _uninstall()
        sys.modules.update(_SET_ASIDE)
        _SET_ASIDE.clear()
        sys.path[:] = path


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
        loader: Any = self  # the stubs ask for load_module, which Python no longer has
        return importlib.util.spec_from_file_location(name, origin, loader=loader, submodule_search_locations=folders)

    def _compiled_beside_the_study(self, name: str) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [self.code.folder])
        return spec if spec and spec.origin and not spec.origin.endswith(".py") else None

    def exec_module(self, module: ModuleType) -> None:
        origin, content = self.code.sources[module.__name__]
        self.imported.append(module.__name__)
        compiled = compile(content, origin, "exec", dont_inherit=True)
        lines = importlib.util.decode_source(content).splitlines(keepends=True)
        linecache.cache[origin] = (len(content), None, lines, origin)  # tracebacks show the code that ran
        exec(compiled, vars(module))
