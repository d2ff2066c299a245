"""A study's code as a snapshot that any process can load, with or without the user's files.

Workers never read the study from disk or from an earlier import, so an edit cannot be half applied.
"""

import functools
import importlib.abc
import importlib.util
import io
import linecache
import pickle
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

MAIN = "_study"


@dataclass
class Code:
    """Source files by module name; or, for functions defined in a notebook, their pickle."""

    folder: str
    sources: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    pickled: bytes = b""
    imported: list[str] = field(default_factory=list)  # the modules that loading ran
    errors: Any = field(default_factory=dict)
    _filters: list[Any] = field(default_factory=list)

    @classmethod
    def of_file(cls, path: Path) -> "Code":
        return cls(str(path.parent), {MAIN: (str(path), path.read_bytes())})

    def load(self) -> dict[str, Any]:
        """Run the code afresh and return its names. Its settings for warnings are kept apart, for `settings`."""
        self.install()
        with warnings.catch_warnings(), np.errstate(all="warn", under="ignore"):
            names = pickle.loads(self.pickled) if self.pickled else vars(importlib.import_module(MAIN))
            self.errors, self._filters = np.geterr(), list(warnings.filters)
        self.imported = [name for name in self.sources if name in sys.modules]
        return names

    @contextmanager
    def settings(self) -> Iterator[None]:
        """Apply what the study set on import with np.seterr and the warnings module."""
        with warnings.catch_warnings(), np.errstate(**self.errors):
            warnings.filters[:] = self._filters  # type: ignore[index]
            yield

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_filters": []}  # they name classes that a worker may lack

    def install(self) -> None:
        """Serve local imports from the snapshot, and add to it those that it lacks."""
        uninstall()
        if MAIN in self.sources:
            own = {name.partition(".")[0] for name in self.sources} | {p.stem for p in Path(self.folder).glob("*")}
            for name, module in list(sys.modules.items()):
                if name.partition(".")[0] in own and is_local(module):
                    del sys.modules[name]
        importlib.invalidate_caches()
        sys.meta_path.insert(0, _Importer(self))


@contextmanager
def study_imports() -> Iterator[None]:
    """Leave none of a study's modules behind in the user's process."""
    try:
        yield
    finally:
        uninstall()


def uninstall() -> None:
    for finder in [finder for finder in sys.meta_path if isinstance(finder, _Importer)]:
        sys.meta_path.remove(finder)
        for name in finder.code.sources:
            sys.modules.pop(name, None)


def is_local(module: ModuleType | None) -> bool:
    """Whether a module is the user's own code, which is fingerprinted, or a library, which has a version."""
    names = getattr(module, "__dict__", {})
    return "__name__" in names and _is_local(names["__name__"], names.get("__file__"))


def _is_local(name: str, origin: str | None) -> bool:
    if name.partition(".")[0] in {"simulator", *sys.stdlib_module_names} or not str(origin).endswith(".py"):
        return False
    path = Path(str(origin))
    return not _holds_libraries(Path(*path.parts[: -(name.count(".") + 1 + (path.stem == "__init__"))]))


@functools.cache
def _holds_libraries(root: Path) -> bool:
    standard = root == Path(functools.__file__).parent
    return standard or root.name in ("site-packages", "dist-packages") or any(root.glob("*.dist-info"))


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, code: Code) -> None:
        self.code = code

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name not in self.code.sources and not self._record(name, path):
            return None
        origin = Path(self.code.sources[name][0])
        folders = [str(origin.parent)] if origin.stem == "__init__" else None
        return importlib.util.spec_from_file_location(name, origin, loader=self, submodule_search_locations=folders)

    def _record(self, name: str, path: Sequence[str] | None) -> bool:
        if "." in name and name.rpartition(".")[0] not in self.code.sources:
            return False
        spec = PathFinder.find_spec(name, path or [self.code.folder, *sys.path])
        if spec is None or spec.origin == self.code.sources.get(MAIN, [""])[0]:
            return False
        if spec.origin is None:  # a folder of modules with no __init__.py
            folder = Path(self.code.folder, *name.split("."))
            origin, usable = folder / "__init__.py", any(folder.glob("*.py"))
        else:
            origin, usable = Path(spec.origin), True
        if usable and _is_local(name, str(origin)):
            self.code.sources[name] = (str(origin), origin.read_bytes() if spec.origin else b"")
        return name in self.code.sources

    def exec_module(self, module: ModuleType) -> None:
        origin, source = self.code.sources[module.__name__]
        compiled = _compiled(source, origin)
        lines = importlib.util.decode_source(source).splitlines(keepends=True)
        linecache.cache[origin] = (len(source), None, lines, origin)  # tracebacks show the code that ran
        exec(compiled, vars(module))


@functools.lru_cache(maxsize=64)
def _compiled(source: bytes, origin: str) -> CodeType:
    return compile(source, origin, "exec", dont_inherit=True)


class _Pickler(cloudpickle.Pickler):
    """Also pickles the two caches of functools, which notebook studies use."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, functools.cached_property):
            return functools.cached_property, (obj.func,), {"attrname": obj.attrname}
        if isinstance(obj, functools._lru_cache_wrapper) and is_users(obj):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        return super().reducer_override(obj)


def is_users(defined: Any) -> bool:
    """Whether a function or class comes from a notebook, a script or a local module."""
    return defined.__module__ == "__main__" or is_local(sys.modules.get(defined.__module__))


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def pickle_by_value(functions: dict[str, Any], modules: set[str]) -> bytes:
    """Pickle functions together with the local modules that they use."""
    added = [sys.modules[name] for name in modules - cloudpickle.list_registry_pickle_by_value() if name in sys.modules]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(buffer := io.BytesIO()).dump(functions)
        return buffer.getvalue()
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
